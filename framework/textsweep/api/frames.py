"""Turns a caller's tables into the files and overrides of `dataset=table`, through Arrow."""

import hashlib
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from textsweep.atomic import atomic_path, remove
from textsweep.config.as_typed import as_override
from textsweep.errors import UserError, describe
from textsweep.runs.cache_folder import TABLES, writable_cache

_SECONDS_KEPT = 7 * 24 * 3600  # since a table was last used


def dataset_overrides(
    splits: Mapping[str, Any], text: Any, label: Any, features: Any, cache_dir: str | None
) -> list[str]:
    """`splits` has each one's rows or None, under the start of its key: "", "dev_" or "test_"."""
    if label is not None and not isinstance(label, str | int):
        if _is_texts(splits[""]):
            splits, label = {**splits, "": (splits[""], label)}, None
        elif not _could_name_columns(label):
            raise UserError(
                "With a table, `label` is the name of one of its columns. Put the labels in the "
                "table, or give one column of texts and then their labels."
            )
    folder = writable_cache(cache_dir, Path.cwd(), lambda _: None) / TABLES
    values: dict[str, Any] = {"text_column": text, "label_column": label}
    values["feature_columns"] = features
    for prefix, rows in splits.items():
        if isinstance(rows, str | os.PathLike):
            values[f"{prefix}path"] = os.fspath(rows)
        elif rows is not None:
            name = f"{prefix.rstrip('_') or 'train'}.parquet"
            values[f"{prefix}path"] = str(_saved(_as_arrow(rows, text, label), folder, name))
            values["typed_labels"] = True
    given = {key: value for key, value in values.items() if value is not None}
    return ["dataset=table", *(f"dataset.{key}={as_override(v)}" for key, v in given.items())]


def with_names(data: Any, names: Sequence[str]) -> Any:
    """Two columns for `(texts, labels)` or a list of such pairs. Anything else stays as it is."""
    if isinstance(data, tuple) and len(data) == 2 and _is_texts(data[0]):
        return dict(zip(names, data, strict=True))
    is_list = isinstance(data, list | tuple) and len(data) > 0
    if is_list and all(isinstance(row, list | tuple) and len(row) == 2 for row in data):
        return dict(zip(names, zip(*data, strict=True), strict=True))
    return data


def _could_name_columns(label: Any) -> bool:
    """Names do not repeat, as the labels of rows do."""
    return isinstance(label, list | tuple | pd.Index) and len(set(map(str, label))) == len(label)


def _is_texts(data: Any) -> bool:
    is_column = isinstance(data, list | tuple) or len(getattr(data, "shape", ())) == 1
    return is_column and not any(isinstance(row, Mapping) for row in data)


def _as_arrow(data: Any, text: Any, label: Any) -> pa.Table:
    # Rows that have no names of their own get those that the caller uses for the other splits.
    names = [n if isinstance(n, str) else usual for n, usual in ((text, "text"), (label, "label"))]
    try:
        if hasattr(data, "with_format"):  # Hugging Face's, whose rows may be a selection
            data = data.with_format("arrow")[:]
        if isinstance(data := with_names(data, names), list | tuple):
            data = pd.DataFrame(data, None, None if isinstance(data[0], Mapping) else names, object)
        if isinstance(data, pd.DataFrame | Mapping):
            columns = [(str(name), _column(values)) for name, values in data.items()]
            data = pa.table([values for _, values in columns], [name for name, _ in columns])
        table = pa.table(data)
        storable = [_storable(column) for column in table.columns]
        return pa.table(storable, table.column_names, metadata=table.schema.metadata)
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise UserError(
            f"Cannot read this {type(data).__name__} as a table of texts and labels "
            f"({describe(error)}). Give one table, or a list of texts and a list of as many labels."
        ) from error


def _column(values: Sequence[Any]) -> pa.Array:
    column = values if isinstance(values, pd.Series) else pd.Series(list(values), dtype=object)
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):  # such as a number among texts
        spelt = column.map(lambda v: str(v).encode(errors="replace").decode(), na_action="ignore")
        return pa.array(spelt, from_pandas=True)


def _storable(column: pa.ChunkedArray) -> Any:
    """Parquet lacks some of Arrow's types, such as Polars' categories and pandas' intervals."""
    try:
        pq.write_table(pa.table([column.slice(0, 100)], ["column"]), pa.BufferOutputStream())
    except pa.ArrowException:
        return pa.array([None if v is None else str(v) for v in column.to_pylist()], pa.string())
    return column


def _saved(table: pa.Table, folder: Path, name: str) -> Path:
    """By its content, so that the cache, `resume` and a report's command find it again."""
    content = pa.BufferOutputStream()
    pq.write_table(table, content)
    written = content.getvalue()
    for other in folder.glob("*"):
        if other.stat().st_mtime < time.time() - _SECONDS_KEPT:
            remove(other)
    path = folder / hashlib.sha256(written).hexdigest()[:16] / name
    with atomic_path(path) as draft:
        draft.write_bytes(written)
    return path
