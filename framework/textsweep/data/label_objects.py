"""Finds the labels in cells that hold objects. An object's text is never itself a label."""

import ast
import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from textsweep.data.limits import MAX_DEPTH, is_too_deep


class NotLabelsError(Exception):
    """A cell holds an object or list that cannot be read as labels. The argument is the cell."""


def names_in_objects(cells: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """Return the labels in each cell that is a JSON or Python object or list.

    An object of 1s and 0s, such as spaCy's `cats`, gives the keys that have a 1. An object with one
    key, such as Label Studio's `choices`, gives what that key holds. Other cells are left out.

    Raises:
        NotLabelsError: If an object or list has a shape that holds no labels.
    """
    values = {cell: value for cell in sorted(cells) if (value := _parsed(cell)) is not None}
    flat_objects = [
        flat_object for value in values.values() for flat_object in _flat_objects(value)
    ]
    are_indicators = all(
        flag in (0, 1, None) for flat_object in flat_objects for flag in flat_object.values()
    )
    keys = {key for flat_object in flat_objects for key in flat_object}

    def names(value: Any, cell: str) -> list[str]:
        if isinstance(value, list):
            if any(isinstance(item, list) for item in value):
                raise NotLabelsError(cell)
            return [name for item in value for name in names(item, cell)]
        if not isinstance(value, dict):
            return [] if value is None else [value if isinstance(value, str) else json.dumps(value)]
        if are_indicators and _is_flat(value):
            if len(keys) == 1:  # one question, and so two classes
                return [f"{'' if m else 'not '}{key}" for key, m in value.items() if m is not None]
            return [str(key) for key, flag in value.items() if flag]
        if list(value) == ["taxonomy"]:
            return [" > ".join(map(str, path)) for path in value["taxonomy"]]
        if len(value) > 1 or (len(keys) > 1 and value and _is_flat(value)):
            raise NotLabelsError(cell)
        return names(next(iter(value.values()), None), cell)

    return {cell: tuple(names(value, cell)) for cell, value in values.items()}


def _parsed(cell: str) -> list[Any] | dict[Any, Any] | None:
    """Return the list or object that a cell holds, in JSON or Python notation, or None."""
    if not cell.strip().startswith(("[", "{")):
        return None
    if cell.count("[") + cell.count("{") > 10 * MAX_DEPTH:
        raise NotLabelsError(cell)
    for parse in (json.loads, ast.literal_eval):
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError),
            warnings.catch_warnings(action="ignore"),
        ):
            # A round trip through JSON turns tuples and sets into lists.
            value = json.loads(json.dumps(parse(cell.strip()), default=list))
            if is_too_deep(value):
                raise NotLabelsError(cell)
            return value if isinstance(value, list | dict) else None
    return None


def _is_flat(value: dict[Any, Any]) -> bool:
    return not any(isinstance(inner, list | dict) for inner in value.values())


def _flat_objects(value: Any) -> Iterator[dict[Any, Any]]:
    """Yield every object within the value that holds no further list or object."""
    if isinstance(value, dict) and _is_flat(value):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _flat_objects(inner)
