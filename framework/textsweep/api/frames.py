"""Turns a caller's tables into the files and overrides of `dataset=table`, through Arrow."""

import dataclasses
import hashlib
import json
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from textsweep.classifier.given import with_index_as_columns
from textsweep.config.as_typed import as_override
from textsweep.data.reading.arrow_files import class_names
from textsweep.runs.cache_folder import TABLES, writable_cache
from textsweep.system.atomic import atomic_path, remove
from textsweep.system.errors import UserError, describe, listing
from textsweep.system.terminal import say

_SECONDS_KEPT = 7 * 24 * 3600  # since a table was last used
_SPLITS = {"validation": "dev_", "valid": "dev_", "val": "dev_", "dev": "dev_", "test": "test_"}


def dataset_overrides(
    splits: Mapping[str, Any], text: Any, label: Any, features: Any, cache_dir: str | None
) -> list[str]:
    """`splits` has each one's rows or None, under the start of its key: "", "dev_" or "test_"."""
    splits = _with_named_splits(splits)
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
        is_files = isinstance(rows, list) and all(isinstance(row, os.PathLike) for row in rows)
        if isinstance(rows, str | os.PathLike) or (is_files and rows):
            values[f"{prefix}path"] = rows
        elif rows is not None:
            name = f"{prefix.rstrip('_') or 'train'}.parquet"
            values[f"{prefix}path"] = str(_saved(_as_arrow(rows, text, label), folder, name))
            values["typed_labels"] = True
    given = {key: value for key, value in values.items() if value is not None}
    return ["dataset=table", *(f"dataset.{key}={as_override(v)}" for key, v in given.items())]


def as_labelled(data: Any) -> Any:
    """For `evaluate`. Hugging Face's data goes through Arrow, to keep its classes' names."""
    if _is_dataset_dict(data):
        raise UserError(f"This has the splits {listing(data)}. Give one, as data['{[*data][-1]}'].")
    data = _with_names(data, ["text", "label"])
    parts = data.values() if isinstance(data, dict) else [data]
    return (
        _as_arrow(data, None, None)
        if any(hasattr(p, "with_format") or _features_of(p) for p in parts)
        else data
    )


def _is_dataset_dict(data: Any) -> bool:
    return isinstance(data, Mapping) and hasattr(data, "with_format")


def _with_named_splits(splits: Mapping[str, Any]) -> Mapping[str, Any]:
    """A DatasetDict gives its own dev and test, unless the caller does, or they have no labels."""
    if not _is_dataset_dict(given := splits[""]):
        return splits
    if "train" not in given:
        raise UserError(f"This has the splits {listing(given)}, and no 'train'. Give one of them.")
    found = {**splits, "": given["train"]}
    for name in (name for name in given if name != "train"):
        prefix, table = _SPLITS.get(name), _as_arrow(given[name], None, None)
        hidden = any(
            set(map(str, table[c].to_pylist())) == {"-1"} for c in class_names(table.schema)
        )
        if prefix and found[prefix] is None and not hidden:
            found[prefix] = table
        else:
            say(f"The split '{name}' is not used{', as it has no labels' if hidden else ''}.")
    return found


def _with_names(data: Any, names: Sequence[str]) -> Any:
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
    is_column = is_column or hasattr(data, "column_name")  # Hugging Face's
    return is_column and not any(isinstance(row, Mapping) for row in data)


def _as_arrow(data: Any, text: Any, label: Any) -> pa.Table:
    # Rows that have no names of their own get those that the caller uses for the other splits.
    names = [n if isinstance(n, str) else usual for n, usual in ((text, "text"), (label, "label"))]
    try:
        if hasattr(
            data, "with_format"
        ):  # Hugging Face's, whose rows may be a selection or a stream
            features, parts = data.features, data.with_format("arrow").iter(100_000)
            data = pa.concat_tables(parts, promote_options="permissive")
            data = data.replace_schema_metadata(features and features.arrow_schema.metadata)
        if isinstance(data := _with_names(data, names), list | tuple):
            data = pd.DataFrame(data, None, None if isinstance(data[0], Mapping) else names, object)
        if isinstance(data, pd.DataFrame):
            data = with_index_as_columns(data)
        if isinstance(data, pd.DataFrame | Mapping):
            columns = [(str(name), _column(values)) for name, values in data.items()]
            data = pa.table(dict(columns), metadata=_class_labels(data))
        table = pa.table(data)
        storable = [_storable(column) for column in table.columns]
        return pa.table(storable, table.column_names, metadata=table.schema.metadata)
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise UserError(
            f"Cannot read this {type(data).__name__} as a table of texts and labels "
            f"({describe(error)}). Give one table, or a list of texts and a list of as many labels."
        ) from error


def _class_labels(columns: Any) -> dict[str, str]:
    """What Hugging Face would note of those that are its own columns."""
    own = {str(name): _features_of(column) for name, column in columns.items()}
    features = {name: dataclasses.asdict(kind) for name, kind in own.items() if kind}
    return {"huggingface": json.dumps({"info": {"features": features}})} if features else {}


def _features_of(column: Any) -> Any:
    source, name = getattr(column, "source", None), getattr(column, "column_name", None)
    kind = (getattr(source, "features", None) or {}).get(name) if isinstance(name, str) else None
    return kind if dataclasses.is_dataclass(kind) else None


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
