"""`dataset.target_columns`: the columns' names and kinds, and the strata of their shared split."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textsweep.data.numbers import find_decimal_mark, parse_number
from textsweep.data.spelling import label_key
from textsweep.data.table_options import TableOptions, listed_names
from textsweep.system.errors import UserError, listing, near_miss

# What may follow a column's name and a colon, and the options that this stands for.
_OPTIONS_OF_KIND: dict[str, dict[str, object]] = {
    "classes": {"target": "classes", "multilabel": False},
    "multilabel": {"target": "classes", "multilabel": True},
    "ordered": {"target": "ordered"},
    "number": {"target": "number"},
}
KINDS = tuple(_OPTIONS_OF_KIND)
_MAX_NUMERIC_CLASSES, _BANDS = 20, 5  # with more distinct numbers, their bands are the strata
_MAX_STRATA = 1_000  # in one column; more would be free text or ids
_BETWEEN_LABELS = re.compile(r"""[,;|\[\]"']""")


def kinds_by_column(target_columns: object) -> dict[str, str | None]:
    """Return each column's stated kind, or None, given entries such as "team" and "stars:ordered".

    Raises:
        UserError: If a column is listed twice.
    """
    kinds: dict[str, str | None] = {}
    for entry in listed_names(target_columns):
        name, colon, kind = entry.rpartition(":")
        has_kind = bool(colon) and kind.strip() in KINDS
        column = name.strip() if has_kind else entry
        if column in kinds:
            raise UserError(f"dataset.target_columns lists '{column}' twice. Remove one of them.")
        kinds[column] = kind.strip() if has_kind else None
    return kinds


def for_one_target(options: TableOptions) -> TableOptions:
    """Return the options with `only_target` as the label column, and with the kind stated for it.

    In the result, `target_columns` holds bare names. Without `target_columns`, nothing changes.

    Raises:
        UserError: If another option contradicts `target_columns`.
    """
    kinds = kinds_by_column(options.target_columns)
    if not kinds:
        if options.only_target is not None:
            raise UserError(
                "dataset.only_target chooses one of dataset.target_columns, which is not set. To "
                f"name the label column, set dataset.label_column={options.only_target}"
            )
        return options
    _refuse_other_labels(options)
    column = str(options.only_target)
    if column not in kinds:
        raise UserError(
            "One model learns one target. Set dataset.only_target to one of "
            f"dataset.target_columns: {listing(kinds)}."
            + near_miss(column, kinds, "dataset.only_target=")
        )
    kind_options = _OPTIONS_OF_KIND.get(kinds[column] or "", {})
    changes = {"target_columns": list(kinds), "label_column": [column], **kind_options}
    return replace(options, **changes)  # type: ignore[arg-type]


def _refuse_other_labels(options: TableOptions) -> None:
    for key in ("label_column", "vote_columns"):
        if getattr(options, key) is not None:
            raise UserError(
                f"dataset.{key} gives the labels of one target, and dataset.target_columns names "
                "several targets. Leave out one of the two options."
            )
    if options.classes or options.classes_path:
        raise UserError(
            "Class names describe one target, so dataset.classes and dataset.classes_path cannot "
            "be combined with dataset.target_columns. Leave out the names, or train each target "
            "separately with dataset.label_column."
        )


def strata_of_rows(columns: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """Return each row's strata, given the cells of each target's column.

    The strata only balance the splits, so they may be rough. They depend on the cells alone, and
    not on how a target's labels are read, so that every target arrives at the same split.
    """
    rows: list[list[str]] = [[] for _ in columns[0]]
    for position, cells in enumerate(columns):
        strata_of_cell = _strata_by_cell(cells)
        for strata, cell in zip(rows, cells, strict=True):
            strata += [f"{position} {name}" for name in strata_of_cell[cell]]
    return list(map(tuple, rows))


def _strata_by_cell(cells: Sequence[str]) -> dict[str, list[str]]:
    """Return the strata of each distinct cell: its labels, or for a number its band."""
    distinct, mark = set(cells), find_decimal_mark(cells)
    numbers = {cell: n for cell in distinct if (n := parse_number(cell, mark)) is not None}
    if len(numbers) > max(_MAX_NUMERIC_CLASSES, len(distinct) / 2):
        values = [numbers[cell] for cell in cells if cell in numbers]
        edges = np.quantile(values, np.arange(1, _BANDS) / _BANDS)
        return {
            cell: [str(np.searchsorted(edges, numbers[cell]))] if cell in numbers else []
            for cell in distinct
        }
    labels = {
        cell: list(filter(None, map(label_key, _BETWEEN_LABELS.split(cell)))) for cell in distinct
    }
    if len({name for names in labels.values() for name in names}) > _MAX_STRATA:
        return {cell: ["labelled"] if names else [] for cell, names in labels.items()}
    return labels
