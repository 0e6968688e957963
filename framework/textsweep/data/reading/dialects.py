"""Detects the dialect of a delimited file: its separator, quote and escape characters."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from textsweep.data.limits import MAX_LINE_BYTES
from textsweep.data.reading.headers import has_row_names
from textsweep.data.reading.table import Dialect, ReadOptions
from textsweep.system.errors import UserError

_SEPARATORS = "\t;|,"  # those that are rarest in prose come first, and win ties
_SAMPLE_ROWS = 200
_PLACEHOLDER = "\x1f"  # replaces a multi-character separator, which the csv module rejects


def find_dialect(
    head: Sequence[str], default_separator: str, options: ReadOptions, *, one_column: bool
) -> Dialect:
    """Return the dialect of a delimited file.

    The user's settings always apply. The rest is inferred from the first lines, and the training
    file's dialect is preferred where those lines support it.

    Args:
        head: The first lines of the file.
        default_separator: The separator to use if the lines do not show one.
        options: How to read the file.
        one_column: Whether the header shows a single column, so that no separator is searched for.
    """
    user_dialect, text = _user_dialect(options), "".join(head)
    separator = user_dialect.separator or (
        default_separator if one_column else _find_separator(head, default_separator, options)
    )
    plain = Dialect(separator, '"' if separator != "\t" or _uses_quotes(head) else "", "")
    alternatives = []
    if re.search(r"\\[\"']", text):
        alternatives += [
            Dialect(separator, quote, "\\")
            for quote in "\"'"
            if _starts_a_cell(quote, text, separator)
        ]
    if _starts_a_cell("'", text, separator) and not _starts_a_cell('"', text, separator):
        alternatives.insert(0, Dialect(separator, "'", ""))
    training_dialect = options.trained and Dialect(
        separator, options.trained.quote, options.trained.escape
    )
    preferred = [training_dialect] if training_dialect in alternatives else []
    user_settings = {name: value for name, value in vars(user_dialect).items() if value is not None}
    candidates = [
        replace(dialect, **user_settings)
        for dialect in (*preferred, plain, *alternatives)
        if dialect
    ]
    return next(
        (dialect for dialect in candidates if _parses_cleanly(head, dialect)),
        replace(plain, **user_settings),
    )


def split_lines(
    lines: Iterable[str], dialect: Dialect, **reader_options: Any
) -> Iterator[tuple[int, list[str]]]:
    """Parse lines into rows, and yield the number of each row's last line with the row's cells.

    Args:
        lines: The lines, with their line endings.
        dialect: How the lines are written. The separator may have several characters.
        **reader_options: Passed on to `csv.reader`.
    """
    csv.field_size_limit(MAX_LINE_BYTES)
    separator = dialect.separator or ","
    if len(separator) > 1:
        replaced_lines = (line.replace(separator, _PLACEHOLDER) for line in lines)
        for end_line, cells in split_lines(
            replaced_lines, replace(dialect, separator=_PLACEHOLDER), **reader_options
        ):
            yield end_line, [cell.replace(_PLACEHOLDER, separator) for cell in cells]
        return
    if escape := dialect.escape if dialect.escape != dialect.quote else "":
        # The escape character applies only to itself, the quote and the separator. Before any other
        # character it is literal, as in C:\temp, so double it for the csv module.
        escape_pattern = re.compile(
            rf"{re.escape(escape)}([{re.escape(f'{escape}{dialect.quote}{separator}')}])?"
        )
        lines = (
            escape_pattern.sub(lambda match: match[0] * (1 if match[1] else 2), line)
            for line in lines
        )
    quoting = csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE
    characters = {
        "delimiter": separator,
        "quotechar": dialect.quote or None,
        "escapechar": escape or None,
    }
    reader = csv.reader(lines, quoting=quoting, **characters, **reader_options)  # type: ignore[arg-type]
    yield from ((reader.line_num, cells) for cells in reader)


def regularity(head: Sequence[str], separator: str, quote: str = '"') -> float:
    """Return the share of the first rows that have the most common width above one cell.

    A value near 1 means that the separator splits the lines into a regular table.
    """
    lines = io.StringIO("".join(head[: 20 * _SAMPLE_ROWS]), newline="")
    rows = split_lines(lines, Dialect(separator, quote), skipinitialspace=separator != " ")
    widths = Counter(len(cells) for _, cells in islice((r for r in rows if r[1]), _SAMPLE_ROWS))
    return max((n for width, n in widths.items() if width > 1), default=0) / max(1, widths.total())


def _user_dialect(options: ReadOptions) -> Dialect:
    """Return the dialect settings that the user gave, validated and with aliases resolved."""
    separator, quote, escape = vars(options.dialect).values()
    separator = "\t" if separator in ("\\t", "tab") else separator or None
    quote, escape = ("" if character == "none" else character for character in (quote, escape))
    for name, character in (("quote", quote), ("escape", escape)):
        if character and (len(character) > 1 or character in f"{separator or ''}\r\n"):
            raise UserError(
                f"{options.option(name)}{character} must be none, or a single character other "
                "than the separator or a line break."
            )
    return Dialect(separator, quote, escape)


def _find_separator(head: Sequence[str], default_separator: str, options: ReadOptions) -> str:
    """Return the separator that gives the most rows the same width."""
    scores, text = {}, "".join(head[:_SAMPLE_ROWS])
    if re.fullmatch(r'"[\w. ]+"( "[\w. ]+")+\s*', head[0]):  # the default of R's write.table
        return " "
    for separator in _SEPARATORS:
        quotes = ["" if separator == default_separator == "\t" else '"']
        quotes += ["'"] if _starts_a_cell("'", text, separator) else []
        scores[separator] = max(regularity(head, separator, quote) for quote in quotes)
    best = max(scores, key=scores.__getitem__)
    training_separator = options.trained.separator if options.trained else None
    if training_separator and regularity(head, training_separator) >= max(0.9, scores[best]):
        return training_separator
    return best if scores[best] > 0.2 else default_separator


def _uses_quotes(head: Sequence[str]) -> bool:
    """Return whether a tab-separated file quotes its cells.

    Many such files quote nothing, and a quote at the start of a text is then part of the text.
    """
    csv.field_size_limit(MAX_LINE_BYTES)
    unquoted = list(csv.reader(head, delimiter="\t", quoting=csv.QUOTE_NONE))
    try:
        quoted = list(csv.reader(head, delimiter="\t", strict=True))
    except csv.Error as error:
        if "end of data" not in str(error):
            return False
        quoted = []  # the head may end within a quoted text
    widths = {len(cells) for cells in unquoted if cells}
    is_regular = len(widths) == 1 and widths != {1}
    return quoted != unquoted and not (is_regular and len(unquoted) != len(quoted))


def _starts_a_cell(quote: str, text: str, separator: str) -> bool:
    """Return whether any cell begins with the quote character."""
    return re.search(rf"(^|{re.escape(separator)}){quote}", text, re.MULTILINE) is not None


def _parses_cleanly(head: Sequence[str], dialect: Dialect) -> bool:
    """Return whether the first lines parse with no error, overlong row or leftover quotes."""
    rows = []
    try:
        for _, cells in split_lines(head, dialect, strict=True):
            rows += [cells] if any(cells) else []
    except csv.Error as error:
        if "end of data" not in str(error) or 2 * len(rows) < len(head) / 10:
            return False  # otherwise the head merely ends inside a quoted text
    width = next((len(cells) for cells in rows if len(cells) > 1), 1) + has_row_names(rows)
    if any(any(map(str.strip, cells[width:])) for cells in rows):
        return False
    other_quotes = {"": "'\"", "'": "", '"': "'"}.get(dialect.quote or "", "'")
    is_still_quoted = (
        any(c[:1] == c[1:][-1:] != "" and c[0] in other_quotes for c in cells) for cells in rows
    )
    return sum(is_still_quoted) < 0.9 * len(rows) or not other_quotes
