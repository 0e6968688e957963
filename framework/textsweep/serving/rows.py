"""Finds the model's columns in each row of a request, whatever the other rows hold."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from textsweep.classifier.predictor import Predictor
from textsweep.data.columns import guess_column
from textsweep.data.reading.table import Table
from textsweep.system.errors import UserError, listing


def model_columns(predictor: Predictor, rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Return the values of each column that the model reads, under the model's name for it.

    A context field that a row lacks is empty. Keys that the model does not read are ignored.

    Raises:
        UserError: If a row lacks a text or feature column, or has a list or an object in one. The
            message gives the row's index.
    """
    names = [*predictor.text_columns, *predictor.feature_columns, *predictor.fields]
    columns: dict[str, list[Any]] = {name: [] for name in names}
    keys_by_shape: dict[tuple[str, ...], dict[str, str]] = {}  # most requests have a single shape
    for index, row in enumerate(rows):
        shape = tuple(row)
        if shape not in keys_by_shape:
            keys_by_shape[shape] = _keys_of_columns(predictor, shape, index)
        keys = keys_by_shape[shape]
        for name, values in columns.items():
            value = row[keys[name]] if name in keys else None
            if isinstance(value, list | dict):
                raise UserError(
                    f"In rows[{index}], the value of '{name}' must be a string, a number or null."
                )
            values.append(value)
    return columns


def _keys_of_columns(predictor: Predictor, keys: Sequence[str], index: int) -> dict[str, str]:
    """Map the model's name for each column to the row's key, which may differ in case."""
    required = [*predictor.text_columns, *predictor.feature_columns]
    matches = {}
    for name in [*required, *predictor.fields]:
        key = _matching_key(name, keys)
        if key is not None:
            matches[name] = key

    text_column = predictor.text_columns[0]
    if len(predictor.text_columns) == 1 and text_column not in matches:
        # A model's only text may always be sent as "text", unless that was another training column.
        key = _matching_key("text", keys)
        is_other_column = key in predictor.source.unused_columns and len(keys) > 1
        if key is not None and key not in matches.values() and not is_other_column:
            matches[text_column] = key

    missing = [name for name in required if name not in matches]
    if missing:
        raise UserError(
            f"rows[{index}] has no column {listing(map(repr, missing))}. The model reads the "
            f"columns {listing(required, 30)}, and this row has {listing(keys) or 'none'}. "
            "Give every row each of the model's columns, with null for a missing value."
        )
    return matches


def _matching_key(name: str, keys: Sequence[str]) -> str | None:
    """Return the key that matches a column's name, preferring an exact match, or else None."""
    if name in keys:
        return name
    position = guess_column(Table(Path(), list(keys), ()), [name])
    return None if position is None else keys[position]
