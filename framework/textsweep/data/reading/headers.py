"""Decides whether a table has a header, and which rows the header takes up."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from textsweep.data.limits import check_width
from textsweep.data.reading.table import ReadOptions, Row, Table, with_positions
from textsweep.data.spelling import plain_name
from textsweep.system.errors import UserError, counted

_TITLE_ROWS = 20  # how many rows are searched for a header
_LONE_TITLE_ROWS = 4  # the same in a one-column table, where a title looks like any row
_SAMPLE_ROWS = 2_000
# Besides the usual names of a text column, these words mark the first row of a one-column file as a
# header.
_HEADINGS = re.compile(
    r"(abstract|answer|article|caption|complaint|data|description|e-?mail|feedback|input|line|note"
    r"|phrase|post|prompt|query|queries|question|remark|response|subject|summary|ticket|title"
    r"|transcript|verbatim|word|tekst|testo|text[eo]|kommentar|commentaire|comentario)s?"
)


def is_known_name(cell: str, options: ReadOptions) -> bool:
    """Return whether the cell is a column name that the user gave, or a commonly used one."""
    return not cell.isdecimal() and plain_name(cell) in options.plain_names


def names_a_column(line: str, options: ReadOptions) -> bool:
    """Return whether a line has a known column name, before the line's separator is known."""
    cells = _rough_cells(line, options)
    has_a_clause = any(cell.startswith(" ") and len(cell.split()) > 2 for cell in cells)
    return not has_a_clause and any(is_known_name(cell, options) for cell in cells)


def has_one_column(head: Sequence[str], options: ReadOptions) -> bool:
    """Return whether the header names a single column. Commas are then not separators."""
    headers = [line for line in head[:_TITLE_ROWS] if names_a_column(line, options)]
    is_first = next(filter(str.strip, head), None) in headers
    return is_first and all(len(_rough_cells(line, options)) == 1 for line in headers)


def has_row_names(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether the rows start with R's row names, a column that the header leaves out."""
    if len(rows) < 3:
        return False
    header, *body = rows
    row_names = {row[0] for row in body if len(row) == len(header) + 1}
    named_width = 1 + max(index for index, name in enumerate(header) if name or not index)
    looks_like_row_names = any(any(row[named_width:]) for row in body) and all(
        len(n.split()) <= 3 for n in row_names
    )
    return len(row_names) == len(body) and looks_like_row_names


def table_from_rows(path: Path, rows: Iterator[Row], options: ReadOptions) -> Table:
    """Build a table from raw rows, skipping any title and finding the header.

    If there is no header, the columns are named by their position, from 0.
    """
    head = []
    for row in islice(rows, _SAMPLE_ROWS):
        check_width(len(row.cells), f"{path}, line {row.line}")
        head.append(row)
    nonempty_rows = [row for row in head if _count_filled(row)]
    if not nonempty_rows:
        raise UserError(f"{path} is empty.")
    first_row, is_header = (
        _first_row(nonempty_rows, options)
        if options.has_header is None
        else (nonempty_rows[0], options.has_header)
    )
    start = nonempty_rows.index(first_row)
    if start:
        options.note(
            f"{path}: the table starts on line {first_row.line}. Skipped {counted(start, 'line')} "
            "above the table."
        )
    if is_header:
        columns, headers = (
            [name.strip() for name in first_row.cells],
            _header_rows(nonempty_rows[start:]),
        )
        if len(headers) > 1:
            options.note(
                f"{path}: the header takes {len(headers)} rows. The column names are read from "
                "the first row."
            )
        if has_row_names([row.cells for row in nonempty_rows[start:]]):
            columns = ["row.names", *columns]
        data_rows = (row for row in chain(head, rows) if row.line > headers[-1].line)
    else:
        options.note(f"{path} has no header, so its columns are numbered from 0.")
        columns, headers = [str(index) for index in range(len(first_row.cells))], []
        data_rows = (row for row in chain(head, rows) if row.line >= first_row.line)
    if len(columns) > 1:
        positioned_rows = with_positions(
            row for row in data_rows if len(row.cells) > 1 or _count_filled(row)
        )
        body = _body_rows(path, positioned_rows, len(columns), headers, options)
    else:
        body = with_positions(
            _fit_to_width(path, row, 1, options) for row in _without_trailing_blanks(data_rows)
        )
    return Table(path, columns, body, is_header)


def _first_row(rows: Sequence[Row], options: ReadOptions) -> tuple[Row, bool]:
    """Return the table's first row, and whether it is a header by its names or its appearance."""
    if row := _row_of_known_names(rows, options):
        return row, True
    top_rows = rows[:_TITLE_ROWS]
    wide_rows = [row for row in top_rows if _count_filled(row) > 1]
    start = (wide_rows if 2 * len(wide_rows) > len(top_rows) else top_rows)[0]
    # A row with an empty text is narrow like a title, but its label recurs in other rows.
    start = next(
        r
        for r in top_rows
        if r == start or any(_recurs(r, index, rows) for index in range(len(r.cells)))
    )
    # Pandas writes this header for unnamed columns.
    if start.cells == [str(index) for index in range(len(start.cells))]:
        return start, True
    if any(map(str.isdecimal, options.names)):
        return start, False
    if len(start.cells) == 1:
        return start, _is_heading(start.cells[0], options)
    return start, _looks_like_names(start, rows)


def _row_of_known_names(rows: Sequence[Row], options: ReadOptions) -> Row | None:
    """Return the row near the top that known column names identify as the header, if any."""
    top_rows = rows[:_TITLE_ROWS]
    rows_with_names = [
        row for row in top_rows if any(is_known_name(cell, options) for cell in row.cells)
    ]
    # A title has one cell, even if it reads "Reviews". A name that recurs in its column is a label.
    for row in (row for row in rows_with_names if _count_filled(row) > 1):
        name_columns = [
            index for index, cell in enumerate(row.cells) if is_known_name(cell, options)
        ]
        # Below rows that are just as wide, a single known name is a value, such as a text that
        # reads "Message".
        is_widest_so_far = all(
            _count_filled(other) < _count_filled(row) for other in top_rows if other.line < row.line
        )
        if (is_widest_so_far or len(name_columns) > 1) and not all(
            _recurs(row, index, rows) for index in name_columns
        ):
            return row
    single_cell_rows = (
        row
        for row in top_rows[:_LONE_TITLE_ROWS]
        if row in rows_with_names and _count_filled(row) == 1
    )
    return next((row for row in single_cell_rows if not _table_follows(row, rows)), None)


def _header_rows(rows: Sequence[Row]) -> Sequence[Row]:
    """Return the one to three rows that make up the header.

    Qualtrics puts its questions below the column names, and then a row of its import ids.
    """
    for index, row in enumerate(rows[1:3], 1):
        if any(re.match(r"""\{["']ImportId""", cell) for cell in row.cells):
            return rows[: index + 1]
    pairs = zip(rows[0].cells, rows[1].cells if rows[1:] else (), strict=False)
    respelt_count = sum(a != b and plain_name(a) == plain_name(b) != "" for a, b in pairs)
    return rows[: 2 if respelt_count >= 2 else 1]  # such as "Start Date" below "StartDate"


def _is_heading(cell: str, options: ReadOptions) -> bool:
    """Return whether the first cell of a one-column table is a header.

    The test is strict, because a short text is far more likely than an unusual column name.
    """
    words = cell.casefold().split()
    if len(words) == 1 and re.fullmatch(r"[^\W\d]+_\w+|[a-z]+[A-Z]\w*|[A-Za-z]\d+", cell.strip()):
        return True  # as in my_notes, myNotes and Q1
    return len(words) <= 2 and (
        is_known_name(words[-1], options) or bool(_HEADINGS.fullmatch(words[-1]))
    )


def _looks_like_names(row: Row, rows: Sequence[Row]) -> bool:
    """Return whether a row with no known column name still looks like a header."""
    cells = row.cells
    if any(
        _recurs(row, index, rows) or re.fullmatch(r"[\d.,-]+", c) for index, c in enumerate(cells)
    ):
        return False
    other_rows = [
        other.cells for other in rows if other is not row and len(other.cells) == len(cells)
    ]
    # Above a column with few distinct values, a value that occurs nowhere else is a name.
    columns = zip(*other_rows, strict=True)
    if any(2 * len(set(column)) <= len(column) and any(column) for column in columns):
        return True
    return all(len(cell.split()) <= 2 and not re.search(r"[.!?,]", cell) for cell in cells)


def _table_follows(row: Row, rows: Sequence[Row]) -> bool:
    """Return whether more than 90% of the rows below this one have several filled cells."""
    is_wide = [_count_filled(other) > 1 for other in rows if other.line > row.line]
    return 10 * sum(is_wide) > 9 * len(is_wide)


def _recurs(row: Row, column: int, rows: Sequence[Row]) -> bool:
    """Return whether the row's non-blank value in a column also occurs there in a different row."""
    cell, other_rows = (
        row.cells[column],
        (other.cells for other in rows if other.cells != row.cells),
    )
    return bool(cell.strip()) and any(cells[column : column + 1] == [cell] for cells in other_rows)


def _count_filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _rough_cells(line: str, options: ReadOptions) -> list[str]:
    """Split a line at every possible separator, ignoring quotes."""
    known_separators = filter(
        None, [options.dialect.separator, options.trained.separator if options.trained else None]
    )
    separators = "|".join([*map(re.escape, known_separators), r"[\t,;|]"])
    return [cell.strip("'\r\n") for cell in re.split(separators, line.replace('"', ""))]


def _without_trailing_blanks(rows: Iterator[Row]) -> Iterator[Row]:
    """Drop trailing blank lines. With one column, a blank line between rows is an empty text."""
    pending: list[Row] = []
    for row in rows:
        pending.append(row)
        if row.cells:
            yield from pending
            pending = []


def _body_rows(
    path: Path, rows: Iterator[Row], width: int, headers: Sequence[Row], options: ReadOptions
) -> Iterator[Row]:
    """Yield the data rows, skipping and reporting empty rows and repeats of the header."""
    repeated_headers = pending_empty = empty_rows = 0
    header_cells = [header.cells for header in headers]
    for row in rows:
        if row.cells in header_cells:
            repeated_headers += 1
        elif any(map(str.strip, row.cells)):
            empty_rows, pending_empty = empty_rows + pending_empty, 0
            yield _fit_to_width(path, row, width, options)
        else:
            pending_empty += 1
    # A user who compares the numbers of input and output rows needs to hear of trailing empty rows
    # too.
    if options.trained:
        empty_rows += pending_empty
    if empty_rows:
        options.note(f"{path}: skipped {counted(empty_rows, 'empty row')}.")
    if repeated_headers:
        options.note(f"{path}: skipped {counted(repeated_headers, 'repeated header row')}.")


def _fit_to_width(path: Path, row: Row, width: int, options: ReadOptions) -> Row:
    """Pad or trim a row to the table's width. Raise a UserError if that would drop a value."""
    if len(row.cells) == width:
        return row
    if any(map(str.strip, row.cells[width:])):
        raise UserError(
            f"{path}, line {row.line} has {len(row.cells)} values, but the table has "
            f"{counted(width, 'column')}. A text that contains the separator must be in quotes. "
            "If the file uses an unusual separator, quote or escape character, set the matching "
            f"option: {', '.join(options.option(n).rstrip('= ') for n in vars(options.dialect))}."
        )
    return row._replace(cells=(row.cells + [""] * width)[:width])
