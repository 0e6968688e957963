"""A table from rows that name their values, as in JSON and Parquet. A name may reach inside."""

import decimal
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

from textsweep.data.files import decode
from textsweep.data.limits import check_width
from textsweep.data.numbers import typed_number
from textsweep.data.reading.exports import Export, find_export
from textsweep.data.reading.headers import is_known_name
from textsweep.data.reading.table import Gap, Reading, Row, Table
from textsweep.system.errors import listing

Record = tuple[int, dict[str, Any]]  # its line, and its values

_SAMPLE_RECORDS, _SAMPLE_FOR_NESTING = 20_000, 200
_DEEPEST = 6


class Decimal(float):
    """A number from JSON, which as a cell stays as it was written: 1.10 is not 1.1."""

    written: str

    def __new__(cls, written: str) -> Self:
        number = super().__new__(cls, written)
        number.written = written
        return number


def table_of_records(path: Path, records: Iterator[Record], how: Reading) -> Table:
    head, names = [], set[str]()
    for line, record in islice(records, _SAMPLE_RECORDS):
        head.append((line, record))
        names.update(record)
        check_width(len(names), path)
    sample = [record for _, record in head]
    own, export = _names(sample), find_export(sample)
    shown, answers = _parts_of_export(export, sample, how, path)
    inner = list(dict.fromkeys(n for r in sample[:_SAMPLE_FOR_NESTING] for n in inner_names(r)))
    wanted = [name for name in inner if is_known_name(name.rpartition(".")[2], how)]
    wanted += [name for name in how.names if any(reach(r, name) is not None for r in sample)]
    columns = list(dict.fromkeys([*own, *shown, *answers, *wanted]))
    reached = [name for name in columns if name not in (*own, *shown, *answers)]

    def values_of(record: dict[str, Any]) -> Mapping[str, Any]:
        values = record | {name: reach(record, name) for name in reached} if reached else record
        if export is None:
            return values
        given = export.answers(record) if answers else {}
        answered = {n: given if isinstance(given, Gap) else given.get(n, []) for n in answers}
        return {**export.shown(record), **values, **answered}

    def rows() -> Iterator[Row]:
        seen: set[str] = set()
        for at, (line, record) in enumerate(chain(head, records)):
            seen.update(record)
            values = values_of(record)
            yield Row(line, [as_cell(values.get(name)) for name in columns], record, None, at)
        if late := sorted(seen - set(columns)):
            how.note(
                f"{path}: keys not in the first {len(head):,} rows, so no column: {listing(late)}."
            )

    return Table(
        path,
        columns,
        rows(),
        added=len(columns) - len(own),
        inner_names=[name for name in inner if name not in columns],
        objects=[
            at for at, n in enumerate(own) if any(_has_object(r.get(n)) for r in sample[:200])
        ],
        shown=list(map(columns.index, shown)),
        answers=list(map(columns.index, answers)),
    )


def as_cell(value: object) -> str:
    if type(value) is str and value.isascii():
        return value
    if value is None or value != value:  # NaN is the one value unequal to itself
        return ""
    if isinstance(value, bool | list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    elif isinstance(value, float | decimal.Decimal):
        return typed_number(value.written if isinstance(value, Decimal) else str(value))
    elif isinstance(value, bytes):
        value = decode(value)[0] if b"\0" not in value[:1_000] else "(binary)"
    text = value if isinstance(value, str) else str(value)
    # JSON can hold half of an emoji, which no file that we write could.
    return text if text.isascii() else text.encode(errors="replace").decode()


def _parts_of_export(
    export: Export | None, sample: Sequence[dict[str, Any]], how: Reading, path: Path
) -> tuple[list[str], list[str]]:
    """The names of what was shown, and of the answers. A model's new texts need no answers."""
    if export is None:
        return [], []
    how.note(f"{path} is read as an export of {export.tool}.")
    given = list(map(export.answers, sample)) if how.labelled else []
    answers = _names([answer for answer in given if not isinstance(answer, Gap)])
    return _names(list(map(export.shown, sample))), answers if answers or not given else ["label"]


def _names(records: Sequence[Mapping[str, Any]]) -> list[str]:
    return list({name: None for record in records for name in record})


def _has_object(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, dict)


def inner_names(record: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield the dotted name of each value that is nested in the record."""
    for name, value in record.items():
        if _has_object(value) and prefix.count(".") < _DEEPEST:
            first = value[0] if isinstance(value, list) else value
            yield from inner_names(first, f"{prefix}{name}.")
        elif prefix:
            yield f"{prefix}{name}"


def reach(value: Any, name: str) -> Any:
    """`a.b` is b within a, or within each of a list. `a.0` and `a[0]` are a list's first item."""
    if "." not in name and "[" not in name:
        return None
    for step in re.split(r"[.\[\]]+", name.lstrip(".[").rstrip("]")):
        if isinstance(value, dict):
            value = value.get(step)
        elif not isinstance(value, list):
            return None
        elif step.isdecimal():
            value = value[int(step)] if int(step) < len(value) else None
        else:
            found = [item[step] for item in value if isinstance(item, dict) and step in item]
            value = [x for item in found for x in (item if isinstance(item, list) else [item])]
    return value
