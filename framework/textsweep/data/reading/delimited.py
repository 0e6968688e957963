"""Delimited text, as spreadsheets, programs and people write it; and a text a line."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from textsweep.data.limits import MAX_CHARACTERS, MAX_COLUMNS, MAX_LINE_BYTES, check_width
from textsweep.data.reading.dialects import find_dialect, regularity, split_lines
from textsweep.data.reading.headers import has_one_column, names_a_column, under_header
from textsweep.data.reading.opened import Opened
from textsweep.data.reading.table import Dialect, Row, Table, in_position
from textsweep.data.source import Source
from textsweep.system.errors import UserError

_FENCE = re.compile(r"```\w*\s*")  # around a table that was copied from a chat or a page
_MOST_MARKS = MAX_CHARACTERS // 4  # far more commas than prose of the longest text has


def recognises(opened: Opened) -> bool:
    return True


def read(opened: Opened) -> Table:
    path, how = opened.path, opened.how
    if _has_a_text_a_line(opened):
        how.note(f"{path} has no header, so each line is a text.")
        rows = (Row(at, [line.rstrip("\r\n")]) for at, line in enumerate(opened.lines(), 1))
        return Table(path, ["text"], in_position(rows))
    head = list(_unfenced(opened.head, opened))
    if '"' not in head[0]:  # before the search for its dialect, which would be slow
        check_width(1 + _separators_in(head[0]), path)
    _check_cells(head[-1], path, len(head))  # only the last of them can be very long
    usual = "\t" if opened.suffix == ".tsv" else ","
    dialect = find_dialect(head, usual, how, one_column=has_one_column(head, how))
    return replace(under_header(path, _rows(opened, head, dialect), how), dialect=dialect)


def _has_a_text_a_line(opened: Opened) -> bool:
    """Only texts without labels come so, in a .txt file or a pipe that shows no table."""
    how = opened.how
    trained = how.trained or Source(has_header=False, separator="\t")
    is_possible = how.may_be_lines or (how.trained is not None and not how.labelled)
    if not is_possible or opened.suffix not in ("", ".txt") or how.has_header is not None:
        return False
    if how.dialect.separator or how.text_is_named:
        return False
    # A text may read like a header, but that of a table has the model's own column, or names alone.
    first = next(filter(str.strip, opened.head))
    own = replace(how, names=[*trained.text_columns, "text"])
    is_regular = max(regularity(opened.head, mark) for mark in ",;\t|") >= 0.9
    if names_a_column(first, own) and (is_regular or has_one_column(opened.head, own)):
        return False
    if is_regular and names_a_column(first, how) and not re.search(r"\w \w+[,;] ", first):
        return False
    # Prose has commas, so those are no sign of a table like the training file.
    is_telling = trained.separator and trained.separator != "," and not trained.has_header
    return not (is_telling and regularity(opened.head, trained.separator or "", "") == 1)


def _unfenced(lines: Iterable[str], opened: Opened) -> Iterable[str]:
    if not _FENCE.fullmatch(next(filter(str.strip, opened.head))):
        return lines
    return ("\n" if _FENCE.fullmatch(line) else line for line in lines)


def _separators_in(line: str) -> int:
    return max(map(line.count, ",;\t|"))


def _check_cells(line: str, path: Path, number: int) -> str:
    """Splitting millions of cells takes gigabytes, so such a line is refused before that."""
    if len(line) > MAX_CHARACTERS and (marks := _separators_in(line)) > _MOST_MARKS:
        check_width(1 + marks, f"{path}, line {number}")
    return line


def _rows(opened: Opened, head: list[str], dialect: Dialect) -> Iterator[Row]:
    # Typed by hand as `a, b`: then the space belongs to the separator, and quotes follow it.
    typed = rf'\s*"?\w+"?{re.escape(dialect.separator or "")} '
    spaced = dialect.separator not in ("\t", " ") and bool(re.match(typed, "".join(head[:20])))
    numbered = enumerate(_unfenced(opened.lines(), opened), 1)
    lines, line = (_check_cells(text, opened.path, at) for at, text in numbered), 1
    try:
        for end, cells in split_lines(lines, dialect, strict=True, skipinitialspace=spaced):
            if len(cells) > MAX_COLUMNS:
                check_width(len(cells), f"{opened.path}, line {line}")
            yield Row(line, cells)
            line = end + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise UserError(
                f"{opened.path}, line {line}: a value is longer than the limit of "
                f"{MAX_LINE_BYTES // 10**6} MB. Check for a quote that is not closed."
            ) from error
        quote, option = dialect.quote, opened.how.option
        raise UserError(
            f"{opened.path}, line {line}: a quoted text is not closed properly ({error}). Put the "
            f"whole text in quotes, and write a quote inside it as {quote}{quote}. If the file "
            f"puts a backslash before one, set {option('escape')}'\\'; if it quotes nothing, "
            f"{option('quote')}none"
        ) from error
