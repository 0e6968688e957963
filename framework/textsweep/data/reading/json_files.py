"""Reads JSON Lines, and JSON in the layouts that pandas and other programs write."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from textsweep.data.limits import MAX_DEPTH, is_too_deep, too_deep
from textsweep.data.reading.exports import find_export
from textsweep.data.reading.headers import is_known_name, table_from_rows
from textsweep.data.reading.opened import OpenedFile
from textsweep.data.reading.records import Decimal, Record, as_cell, table_of_records
from textsweep.data.reading.table import ReadOptions, Row, Table
from textsweep.system.errors import UserError, listing

Value = tuple[int, Any]  # a line number, and the JSON value that starts there

_START = re.compile(r'\s*(\[\s*)?\{\s*"')
# What lies between rows: commas, and the brackets of a list of objects or of lists.
_BETWEEN_ROWS = re.compile(r"(?:[\s,\]\ufeff\x1a]|\[(?=\s*[\[\]{]))*")
_MANY_BRACKETS = re.compile(rf"(\s*\[){{{MAX_DEPTH + 1}}}")
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda _: None, strict=False)


def recognises(opened: OpenedFile) -> bool:
    """Return whether the file has a JSON suffix, or starts with an object or a list of objects."""
    has_json_suffix = opened.suffix in (".jsonl", ".ndjson", ".json")
    return has_json_suffix or bool(_START.match("".join(opened.head[:20])))


def read(opened: OpenedFile) -> Table:
    """Read the file as a table whose rows are JSON objects, lists or single values."""
    path, options, values = opened.path, opened.options, _values(opened)
    first_values = list(islice(values, 2))
    if len(first_values) == 1:
        rows = _rows_in_document(first_values[0][1], path, options)
        first_values = list(enumerate(rows, 1)) if rows != [first_values[0][1]] else first_values
    if not first_values:
        raise UserError(f"{path} holds no rows.")
    if isinstance(first_values[0][1], dict):
        return table_of_records(path, _objects(chain(first_values, values), path), options)
    lists = ((line, v if isinstance(v, list) else [v]) for line, v in chain(first_values, values))
    return table_from_rows(path, (Row(line, list(map(as_cell, v))) for line, v in lists), options)


def _values(opened: OpenedFile) -> Iterator[Value]:
    """Return the file's JSON values. JSON Lines is streamed, and other layouts are read whole."""
    path, first_lines = opened.path, [line.strip() for line in opened.head[:5] if line.strip()]
    if len(first_lines) > 1 and all(line.startswith("{") and "}" in line for line in first_lines):
        lines = enumerate(opened.lines(), 1)
        return (
            parsed
            for line_number, line in lines
            for parsed in _parse_values(line, line_number, path)
        )
    text = "".join(opened.lines())
    if "\n" in text.strip():
        return _parse_values(text, 1, path)
    return enumerate((value for _, value in _parse_values(text, 1, path)), 1)


def _parse_values(text: str, line: int, path: Path) -> Iterator[Value]:
    """Yield each JSON value in a text that starts on `line`, with the value's line number."""
    position = 0
    if _MANY_BRACKETS.match(text):
        raise too_deep(f"{path}, line {line}")
    while (start := _BETWEEN_ROWS.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            value, position = _DECODER.raw_decode(text, start)
        except RecursionError:
            raise too_deep(f"{path}, line {line}") from None
        except json.JSONDecodeError as error:
            line += text.rstrip().count("\n", start, error.pos)
            raise UserError(f"{path}, line {line}: not valid JSON ({error.msg}).") from error
        except ValueError as error:  # an integer with thousands of digits
            raise UserError(f"{path}, line {line}: {error}") from error
        bracket_count = text.count("[", start, position) + text.count("{", start, position)
        if bracket_count > MAX_DEPTH and is_too_deep(value):
            raise too_deep(f"{path}, line {line}")
        yield line, value
        line += text.count("\n", start, position)


def _objects(values: Iterator[Value], path: Path) -> Iterator[Record]:
    """Yield the values, and refuse any that is not an object."""
    for line, value in values:
        if not isinstance(value, dict):
            raise UserError(f'{path}, line {line}: expected an object such as {{"text": "..."}}.')
        yield line, value


def _rows_in_document(document: Any, path: Path, options: ReadOptions) -> list[Any]:
    """Return the rows in a file's only JSON value, which may be one row or hold all of them."""
    if isinstance(document, list):
        return [{"text": text} for text in document]
    if not isinstance(document, dict) or not document or find_export([document]):
        return [document]
    if any(
        isinstance(value, str) and is_known_name(name, options) for name, value in document.items()
    ):
        return [document]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [
            dict(zip(map(str, document["columns"]), row, strict=False)) for row in document["data"]
        ]
    if all(name.isdecimal() and not isinstance(v, list | dict) for name, v in document.items()):
        return [{"text": text} for text in document.values()]  # a pandas Series
    if all(isinstance(value, dict) for value in document.values()):
        return _from_mappings(document, path, options)
    lists = {name: value for name, value in document.items() if isinstance(value, list)}
    row_lists = [name for name, rows in lists.items() if rows and isinstance(rows[0], dict | list)]
    if len(lists) == len(document) and len(row_lists) < len(lists):
        return _from_columns(lists, path)
    if len(row_lists) > 1:
        raise UserError(
            f"{path} holds several lists of rows: {listing(row_lists)}. Save each list as its own "
            "file."
        )
    if row_lists:
        return lists[row_lists[0]]
    column_names = [name for name in lists if is_known_name(name, options)]
    if not (
        column_names or any(isinstance(value, str) and " " in value for value in document.values())
    ):
        column_names = list(lists)  # no value is a text, so the texts are in a list
    return (
        _from_columns({name: lists[name] for name in column_names}, path)
        if column_names
        else [document]
    )


def _from_mappings(
    document: dict[str, dict[str, Any]], path: Path, options: ReadOptions
) -> list[Any]:
    """Return the rows of a mapping of mappings.

    The outer keys are either the columns, as pandas writes by default, or the rows.
    """
    inner_keys = list({name: None for value in document.values() for name in value})
    if len(document) == 1 and any(
        isinstance(v, list | dict) for v in next(iter(document.values())).values()
    ):
        # The single key only wraps the table.
        return _rows_in_document(next(iter(document.values())), path, options)

    def looks_like_columns(names: list[str]) -> tuple[bool, bool, int]:
        has_known_name = any(is_known_name(name, options) for name in names)
        return has_known_name, not all(map(str.isdecimal, names)), -len(names)

    if looks_like_columns(inner_keys) > looks_like_columns(list(document)):
        return list(document.values())
    return [{name: column.get(key) for name, column in document.items()} for key in inner_keys]


def _from_columns(columns: dict[str, list[Any]], path: Path) -> list[Any]:
    """Return the rows of a table that is stored as a list for each column."""
    if len(set(map(len, columns.values()))) > 1:
        sizes = listing(f"{name} has {len(values):,}" for name, values in columns.items())
        raise UserError(
            f"{path}: the lists cannot be read as columns, because they differ in length "
            f"({sizes}). Give each list one value per row."
        )
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
