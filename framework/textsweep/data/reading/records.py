"""Builds a table from records, as in JSON and Parquet. A dotted name selects a nested value."""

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
from textsweep.data.reading.table import MissingLabel, ReadOptions, Row, Table
from textsweep.system.errors import listing

Record = tuple[int, dict[str, Any]]  # a row's line number, and its values by name

_SAMPLE_RECORDS, _SAMPLE_FOR_NESTING = 20_000, 200
_MAX_NESTING = 6


class Decimal(float):
    """A JSON number that keeps its spelling, so that the cell for 1.10 is not "1.1"."""

    written: str

    def __new__(cls, written: str) -> Self:
        number = super().__new__(cls, written)
        number.written = written
        return number


def table_of_records(path: Path, records: Iterator[Record], options: ReadOptions) -> Table:
    """Build a table whose columns are the keys of the first records.

    Columns are added for the fields and answers in a labelling tool's export, and for nested values
    that were asked for or have a known column name.
    """
    head, names = [], set[str]()
    for line, record in islice(records, _SAMPLE_RECORDS):
        head.append((line, record))
        names.update(record)
        check_width(len(names), path)
    sample = [record for _, record in head]
    top_level, export = _all_keys(sample), find_export(sample)
    shown, answers = _export_columns(export, sample, options, path)
    nested_names = list(
        dict.fromkeys(n for r in sample[:_SAMPLE_FOR_NESTING] for n in inner_names(r))
    )
    wanted = [name for name in nested_names if is_known_name(name.rpartition(".")[2], options)]
    wanted += [
        name for name in options.names if any(nested_value(r, name) is not None for r in sample)
    ]
    columns = list(dict.fromkeys([*top_level, *shown, *answers, *wanted]))
    nested_columns = [name for name in columns if name not in (*top_level, *shown, *answers)]

    def values_of(record: dict[str, Any]) -> Mapping[str, Any]:
        values = (
            record | {name: nested_value(record, name) for name in nested_columns}
            if nested_columns
            else record
        )
        if export is None:
            return values
        record_answers = export.answers(record) if answers else {}
        answered = {
            n: record_answers
            if isinstance(record_answers, MissingLabel)
            else record_answers.get(n, [])
            for n in answers
        }
        return {**export.shown(record), **values, **answered}

    def rows() -> Iterator[Row]:
        seen_keys: set[str] = set()
        for position, (line, record) in enumerate(chain(head, records)):
            seen_keys.update(record)
            values = values_of(record)
            yield Row(line, [as_cell(values.get(name)) for name in columns], record, None, position)
        if late_keys := sorted(seen_keys - set(columns)):
            options.note(
                f"{path}: these keys are not read as columns, because they do not occur in the "
                f"first {len(head):,} rows: {listing(late_keys)}."
            )

    return Table(
        path,
        columns,
        rows(),
        added=len(columns) - len(top_level),
        inner_names=[name for name in nested_names if name not in columns],
        objects=[
            position
            for position, n in enumerate(top_level)
            if any(_has_object(r.get(n)) for r in sample[:200])
        ],
        shown=list(map(columns.index, shown)),
        answers=list(map(columns.index, answers)),
    )


def as_cell(value: object) -> str:
    """Return a value as a cell's text. None and NaN are empty, and lists and objects are JSON."""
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
    # JSON can hold a lone surrogate (half of an emoji), which cannot be written as UTF-8.
    return text if text.isascii() else text.encode(errors="replace").decode()


def _export_columns(
    export: Export | None, sample: Sequence[dict[str, Any]], options: ReadOptions, path: Path
) -> tuple[list[str], list[str]]:
    """Return the names of the fields that annotators saw, and the names of their answers.

    There are no answer columns if labels are not wanted, as for texts to predict.
    """
    if export is None:
        return [], []
    options.note(f"{path} is read as an export of {export.tool}.")
    sample_answers = list(map(export.answers, sample)) if options.labelled else []
    answers = _all_keys(
        [answer for answer in sample_answers if not isinstance(answer, MissingLabel)]
    )
    return _all_keys(
        list(map(export.shown, sample))
    ), answers if answers or not sample_answers else ["label"]


def _all_keys(records: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return the keys of all records, in order of first appearance."""
    return list({name: None for record in records for name in record})


def _has_object(value: Any) -> bool:
    """Return whether the value is an object, or a list that starts with one."""
    return isinstance(value[0] if isinstance(value, list) and value else value, dict)


def inner_names(record: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield the dotted name of each value that is nested in the record."""
    for name, value in record.items():
        if _has_object(value) and prefix.count(".") < _MAX_NESTING:
            first = value[0] if isinstance(value, list) else value
            yield from inner_names(first, f"{prefix}{name}.")
        elif prefix:
            yield f"{prefix}{name}"


def nested_value(value: Any, name: str) -> Any:
    """Return the nested value that a dotted name selects, or None if there is none.

    `a.b` is `b` within `a`, or within each item if `a` is a list. `a.0` and `a[0]` are the first
    item of a list. A name with no dot or bracket gives None.
    """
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
            matches = [item[step] for item in value if isinstance(item, dict) and step in item]
            value = [x for item in matches for x in (item if isinstance(item, list) else [item])]
    return value
