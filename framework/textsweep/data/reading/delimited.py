"""Reads delimited text such as CSV and TSV, and plain files that have one text per line."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from textsweep.data.limits import MAX_CHARACTERS, MAX_COLUMNS, MAX_LINE_BYTES, check_width
from textsweep.data.reading.dialects import find_dialect, regularity, split_lines
from textsweep.data.reading.headers import has_one_column, names_a_column, table_from_rows
from textsweep.data.reading.opened import OpenedFile
from textsweep.data.reading.table import Dialect, Row, Table, with_positions
from textsweep.data.source import Source
from textsweep.system.errors import UserError

_CODE_FENCE = re.compile(r"```\w*\s*")  # surrounds a table copied from a chat or a web page
_MAX_SEPARATORS = MAX_CHARACTERS // 4  # far more commas than the longest allowed text has


def recognises(opened: OpenedFile) -> bool:
    """Return True, because delimited text is the fallback for files of no other format."""
    return True


def read(opened: OpenedFile) -> Table:
    """Read the file as a table, detecting its dialect and header, or as one text per line."""
    path, options = opened.path, opened.options
    if _has_one_text_per_line(opened):
        options.note(f"{path} has no header, so each line is a text.")
        rows = (
            Row(line_number, [line.rstrip("\r\n")])
            for line_number, line in enumerate(opened.lines(), 1)
        )
        return Table(path, ["text"], with_positions(rows))
    head = list(_without_code_fences(opened.head, opened))
    if '"' not in head[0]:  # check before the dialect search, which would be slow
        check_width(1 + _count_separators(head[0]), path)
    _check_cell_count(head[-1], path, len(head))  # only the head's last line can be very long
    default_separator = "\t" if opened.suffix == ".tsv" else ","
    dialect = find_dialect(
        head, default_separator, options, one_column=has_one_column(head, options)
    )
    return replace(table_from_rows(path, _rows(opened, head, dialect), options), dialect=dialect)


def _has_one_text_per_line(opened: OpenedFile) -> bool:
    """Return whether each line of the file is a text, and not a row of a table.

    This applies only to unlabelled texts, in a .txt file or a pipe that shows no sign of a table.
    """
    options = opened.options
    trained = options.trained or Source(has_header=False, separator="\t")
    is_possible = options.may_be_lines or (options.trained is not None and not options.labelled)
    if not is_possible or opened.suffix not in ("", ".txt") or options.has_header is not None:
        return False
    if options.dialect.separator or options.text_is_named:
        return False
    # A text can look like a header. A real header either names the model's text column, or holds
    # nothing but names.
    first_line = next(filter(str.strip, opened.head))
    text_column_options = replace(options, names=[*trained.text_columns, "text"])
    is_regular = max(regularity(opened.head, separator) for separator in ",;\t|") >= 0.9
    if names_a_column(first_line, text_column_options) and (
        is_regular or has_one_column(opened.head, text_column_options)
    ):
        return False
    if (
        is_regular
        and names_a_column(first_line, options)
        and not re.search(r"\w \w+[,;] ", first_line)
    ):
        return False
    # Prose has commas, so commas do not show that this is a table like the training file.
    has_distinctive_separator = (
        trained.separator and trained.separator != "," and not trained.has_header
    )
    return not (
        has_distinctive_separator and regularity(opened.head, trained.separator or "", "") == 1
    )


def _without_code_fences(lines: Iterable[str], opened: OpenedFile) -> Iterable[str]:
    """Blank out Markdown code fences if the file starts with one. Line numbers are unchanged."""
    if not _CODE_FENCE.fullmatch(next(filter(str.strip, opened.head))):
        return lines
    return ("\n" if _CODE_FENCE.fullmatch(line) else line for line in lines)


def _count_separators(line: str) -> int:
    """Return how often the line's most frequent candidate separator occurs."""
    return max(map(line.count, ",;\t|"))


def _check_cell_count(line: str, path: Path, line_number: int) -> str:
    """Return the line, or refuse it if it has millions of cells, which take gigabytes to split."""
    if (
        len(line) > MAX_CHARACTERS
        and (separator_count := _count_separators(line)) > _MAX_SEPARATORS
    ):
        check_width(1 + separator_count, f"{path}, line {line_number}")
    return line


def _rows(opened: OpenedFile, head: list[str], dialect: Dialect) -> Iterator[Row]:
    """Yield the file's rows, and turn the errors of the csv module into errors for the user."""
    # In a file typed by hand as `a, b`, the space is part of the separator, and an opening quote
    # comes after it.
    spaced_start = rf'\s*"?\w+"?{re.escape(dialect.separator or "")} '
    has_space_after_separator = dialect.separator not in ("\t", " ") and bool(
        re.match(spaced_start, "".join(head[:20]))
    )
    numbered_lines = enumerate(_without_code_fences(opened.lines(), opened), 1)
    lines, start_line = (
        (_check_cell_count(text, opened.path, number) for number, text in numbered_lines),
        1,
    )
    try:
        for end_line, cells in split_lines(
            lines, dialect, strict=True, skipinitialspace=has_space_after_separator
        ):
            if len(cells) > MAX_COLUMNS:
                check_width(len(cells), f"{opened.path}, line {start_line}")
            yield Row(start_line, cells)
            start_line = end_line + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise UserError(
                f"{opened.path}, line {start_line}: a value is longer than the limit of "
                f"{MAX_LINE_BYTES // 10**6} MB. Check for a quote that is not closed."
            ) from error
        quote, option = dialect.quote, opened.options.option
        raise UserError(
            f"{opened.path}, line {start_line}: a quoted text is not closed properly ({error}). "
            f"Put the whole text in quotes, and write a quote inside the text as {quote}{quote}. "
            f"If the file escapes quotes with a backslash, set {option('escape')}'\\'. If the "
            f"file does not use quoting, set {option('quote')}none"
        ) from error
