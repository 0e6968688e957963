"""Lets a dotted column name reach into JSON that is stored as text in a cell."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from textsweep.data.answers import json_in
from textsweep.data.reading.records import as_cell, inner_names, nested_value
from textsweep.data.reading.table import ReadOptions, Row, Table
from textsweep.data.spelling import plain_name

_SAMPLE_ROWS = 2_000


def with_json_columns(table: Table, options: ReadOptions) -> Table:
    """Add a column for each wanted name, such as `llm.label`, that is inside another column."""
    existing_names = set(map(plain_name, table.columns))
    paths = {}
    for name in dict.fromkeys(options.names):
        if plain_name(name) not in existing_names and (path := _column_and_path(name, table)):
            paths[name] = path
    if not paths:
        return table
    rows = iter(table.rows)
    head = list(islice(rows, _SAMPLE_ROWS))
    values = {column: [json_in(row.cells[column]) for row in head] for column, _ in paths.values()}
    reachable = {
        name: (column, path)
        for name, (column, path) in paths.items()
        if any(nested_value(value, path) is not None for value in values[column])
    }
    other_inner_names = (
        name
        for column, objects in values.items()
        for value in objects
        if isinstance(value, dict)
        for name in inner_names(value, f"{table.columns[column]}.")
        if name not in reachable
    )

    def extended_rows() -> Iterator[Row]:
        for row in chain(head, rows):
            added = (
                nested_value(json_in(row.cells[column]), path)
                for column, path in reachable.values()
            )
            yield row._replace(cells=[*row.cells, *map(as_cell, added)])

    return replace(
        table,
        columns=[*table.columns, *reachable],
        rows=extended_rows(),
        added=table.added + len(reachable),
        inner_names=[*table.inner_names, *dict.fromkeys(other_inner_names)],
    )


def _column_and_path(name: str, table: Table) -> tuple[int, str] | None:
    """Split a name into the longest part that is a column, and the path inside that column."""
    columns = list(map(plain_name, table.columns)) if "." in name or "[" in name else []
    for cut in reversed(range(1, len(name))):
        if name[cut] in ".[" and plain_name(name[:cut]) in columns:
            return columns.index(plain_name(name[:cut])), name[cut:]
    return None
