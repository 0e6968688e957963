"""One table in many files, as Spark, Arrow and Hugging Face datasets write it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from textsweep.data.files import decoded_lines, format_suffix, open_file
from textsweep.data.reading.dialects import find_dialect
from textsweep.data.reading.headers import has_one_column
from textsweep.data.reading.opened import Opened
from textsweep.data.reading.table import Reading, Table
from textsweep.system.errors import UserError

ReadFile = Callable[[Opened], Table]

_BINARY, _DELIMITED = (".parquet", ".arrow"), (".csv", ".tsv")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_part(file: Path) -> bool:
    """In a folder for each class, even a file that is named like a table is a text."""
    is_named_so = re.match(r"part-\d+", file.name) or format_suffix(file) in _BINARY
    in_partition = all("=" in folder for folder in file.parts[:-1])
    return bool(is_named_so) or (in_partition and format_suffix(file) in (*_DELIMITED, ".jsonl"))


def read_parts(path: Path, files: Sequence[Path], how: Reading, read_file: ReadFile) -> Table:
    """A folder such as `label=billing` gives its rows that column."""
    heads = {f: _head(path / f, how) for f in files if format_suffix(f) not in _BINARY}
    files = [file for file in files if heads.get(file, True)]  # Spark writes empty parts too
    notes: dict[str, str] = {}  # each kind once, whichever file it is about
    shared, parts = _shared_reading([heads[f] for f in files if f in heads], files, how), []
    for file in files:
        said: list[str] = []
        own = replace(shared, note=said.append)
        with open_file(path / file) as content:
            table = read_file(Opened(path / file, content, own))
            parts.append((file, replace(table, rows=list(table.rows))))
        notes = {note.replace(str(path / file), ""): note for note in said} | notes
    if not parts:
        raise UserError(f"{path} is empty.")
    how.note(f"{path} is read as one table in {len(parts):,} files.")
    for note in notes.values():
        how.note(note)
    return _as_one(path, parts)


def _shared_reading(heads: Sequence[list[str]], files: Sequence[Path], how: Reading) -> Reading:
    """A part of a few rows shows too little alone. A header is the same in all."""
    if not heads:
        return how
    lines = [line for head in heads for line in head]
    usual = "\t" if format_suffix(files[0]) == ".tsv" else ","
    dialect = find_dialect(lines, usual, how, one_column=has_one_column(heads[0], how))
    repeats = len({head[0].strip() for head in heads}) == 1
    is_sparks = len(heads) > 1 and files[0].name.startswith("part-")
    return replace(how, dialect=dialect, has_header=repeats if is_sparks else None)


def _head(path: Path, how: Reading) -> list[str]:
    with open_file(path) as file:
        lines = decoded_lines(
            file, path, how.encoding, lambda _: None, option=how.option("encoding")
        )
        return [line.rstrip("\r\n") + "\n" for line in islice(filter(str.strip, lines), 200)]


def _as_one(path: Path, parts: Sequence[tuple[Path, Table]]) -> Table:
    first = next((table for _, table in parts if table.rows), parts[0][1])
    keys = [name for file, _ in parts for name in _partition(file)]
    own = [*(name for _, table in parts for name in table.own_columns), *keys]
    columns = list(dict.fromkeys([*own, *(name for _, table in parts for name in table.columns)]))
    rows = []
    for file, table in parts:
        partition = _partition(file)
        for row in table.rows:
            values = partition | dict(zip(table.columns, row.cells, strict=True))
            record = row.record and {**row.record, **partition}
            cells = [values.get(name, "") for name in columns]
            rows.append(row._replace(cells=cells, record=record, file=file))

    def moved(positions: Sequence[int]) -> list[int]:
        return [columns.index(first.columns[at]) for at in positions]

    return replace(
        first,
        path=path,
        columns=columns,
        rows=rows,
        added=len(columns) - len(set(own)),
        objects=moved(list(first.objects)),
        shown=moved(first.shown),
        answers=moved(first.answers),
    )


def _partition(file: Path) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in file.parts[:-1] if "=" in folder)
    return {unquote(key): "" if value == _NO_VALUE else unquote(value) for key, _, value in pairs}
