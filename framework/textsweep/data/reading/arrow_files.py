"""Parquet and Arrow, with the class names that Hugging Face datasets keep in them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from textsweep.data.limits import check_width
from textsweep.data.reading.opened import Opened
from textsweep.data.reading.records import Record, table_of_records
from textsweep.data.reading.table import Reading, Table
from textsweep.system.errors import UserError, listing

_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1", b"ARROW1\0\0", b"\xff\xff\xff\xff"

Classes = Mapping[str, Sequence[str]]  # the names of those that each column numbers


def recognises(opened: Opened) -> bool:
    return opened.suffix == ".parquet" or opened.starts_with(_PARQUET, _ARROW_FILE, _ARROW_STREAM)


def read(opened: Opened) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    data = opened.file.read()
    kind = "Arrow" if data.startswith((_ARROW_FILE, _ARROW_STREAM)) else "Parquet"

    def parts() -> Iterator[Any]:
        """Its schema, and then its batches."""
        try:
            if kind == "Parquet":
                file = pq.ParquetFile(pa.BufferReader(data))
                yield from chain([file.schema_arrow], file.iter_batches(10_000))
            else:
                opener = pa.ipc.open_file if data.startswith(_ARROW_FILE) else pa.ipc.open_stream
                whole = opener(data).read_all()
                yield from [whole.schema, *whole.to_batches(10_000)]
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"{opened.path} is not a whole {kind} file: {error}") from error

    batches = parts()
    schema = next(batches)
    check_width(len(schema), opened.path)
    records = (record for batch in batches for record in batch.to_pylist())
    return table_with_classes(opened.path, records, class_names(schema), opened.how)


def table_with_classes(path: Path, records: Iterable[Any], classes: Classes, how: Reading) -> Table:
    classes = classes if how.labelled else {}
    for column, names in classes.items():
        if f"{column}.name" not in how.names and not how.classes.keys() & names:
            how.note(
                f"{path}: '{column}' numbers the classes {listing(names, 5)}. For their names, set "
                f"{how.option('label_column')}{column}.name"
            )
    return replace(table_of_records(path, _named(records, classes, how), how), classes=classes)


def class_names(schema: Any) -> Classes:
    """For each column of Hugging Face's ClassLabel, or of lists of it."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    found = {}
    for column, feature in (described.get("info", {}).get("features") or {}).items():
        inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if (
            column in schema.names
            and isinstance(inner, dict)
            and inner.get("_type") == "ClassLabel"
        ):
            found[column] = inner["names"]
    return found


def label_of_each(class_names: Sequence[str], labels: Iterable[str]) -> dict[str, object]:
    """`Reading.classes`, from training's class names if it numbered them, and its labels."""
    return {name: at for at, name in enumerate(class_names)} or {name: name for name in labels}


def _named(records: Iterable[Any], classes: Classes, how: Reading) -> Iterator[Record]:
    """Each file numbers its classes in its own way, so a class goes by what training called it."""
    as_trained = {
        column: [how.classes.get(name, name) for name in names]
        if how.classes.keys() & names
        else list(range(len(names)))
        for column, names in classes.items()
    }
    for number, record in enumerate(records, 1):
        for column, names in classes.items():
            record[f"{column}.name"] = _looked_up(record[column], names)
            record[column] = _looked_up(record[column], as_trained[column])
        yield number, record


def _looked_up(value: Any, labels: Sequence[Any]) -> Any:
    """-1 is no label."""
    if isinstance(value, list):
        return [_looked_up(item, labels) for item in value]
    return labels[value] if value is not None and 0 <= value < len(labels) else None
