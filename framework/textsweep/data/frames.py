"""Tables and columns that a caller holds in memory. Nothing here writes them to disk."""

import hashlib
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from textsweep.data.reading.arrow_files import Classes, class_names, table_with_classes
from textsweep.data.reading.table import ReadOptions, Table
from textsweep.data.spelling import distinct_names
from textsweep.system.errors import UserError

Given = Any  # a column of texts; or any DataFrame, a dataset, a dict of columns or a list of dicts


class Frame:
    """A table in memory, as plain Python values.

    Attributes:
        columns: The values of each column, by name.
        classes: The class names of each column in which Hugging Face has numbered them.
        name: The title and a hash of the content, so that the cache recognises the same data.
    """

    def __init__(self, data: Given, title: str) -> None:
        data = _as_arrow_table(data)
        columns = columns_of(data)
        self.classes = _classes_of(data)
        self.columns = {name: list(map(plain_value, values_of(c))) for name, c in columns.items()}
        if len(set(map(len, self.columns.values()))) > 1:
            raise UserError(
                "The table's columns differ in length. Each column needs a value for every text."
            )
        content = json.dumps([self.columns, self.classes], default=repr, skipkeys=True)
        self.name = f"{title} {hashlib.sha256(content.encode()).hexdigest()[:12]}"

    def table(self, reading: ReadOptions) -> Table:
        """Return the data as a `Table`, as if it had been read from a file."""
        rows = zip(*self.columns.values(), strict=True)
        records = (dict(zip(self.columns, row, strict=True)) for row in rows)
        return table_with_classes(Path(self.name), records, self.classes, reading)

    def __deepcopy__(self, memo: object) -> Self:
        return self


def columns_of(data: Given, text_column: str = "text") -> dict[str, Any]:
    """Return the columns of any supported input, by name. Read each column with `values_of`.

    Args:
        data: A table, a single row, or a column of texts.
        text_column: The name to give a column of texts that comes alone.
    """
    # A DataFrame's row is a Series, with the columns as its keys.
    if getattr(data, "ndim", 0) == 1 and text_column in getattr(data, "index", ()):
        data = dict(data)
    if isinstance(data := _as_arrow_table(data), Mapping):
        if isinstance(data.get(text_column), str) or all(map(is_one_value, data.values())):
            return {str(name): [value] for name, value in data.items()}
        return {str(name): column for name, column in data.items()}
    # A lazy table warns when it is asked for its columns.
    is_table = hasattr(data, "collect_schema") or hasattr(data, "columns")
    if is_table and getattr(data, "ndim", 2) == 2:
        import narwhals

        frame = narwhals.from_native(_with_index_as_columns(data)).lazy().collect()
        return {str(name): frame.get_column(name) for name in frame.columns}
    rows = values_of(data)
    if not (rows and all(isinstance(row, Mapping) for row in rows)):
        return {text_column: rows}
    keys = dict.fromkeys(key for row in rows for key in row)
    return {str(key): [row.get(key) for row in rows] for key in keys}


def with_named_pairs(data: Any, names: Sequence[str]) -> Any:
    """Return a list or an array of (first, second) rows as two named columns, or else `data`."""
    rows = data.tolist() if isinstance(data, np.ndarray) and data.ndim == 2 else data
    if not isinstance(rows, list | tuple) or not rows:
        return data
    if not all(isinstance(row, list | tuple) and len(row) == 2 for row in rows):
        return data
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def values_of(column: Any) -> list[Any]:
    """Return a column's values as a list. Raise `TypeError` if it is not one-dimensional."""
    if is_one_value(column) or getattr(column, "ndim", 1) != 1:
        raise TypeError(
            "Pass a table, or a list or column of texts. For a single text, use predict([text])."
        )
    if isinstance(column, Mapping):  # by row, as from a DataFrame's `to_dict`
        return list(column.values())
    to_list = getattr(column, "to_list", getattr(column, "to_pylist", None))
    return list(to_list() if to_list else column)


def plain_value(value: Any) -> Any:
    """Return a value in plain Python types, as a JSON or Parquet file would give it."""
    if type(value) is str:
        return value
    if isinstance(value, Mapping):
        return {name: plain_value(inner) for name, inner in value.items()}
    if not is_one_value(value):
        return list(map(plain_value, value))
    pandas = sys.modules.get("pandas")  # an exported model may be served without it
    if pandas.isna(value) if pandas else value is None or value != value:
        return None
    if (kind := getattr(getattr(value, "dtype", None), "kind", None)) == "M":
        value = value.astype("datetime64[us]")  # in nanoseconds, it would become a number
    return value.item() if kind else value


def is_one_value(value: object) -> bool:
    """Return whether the value is a scalar, such as a string or a number, and not a collection."""
    is_column = isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0
    return isinstance(value, str | bytes) or not is_column


def _with_index_as_columns(frame: Any) -> Any:
    """Return a pandas table with distinct column names, and a named or date index as columns."""
    if not hasattr(frame, "reset_index"):
        return frame
    levels = [frame.index.get_level_values(depth) for depth in range(frame.index.nlevels)]
    levels_by_name = {
        level.name or ("index" if level.dtype.kind == "M" else None): level for level in levels
    }
    frame = frame.set_axis(distinct_names(map(str, frame.columns)), axis=1)
    for name, level in levels_by_name.items():
        if name and str(name) not in frame:
            frame[str(name)] = level
    return frame


def _as_arrow_table(data: Given) -> Given:
    """Convert Arrow's batches and Hugging Face's datasets, which may be streams, to a table."""
    arrow = sys.modules.get("pyarrow")
    if arrow and isinstance(data, arrow.RecordBatch):
        return arrow.Table.from_batches([data])
    if arrow and isinstance(data, arrow.RecordBatchReader):
        return data.read_all()
    if not hasattr(data, "with_format") or isinstance(data, Mapping):
        return data
    import pyarrow as pa

    parts = list(data.with_format("arrow").iter(100_000))
    table = pa.concat_tables(parts, promote_options="permissive") if parts else pa.table({})
    return table.replace_schema_metadata(data.features and data.features.arrow_schema.metadata)


def _classes_of(data: Given) -> Classes:
    """Return the class names of each column in which Hugging Face has numbered the classes."""
    if hasattr(data, "replace_schema_metadata"):
        return class_names(data.schema)
    names_by_column = {}
    for name, column in data.items() if isinstance(data, Mapping) else ():
        if hasattr(column, "column_name"):
            feature = (getattr(column.source, "features", None) or {}).get(column.column_name)
            names_by_column[str(name)] = getattr(getattr(feature, "feature", feature), "names", ())
    return {name: names for name, names in names_by_column.items() if names}
