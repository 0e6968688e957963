"""Reads a new labelled file for a saved model, with its labels spelt as the model spells them."""

from collections.abc import Sequence
from dataclasses import replace

from textsweep.classifier.new_texts import (
    FileFlags,
    as_batch,
    find_and_report_columns,
    open_new_table,
)
from textsweep.classifier.predictor import Predictor
from textsweep.classifier.unreadable import UnreadableCounter
from textsweep.data import columns
from textsweep.data.corpus import Label, Split, names_in
from textsweep.data.frames import Given
from textsweep.data.labelling import LabelColumns, LabelOptions, read_labels
from textsweep.data.notation import is_number
from textsweep.data.reading.table import Note, Table
from textsweep.data.roles import guess_labels
from textsweep.data.selection import selected_rows
from textsweep.data.source import Notation
from textsweep.data.spelling import as_seen, label_key
from textsweep.data.summary_rows import without_summary_rows
from textsweep.data.table_numbers import label_column, read_number_labels
from textsweep.data.units import with_own_families
from textsweep.system.errors import UserError, listing

_OPTION = "--label-column "


def read_labelled(
    given: Given,
    predictor: Predictor,
    flags: FileFlags,
    note: Note,
    option: str = "--slice-column ",
) -> Split:
    """`option` is how the user has named the `slice_columns` of `flags`."""
    with open_new_table(given, predictor, flags, note, labelled=True) as table:
        table = replace(table, rows=list(table.rows))
    if not table.rows:
        raise UserError(f"{table.path} has no rows.")
    places, source = find_and_report_columns(table, predictor, flags, note), predictor.source
    taken = [
        *places.values(),
        *(columns.find_column(table, n, option) for n in flags.slice_columns),
    ]
    label_places = _label_places(table, predictor, flags, taken, note)
    text_places = [places[name] for name in predictor.text_columns]
    table = without_summary_rows(table, text_places, label_places, note)
    label_columns = LabelColumns(table, label_places)
    known = [*predictor.target.labels, *getattr(predictor.target.space, "order", ())]
    if predictor.abstention and predictor.abstention.label:
        known.append(predictor.abstention.label)
    options = LabelOptions(
        predictor.target.space.is_multilabel,
        source.label_separator,
        [*source.unlabelled, *flags.unlabelled],
        known,
        unwraps=source.merge_labels is not False,
    )
    (labels,) = read_labels([label_columns], options, note)

    rows = [row for row, label in zip(table.rows, labels, strict=True) if label is not None]
    table = replace(table, rows=rows)
    kept: Sequence[Label] = [label for label in labels if label is not None]
    if _has_numbers(predictor):
        kept = _read_numbers(table, label_places[0], kept, predictor, flags)
    batch = as_batch(table, places, predictor, flags)
    texts, beside = batch.documents.texts, batch.documents.fields
    UnreadableCounter(predictor.scorer.features).add(beside).report(note)
    split = Split(
        texts,
        _respelt(kept, known, source.merge_labels),
        groups=_groups(table, source.group_column, note),
        fields={name: beside[name] for name in predictor.fields},
        features={name: beside[name] for name in predictor.feature_columns},
        ids=batch.ids,
        slices=_slices(table, flags.slice_columns, source.slice_columns, note),
        selected=selected_rows(table, label_places),
    ).with_origins(batch.origins)
    split = predictor.target.space.read(split, replace(source, decimal_mark="."), note)
    return with_own_families(split, source.near_copies, source.every_copy)


def _has_numbers(predictor: Predictor) -> bool:
    """Whether the model predicts numbers, or grades that are numbers."""
    grades = getattr(predictor.target.space, "order", ())
    return not predictor.target.space.has_classes or (bool(grades) and all(map(is_number, grades)))


def _read_numbers(
    table: Table, position: int, labels: Sequence[Label], predictor: Predictor, flags: FileFlags
) -> Sequence[str]:
    source, grades = predictor.source, getattr(predictor.target.space, "order", ())
    if grades and set(labels) <= set(grades):
        return list(map(str, labels))
    trained = source.notations.get("".join(source.label_columns[:1]))
    (numbers,), _ = read_number_labels(
        [label_column(table, position, labels)],
        flags.numbers,
        are_grades=bool(grades),
        keep_outliers=flags.keep_outliers or source.keep_outliers,
        trained=trained or Notation(decimal_mark=source.decimal_mark, unit_rates={}),
    )
    return numbers


def _slices(
    table: Table, asked: Sequence[str], trained: Sequence[str], note: Note
) -> dict[str, list[str]]:
    if absent := [name for name in trained if not (asked or columns.has_column(table, name))]:
        note(f"{table.path} has no column {listing(absent)} to slice by.")
    names = asked or [name for name in trained if name not in absent]
    return {n: table.column(columns.find_column(table, n, "")) for n in names}


def _groups(table: Table, name: str | None, note: Note) -> list[str] | None:
    """A row without a group is one of its own."""
    if name is None:
        return None
    if not columns.has_column(table, name):
        note(f"The rows of {table.path} are taken as ungrouped: it has no column '{name}'.")
        return None
    cells = table.column(columns.find_column(table, name, ""))
    return [cell.strip() or f"(row {at})" for at, cell in enumerate(cells)]


def _label_places(
    table: Table, predictor: Predictor, flags: FileFlags, taken: list[int], note: Note
) -> list[int]:
    source = predictor.source
    is_as_trained = source.has_header and all(
        columns.has_column(table, n) for n in source.label_columns
    )
    names = flags.label_columns or (source.label_columns if is_as_trained else ())
    if names:
        return columns.find_columns(table, names, _OPTION)
    places = guess_labels(table, taken, _OPTION)
    note(f"{table.path}: labels from {listing(repr(table.columns[at]) for at in places)}.")
    return places


def _respelt(labels: Sequence[Label], known: list[str], merge: bool | str) -> list[Label]:
    key = label_key if merge else as_seen
    spelling = {key(name): name for name in known}
    for name in sorted({name for label in labels for name in names_in(label)}):
        spelling.setdefault(key(name), name.strip())

    def respelt(name: str) -> str:
        return name if name in known else spelling[key(name)]

    return [respelt(own) if isinstance(own, str) else tuple(map(respelt, own)) for own in labels]
