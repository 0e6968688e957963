"""Finds the header among a sheet's first rows, and fits the rest to it."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from textsweep.data.delimited import Row
from textsweep.errors import UserError

Note = Callable[[str], None]

_TITLE_ROWS = 20  # how far down a header is looked for
_LONE_TITLE_ROWS = 4  # in a table of one column, where a title looks like any row
_SAMPLE_ROWS = 2_000


def plain_name(name: str) -> str:
    """A column's name, apart from case, spaces and separators."""
    return re.sub(r"[\s_\ufeff\u200b-]+", "", name.casefold())


def under_header(
    path: Path, rows: Iterator[Row], names: Collection[str], note: Note
) -> tuple[list[str], Iterator[Row]]:
    """The columns' names, which are numbers if there is no header, and the rows below."""
    head = list(islice(rows, _SAMPLE_ROWS))
    filled = [row for row in head if _filled(row)]
    if not filled:
        raise UserError(f"{path} is empty.")
    first, is_header = _first_row(filled, names)
    if above := sum(line < first[0] for line, _ in filled):
        note(f"{path}: the table starts on line {first[0]}. Lines above it, skipped: {above}.")
    columns = [name.strip() if is_header else str(at) for at, name in enumerate(first[1])]
    if not is_header:
        note(f"{path} has no header, so its columns go by number, from 0.")
    first_line = first[0] + 1 if is_header else first[0]
    below = (row for row in chain(head, rows) if row[0] >= first_line)
    if len(columns) == 1:
        return columns, (_fit(path, row, 1) for row in _without_last_gap(below))
    return columns, _body(path, below, len(columns), first[1] if is_header else None, note)


def _first_row(rows: Sequence[Row], names: Collection[str]) -> tuple[Row, bool]:
    """The table's first row, below any title, and whether it is a header."""
    top, wanted = rows[:_TITLE_ROWS], {plain_name(name) for name in names if not name.isdecimal()}
    named = [row for row in top if wanted & set(map(plain_name, row[1]))]
    wide = [row for row in top if _filled(row) > 1]
    # A title has one cell, even when it reads "Reviews". A name that recurs is a label.
    for row in (row for row in named if row in wide):
        places = [at for at, cell in enumerate(row[1]) if plain_name(cell) in wanted]
        # Below rows as wide as itself, one such name is a value: a text that reads "Message".
        first = all(_filled(other) < _filled(row) for other in top if other[0] < row[0])
        if (first or len(places) > 1) and not all(_recurs(row, at, rows) for at in places):
            return row, True
    for row in top[:_LONE_TITLE_ROWS]:
        if row in named and row not in wide and not _table_follows(row, rows):
            return row, True
    # An empty text is a narrow row too, but then its label recurs.
    start = (wide if 2 * len(wide) > len(top) else top)[0]
    start = next(
        r for r in top if r == start or any(_recurs(r, at, rows) for at in range(len(r[1])))
    )
    numbered = any(map(str.isdecimal, names))
    return start, start[1] == [str(at) for at in range(len(start[1]))] or (
        not numbered and _looks_like_names(start, rows)
    )


def _table_follows(row: Row, rows: Sequence[Row]) -> bool:
    below = [_filled(other) > 1 for other in rows if other[0] > row[0]]
    return 10 * sum(below) > 9 * len(below)


def _looks_like_names(row: Row, rows: Sequence[Row]) -> bool:
    cells = row[1]
    if any(_recurs(row, at, rows) or re.fullmatch(r"[\d.,-]+", c) for at, c in enumerate(cells)):
        return False
    others = [other for _, other in rows if other is not cells and len(other) == len(cells)]
    # Above a column of few values, a value of its own is a name.
    if any(
        2 * len(set(column)) <= len(column) and any(column) for column in zip(*others, strict=True)
    ):
        return True
    return all(len(cell.split()) <= 2 and not re.search(r"[.!?,]", cell) for cell in cells)


def _recurs(row: Row, at: int, rows: Sequence[Row]) -> bool:
    cell = row[1][at]
    return bool(cell.strip()) and any(c[at : at + 1] == [cell] for _, c in rows if c != row[1])


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row[1])


def _without_last_gap(rows: Iterator[Row]) -> Iterator[Row]:
    """With one column, an empty line between rows is an empty text."""
    gap: list[Row] = []
    for row in rows:
        gap.append(row)
        if row[1]:
            yield from gap
            gap = []


def _body(
    path: Path, rows: Iterator[Row], width: int, header: list[str] | None, note: Note
) -> Iterator[Row]:
    repeats = gap = empty = 0
    for row in rows:
        if row[1] == header:
            repeats += 1
        elif any(map(str.strip, row[1])):
            empty, gap = empty + gap, 0
            yield row if len(row[1]) == width else _fit(path, row, width)
        elif len(row[1]) > 1:
            gap += 1
    if empty:
        note(f"{path}: rows with no value at all, skipped: {empty:,}.")
    if repeats:
        note(f"{path}: repeats of the header, skipped: {repeats:,}.")


def _fit(path: Path, row: Row, width: int) -> Row:
    line, cells = row
    if any(map(str.strip, cells[width:])):
        raise UserError(
            f"{path}, line {line}: {len(cells)} values in a table of {width} columns. "
            "A text that holds the separator must be in double quotes."
        )
    return line, (cells + [""] * width)[:width]
