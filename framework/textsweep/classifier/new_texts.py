"""Reads new texts for a model from a file or a table, in the same way as in training."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from textsweep.classifier.input_columns import (
    NEW_NUMBERS,
    ColumnPositions,
    as_documents,
    find_column_positions,
)
from textsweep.classifier.multi_target import each_target
from textsweep.classifier.predictor import Predictor
from textsweep.classifier.unreadable import UnreadableCounter
from textsweep.data import columns
from textsweep.data.answers import map_answer
from textsweep.data.corpus import Label, Origin
from textsweep.data.files import STDIN
from textsweep.data.frames import Frame, Given
from textsweep.data.label_cells import find_names
from textsweep.data.label_objects import NotLabelsError
from textsweep.data.notation import NumberOptions
from textsweep.data.reading.arrow_files import training_label_by_name
from textsweep.data.reading.formats import open_table
from textsweep.data.reading.table import Dialect, Note, ReadOptions, Row, Table
from textsweep.data.writing import without_formula_guard
from textsweep.text.documents import Documents

_BATCH_ROWS, _BATCH_CHARACTERS = 10_000, 4_000_000


@dataclass(frozen=True)
class FileFlags:
    """The user's options for reading a file that differs from the training file."""

    text_columns: Sequence[str] = ()
    label_columns: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None
    dialect: Dialect = field(default_factory=Dialect)
    slice_columns: Sequence[str] = ()
    numbers: NumberOptions = NEW_NUMBERS
    unlabelled: Sequence[str] = ()  # more label values that mark a row as unlabelled
    keep_outliers: bool = False


@dataclass(frozen=True)
class Batch:
    """Some rows of the input, with the documents that the model reads from them."""

    rows: list[Row]
    documents: Documents
    origins: list[Origin]
    ids: list[str] | None
    label_cells: list[str] | None = None  # None unless a column is named like a label column


@contextmanager
def open_texts(
    data: Given, predictor: Predictor, flags: FileFlags, note: Note
) -> Iterator[tuple[list[str], Iterator[Batch]]]:
    """Open new texts to predict, and yield the input's column names and its rows in batches.

    The arguments are those of `open_new_table`. When the block ends, `note` is told how many
    feature values were unreadable.
    """
    with open_new_table(data, predictor, flags, note, labelled=False) as table:
        chunks = _chunks(iter(table.rows))
        first_chunk = next(chunks, [])
        places = find_and_report_columns(replace(table, rows=first_chunk), predictor, flags, note)
        unreadable = UnreadableCounter(predictor.scorer.features)

        def checked_batch(rows: list[Row]) -> Batch:
            batch = as_batch(replace(table, rows=rows), places, predictor, flags)
            unreadable.add(batch.documents.fields)
            return batch

        yield table.own_columns, map(checked_batch, chain([first_chunk], chunks))
        unreadable.report(note)


def open_new_table(
    data: Given, predictor: Predictor, flags: FileFlags, note: Note, *, labelled: bool
) -> AbstractContextManager[Table]:
    """Open new rows as a table, with the model's training file as a guide to their layout.

    Args:
        data: A path, a `Frame`, or anything that `Classifier.predict` takes.
        predictor: The model.
        flags: The user's options for reading the file.
        note: Receives messages for the user.
        labelled: Whether the rows are expected to have labels.
    """
    source = predictor.source
    training_columns = [*source.text_columns, *predictor.feature_columns, *source.label_columns]
    # Columns that are named by number mean that the training file had no header, and so suggest
    # that this file has none. A single text column can be found without that assumption.
    needs_positions = len(source.text_columns) + len(predictor.feature_columns) > 1
    known_names = [
        name for name in (*training_columns, source.id_column, source.group_column) if name
    ]
    known_names = [name for name in known_names if needs_positions or not name.isdecimal()]
    names = [
        *flags.text_columns,
        *flags.label_columns,
        *flags.slice_columns,
        *known_names,
        *(name for name in source.vote_columns if not name.isdecimal()),
        *columns.USUAL_NAMES,
    ]
    reading = ReadOptions(names, note, flags.encoding, flags.sheet, flags.dialect, trained=source)
    reading = replace(reading, text_is_named=bool(flags.text_columns), labelled=labelled)
    labels = [label for model in each_target(predictor).values() for label in model.target.labels]
    reading = replace(reading, classes=training_label_by_name(source.class_names, labels))
    if isinstance(data, str | os.PathLike):
        return open_table(STDIN if data is STDIN else Path(data), reading)
    return open_table(data if isinstance(data, Frame) else Frame(data, "The table"), reading)


def find_and_report_columns(
    table: Table, predictor: Predictor, flags: FileFlags, note: Note
) -> ColumnPositions:
    """Find the positions of the columns, and tell the user what was guessed or is missing."""
    places = find_column_positions(table, predictor, flags.text_columns)
    (text_column, *other_text_columns) = predictor.text_columns
    if not (other_text_columns or flags.text_columns or table.columns == ["text"]):
        note(f"{table.path}: reading texts from the column '{table.columns[places[text_column]]}'.")
    if absent := [n for n in predictor.fields if n not in (*places, *predictor.target.item_fields)]:
        note(
            f"{table.path} lacks these context columns, which are treated as empty: "
            f"{', '.join(absent)}."
        )
    return places


def as_batch(
    table: Table, places: ColumnPositions, predictor: Predictor, flags: FileFlags
) -> Batch:
    """Return all rows of a table as one batch, with their ids and label cells if it has any."""
    id_column, label_columns = predictor.source.id_column, predictor.source.label_columns
    id_position = columns.guess_column(table, [id_column]) if id_column else None
    ids = None if id_position is None else table.column(id_position)
    name_groups = (
        label_columns if len(label_columns) == 1 else (),
        columns.LABEL_NAMES,
        columns.LABELS_NAMES,
    )
    candidates = [columns.guess_column(table, names) for names in name_groups if table.has_header]
    label_position = next(
        (i for i in candidates if i is not None and i not in places.values()), None
    )
    labels = None if label_position is None else table.column(label_position)
    origins = table.origins()
    documents = as_documents(
        predictor,
        places,
        table.column,
        flags.numbers,
        lambda row: "{}, line {}".format(*origins[row]),
    )
    return Batch(list(table.rows), documents, origins, ids, labels)


def labels_in(batch: Batch, predictor: Predictor) -> list[Label | None]:
    """Return each row's label in the model's spelling, or None where a row has no label."""
    if batch.label_cells is None:
        return [None] * len(batch.rows)
    source, target = predictor.source, predictor.target
    cells, separator = set(map(without_formula_guard, batch.label_cells)), source.label_separator
    try:
        names = find_names(
            cells, separator, target.space.is_multilabel, target.labels, lambda _: None
        )
    except NotLabelsError:
        return [None] * len(batch.rows)

    def label_of(cell: str) -> Label | None:
        if not cell.strip() or cell in source.unlabelled:
            return None
        model_names = tuple(map_answer(name, target.labels) or name for name in names[cell])
        return target.space.from_user_cell(model_names, cell)

    return [label_of(without_formula_guard(cell)) for cell in batch.label_cells]


def is_full(rows: Sequence[Row]) -> bool:
    """Return whether these rows fill a batch, in which case another batch may follow."""
    size = sum(len(cell) for row in rows for cell in row.cells)
    return len(rows) == _BATCH_ROWS or size > _BATCH_CHARACTERS


def _chunks(rows: Iterator[Row]) -> Iterator[list[Row]]:
    chunk, size = [], 0
    for row in rows:
        chunk.append(row)
        size += sum(map(len, row.cells))
        if len(chunk) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
