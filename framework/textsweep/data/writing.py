"""Writes tables so that users' text stays text when a spreadsheet opens them."""

import csv
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TextIO

from textsweep.system.atomic import atomic_path

Rows = Iterable[Sequence[object]]

WRITTEN_FORMATS = (".csv", ".tsv", ".jsonl")
_ENCODE = json.JSONEncoder(ensure_ascii=False, default=str).encode
_FORMULA = re.compile(r"\s*[=+\-@].", re.DOTALL)
_NUMBER = re.compile(r"\s*[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?\s*")


def write_table(path: Path, columns: Sequence[str], rows: Rows) -> None:
    """Write a CSV file atomically, or a TSV file if the path ends in .tsv."""
    with atomic_path(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        write_delimited(file, columns, rows, "\t" if path.suffix.lower() == ".tsv" else ",")


def write_records(path: Path, records: Iterable[Mapping[str, object]]) -> None:
    """Write JSON Lines atomically. A lone surrogate (half of an emoji) is written as an escape."""
    with (
        atomic_path(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.writelines(as_json(record) + "\n" for record in records)


def as_json(value: object) -> str:
    """Return the value as JSON, with null for NaN and infinity.

    A number that was read from JSON keeps its original digits, which a float may not hold.
    """
    if isinstance(value, Mapping):
        pairs = (f"{_ENCODE(str(name))}: {as_json(inner)}" for name, inner in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_json, value)) + "]"
    if isinstance(value, float):
        return getattr(value, "written", float.__repr__(value) if math.isfinite(value) else "null")
    return _ENCODE(value)


def write_delimited(file: TextIO, columns: Sequence[str], rows: Rows, delimiter: str = ",") -> None:
    """Write a header and rows to an open file, guarding each cell as `as_text` does."""
    write_rows(file, chain([columns], rows), delimiter)


def write_rows(file: TextIO, rows: Rows, delimiter: str) -> None:
    """Write rows without a header to an open file, guarding each cell as `as_text` does."""
    # Floats skip `as_text` for speed: with many classes, nearly every cell is a probability.
    guarded = ([c if type(c) is float else as_text(c) for c in row] for row in rows)
    csv.writer(file, delimiter=delimiter).writerows(guarded)


def as_text(cell: object) -> object:
    """Return a cell that is safe to open in a spreadsheet.

    A quote is put before text that would run as a formula. A list or a boolean becomes JSON.
    """
    if isinstance(cell, list | tuple | bool):
        return json.dumps(cell, ensure_ascii=False)
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def without_formula_guard(cell: str) -> str:
    """Remove the quote that `as_text` added, when a table that textsweep wrote is read back."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell
