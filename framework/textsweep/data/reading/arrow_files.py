"""Reads Parquet and Arrow files, with the class names that Hugging Face datasets store in them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from textsweep.data.limits import check_width
from textsweep.data.reading.opened import OpenedFile
from textsweep.data.reading.records import Record, table_of_records
from textsweep.data.reading.table import ReadOptions, Table
from textsweep.system.errors import UserError, listing

_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1", b"ARROW1\0\0", b"\xff\xff\xff\xff"

Classes = Mapping[str, Sequence[str]]  # the class names of each column of class indices


def recognises(opened: OpenedFile) -> bool:
    """Return whether the file is Parquet or Arrow, by its suffix or its magic bytes."""
    return opened.suffix == ".parquet" or opened.starts_with(_PARQUET, _ARROW_FILE, _ARROW_STREAM)


def read(opened: OpenedFile) -> Table:
    """Read a Parquet file, an Arrow file or an Arrow stream as a table."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    data = opened.file.read()
    kind = "Arrow" if data.startswith((_ARROW_FILE, _ARROW_STREAM)) else "Parquet"

    def schema_then_batches() -> Iterator[Any]:
        """Yield the file's schema, and then its record batches."""
        try:
            if kind == "Parquet":
                file = pq.ParquetFile(pa.BufferReader(data))
                yield from chain([file.schema_arrow], file.iter_batches(10_000))
            else:
                opener = pa.ipc.open_file if data.startswith(_ARROW_FILE) else pa.ipc.open_stream
                arrow_table = opener(data).read_all()
                yield from [arrow_table.schema, *arrow_table.to_batches(10_000)]
        except (pa.ArrowException, OSError) as error:
            raise UserError(
                f"{opened.path} is not a complete, valid {kind} file: {error}"
            ) from error

    batches = schema_then_batches()
    schema = next(batches)
    check_width(len(schema), opened.path)
    records = (record for batch in batches for record in batch.to_pylist())
    return table_with_classes(opened.path, records, class_names(schema), opened.options)


def table_with_classes(
    path: Path, records: Iterable[Any], classes: Classes, options: ReadOptions
) -> Table:
    """Build a table from records in which some columns hold class indices.

    If labels are wanted, each such column gets a companion, `<column>.name`, with the class names.

    Args:
        path: The source of the records, for messages.
        records: A dictionary of values for each row.
        classes: The class names of each column that holds class indices.
        options: How to read the table.
    """
    classes = classes if options.labelled else {}
    for column, names in classes.items():
        if f"{column}.name" not in options.names and not options.classes.keys() & names:
            options.note(
                f"{path}: the column '{column}' holds numeric codes for the classes "
                f"{listing(names, 5)}. To use the class names as labels, set "
                f"{options.option('label_column')}{column}.name"
            )
    return replace(
        table_of_records(path, _with_class_names(records, classes, options), options),
        classes=classes,
    )


def class_names(schema: Any) -> Classes:
    """Return the class names of each Hugging Face `ClassLabel` column, or column of lists of it."""
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    names_by_column = {}
    for column, feature in (metadata.get("info", {}).get("features") or {}).items():
        item_feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if (
            column in schema.names
            and isinstance(item_feature, dict)
            and item_feature.get("_type") == "ClassLabel"
        ):
            names_by_column[column] = item_feature["names"]
    return names_by_column


def training_label_by_name(class_names: Sequence[str], labels: Iterable[str]) -> dict[str, object]:
    """Map each class name to the label that training used for it, for `ReadOptions.classes`.

    Args:
        class_names: The training file's class names, if it stored its classes as indices. Each name
            then maps to its index.
        labels: The training labels. If there are no `class_names`, each maps to itself.
    """
    return {name: index for index, name in enumerate(class_names)} or {
        name: name for name in labels
    }


def _with_class_names(
    records: Iterable[Any], classes: Classes, options: ReadOptions
) -> Iterator[Record]:
    """Yield numbered records with a `<column>.name` added for each column of class indices.

    Each file numbers its classes in its own way. So if training knows any of a column's class
    names, the column's indices are replaced by training's labels.
    """
    training_labels = {
        column: [options.classes.get(name, name) for name in names]
        if options.classes.keys() & names
        else list(range(len(names)))
        for column, names in classes.items()
    }
    for number, record in enumerate(records, 1):
        for column, names in classes.items():
            record[f"{column}.name"] = _decode_class_indices(record[column], names)
            record[column] = _decode_class_indices(record[column], training_labels[column])
        yield number, record


def _decode_class_indices(value: Any, labels: Sequence[Any]) -> Any:
    """Return the label for a class index, or for each of a list. An index of -1 gives None."""
    if isinstance(value, list):
        return [_decode_class_indices(item, labels) for item in value]
    return labels[value] if value is not None and 0 <= value < len(labels) else None
