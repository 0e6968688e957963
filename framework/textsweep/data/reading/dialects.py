"""Finds how a delimited file is written: its separator, its quotes and their escape."""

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
from textsweep.data.reading.table import Dialect, Reading
from textsweep.system.errors import UserError

_SEPARATORS = "\t;|,"  # the rarest in prose first
_SAMPLE_ROWS = 200
_STAND_IN = "\x1f"  # for a separator of several characters, which the csv module cannot take


def find_dialect(head: Sequence[str], usual: str, how: Reading, *, one_column: bool) -> Dialect:
    """What the user has given; or else what the first lines show; or else as in training."""
    given, text = _given(how), "".join(head)
    separator = given.separator or (usual if one_column else _find_separator(head, usual, how))
    plain = Dialect(separator, '"' if separator != "\t" or _uses_quotes(head) else "", "")
    others = []
    if re.search(r"\\[\"']", text):
        others += [
            Dialect(separator, quote, "\\") for quote in "\"'" if _opens(quote, text, separator)
        ]
    if _opens("'", text, separator) and not _opens('"', text, separator):
        others.insert(0, Dialect(separator, "'", ""))
    trained = how.trained and Dialect(separator, how.trained.quote, how.trained.escape)
    first = [trained] if trained in others else []
    settled = {name: value for name, value in vars(given).items() if value is not None}
    tried = [replace(dialect, **settled) for dialect in (*first, plain, *others) if dialect]
    return next((dialect for dialect in tried if _fits(head, dialect)), replace(plain, **settled))


def split_lines(
    lines: Iterable[str], dialect: Dialect, **more: Any
) -> Iterator[tuple[int, list[str]]]:
    """Each row's last line, and its cells."""
    csv.field_size_limit(MAX_LINE_BYTES)
    separator = dialect.separator or ","
    if len(separator) > 1:
        marked = (line.replace(separator, _STAND_IN) for line in lines)
        for end, cells in split_lines(marked, replace(dialect, separator=_STAND_IN), **more):
            yield end, [cell.replace(_STAND_IN, separator) for cell in cells]
        return
    if escape := dialect.escape if dialect.escape != dialect.quote else "":
        # Before any other character it is itself, as in C:\temp.
        alone = re.compile(
            rf"{re.escape(escape)}([{re.escape(f'{escape}{dialect.quote}{separator}')}])?"
        )
        lines = (alone.sub(lambda found: found[0] * (1 if found[1] else 2), line) for line in lines)
    quoting = csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE
    marks = {
        "delimiter": separator,
        "quotechar": dialect.quote or None,
        "escapechar": escape or None,
    }
    reader = csv.reader(lines, quoting=quoting, **marks, **more)  # type: ignore[arg-type]
    yield from ((reader.line_num, cells) for cells in reader)


def regularity(head: Sequence[str], separator: str, quote: str = '"') -> float:
    """The share of the rows that this separator cuts into one number of cells, above one."""
    lines = io.StringIO("".join(head[: 20 * _SAMPLE_ROWS]), newline="")
    rows = split_lines(lines, Dialect(separator, quote), skipinitialspace=separator != " ")
    widths = Counter(len(cells) for _, cells in islice((r for r in rows if r[1]), _SAMPLE_ROWS))
    return max((n for width, n in widths.items() if width > 1), default=0) / max(1, widths.total())


def _given(how: Reading) -> Dialect:
    separator, quote, escape = vars(how.dialect).values()
    separator = "\t" if separator in ("\\t", "tab") else separator or None
    quote, escape = ("" if mark == "none" else mark for mark in (quote, escape))
    for name, mark in (("quote", quote), ("escape", escape)):
        if mark and (len(mark) > 1 or mark in f"{separator or ''}\r\n"):
            raise UserError(f"{how.option(name)}{mark} must be none, or one character of its own.")
    return Dialect(separator, quote, escape)


def _find_separator(head: Sequence[str], usual: str, how: Reading) -> str:
    """The one that gives the most rows one width."""
    scores, text = {}, "".join(head[:_SAMPLE_ROWS])
    if re.fullmatch(r'"[\w. ]+"( "[\w. ]+")+\s*', head[0]):  # as R writes unasked
        return " "
    for separator in _SEPARATORS:
        quotes = ["" if separator == usual == "\t" else '"']
        quotes += ["'"] if _opens("'", text, separator) else []
        scores[separator] = max(regularity(head, separator, quote) for quote in quotes)
    best = max(scores, key=scores.__getitem__)
    trained = how.trained.separator if how.trained else None
    if trained and regularity(head, trained) >= max(0.9, scores[best]):
        return trained
    return best if scores[best] > 0.2 else usual


def _uses_quotes(head: Sequence[str]) -> bool:
    """Many tab files quote nothing, so that a quote which opens a text is part of it."""
    csv.field_size_limit(MAX_LINE_BYTES)
    plain = list(csv.reader(head, delimiter="\t", quoting=csv.QUOTE_NONE))
    try:
        quoted = list(csv.reader(head, delimiter="\t", strict=True))
    except csv.Error as error:
        if "end of data" not in str(error):
            return False
        quoted = []  # the head may end within a quoted text
    widths = {len(cells) for cells in plain if cells}
    regular = len(widths) == 1 and widths != {1}
    return quoted != plain and not (regular and len(plain) != len(quoted))


def _opens(quote: str, text: str, separator: str) -> bool:
    """Whether some cell begins with it."""
    return re.search(rf"(^|{re.escape(separator)}){quote}", text, re.MULTILINE) is not None


def _fits(head: Sequence[str], dialect: Dialect) -> bool:
    """Whether the first lines read with no error, no row too wide, and no quotes left on."""
    rows = []
    try:
        for _, cells in split_lines(head, dialect, strict=True):
            rows += [cells] if any(cells) else []
    except csv.Error as error:
        if "end of data" not in str(error) or 2 * len(rows) < len(head) / 10:
            return False  # otherwise, the head ends within a quoted text
    width = next((len(cells) for cells in rows if len(cells) > 1), 1) + has_row_names(rows)
    if any(any(map(str.strip, cells[width:])) for cells in rows):
        return False
    marks = {"": "'\"", "'": "", '"': "'"}.get(dialect.quote or "", "'")
    left_on = (any(c[:1] == c[1:][-1:] != "" and c[0] in marks for c in cells) for cells in rows)
    return sum(left_on) < 0.9 * len(rows) or not marks
