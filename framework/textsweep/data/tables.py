"""Reads CSV, TSV, JSON Lines and Parquet as tables of strings, each exactly as written."""

import io
import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textsweep.data.delimited import Row, split_rows
from textsweep.data.files import decode, format_suffix, open_file
from textsweep.errors import UserError

Note = Callable[[str], None]

_TITLE_ROWS = 20  # how far down a header is looked for
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]
    rows: list[Row]

    def column(self, position: int) -> list[str]:
        return [cells[position] for _, cells in self.rows]


def plain_name(name: str) -> str:
    """A column's name, apart from case, spaces and separators."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def read_table(path: Path, names: Collection[str], encoding: str | None, note: Note) -> Table:
    """`names` are those of which the header holds one. Numbers mean that there may be none."""
    with open_file(path) as file:
        data = file.read()
    if data.startswith(b"PAR1") or format_suffix(path) == ".parquet":
        return _from_parquet(path, data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UserError(f"{path} is a workbook or a zip archive. Save or unpack it as CSV.")
    text = read_text(path, data, encoding, note)
    if format_suffix(path) in (".jsonl", ".ndjson", ".json") or _JSON_START.match(text):
        return _from_records(path, list(_json_records(path, text)))
    return _from_rows(path, split_rows(text, path), names, note)


def read_text(path: Path, data: bytes, encoding: str | None, note: Note) -> str:
    text, found = decode(data, encoding)
    if not text.strip():
        raise UserError(f"{path} is empty.")
    if 10 * text.count("\0", 0, 1000) > len(text[:1000]):
        raise UserError(f"{path} is not text, or is UTF-16 without a mark. Save it as UTF-8.")
    if encoding is None and not found.startswith("utf"):
        note(f"{path} is not UTF-8, so it is read as {found}. If that is wrong, name its encoding.")
    return text


def _from_rows(path: Path, rows: list[Row], names: Collection[str], note: Note) -> Table:
    filled = [row for row in rows if any(map(str.strip, row[1]))]
    if not filled:
        raise UserError(f"{path} is empty.")
    header = _find_header(filled, names)
    if header is None:
        columns, start = [str(position) for position in range(len(filled[0][1]))], 0
    else:
        columns, start = [name.strip() for name in header[1]], header[0]
        if above := sum(line < start for line, _ in filled):
            note(f"{path}: the header is on line {start}. Lines above it, skipped: {above}.")
    if len(columns) == 1:
        # With one column, an empty line between rows is an empty text.
        last = max(line for line, cells in rows if cells)
        body = [row for row in rows if start < row[0] <= last]
    else:
        body = [row for row in filled if row[0] > start]
    if header and (repeats := sum(cells == header[1] for _, cells in body)) and len(columns) > 1:
        note(f"{path}: repeats of the header, skipped: {repeats:,}.")
        body = [row for row in body if row[1] != header[1]]
    return Table(path, columns, [_fit(path, row, len(columns)) for row in body])


def _find_header(rows: list[Row], names: Collection[str]) -> Row | None:
    top = rows[:_TITLE_ROWS]
    wanted = {plain_name(name) for name in names if not name.isdecimal()}
    if not wanted:
        numbered = [str(position) for position in range(len(top[0][1]))]
        return top[0] if top[0][1] == numbered else None
    named = [row for row in top if wanted & set(map(plain_name, row[1]))]
    wide = [row for row in top if sum(bool(cell.strip()) for cell in row[1]) > 1]
    # A title has one cell, even when it reads "Reviews". A name that recurs is a label.
    candidates = [row for row in named if row in wide and not _recurs(row, rows, wanted)]
    return (candidates or [row for row in named if row not in wide] or wide or top)[0]


def _recurs(row: Row, rows: list[Row], wanted: set[str]) -> bool:
    marks = [(at, cell) for at, cell in enumerate(row[1]) if plain_name(cell) in wanted]
    others = [cells for _, cells in rows[:1000] if cells != row[1]]
    return all(any(cells[at : at + 1] == [cell] for cells in others) for at, cell in marks)


def _fit(path: Path, row: Row, width: int) -> Row:
    line, cells = row
    if len(cells) == width:
        return row
    if any(map(str.strip, cells[width:])):
        raise UserError(
            f"{path}, line {line}: {len(cells)} values in a table of {width} columns. "
            "A text that holds the separator must be in double quotes."
        )
    return line, (cells + [""] * width)[:width]


def _json_records(path: Path, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Objects one after another, or in one list. Numbers stay as they were written."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
    gap = re.compile(r"[\s,\[\]]*")
    position, line = 0, 1
    while (start := gap.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            record, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise UserError(
                f"{path}, line {error.lineno}: not valid JSON ({error.msg})."
            ) from error
        if not isinstance(record, dict):
            raise UserError(f'{path}, line {line}: expected an object such as {{"text": "..."}}.')
        yield line, record
        line += text.count("\n", start, position)


def _from_parquet(path: Path, data: bytes) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        records = pq.ParquetFile(io.BytesIO(data)).read().to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} is not a whole Parquet file: {error}") from error
    return _from_records(path, list(enumerate(records, 1)))


def _from_records(path: Path, records: list[tuple[int, dict[str, Any]]]) -> Table:
    columns = list({name: None for _, record in records for name in record})
    rows = [(line, [_cell(record.get(name)) for name in columns]) for line, record in records]
    return Table(path, columns, rows)


def _cell(value: object) -> str:
    if value is None or value != value:  # NaN is the one value unequal to itself
        return ""
    if isinstance(value, bool | list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    text = decode(value)[0] if isinstance(value, bytes) else str(value)
    # JSON can hold half of an emoji, which no file that we write could.
    return text if text.isascii() else text.encode(errors="replace").decode()
