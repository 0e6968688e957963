"""Reads one sheet of an Excel or OpenDocument workbook."""

import io
from pathlib import Path
from typing import Any

from textsweep.data.numbers import typed_number
from textsweep.data.reading.headers import table_from_rows
from textsweep.data.reading.opened import OpenedFile
from textsweep.data.reading.table import ReadOptions, Row, Table
from textsweep.data.spelling import plain_name
from textsweep.system.errors import UserError, listing


def recognises(opened: OpenedFile) -> bool:
    """Return whether the file starts like a zip archive (.xlsx, .ods) or an OLE file (.xls)."""
    return opened.starts_with(b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read(opened: OpenedFile) -> Table:
    """Read one sheet of the workbook as a table."""
    rows = _sheet_rows(opened.path, opened.file.read(), opened.options)
    return table_from_rows(opened.path, iter(rows), opened.options)


def _sheet_rows(path: Path, data: bytes, options: ReadOptions) -> list[Row]:
    """Return the rows of the named sheet, or else of the first with the most known column names."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        raw_sheets = {name: _values(book.get_sheet_by_name(name)) for name in book.sheet_names}
    except CalamineError as error:
        raise UserError(
            f"{path} cannot be read as a workbook ({error}). If the file is a zip archive, unpack "
            "it. If the workbook has a password, save a copy without the password."
        ) from error
    sheets = {
        name: [list(map(_cell, row)) for row in rows] for name, rows in raw_sheets.items() if rows
    }
    matching_names = [
        name for name in sheets if plain_name(name) == plain_name(options.sheet or "")
    ]
    sheet = matching_names[0] if options.sheet and len(matching_names) == 1 else options.sheet
    if sheet is None and sheets:
        wanted_names = set(map(plain_name, options.names))
        headers = {
            n: {plain_name(c) for row in rows[:20] for c in row} for n, rows in sheets.items()
        }
        sheet = max(sheets, key=lambda name: len(wanted_names & headers[name]))
        if other_sheets := [name for name in sheets if name != sheet]:
            options.note(
                f"{path}: reading the sheet '{sheet}', and ignoring {listing(other_sheets)}. To "
                f"read another sheet, set {options.option('sheet')}NAME"
            )
    if sheet not in sheets:
        problem = f"has no sheet '{sheet}'. Its sheets: {listing(sheets)}" if sheets else "is empty"
        raise UserError(f"{path} {problem}.")
    rows = sheets[sheet]
    first_column = min(
        (column for row in rows for column, cell in enumerate(row) if cell), default=0
    )
    return [Row(line, row[first_column:]) for line, row in enumerate(rows, 1)]


def _values(sheet: Any) -> list[list[object]]:
    """Return a sheet's values. A cell that is merged down several rows is repeated in each."""
    rows: list[list[object]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and any(cell != "" for cell in row):
                row[left] = rows[top][left]
    return rows


def _cell(value: object) -> str:
    """Return a value as the sheet shows it. A workbook stores even integers as floats."""
    if isinstance(value, bool):
        return str(value).upper()
    return typed_number(f"{value:.15g}") if isinstance(value, float) else str(value)
