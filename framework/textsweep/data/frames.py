"""Tables and columns that a caller holds in memory. Nothing here writes them to disk."""

import hashlib
import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from textsweep.data.reading.arrow_files import Classes, class_names, table_with_classes
from textsweep.data.reading.table import Reading, Table
from textsweep.data.spelling import distinct_names
from textsweep.system.errors import UserError

Given = Any  # a column of texts; or any DataFrame, a dataset, a dict of columns or a list of dicts


class Frame:
    """A table as plain values. Its name goes by its content, so that the cache finds it again."""

    def __init__(self, given: Given, title: str) -> None:
        given = _as_arrow_table(given)
        columns = columns_of(given)
        self.classes = _classes_of(given)
        self.columns = {name: list(map(plain_value, values_of(c))) for name, c in columns.items()}
        if len(set(map(len, self.columns.values()))) > 1:
            raise UserError("Each column needs a value for every text.")
        content = json.dumps([self.columns, self.classes], default=repr, skipkeys=True)
        self.name = f"{title} {hashlib.sha256(content.encode()).hexdigest()[:12]}"

    def table(self, how: Reading) -> Table:
        rows = zip(*self.columns.values(), strict=True)
        records = (dict(zip(self.columns, row, strict=True)) for row in rows)
        return table_with_classes(Path(self.name), records, self.classes, how)

    def __deepcopy__(self, memo: object) -> Self:
        return self


def columns_of(given: Given, text_column: str = "text") -> dict[str, Any]:
    """Each is read only by `values_of`. Texts alone go under the name `text_column`."""
    # A DataFrame's row is a Series, with the columns as its keys.
    if getattr(given, "ndim", 0) == 1 and text_column in getattr(given, "index", ()):
        given = dict(given)
    if isinstance(given := _as_arrow_table(given), Mapping):
        if isinstance(given.get(text_column), str) or all(map(is_one_value, given.values())):
            return {str(name): [value] for name, value in given.items()}
        return {str(name): column for name, column in given.items()}
    # A lazy table warns when it is asked for its columns.
    is_table = hasattr(given, "collect_schema") or hasattr(given, "columns")
    if is_table and getattr(given, "ndim", 2) == 2:
        import narwhals

        frame = narwhals.from_native(_with_index_as_columns(given)).lazy().collect()
        return {str(name): frame.get_column(name) for name in frame.columns}
    rows = values_of(given)
    if not (rows and all(isinstance(row, Mapping) for row in rows)):
        return {text_column: rows}
    keys = dict.fromkeys(key for row in rows for key in row)
    return {str(key): [row.get(key) for row in rows] for key in keys}


def values_of(column: Any) -> list[Any]:
    if is_one_value(column) or getattr(column, "ndim", 1) != 1:
        raise TypeError("Pass a list or a column of texts, as in predict([text]), or a table.")
    if isinstance(column, Mapping):  # by row, as from a DataFrame's `to_dict`
        return list(column.values())
    listed = getattr(column, "to_list", getattr(column, "to_pylist", None))
    return list(listed() if listed else column)


def plain_value(value: Any) -> Any:
    """As a file of JSON or Parquet would give it."""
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
    is_column = isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0
    return isinstance(value, str | bytes) or not is_column


def _with_index_as_columns(frame: Any) -> Any:
    """A pandas table whose columns are all named apart, among them an index of ids or dates."""
    if not hasattr(frame, "reset_index"):
        return frame
    levels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
    named = {
        level.name or ("index" if level.dtype.kind == "M" else None): level for level in levels
    }
    frame = frame.set_axis(distinct_names(map(str, frame.columns)), axis=1)
    for name, level in named.items():
        if name and str(name) not in frame:
            frame[str(name)] = level
    return frame


def _as_arrow_table(given: Given) -> Given:
    """Convert Arrow's batches and Hugging Face's datasets, which may be streams, to a table."""
    arrow = sys.modules.get("pyarrow")
    if arrow and isinstance(given, arrow.RecordBatch):
        return arrow.Table.from_batches([given])
    if arrow and isinstance(given, arrow.RecordBatchReader):
        return given.read_all()
    if not hasattr(given, "with_format") or isinstance(given, Mapping):
        return given
    import pyarrow as pa

    parts = list(given.with_format("arrow").iter(100_000))
    table = pa.concat_tables(parts, promote_options="permissive") if parts else pa.table({})
    return table.replace_schema_metadata(given.features and given.features.arrow_schema.metadata)


def _classes_of(given: Given) -> Classes:
    """The names of the classes, for each column in which Hugging Face has numbered them."""
    if hasattr(given, "replace_schema_metadata"):
        return class_names(given.schema)
    found = {}
    for name, column in given.items() if isinstance(given, Mapping) else ():
        if hasattr(column, "column_name"):
            kind = (getattr(column.source, "features", None) or {}).get(column.column_name)
            found[str(name)] = getattr(getattr(kind, "feature", kind), "names", ())
    return {name: names for name, names in found.items() if names}
