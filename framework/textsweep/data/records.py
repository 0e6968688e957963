"""Rows from formats that name each value: JSON, JSON Lines and Parquet."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from textsweep.data.delimited import Row
from textsweep.data.files import decode
from textsweep.errors import UserError, listing

Record = tuple[int, dict[str, Any]]  # its line, and its values

_SAMPLE_RECORDS = 20_000
_GAP = re.compile(r"[\s,\[\]\ufeff\x1a]*")
# Numbers stay as they were written.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


def as_rows(
    path: Path, records: Iterator[Record], note: Callable[[str], None]
) -> tuple[list[str], Iterator[Row]]:
    head = list(islice(records, _SAMPLE_RECORDS))
    columns = list({name: None for _, record in head for name in record})

    def rows() -> Iterator[Row]:
        seen: set[str] = set()
        for line, record in chain(head, records):
            seen.update(record)
            yield line, [_cell(record.get(name)) for name in columns]
        if late := sorted(seen - set(columns)):
            note(f"{path}: keys not in the first {len(head):,} rows, left out: {listing(late)}.")

    return columns, rows()


def json_records(path: Path, head: list[str], rest: Iterable[str]) -> Iterator[Record]:
    """An object a line is streamed. Objects that span lines are read whole."""
    lines = chain(head, rest)
    if all(line.strip().startswith("{") and "}" in line for line in head[:5] if line.strip()):
        return (found for at, line in enumerate(lines, 1) for found in _objects(path, line, at))
    return _objects(path, "".join(lines), 1)


def parquet_records(path: Path, data: bytes) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        batches = pq.ParquetFile(io.BytesIO(data)).iter_batches(10_000)
        yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} is not a whole Parquet file: {error}") from error


def _objects(path: Path, text: str, line: int) -> Iterator[Record]:
    position = 0
    while (start := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            record, position = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            line += text.rstrip().count("\n", start, error.pos)
            raise UserError(f"{path}, line {line}: not valid JSON ({error.msg}).") from error
        if not isinstance(record, dict):
            raise UserError(f'{path}, line {line}: expected an object such as {{"text": "..."}}.')
        yield line, record
        line += text.count("\n", start, position)


def _cell(value: object) -> str:
    if value is None or value != value:  # NaN is the one value unequal to itself
        return ""
    if isinstance(value, bool | list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    text = decode(value)[0] if isinstance(value, bytes) else str(value)
    # JSON can hold half of an emoji, which no file that we write could.
    return text if text.isascii() else text.encode(errors="replace").decode()
