"""Reads new texts for a model, from a file or a table, as training read its own."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from textsweep.classifier.given import NEW_NUMBERS, Places, as_documents, find_places
from textsweep.classifier.predictor import Predictor
from textsweep.classifier.unreadable import Unreadable
from textsweep.data import columns
from textsweep.data.answers import map_answer
from textsweep.data.corpus import Label, Origin
from textsweep.data.files import STDIN
from textsweep.data.frames import Frame, Given
from textsweep.data.label_cells import find_names
from textsweep.data.label_objects import NotLabelsError
from textsweep.data.notation import NumberOptions
from textsweep.data.reading.arrow_files import label_of_each
from textsweep.data.reading.formats import open_table
from textsweep.data.reading.table import Dialect, Note, Reading, Row, Table
from textsweep.data.writing import without_guard
from textsweep.text.documents import Documents

_BATCH_ROWS, _BATCH_CHARACTERS = 10_000, 4_000_000


@dataclass(frozen=True)
class FileFlags:
    """What the user says of a file, where it differs from the training file."""

    text_columns: Sequence[str] = ()
    label_columns: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None
    dialect: Dialect = field(default_factory=Dialect)
    slice_columns: Sequence[str] = ()
    numbers: NumberOptions = NEW_NUMBERS
    unlabelled: Sequence[str] = ()  # more labels that mean no label
    keep_outliers: bool = False


@dataclass(frozen=True)
class Batch:
    rows: list[Row]
    documents: Documents
    origins: list[Origin]
    ids: list[str] | None
    label_cells: list[str] | None = None  # if one column is named as labels are


@contextmanager
def open_texts(
    given: Given, predictor: Predictor, flags: FileFlags, note: Note
) -> Iterator[tuple[list[str], Iterator[Batch]]]:
    """The input's own columns, and its rows in batches."""
    with open_new_table(given, predictor, flags, note, labelled=False) as table:
        chunks = _chunks(iter(table.rows))
        first = next(chunks, [])
        places = told_places(replace(table, rows=first), predictor, flags, note)
        unreadable = Unreadable(predictor.scorer.features)

        def checked(rows: list[Row]) -> Batch:
            batch = as_batch(replace(table, rows=rows), places, predictor, flags)
            unreadable.add(batch.documents.fields)
            return batch

        yield table.own_columns, map(checked, chain([first], chunks))
        unreadable.report(note)


def open_new_table(
    given: Given, predictor: Predictor, flags: FileFlags, note: Note, *, labelled: bool
) -> AbstractContextManager[Table]:
    """`given` is a path, a Frame, or what `Classifier.predict` takes."""
    source = predictor.source
    trained = [*source.text_columns, *predictor.feature_columns, *source.label_columns]
    # A number says that this file has no header either. One text can be found without that.
    by_place = len(source.text_columns) + len(predictor.feature_columns) > 1
    known = [name for name in (*trained, source.id_column, source.group_column) if name]
    known = [name for name in known if by_place or not name.isdecimal()]
    names = [
        *flags.text_columns,
        *flags.label_columns,
        *flags.slice_columns,
        *known,
        *columns.USUAL_NAMES,
    ]
    how = Reading(names, note, flags.encoding, flags.sheet, flags.dialect, trained=source)
    how = replace(how, text_is_named=bool(flags.text_columns), labelled=labelled)
    how = replace(how, classes=label_of_each(source.class_names, predictor.target.labels))
    if isinstance(given, str | os.PathLike):
        return open_table(STDIN if given is STDIN else Path(given), how)
    return open_table(given if isinstance(given, Frame) else Frame(given, "The table"), how)


def told_places(table: Table, predictor: Predictor, flags: FileFlags, note: Note) -> Places:
    """Those of `find_places`, with a note of what was guessed or is absent."""
    places = find_places(table, predictor, flags.text_columns)
    (text, *others) = predictor.text_columns
    if not (others or flags.text_columns or table.columns == ["text"]):
        note(f"{table.path}: texts from the column '{table.columns[places[text]]}'.")
    if absent := [n for n in predictor.fields if n not in (*places, *predictor.target.item_fields)]:
        note(f"{table.path} lacks these context columns, taken as empty: {', '.join(absent)}.")
    return places


def as_batch(table: Table, places: Places, predictor: Predictor, flags: FileFlags) -> Batch:
    id_column, trained = predictor.source.id_column, predictor.source.label_columns
    id_place = columns.guess_column(table, [id_column]) if id_column else None
    ids = None if id_place is None else table.column(id_place)
    names = (trained if len(trained) == 1 else (), columns.LABEL_NAMES, columns.LABELS_NAMES)
    found = [columns.guess_column(table, own) for own in names if table.has_header]
    at = next((at for at in found if at is not None and at not in places.values()), None)
    labels = None if at is None else table.column(at)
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
    """Each row's label as the model spells it, or None."""
    if batch.label_cells is None:
        return [None] * len(batch.rows)
    source, target = predictor.source, predictor.target
    cells, separator = set(map(without_guard, batch.label_cells)), source.label_separator
    try:
        names = find_names(
            cells, separator, target.space.is_multilabel, target.labels, lambda _: None
        )
    except NotLabelsError:
        return [None] * len(batch.rows)

    def label_of(cell: str) -> Label | None:
        if not cell.strip() or cell in source.unlabelled:
            return None
        spelt = tuple(map_answer(name, target.labels) or name for name in names[cell])
        return target.space.from_user_cell(spelt, cell)

    return [label_of(without_guard(cell)) for cell in batch.label_cells]


def is_full(rows: Sequence[Row]) -> bool:
    """Whether another batch may follow the one with these rows."""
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
