"""The one place that decides on a header: whether there is one, and which rows it takes."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from textsweep.data.limits import check_width
from textsweep.data.reading.table import Reading, Row, Table, in_position
from textsweep.data.spelling import plain_name
from textsweep.system.errors import UserError

_TITLE_ROWS = 20  # how far down a header is looked for
_LONE_TITLE_ROWS = 4  # in a table of one column, where a title looks like any row
_SAMPLE_ROWS = 2_000
# Besides the usual names of a text column, these make the first of some texts a header.
_HEADINGS = re.compile(
    r"(abstract|answer|article|caption|complaint|data|description|e-?mail|feedback|input|line|note"
    r"|phrase|post|prompt|query|queries|question|remark|response|subject|summary|ticket|title"
    r"|transcript|verbatim|word|tekst|testo|text[eo]|kommentar|commentaire|comentario)s?"
)


def is_known_name(cell: str, how: Reading) -> bool:
    """Whether it is a name that the user gave, or a usual one."""
    return not cell.isdecimal() and plain_name(cell) in how.plain_names


def names_a_column(line: str, how: Reading) -> bool:
    """For a line whose separator is not known yet."""
    cells = _rough_cells(line, how)
    has_a_clause = any(cell.startswith(" ") and len(cell.split()) > 2 for cell in cells)
    return not has_a_clause and any(is_known_name(cell, how) for cell in cells)


def has_one_column(head: Sequence[str], how: Reading) -> bool:
    """Whether the header says so. The commas of its texts are then no sign of a separator."""
    headers = [line for line in head[:_TITLE_ROWS] if names_a_column(line, how)]
    is_first = next(filter(str.strip, head), None) in headers
    return is_first and all(len(_rough_cells(line, how)) == 1 for line in headers)


def has_row_names(rows: Sequence[Sequence[str]]) -> bool:
    """R names every row in a first column, and leaves that out of the header."""
    if len(rows) < 3:
        return False
    header, *body = rows
    names = {row[0] for row in body if len(row) == len(header) + 1}
    past = 1 + max(at for at, name in enumerate(header) if name or not at)
    is_told = any(any(row[past:]) for row in body) and all(len(n.split()) <= 3 for n in names)
    return len(names) == len(body) and is_told


def under_header(path: Path, rows: Iterator[Row], how: Reading) -> Table:
    """The table below any title. With no header, its columns go by number."""
    head = []
    for row in islice(rows, _SAMPLE_ROWS):
        check_width(len(row.cells), f"{path}, line {row.line}")
        head.append(row)
    filled = [row for row in head if _filled(row)]
    if not filled:
        raise UserError(f"{path} is empty.")
    first, is_header = (
        _first_row(filled, how) if how.has_header is None else (filled[0], how.has_header)
    )
    start = filled.index(first)
    if start:
        how.note(
            f"{path}: the table starts on line {first.line}. Lines above it, skipped: {start}."
        )
    if is_header:
        columns, headers = [name.strip() for name in first.cells], _header_rows(filled[start:])
        if len(headers) > 1:
            how.note(
                f"{path}: its header takes {len(headers)} rows, and the first names the columns."
            )
        if has_row_names([row.cells for row in filled[start:]]):
            columns = ["row.names", *columns]
        below = (row for row in chain(head, rows) if row.line > headers[-1].line)
    else:
        how.note(f"{path} has no header, so its columns go by number, from 0.")
        columns, headers = [str(at) for at in range(len(first.cells))], []
        below = (row for row in chain(head, rows) if row.line >= first.line)
    if len(columns) > 1:
        below_header = in_position(row for row in below if len(row.cells) > 1 or _filled(row))
        body = _body(path, below_header, len(columns), headers, how)
    else:
        body = in_position(_fit(path, row, 1, how) for row in _without_last_gap(below))
    return Table(path, columns, body, is_header)


def _first_row(rows: Sequence[Row], how: Reading) -> tuple[Row, bool]:
    """The table's first row, and whether it is a header: by the names in it, or by its looks."""
    if row := _row_of_known_names(rows, how):
        return row, True
    top = rows[:_TITLE_ROWS]
    wide = [row for row in top if _filled(row) > 1]
    start = (wide if 2 * len(wide) > len(top) else top)[0]
    # An empty text is a narrow row too, but then its label recurs.
    start = next(
        r for r in top if r == start or any(_recurs(r, at, rows) for at in range(len(r.cells)))
    )
    if start.cells == [str(at) for at in range(len(start.cells))]:  # as pandas writes no names
        return start, True
    if any(map(str.isdecimal, how.names)):
        return start, False
    if len(start.cells) == 1:
        return start, _is_heading(start.cells[0], how)
    return start, _looks_like_names(start, rows)


def _row_of_known_names(rows: Sequence[Row], how: Reading) -> Row | None:
    top = rows[:_TITLE_ROWS]
    named = [row for row in top if any(is_known_name(cell, how) for cell in row.cells)]
    # A title has one cell, even when it reads "Reviews". A name that recurs is a label.
    for row in (row for row in named if _filled(row) > 1):
        places = [at for at, cell in enumerate(row.cells) if is_known_name(cell, how)]
        # Below rows as wide as itself, one such name is a value: a text that reads "Message".
        first = all(_filled(other) < _filled(row) for other in top if other.line < row.line)
        if (first or len(places) > 1) and not all(_recurs(row, at, rows) for at in places):
            return row
    lone = (row for row in top[:_LONE_TITLE_ROWS] if row in named and _filled(row) == 1)
    return next((row for row in lone if not _table_follows(row, rows)), None)


def _header_rows(rows: Sequence[Row]) -> Sequence[Row]:
    """Qualtrics puts its questions below the names, and then a row of its own ids."""
    for at, row in enumerate(rows[1:3], 1):
        if any(re.match(r"""\{["']ImportId""", cell) for cell in row.cells):
            return rows[: at + 1]
    pairs = zip(rows[0].cells, rows[1].cells if rows[1:] else (), strict=False)
    respelt = sum(a != b and plain_name(a) == plain_name(b) != "" for a, b in pairs)
    return rows[: 2 if respelt >= 2 else 1]  # as "Start Date" below "StartDate"


def _is_heading(cell: str, how: Reading) -> bool:
    """Above texts alone. A short text is far likelier than an unusual name."""
    words = cell.casefold().split()
    if len(words) == 1 and re.fullmatch(r"[^\W\d]+_\w+|[a-z]+[A-Z]\w*|[A-Za-z]\d+", cell.strip()):
        return True  # as in my_notes, myNotes and Q1
    return len(words) <= 2 and (
        is_known_name(words[-1], how) or bool(_HEADINGS.fullmatch(words[-1]))
    )


def _looks_like_names(row: Row, rows: Sequence[Row]) -> bool:
    cells = row.cells
    if any(_recurs(row, at, rows) or re.fullmatch(r"[\d.,-]+", c) for at, c in enumerate(cells)):
        return False
    others = [other.cells for other in rows if other is not row and len(other.cells) == len(cells)]
    # Above a column of few values, a value of its own is a name.
    columns = zip(*others, strict=True)
    if any(2 * len(set(column)) <= len(column) and any(column) for column in columns):
        return True
    return all(len(cell.split()) <= 2 and not re.search(r"[.!?,]", cell) for cell in cells)


def _table_follows(row: Row, rows: Sequence[Row]) -> bool:
    below = [_filled(other) > 1 for other in rows if other.line > row.line]
    return 10 * sum(below) > 9 * len(below)


def _recurs(row: Row, at: int, rows: Sequence[Row]) -> bool:
    cell, others = row.cells[at], (other.cells for other in rows if other.cells != row.cells)
    return bool(cell.strip()) and any(cells[at : at + 1] == [cell] for cells in others)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _rough_cells(line: str, how: Reading) -> list[str]:
    known = filter(None, [how.dialect.separator, how.trained.separator if how.trained else None])
    separators = "|".join([*map(re.escape, known), r"[\t,;|]"])
    return [cell.strip("'\r\n") for cell in re.split(separators, line.replace('"', ""))]


def _without_last_gap(rows: Iterator[Row]) -> Iterator[Row]:
    """With one column, an empty line between rows is an empty text."""
    gap: list[Row] = []
    for row in rows:
        gap.append(row)
        if row.cells:
            yield from gap
            gap = []


def _body(
    path: Path, rows: Iterator[Row], width: int, headers: Sequence[Row], how: Reading
) -> Iterator[Row]:
    repeats = gap = empty = 0
    header_cells = [header.cells for header in headers]
    for row in rows:
        if row.cells in header_cells:
            repeats += 1
        elif any(map(str.strip, row.cells)):
            empty, gap = empty + gap, 0
            yield _fit(path, row, width, how)
        else:
            gap += 1
    if how.trained:  # whoever counts rows in and out should learn of those at the end too
        empty += gap
    if empty:
        how.note(f"{path}: rows with no value at all, skipped: {empty:,}.")
    if repeats:
        how.note(f"{path}: repeats of the header, skipped: {repeats:,}.")


def _fit(path: Path, row: Row, width: int, how: Reading) -> Row:
    if len(row.cells) == width:
        return row
    if any(map(str.strip, row.cells[width:])):
        raise UserError(
            f"{path}, line {row.line}: {len(row.cells)} values in a table of {width} columns. A "
            "text that holds the separator must be in quotes. If the file has marks of its own, "
            f"name them: {', '.join(how.option(n).rstrip('= ') for n in vars(how.dialect))}."
        )
    return row._replace(cells=(row.cells + [""] * width)[:width])
