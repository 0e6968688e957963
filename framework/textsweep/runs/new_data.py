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
from textsweep.data.annotators import annotators_in, votes_warning
from textsweep.data.corpus import Label, Split, names_in
from textsweep.data.dawid_skene import combine_votes
from textsweep.data.frames import Given
from textsweep.data.labelling import LabelColumns, LabelOptions
from textsweep.data.notation import is_number
from textsweep.data.reading.table import Note, Table
from textsweep.data.roles import guess_labels
from textsweep.data.selection import selected_rows
from textsweep.data.source import Notation
from textsweep.data.spelling import as_seen, label_key
from textsweep.data.summary_rows import without_summary_rows
from textsweep.data.table_numbers import label_column, read_number_labels
from textsweep.data.units import with_own_families
from textsweep.data.votes import label_columns_beside_votes, read_labels_or_votes
from textsweep.system.errors import UserError, listing

_LABEL_OPTION = "--label-column "


def read_labelled(
    data: Given,
    predictor: Predictor,
    flags: FileFlags,
    note: Note,
    option: str = "--slice-column ",
) -> Split:
    """Read the labelled rows of a file or table for a saved model. Unlabelled rows are dropped.

    Args:
        data: The rows, in a file or in memory.
        predictor: The model, which records how its training data was read.
        flags: The user's options for reading the rows.
        note: Receives messages for the user.
        option: The option by which the user gave `flags.slice_columns`, for error messages.
    """
    with open_new_table(data, predictor, flags, note, labelled=True) as table:
        table = replace(table, rows=list(table.rows))
    if not table.rows:
        raise UserError(f"{table.path} has no rows.")
    positions, source = find_and_report_columns(table, predictor, flags, note), predictor.source
    used_positions = [
        *positions.values(),
        *(columns.find_column(table, name, option) for name in flags.slice_columns),
    ]
    label_positions = _label_positions(table, predictor, flags, used_positions, note)
    text_positions = [positions[name] for name in predictor.text_columns]
    table = without_summary_rows(table, text_positions, label_positions, note)
    label_columns = LabelColumns(table, label_positions)
    known_labels = [*predictor.target.labels, *getattr(predictor.target.space, "order", ())]
    if predictor.abstention and predictor.abstention.label:
        known_labels.append(predictor.abstention.label)
    options = LabelOptions(
        predictor.target.space.is_multilabel,
        source.label_separator,
        [*source.unlabelled, *flags.unlabelled],
        known_labels,
        unwraps=source.merge_labels is not False,
    )
    (labels,), (votes,) = read_labels_or_votes(
        [("test", label_columns)], source.vote_columns, options, note
    )
    if votes and source.vote_model:
        combined = iter(combine_votes(votes, source.vote_model)[0])
        labels = [label and next(combined) for label in labels]

    rows = [row for row, label in zip(table.rows, labels, strict=True) if label is not None]
    table = replace(table, rows=rows)
    kept_labels: Sequence[Label] = [label for label in labels if label is not None]
    if _has_numbers(predictor):
        kept_labels = _read_numbers(table, label_positions[0], kept_labels, predictor, flags)
    batch = as_batch(table, positions, predictor, flags)
    texts, other_columns = batch.documents.texts, batch.documents.fields
    UnreadableCounter(predictor.scorer.features).add(other_columns).report(note)
    split = Split(
        texts,
        _respelt(kept_labels, known_labels, source.merge_labels),
        groups=_groups(table, source.group_column, note),
        fields={name: other_columns[name] for name in predictor.fields},
        features={name: other_columns[name] for name in predictor.feature_columns},
        ids=batch.ids,
        slices=_slices(table, flags.slice_columns, source.slice_columns, note),
        selected=selected_rows(table, label_positions),
        annotators=annotators_in(table),
        votes=votes,
    ).with_origins(batch.origins)
    if votes:
        note(votes_warning(split, "rows"))
    split = predictor.target.space.read(split, replace(source, decimal_mark="."), note)
    return with_own_families(split, source)


def _has_numbers(predictor: Predictor) -> bool:
    """Return whether the model predicts numbers, or grades that are numbers."""
    grades = getattr(predictor.target.space, "order", ())
    return not predictor.target.space.has_classes or (bool(grades) and all(map(is_number, grades)))


def _read_numbers(
    table: Table, position: int, labels: Sequence[Label], predictor: Predictor, flags: FileFlags
) -> Sequence[str]:
    """Parse numeric labels, taking account of the notation of the model's training data."""
    source, grades = predictor.source, getattr(predictor.target.space, "order", ())
    if grades and set(labels) <= set(grades):
        return list(map(str, labels))
    trained_notation = source.notations.get("".join(source.label_columns[:1]))
    (numbers,), _ = read_number_labels(
        [label_column(table, position, labels)],
        flags.numbers,
        are_grades=bool(grades),
        keep_outliers=flags.keep_outliers or source.keep_outliers,
        trained=trained_notation or Notation(decimal_mark=source.decimal_mark, unit_rates={}),
    )
    return numbers


def _slices(
    table: Table, asked: Sequence[str], trained: Sequence[str], note: Note
) -> dict[str, list[str]]:
    """Return the cells of the slice columns that were asked for, or else of those of training."""
    if absent := [name for name in trained if not (asked or columns.has_column(table, name))]:
        note(f"{table.path} has no column {listing(absent)} to break the scores down by.")
    names = asked or [name for name in trained if name not in absent]
    return {name: table.column(columns.find_column(table, name, "")) for name in names}


def _groups(table: Table, name: str | None, note: Note) -> list[str] | None:
    """Return each row's group, or None without a group column. A blank cell is its own group."""
    if name is None:
        return None
    if not columns.has_column(table, name):
        note(f"{table.path} has no group column '{name}', so its rows are treated as ungrouped.")
        return None
    cells = table.column(columns.find_column(table, name, ""))
    return [cell.strip() or f"(row {row})" for row, cell in enumerate(cells)]


def _label_positions(
    table: Table, predictor: Predictor, flags: FileFlags, used_positions: list[int], note: Note
) -> list[int]:
    """Find the label columns: those that the user named, those of training, or else a guess."""
    source = predictor.source
    is_as_trained = source.has_header and all(
        columns.has_column(table, n) for n in source.label_columns
    )
    names = flags.label_columns or (source.label_columns if is_as_trained else ())
    names = names or label_columns_beside_votes(table, source.vote_columns, (), prefers_votes=False)
    if names:
        return columns.find_columns(table, names, _LABEL_OPTION)
    positions = guess_labels(table, used_positions, _LABEL_OPTION)
    note(
        f"{table.path}: reading the labels from "
        f"{listing(repr(table.columns[i]) for i in positions)}."
    )
    return positions


def _respelt(labels: Sequence[Label], known_labels: list[str], merge: bool | str) -> list[Label]:
    """Return the labels spelt as in `known_labels`. Each new label gets a single spelling."""
    key = label_key if merge else as_seen
    spelling = {key(name): name for name in known_labels}
    for name in sorted({name for label in labels for name in names_in(label)}):
        spelling.setdefault(key(name), name.strip())

    def respelt(name: str) -> str:
        return name if name in known_labels else spelling[key(name)]

    return [
        respelt(label) if isinstance(label, str) else tuple(map(respelt, label)) for label in labels
    ]
