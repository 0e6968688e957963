"""Reads one table that is stored in many files, as by Spark, Arrow and Hugging Face datasets."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from textsweep.data.files import decoded_lines, format_suffix, open_file
from textsweep.data.reading.dialects import find_dialect
from textsweep.data.reading.headers import has_one_column
from textsweep.data.reading.opened import OpenedFile
from textsweep.data.reading.table import ReadOptions, Table
from textsweep.system.errors import UserError

ReadFile = Callable[[OpenedFile], Table]

_BINARY, _DELIMITED = (".parquet", ".arrow"), (".csv", ".tsv")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_part(file: Path) -> bool:
    """Return whether a file, given relative to its folder, is a part of a table.

    Inside a class's subfolder, even a file with a suffix such as .csv is a single text.
    """
    has_part_name = re.match(r"part-\d+", file.name) or format_suffix(file) in _BINARY
    in_partition = all("=" in folder for folder in file.parts[:-1])
    return bool(has_part_name) or (in_partition and format_suffix(file) in (*_DELIMITED, ".jsonl"))


def read_parts(
    path: Path, files: Sequence[Path], options: ReadOptions, read_file: ReadFile
) -> Table:
    """Read the parts of a table and concatenate them.

    A partition folder such as `label=billing` adds that column to the rows inside it.

    Args:
        path: The folder.
        files: The parts, relative to the folder.
        options: How to read them.
        read_file: Reads a single file in any format.
    """
    heads = {f: _head(path / f, options) for f in files if format_suffix(f) not in _BINARY}
    files = [file for file in files if heads.get(file, True)]  # Spark writes empty parts too
    notes: dict[str, str] = {}  # keeps each message once, whichever file it is about
    shared_options, parts = (
        _shared_options([heads[f] for f in files if f in heads], files, options),
        [],
    )
    for file in files:
        file_notes: list[str] = []
        file_options = replace(shared_options, note=file_notes.append)
        with open_file(path / file) as content:
            table = read_file(OpenedFile(path / file, content, file_options))
            parts.append((file, replace(table, rows=list(table.rows))))
        notes = {note.replace(str(path / file), ""): note for note in file_notes} | notes
    if not parts:
        raise UserError(f"{path} is empty.")
    options.note(f"{path} is read as one table in {len(parts):,} files.")
    for note in notes.values():
        options.note(note)
    return _concatenate(path, parts)


def _shared_options(
    heads: Sequence[list[str]], files: Sequence[Path], options: ReadOptions
) -> ReadOptions:
    """Return options with the dialect and header detected from all parts together.

    A part with few rows shows too little on its own. A header is the same line in every part.
    """
    if not heads:
        return options
    lines = [line for head in heads for line in head]
    default_separator = "\t" if format_suffix(files[0]) == ".tsv" else ","
    dialect = find_dialect(
        lines, default_separator, options, one_column=has_one_column(heads[0], options)
    )
    has_same_first_line = len({head[0].strip() for head in heads}) == 1
    is_spark_output = len(heads) > 1 and files[0].name.startswith("part-")
    return replace(
        options, dialect=dialect, has_header=has_same_first_line if is_spark_output else None
    )


def _head(path: Path, options: ReadOptions) -> list[str]:
    """Return the file's first 200 non-blank lines."""
    with open_file(path) as file:
        lines = decoded_lines(
            file, path, options.encoding, lambda _: None, option=options.option("encoding")
        )
        return [line.rstrip("\r\n") + "\n" for line in islice(filter(str.strip, lines), 200)]


def _concatenate(path: Path, parts: Sequence[tuple[Path, Table]]) -> Table:
    """Return one table with the rows of all parts, and the union of their columns."""
    first_table = next((table for _, table in parts if table.rows), parts[0][1])
    partition_columns = [name for file, _ in parts for name in _partition_values(file)]
    file_columns = [*(name for _, table in parts for name in table.own_columns), *partition_columns]
    columns = list(
        dict.fromkeys([*file_columns, *(name for _, table in parts for name in table.columns)])
    )
    rows = []
    for file, table in parts:
        partition = _partition_values(file)
        for row in table.rows:
            values = partition | dict(zip(table.columns, row.cells, strict=True))
            record = row.record and {**row.record, **partition}
            cells = [values.get(name, "") for name in columns]
            rows.append(row._replace(cells=cells, record=record, file=file))

    def new_positions(positions: Sequence[int]) -> list[int]:
        return [columns.index(first_table.columns[position]) for position in positions]

    return replace(
        first_table,
        path=path,
        columns=columns,
        rows=rows,
        added=len(columns) - len(set(file_columns)),
        objects=new_positions(list(first_table.objects)),
        shown=new_positions(first_table.shown),
        answers=new_positions(first_table.answers),
    )


def _partition_values(file: Path) -> dict[str, str]:
    """Return the columns and values that the `key=value` folders in a file's path stand for."""
    pairs = (folder.partition("=") for folder in file.parts[:-1] if "=" in folder)
    return {unquote(key): "" if value == _NO_VALUE else unquote(value) for key, _, value in pairs}
