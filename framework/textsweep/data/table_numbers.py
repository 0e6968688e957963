"""Reads the numbers of labelled tables: labels that are numbers or grades, features and weights."""

import math
from collections.abc import Sequence

from textsweep.data.answers import unwrap
from textsweep.data.corpus import Label
from textsweep.data.feature_values import holds_numbers
from textsweep.data.missing_codes import find_missing_code
from textsweep.data.notation import NumberColumn, NumberOptions, read_number_columns
from textsweep.data.numbers import TypedNumber, parse_number
from textsweep.data.reading.table import Table
from textsweep.data.source import Notation
from textsweep.system.errors import UserError


def number_column(table: Table, position: int, cells: Sequence[str] | None = None) -> NumberColumn:
    """Return a table's column, or other cells for its rows, with their places for messages."""

    def place(row: int) -> str:
        file, line = table.origins()[row]
        return f"{file}, line {line}"

    cells = table.column(position) if cells is None else cells
    return NumberColumn(table.columns[position], cells, place, table.dialect.separator)


def label_column(table: Table, position: int, labels: Sequence[Label]) -> NumberColumn:
    """Return the labels of a table's rows as a column of numbers."""
    pairs = zip(table.column(position), labels, strict=True)
    cells = [cell if type(cell) is TypedNumber else str(label) for cell, label in pairs]
    # Remove the prefix of an LLM's answer such as "Rating: 4".
    unwrapped = {cell: unwrap(cell, any_prefix=True) for cell in set(cells) if ":" in cell}
    return number_column(
        table, position, [unwrapped.get(c, c) for c in cells] if unwrapped else cells
    )


def read_number_labels(
    columns: Sequence[NumberColumn],
    options: NumberOptions,
    *,
    are_grades: bool,
    keep_outliers: bool,
    trained: Notation | None = None,
) -> tuple[list[Sequence[str]], Notation]:
    """Read labels as `read_number_columns` does, and refuse a code for "no answer".

    A grade keeps its spelling, such as `4,5`, unless that would be misread on its own.
    """
    labels, notation = read_number_columns(columns, options, trained)
    if not keep_outliers:
        _refuse_missing_codes(columns, labels, options, are_grades)
    if are_grades:
        labels = [_as_grades(c.cells, plain) for c, plain in zip(columns, labels, strict=True)]
    return labels, notation


def read_feature(
    columns: Sequence[NumberColumn], options: NumberOptions
) -> tuple[list[Sequence[str]], Notation | None]:
    """Read a feature as `read_number_columns` does. Categories stay, and have no notation."""
    if not holds_numbers([cell for column in columns for cell in column.cells]):
        return [column.cells for column in columns], None
    return read_number_columns(columns, options)


def read_weights(table: Table, position: int, options: NumberOptions) -> list[float]:
    """Return a column of weights, each of which must be above zero."""
    column = number_column(table, position)
    (cells,), _ = read_number_columns([column], options)
    weights = []
    for row, cell in enumerate(cells):
        try:
            weights.append(float(cell))
        except ValueError:
            weights.append(math.nan)
        if not 0 < weights[-1] < math.inf:
            raise UserError(
                f"{column.place(row)}: the weight '{column.cells[row]}' must be a number above "
                "zero. Correct the weight, or leave out dataset.weight_column"
            )
    return weights


def _as_grades(written: Sequence[str], plain: Sequence[str]) -> Sequence[str]:
    """Return the grades as written if each is read correctly on its own, or else rewritten."""
    pairs = set(zip(written, plain, strict=True))
    is_readable = all(parse_number(old, ".") == parse_number(new, ".") for old, new in pairs)
    return written if is_readable else plain


def _refuse_missing_codes(
    columns: Sequence[NumberColumn],
    labels: Sequence[Sequence[str]],
    options: NumberOptions,
    are_grades: bool,
) -> None:
    """Stop if the labels hold a code for "no answer", such as 99 on a scale to 5."""
    code = find_missing_code((cell for part in labels for cell in part), are_grades=are_grades)
    if code is None:
        return
    cell, low, high = code
    column, plain = next(pair for pair in zip(columns, labels, strict=True) if cell in pair[1])
    written = column.cells[plain.index(cell)]
    if any(character not in "0123456789.,+-− " for character in written):
        return  # $99 is a price
    fixes = f"'dataset.unlabelled=[{cell.strip()}]'", "dataset.keep_outliers=true"
    if not options.is_training:
        fixes = f"--unlabelled={cell.strip()}", "--keep-outliers"
    raise UserError(
        f"{column.quote(written)} looks like a code for a missing answer, because the other "
        f"values are from {low:g} to {high:g}. To leave out such rows, set {fixes[0]}. If the "
        f"value is real, set {fixes[1]}"
    )
