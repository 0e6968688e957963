"""Reads new texts for a model, from a file or a table, as training read its own."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from textsweep.classifier.classifier import Classifier
from textsweep.classifier.given import Given, as_records
from textsweep.classifier.label_types import spelling
from textsweep.classifier.unreadable import Checked, Unreadable
from textsweep.data import columns
from textsweep.data.corpus import Label, Origin
from textsweep.data.files import STDIN
from textsweep.data.label_cells import find_names
from textsweep.data.label_objects import NotLabelsError
from textsweep.data.reading.arrow_files import label_of_each, table_of_arrow
from textsweep.data.reading.formats import open_table
from textsweep.data.reading.records import table_of_records
from textsweep.data.reading.table import Dialect, Note, Reading, Row, Table
from textsweep.data.spelling import identity
from textsweep.data.writing import without_guard
from textsweep.system.errors import UserError, listing
from textsweep.system.quoting import command_line

_BATCH_ROWS, _BATCH_CHARACTERS = 10_000, 4_000_000
_IN_MEMORY = Path("The table")


@dataclass(frozen=True)
class FileFlags:
    """What the user says of a file, where it differs from the training file."""

    text_columns: Sequence[str] = ()
    label_columns: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None
    dialect: Dialect = field(default_factory=Dialect)


@dataclass(frozen=True)
class Batch:
    rows: list[Row]
    columns: dict[str, list[str]]  # those that the classifier reads, under its names for them
    origins: list[Origin]
    ids: list[str] | None
    label_cells: list[str] | None = None  # if one column is named as labels are


@contextmanager
def open_texts(
    given: Given, classifier: Classifier, flags: FileFlags, note: Note
) -> Iterator[tuple[list[str], Iterator[Batch]]]:
    """The input's own columns, and its rows in batches."""
    with open_new_table(given, classifier, flags, note, labelled=False) as table:
        chunks = _chunks(iter(table.rows))
        first = next(chunks, [])
        places = find_places(replace(table, rows=first), classifier, flags, note)
        parts = (replace(table, rows=rows) for rows in chain([first], chunks))
        unreadable = Unreadable(classifier._features)

        def checked(part: Table) -> Batch:
            batch = as_batch(part, places, classifier)
            unreadable.add(batch.columns)
            return replace(batch, columns=Checked(batch.columns))

        yield table.own_columns, map(checked, parts)
        unreadable.report(note)


@contextmanager
def open_new_table(
    given: Given, classifier: Classifier, flags: FileFlags, note: Note, *, labelled: bool
) -> Iterator[Table]:
    """`given` is a path, or what `Classifier.predict` takes."""
    source = classifier._source
    trained = [*source.text_columns, *classifier.feature_columns, *source.label_columns]
    # A number says that this file has no header either. One text can be found without that.
    by_place = len(source.text_columns) + len(classifier.feature_columns) > 1
    known = [name for name in (*trained, source.id_column, source.group_column) if name]
    known = [name for name in known if by_place or not name.isdecimal()]
    names = [*flags.text_columns, *flags.label_columns, *known, *columns.USUAL_NAMES]
    how = Reading(names, note, flags.encoding, flags.sheet, flags.dialect, trained=source)
    how = replace(how, text_is_named=bool(flags.text_columns), labelled=labelled)
    how = replace(how, classes=label_of_each(source.class_names, map(spelling, classifier.labels)))
    if isinstance(given, str | os.PathLike):
        with open_table(STDIN if given is STDIN else Path(given), how) as table:
            yield table
    elif labelled and hasattr(given, "replace_schema_metadata"):  # Arrow's may name its classes
        yield table_of_arrow(_IN_MEMORY, given.schema, [given], how)
    else:
        yield table_of_records(_IN_MEMORY, enumerate(as_records(given), 1), how)


def find_places(
    table: Table, classifier: Classifier, flags: FileFlags, note: Note
) -> dict[str, int]:
    """The position of each column that the classifier reads, by its own name for it."""
    texts = _text_columns(table, flags.text_columns, classifier, note)
    places = dict(zip(classifier.text_columns or ["text"], texts, strict=True))
    places |= {name: _needed(table, name, classifier) for name in classifier.feature_columns}
    # A word-level model makes its fields from each sentence.
    fields = classifier.fields if classifier.window is None else ()
    if absent := [name for name in fields if name not in table.columns]:
        note(f"{table.path} lacks these context columns, taken as empty: {', '.join(absent)}.")
    return places | {name: table.columns.index(name) for name in fields if name not in absent}


def as_batch(table: Table, places: Mapping[str, int], classifier: Classifier) -> Batch:
    id_column = classifier._source.id_column
    id_place = columns.guess_column(table, [id_column]) if id_column else None
    read = {name: table.column(at) for name, at in places.items()}
    ids = None if id_place is None else table.column(id_place)
    trained = classifier._source.label_columns
    names = (trained if len(trained) == 1 else (), columns.LABEL_NAMES, columns.LABELS_NAMES)
    found = [columns.guess_column(table, own) for own in names if table.has_header]
    at = next((at for at in found if at is not None and at not in places.values()), None)
    labels = None if at is None else table.column(at)
    return Batch(list(table.rows), read, table.origins(), ids, labels)


def labels_in(batch: Batch, classifier: Classifier) -> list[Label | None]:
    """Each row's label as the model spells it, or None."""
    if batch.label_cells is None:
        return [None] * len(batch.rows)
    source, is_several = classifier._source, classifier.thresholds is not None
    known = {identity(label): label for label in classifier.labels}
    cells = set(map(without_guard, batch.label_cells))
    try:
        names = find_names(
            cells, source.label_separator, is_several, classifier.labels, lambda _: None
        )
    except NotLabelsError:
        return [None] * len(batch.rows)

    def label_of(cell: str) -> Label | None:
        own = tuple(n if n in classifier.labels else known.get(identity(n), n) for n in names[cell])
        if not cell.strip() or cell in source.unlabelled:
            return None
        return own if is_several else own[0] if len(own) == 1 else cell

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


def _text_columns(
    table: Table, typed: Sequence[str], classifier: Classifier, note: Note
) -> list[int]:
    trained = classifier.text_columns
    if len(trained) < 2:
        return [_text_column(table, typed[-1] if typed else None, classifier, note)]
    if not typed:
        return [_needed(table, name, classifier) for name in trained]
    if len(typed) != len(trained):
        raise UserError(f"Give --text-column once for each of {listing(trained)}, in that order.")
    return [columns.find_column(table, name, "--text-column ") for name in typed]


def _needed(table: Table, name: str, classifier: Classifier) -> int:
    if name.isdecimal() and table.has_header and name not in table.columns:
        raise UserError(
            f"{table.path} has a header, and the model knows its columns by number. Leave the "
            "header out, or give --text-column for each text column."
        )
    if columns.has_column(table, name):
        return columns.find_column(table, name, "")
    raise UserError(
        f"{table.path} has no column '{name}'. The model reads the columns "
        f"{listing([*classifier.text_columns, *classifier.feature_columns], 30)}. The file has: "
        f"{columns.listed(table)}."
    )


def _text_column(table: Table, name: str | None, classifier: Classifier, note: Note) -> int:
    if name is not None:
        return columns.find_column(table, name, "--text-column ")
    source = classifier._source
    features = [columns.guess_column(table, [name]) for name in classifier.feature_columns]
    as_trained, guess = (
        columns.guess_column(table, source.text_columns),
        columns.guess_text(table, features),
    )
    # A column's number says less than its content does.
    choices = (as_trained, guess) if source.has_header else (guess, as_trained)
    position = next((at for at in choices if at is not None), None)
    if position is None:
        raise columns.unclear_column(table, "text", "--text-column ")
    found = table.columns[position]
    if position != as_trained and found in source.unused_columns and table.columns != ["text"]:
        raise UserError(
            f"{table.path} has no column '{source.text_columns[0]}', which the model reads. Its "
            f"training file had '{found}' too, as another column. To read that all the same, add "
            f"--text-column {command_line([found])}"
        )
    if table.columns != ["text"] and table.path != _IN_MEMORY:
        note(f"{table.path}: texts from the column '{table.columns[position]}'.")
    return position
