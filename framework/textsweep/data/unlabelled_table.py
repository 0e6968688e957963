"""Reads a whole table of unlabelled texts, for the commands that start without a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from textsweep.data import columns
from textsweep.data.frames import Frame
from textsweep.data.limits import check_lengths
from textsweep.data.reading.formats import open_table
from textsweep.data.reading.table import Dialect, Note, ReadOptions
from textsweep.data.source import Source
from textsweep.data.writing import without_formula_guard
from textsweep.system.errors import UserError
from textsweep.text.cleaning import joined_columns

_TEXT_COLUMN_OPTION = "--text-column "


@dataclass(frozen=True)
class UnlabelledTable:
    """The rows of a file of texts.

    Attributes:
        path: The file, for messages.
        columns: The column names. A file without a header has `text` and `column_N`.
        cells: Each row's cells, as written.
        text_columns: The positions of the columns that the texts come from.
        texts: Each row's text as a model reads it, which is without HTML or mail headers.
    """

    path: Path
    columns: list[str]
    cells: list[list[str]]
    text_columns: list[int]
    texts: list[str]


def read_unlabelled_table(
    data: Path | Frame,
    text_columns: Sequence[str],
    note: Note,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    dialect: Dialect | None = None,
) -> UnlabelledTable:
    """Read every row of a file, a folder or a table in memory.

    Raises:
        UserError: If the file cannot be read, its text column is unclear, or it has no texts.
    """
    options = ReadOptions(
        [*text_columns, *columns.USUAL_NAMES],
        note,
        encoding,
        sheet,
        dialect or Dialect(),
        trained=Source(),
        text_is_named=bool(text_columns),
        labelled=False,
    )
    with open_table(data, options) as stream:
        table = replace(stream, rows=list(stream.rows))

    positions = [columns.find_column(table, name, _TEXT_COLUMN_OPTION) for name in text_columns]
    if not positions:
        guess = columns.guess_text(table, [columns.guess_column(table, columns.LABEL_NAMES)])
        if guess is None:
            raise columns.unclear_column(table, "text", _TEXT_COLUMN_OPTION)
        positions = [guess]
        if len(table.own_columns) > 1:
            note(f"{table.path}: reading texts from the column '{table.columns[guess]}'.")

    kept = sorted({*range(len(table.own_columns)), *positions})  # the text may be a nested value
    names = [table.columns[position] for position in kept]
    if not table.has_header:
        names = ["text" if [position] == positions else f"column_{position}" for position in kept]
    cells = [[row.cells[position] for position in kept] for row in table.rows]
    if columns.has_formula_guards(table):
        cells = [list(map(without_formula_guard, row)) for row in cells]
    positions = [kept.index(position) for position in positions]
    texts = joined_columns([[row[position] for row in cells] for position in positions], clean=True)
    check_lengths(texts)
    if not any(map(str.strip, texts)):
        raise UserError(f"{table.path} has no texts.")
    return UnlabelledTable(table.path, names, cells, positions, texts)
