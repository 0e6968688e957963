"""Rows from one sheet of an Excel or OpenDocument workbook."""

import io
from collections.abc import Callable, Collection
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from textsweep.data.delimited import Row
from textsweep.data.headers import plain_name
from textsweep.errors import UserError, listing


def sheet_rows(
    path: Path, data: bytes, sheet: str | None, names: Collection[str], note: Callable[[str], None]
) -> list[Row]:
    """Of the named sheet; or else of the first with the most of these column names."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        read = {
            n: book.get_sheet_by_name(n).to_python(skip_empty_area=False) for n in book.sheet_names
        }
    except CalamineError as error:
        raise UserError(
            f"{path} is not a whole workbook ({error}). If it is a zip archive, unpack it; if it "
            "has a password, save it without."
        ) from error
    sheets = {name: [list(map(_cell, row)) for row in rows] for name, rows in read.items() if rows}
    if sheet is None and sheets:
        wanted = set(map(plain_name, names))
        headers = {
            n: {plain_name(c) for row in rows[:20] for c in row} for n, rows in sheets.items()
        }
        sheet = max(sheets, key=lambda name: len(wanted & headers[name]))
        if others := [name for name in sheets if name != sheet]:
            note(f"{path}: the sheet '{sheet}' is read. Not read, unless named: {listing(others)}.")
    if sheet not in sheets:
        known = f"has no sheet '{sheet}'. Its sheets: {listing(sheets)}" if sheets else "is empty"
        raise UserError(f"{path} {known}.")
    rows = sheets[sheet]
    first = min((at for row in rows for at, cell in enumerate(row) if cell), default=0)
    return [(line, row[first:]) for line, row in enumerate(rows, 1)]


def _cell(value: object) -> str:
    """As the sheet shows it: a workbook keeps every number as a float."""
    if isinstance(value, bool):
        return str(value).upper()
    return f"{value:.15g}" if isinstance(value, float) else str(value)
