"""What datasets read a user's table with: as labelled examples, or as a stream of some columns."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from textsweep.data import columns
from textsweep.data.corpus import Split
from textsweep.data.tables import Reading, Table, open_table
from textsweep.errors import UserError, listing
from textsweep.plugin.context import Context


def read_examples(
    path: str | os.PathLike[str],
    context: Context,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    weight_column: str | None = None,
    group_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Split:
    """Read labelled examples from any file that `dataset=table` reads.

    Args:
        path: The file, or a folder with a subfolder for each class.
        context: It gets a note of each column that was guessed and each row that was left out.
        text_column: A name, or a number from 0 in a file with no header. None finds it.
        label_column: Likewise.
        weight_column: A column of how much each example counts in training.
        group_column: A column whose equal values must stay in one split.
        encoding: None reads UTF-8, UTF-16 and Windows-1252.
        sheet: Of a workbook. None finds it.

    Returns:
        The rows that have a label, in order, each with its file and line.

    Raises:
        UserError: If the file is absent or malformed, or a column is absent or unclear.

    Example:
        >>> Corpus(read_examples(options.path, context, label_column="mood"))
    """
    named = [name for name in (text_column, label_column) if name is not None]
    with open_table(Path(path), Reading([*named, *_USUAL], encoding, sheet, context.note)) as table:
        table = replace(table, rows=list(table.rows))
    if not table.rows:
        raise UserError(f"{path} has a header and no rows.")
    others = {"weight": weight_column, "group": group_column}
    taken = [_named(table, name, role) for role, name in others.items()]
    text, label = _text_and_label(table, text_column, label_column, taken)
    if len(named) < 2:
        context.note(
            f"{path}: texts from the column '{table.columns[text]}', "
            f"labels from '{table.columns[label]}'."
        )
    table = _labelled_rows(table, label, context)
    return Split(
        table.column(text),
        table.column(label),
        None if weight_column is None else _weights(table, weight_column),
        None if group_column is None else _groups(table, group_column),
    ).with_origins(table.origins())


def read_columns(
    path: str | os.PathLike[str],
    wanted: Sequence[Sequence[str]],
    note: Callable[[str], None],
    *,
    encoding: str | None = None,
) -> Iterator[tuple[int, list[str]]]:
    """Stream some columns of a table, for a file that is too large to hold.

    Args:
        path: Any file that `dataset=table` reads.
        wanted: For each column, the names that it may have.
        note: It is called with a message about anything that is guessed or left out.
        encoding: None reads UTF-8, UTF-16 and Windows-1252.

    Yields:
        Each row's line, and its values in the order of `wanted`.

    Raises:
        UserError: If the file is absent or malformed, or lacks a column.

    Example:
        >>> next(read_columns("a.csv", [["Score", "rating"], ["Text"]], context.note))
        (2, ['5', 'Lovely tea.'])
    """
    every = [name for names in wanted for name in names]
    with open_table(Path(path), Reading(every, encoding, None, note)) as table:
        places = [columns.known_column(table, names) for names in wanted]
        yield from ((line, [cells[at] for at in places]) for line, cells in table.rows)


_USUAL = (*columns.TEXT_NAMES, *columns.LABEL_NAMES)


def _named(table: Table, name: str | None, role: str) -> int | None:
    return None if name is None else columns.find_column(table, name, f"dataset.{role}_column=")


def _text_and_label(
    table: Table, text_name: str | None, label_name: str | None, taken: list[int | None]
) -> tuple[int, int]:
    text, label = _named(table, text_name, "text"), _named(table, label_name, "label")
    if text is None:
        known = columns.guess_column(table, columns.LABEL_NAMES) if label is None else label
        text = columns.guess_text(table, [*taken, known])
    if label is None:
        label = columns.guess_label(table, [*taken, text])
    if text is None:
        raise columns.unclear_column(table, "text", "dataset.text_column=")
    if label is None:
        raise columns.unclear_column(table, "label", "dataset.label_column=")
    if text == label:
        raise UserError(
            f"The column '{table.columns[text]}' of {table.path} cannot be both text and label. "
            "Set dataset.text_column and dataset.label_column to different columns."
        )
    return text, label


def _labelled_rows(table: Table, label: int, context: Context) -> Table:
    for line, cells in table.rows:
        if cells[label].startswith('["') and '", "' in cells[label]:
            raise UserError(f"{table.path}, line {line} has several labels. Give each text one.")
    kept = [row for row in table.rows if row[1][label].strip()]
    if not kept:
        raise UserError(f"The column '{table.columns[label]}' of {table.path} holds no label.")
    if lines := [line for line, cells in table.rows if not cells[label].strip()]:
        context.note(
            f"{table.path}: rows without a label, left out: {len(lines):,} "
            f"(line {listing(lines, 5)})."
        )
    return replace(table, rows=kept)


def _weights(table: Table, name: str) -> list[float]:
    position = columns.find_column(table, name, "dataset.weight_column=")
    weights = []
    for line, cells in table.rows:
        try:
            weights.append(float(cells[position]))
        except ValueError:
            weights.append(math.nan)
        if not 0 < weights[-1] < math.inf:
            raise UserError(
                f"{table.path}, line {line}: the weight '{cells[position]}' must be a number "
                "above zero, written like 0.5"
            )
    return weights


def _groups(table: Table, name: str) -> list[str]:
    position = columns.find_column(table, name, "dataset.group_column=")
    for line, cells in table.rows:
        if not cells[position].strip():
            raise UserError(f"{table.path}, line {line} has no '{name}'. Give every row a group.")
    return [group.strip() for group in table.column(position)]
