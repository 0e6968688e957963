"""The `sampling` column, which says whether a row was drawn at random or chosen for its content."""

import re
from collections.abc import Collection
from typing import Any

from textsweep.data.reading.table import Table
from textsweep.data.spelling import as_seen, plain_name

# A table that already has a column of this name gets `sampling.1` from `suggest`.
_NAME = re.compile(r"sampling(\.\d+)?")
RANDOM_EVERY = (
    5  # `label` draws one question in this many at random, from as large a share of texts
)
_VALUES = {"random", "selected", ""}


def sampling_columns(table: Table) -> list[int]:
    """Return the positions of the `sampling` columns that hold only `random` and `selected`."""
    return [
        position
        for position, name in enumerate(table.columns)
        if _NAME.fullmatch(plain_name(name))
        and _VALUES.issuperset(map(_normalised, set(table.column(position))))
    ]


def selected_rows(table: Table, label_columns: Collection[int]) -> list[bool] | None:
    """Return whether each row was selected, or None if no row was.

    A column that the user has named as the label is not read as a `sampling` column.
    """
    positions = [position for position in sampling_columns(table) if position not in label_columns]
    if not positions:
        return None
    flags = [
        any(_normalised(row.cells[position]) == "selected" for position in positions)
        for row in table.rows
    ]
    return flags if any(flags) else None


def _normalised(cell: str) -> str:
    return as_seen(cell).casefold()


def is_set_aside(text_hash: Any) -> Any:
    """Return whether `label` keeps a text for its random sample, given a hash or an array."""
    return text_hash % RANDOM_EVERY == 0
