"""Reads the `costs` file: the cost of each mistake, as a list or as a square matrix."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from textsweep.data import columns
from textsweep.data.notation import NumberColumn, NumberOptions, is_number, read_number_columns
from textsweep.data.numbers import parse_number
from textsweep.data.reading.formats import open_table
from textsweep.data.reading.table import ReadOptions, Row, Table
from textsweep.data.source import Source
from textsweep.data.spelling import label_key
from textsweep.system.errors import UserError, listing

Costs = dict[str, dict[str, float]]  # by the true label, and then by the predicted

_TRUE_HEADERS = ("label", "true", "actual", "truth", "true label", "actual label", "true class")
_PREDICTED_HEADERS = ("predicted", "prediction", "predicted label", "predicted class", "pred")
_COST_HEADERS = ("cost", "costs")
_NO_COST = ("", "-", "–", "—", "x", "n/a")  # as people fill the diagonal of a matrix


class _Entry(NamedTuple):
    line: int
    true: str
    predicted: str
    cost: str


def read_costs(
    path: str, labels: Sequence[str], note: Callable[[str], None], source: Source | None = None
) -> Costs:
    """Read a table of costs, and describe one in words so that a transposed table is noticed.

    Args:
        path: A table with the columns label, predicted and cost; or a matrix with a row for each
            true class and a column for each predicted class.
        labels: The classes, as the data spells them.
        note: Receives the description of that one cost.
        source: The dataset's source, whose options for numbers and encoding apply to this file too.
    """
    source = source or Source()
    names = [
        *_TRUE_HEADERS[:1],
        *_PREDICTED_HEADERS,
        *_COST_HEADERS,
        *(n for n in labels if not n.isdecimal()),
    ]
    reading = ReadOptions(names, lambda _: None, usual_encoding=source.encoding)
    with open_table(Path(path), reading) as table:
        table = replace(table, rows=list(table.rows))
    spelling = {label_key(label): label for label in labels} | {label: label for label in labels}

    def class_named(name: str, line: int) -> str:
        if label := spelling.get(name) or spelling.get(label_key(name)):
            return label
        raise UserError(
            f"{path}, line {line}: '{name[:40]}' is not one of the classes: {listing(labels)}."
        )

    entries = list(_entries(table, lambda name: label_key(name) in spelling))
    if not entries:
        raise UserError(
            f"{path} lists no costs. Give the file the columns label, predicted and cost, and one "
            "row per kind of mistake."
        )
    column = NumberColumn(
        "cost",
        [entry.cost for entry in entries],
        lambda row: f"{path}, line {entries[row].line}",
        table.dialect.separator,
    )
    options = NumberOptions(source.named_decimal_mark, source.named_unit_rates)
    (cells,), _ = read_number_columns([column], options)
    costs = Costs()
    for (line, true, predicted, written), cell in zip(entries, cells, strict=True):
        pair, cost = (
            (class_named(true, line), class_named(predicted, line)),
            parse_number(cell, "."),
        )
        if cost is None or not 0 <= cost < math.inf:
            raise UserError(
                f"{path}, line {line}: the cost '{written[:40]}' must be a number of 0 or more."
            )
        if costs.setdefault(pair[0], {}).setdefault(pair[1], cost) != cost:
            raise UserError(
                f"{path}, line {line} gives a second cost for predicting '{pair[1]}' when the "
                f"true class is '{pair[0]}'. Keep only one of the costs."
            )
    _note_example(path, costs, note)
    return costs


def _entries(table: Table, is_class: Callable[[str], bool]) -> Iterator[_Entry]:
    """Yield the costs in a table, whether it is a list or a matrix."""
    positions = [
        columns.guess_column(table, names)
        for names in (_TRUE_HEADERS, _PREDICTED_HEADERS, _COST_HEADERS)
    ]
    if None not in positions:
        for row in table.rows:
            yield _Entry(row.line, *(row.cells[position or 0] for position in positions))
        return
    # Classes that are numbers do not look like a header.
    rows = list(table.rows)
    if table.has_header:
        rows.insert(0, Row(rows[0].line - 1 if rows else 1, table.columns))
    header, *body = rows
    used_columns = [
        n for n in range(len(header.cells)) if any(row.cells[n].strip() for row in rows)
    ]
    # A column of remarks has neither a class in its header nor a number below.
    cost_columns = [
        n
        for n in used_columns
        if is_class(header.cells[n]) or any(is_number(row.cells[n]) for row in body)
    ]
    non_class_columns = [n for n in used_columns if not is_class(header.cells[n])]
    name_column = max(
        non_class_columns, key=lambda n: sum(is_class(r.cells[n]) for r in body), default=None
    )
    cost_columns = [n for n in cost_columns if n != name_column]
    if not cost_columns or 2 * sum(is_class(header.cells[n]) for n in cost_columns) < len(
        cost_columns
    ):
        raise UserError(
            f"{table.path} needs the columns label, predicted and cost, or else must be a matrix "
            "with the true classes in its first column and the predicted classes in its header. "
            f"Its columns: {listing(header.cells)}."
        )
    if name_column is None:
        raise UserError(
            f"{table.path} is a matrix whose rows have no names. Add a first column with the true "
            "class of each row."
        )
    # The corner names the first column, as in `predicted` or `predicted \ actual`.
    is_transposed = re.match(r"(?i)\W*pred[^→>]*$", header.cells[name_column])
    for row in body:
        for position in cost_columns:
            pair = row.cells[name_column], header.cells[position]
            true, predicted = reversed(pair) if is_transposed else pair
            cell = row.cells[position]
            is_diagonal = label_key(true) == label_key(predicted)
            if cell.strip() and not (is_diagonal and label_key(cell) in _NO_COST):
                yield _Entry(row.line, true, predicted, cell)


def _note_example(path: str, costs: Costs, note: Callable[[str], None]) -> None:
    """Describe the mistake whose cost most exceeds the cost of its reverse."""

    def cost_of(true: str, predicted: str) -> float:
        return costs.get(true, {}).get(predicted, 1)

    mistakes = [(true, other) for true, row in costs.items() for other in row if other != true]
    if not mistakes:
        return
    true, predicted = max(mistakes, key=lambda pair: (cost_of(*pair) - cost_of(*pair[::-1]), pair))
    note(
        f"{path}: a text that is really '{true}' but is predicted as '{predicted}' costs "
        f"{cost_of(true, predicted):,.15g}, and the reverse costs {cost_of(predicted, true):,.15g}."
    )
