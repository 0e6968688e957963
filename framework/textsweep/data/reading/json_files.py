"""JSON Lines, and JSON in the layouts that pandas and other programs write."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from textsweep.data.limits import MAX_DEPTH, is_too_deep, too_deep
from textsweep.data.reading.exports import find_export
from textsweep.data.reading.headers import is_known_name, under_header
from textsweep.data.reading.opened import Opened
from textsweep.data.reading.records import Decimal, Record, as_cell, table_of_records
from textsweep.data.reading.table import Reading, Row, Table
from textsweep.system.errors import UserError, listing

Value = tuple[int, Any]  # with its line

_START = re.compile(r'\s*(\[\s*)?\{\s*"')
# What lies between rows: commas, and the brackets of a list of objects or of lists.
_BETWEEN = re.compile(r"(?:[\s,\]\ufeff\x1a]|\[(?=\s*[\[\]{]))*")
_MANY_BRACKETS = re.compile(rf"(\s*\[){{{MAX_DEPTH + 1}}}")
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda _: None, strict=False)


def recognises(opened: Opened) -> bool:
    named = opened.suffix in (".jsonl", ".ndjson", ".json")
    return named or bool(_START.match("".join(opened.head[:20])))


def read(opened: Opened) -> Table:
    path, how, values = opened.path, opened.how, _values(opened)
    first = list(islice(values, 2))
    if len(first) == 1:
        rows = _rows_within(first[0][1], path, how)
        first = list(enumerate(rows, 1)) if rows != [first[0][1]] else first
    if not first:
        raise UserError(f"{path} holds no rows.")
    if isinstance(first[0][1], dict):
        return table_of_records(path, _objects(chain(first, values), path), how)
    lists = ((line, v if isinstance(v, list) else [v]) for line, v in chain(first, values))
    return under_header(path, (Row(line, list(map(as_cell, v))) for line, v in lists), how)


def _values(opened: Opened) -> Iterator[Value]:
    """An object a line is streamed. Anything else is read whole."""
    path, first = opened.path, [line.strip() for line in opened.head[:5] if line.strip()]
    if len(first) > 1 and all(line.startswith("{") and "}" in line for line in first):
        lines = enumerate(opened.lines(), 1)
        return (found for at, line in lines for found in _parsed(line, at, path))
    text = "".join(opened.lines())
    if "\n" in text.strip():
        return _parsed(text, 1, path)
    return enumerate((value for _, value in _parsed(text, 1, path)), 1)


def _parsed(text: str, line: int, path: Path) -> Iterator[Value]:
    position = 0
    if _MANY_BRACKETS.match(text):
        raise too_deep(f"{path}, line {line}")
    while (start := _BETWEEN.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            value, position = _DECODER.raw_decode(text, start)
        except RecursionError:
            raise too_deep(f"{path}, line {line}") from None
        except json.JSONDecodeError as error:
            line += text.rstrip().count("\n", start, error.pos)
            raise UserError(f"{path}, line {line}: not valid JSON ({error.msg}).") from error
        except ValueError as error:  # a whole number of thousands of digits
            raise UserError(f"{path}, line {line}: {error}") from error
        opened = text.count("[", start, position) + text.count("{", start, position)
        if opened > MAX_DEPTH and is_too_deep(value):
            raise too_deep(f"{path}, line {line}")
        yield line, value
        line += text.count("\n", start, position)


def _objects(values: Iterator[Value], path: Path) -> Iterator[Record]:
    for line, value in values:
        if not isinstance(value, dict):
            raise UserError(f'{path}, line {line}: expected an object such as {{"text": "..."}}.')
        yield line, value


def _rows_within(whole: Any, path: Path, how: Reading) -> list[Any]:
    """A file's only value may be one row, or hold them all."""
    if isinstance(whole, list):
        return [{"text": text} for text in whole]
    if not isinstance(whole, dict) or not whole or find_export([whole]):
        return [whole]
    if any(isinstance(value, str) and is_known_name(name, how) for name, value in whole.items()):
        return [whole]
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):
        return [dict(zip(map(str, whole["columns"]), row, strict=False)) for row in whole["data"]]
    if all(name.isdecimal() and not isinstance(v, list | dict) for name, v in whole.items()):
        return [{"text": text} for text in whole.values()]  # a Series of pandas
    if all(isinstance(value, dict) for value in whole.values()):
        return _from_mappings(whole, path, how)
    lists = {name: value for name, value in whole.items() if isinstance(value, list)}
    wrapped = [name for name, rows in lists.items() if rows and isinstance(rows[0], dict | list)]
    if len(lists) == len(whole) and len(wrapped) < len(lists):
        return _from_columns(lists, path)
    if len(wrapped) > 1:
        raise UserError(
            f"{path} holds several lists of rows: {listing(wrapped)}. Save each as its own file."
        )
    if wrapped:
        return lists[wrapped[0]]
    named = [name for name in lists if is_known_name(name, how)]
    if not (named or any(isinstance(value, str) and " " in value for value in whole.values())):
        named = list(lists)  # no value is a text, so the texts are in a list
    return _from_columns({name: lists[name] for name in named}, path) if named else [whole]


def _from_mappings(whole: dict[str, dict[str, Any]], path: Path, how: Reading) -> list[Any]:
    """By column and then by row, as pandas writes unasked; or the other way round."""
    inner = list({name: None for value in whole.values() for name in value})
    if len(whole) == 1 and any(
        isinstance(v, list | dict) for v in next(iter(whole.values())).values()
    ):
        return _rows_within(next(iter(whole.values())), path, how)  # only a wrapper

    def looks_like_columns(names: list[str]) -> tuple[bool, bool, int]:
        known = any(is_known_name(name, how) for name in names)
        return known, not all(map(str.isdecimal, names)), -len(names)

    if looks_like_columns(inner) > looks_like_columns(list(whole)):
        return list(whole.values())
    return [{name: column.get(key) for name, column in whole.items()} for key in inner]


def _from_columns(columns: dict[str, list[Any]], path: Path) -> list[Any]:
    if len(set(map(len, columns.values()))) > 1:
        sizes = listing(f"{name} has {len(values):,}" for name, values in columns.items())
        raise UserError(f"{path}: its lists are not of one length ({sizes}), so make no rows.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
