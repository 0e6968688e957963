"""Reads a dataset's files into a `Corpus` of labelled splits and a pool of unlabelled texts."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from textsweep.data.annotators import annotators_in
from textsweep.data.columns import find_column, has_column, has_formula_guards, is_model_output
from textsweep.data.corpus import NO_EXAMPLES, Corpus, Label, Split, joined
from textsweep.data.frames import Frame
from textsweep.data.labelling import LabelColumns, LabelOptions
from textsweep.data.notation import NumberOptions
from textsweep.data.pool import LabelledRows, Sample, move_unlabelled_to_pool
from textsweep.data.reading.arrow_files import training_label_by_name
from textsweep.data.reading.formats import open_table
from textsweep.data.reading.table import Note, ReadOptions, Table
from textsweep.data.roles import NamedColumns, Roles, find_roles
from textsweep.data.selection import selected_rows
from textsweep.data.source import Notation, Source
from textsweep.data.summary_rows import without_summary_rows
from textsweep.data.table_numbers import (
    label_column,
    number_column,
    read_feature,
    read_number_labels,
    read_weights,
)
from textsweep.data.table_options import (
    TableOptions,
    dialect_of,
    listed_names,
    target_kind,
    vote_columns,
    vote_groups,
)
from textsweep.data.target_columns import strata_of_rows
from textsweep.data.times import parse_times
from textsweep.data.votes import label_columns_beside_votes, read_labels_or_votes
from textsweep.data.writing import without_formula_guard
from textsweep.system.errors import UserError, counted, listing
from textsweep.text.cleaning import joined_columns


@dataclass(frozen=True)
class FileOptions:
    """The user's options, and the parts of them that have been parsed for reading files."""

    given: TableOptions
    named: NamedColumns
    labels: LabelOptions
    numbers: NumberOptions
    classes: Mapping[str, str]  # each named class's description


@dataclass(frozen=True)
class _File:
    """A table that has been read, and the role of each of its columns."""

    table: Table
    roles: Roles

    def names(self, positions: Sequence[int]) -> tuple[str, ...]:
        """Return the names of the columns at these positions."""
        return tuple(self.table.columns[position] for position in positions)

    @property
    def class_names(self) -> Sequence[str]:
        """The class names that the file itself declares for its label column, if any."""
        return self.table.classes.get("".join(self.names(self.roles.label[:1])), ())

    def cells(self, role: str) -> list[str] | None:
        """Return the stripped cells of the column with a role such as "id", or None if absent."""
        position = self.roles.others.get(role)
        if position is None:
            return None
        return [cell.strip() for cell in self.table.column(position)]


def read_files(
    paths: Sequence[tuple[str, Path | Frame]], options: FileOptions, note: Note
) -> Corpus:
    """Read a dataset's files into a corpus.

    Args:
        paths: Pairs of a split's name, or "pool", and a file or a table in memory. A "train" file
            must come first, and any "pool" files last.
        options: How to read the files.
        note: Receives messages for the user.

    Raises:
        UserError: If a file is absent or malformed, or a column or a value is absent or unclear.
    """
    pool, source = Sample(options.given.pool_rows, options.given.clean_markup), None
    labelled_files: list[tuple[str, _File]] = []
    for split, path in paths:
        first_file = labelled_files[0][1] if labelled_files else None
        file = _read_file(split, path, options, first_file, pool, note)
        if file.table.rows:
            labelled_files.append((split, file))
        elif source is None:
            source = _source_of(file, options)
    corpus = (
        _labelled_corpus(labelled_files, options, pool, note)
        if labelled_files
        else Corpus(NO_EXAMPLES)
    )
    if options.classes or paths[-1][0] == "pool":
        pool.note_omissions(note)
    if options.named.targets:
        corpus = replace(corpus, all_targets=_rows_of_all_targets(labelled_files, options))
    source = corpus.source if corpus.train or source is None else source
    return replace(corpus, source=source, classes=options.classes, pool=pool.texts)


def _labelled_corpus(
    labelled_files: Sequence[tuple[str, _File]], options: FileOptions, pool: Sample, note: Note
) -> Corpus:
    """Return the corpus of the files' labelled rows. Unlabelled training rows go to the pool."""
    files = [file for _, file in labelled_files]
    label_columns = [LabelColumns(file.table, file.roles.label) for file in files]
    labels, votes = read_labels_or_votes(
        [
            (split, columns)
            for (split, _), columns in zip(labelled_files, label_columns, strict=True)
        ],
        vote_columns(options.given),
        options.labels,
        note,
    )
    for (split, file), file_labels in zip(labelled_files, labels, strict=True):
        if split == "train" and None in file_labels:
            rows = (
                row
                for row, label in zip(file.table.rows, file_labels, strict=True)
                if label is None
            )
            pool.add_rows(file.table, rows, file.roles.text)
    files = [_without_unlabelled_rows(file, part) for file, part in zip(files, labels, strict=True)]
    kept_labels: Sequence[Sequence[Label]] = [
        [label for label in file_labels if label is not None] for file_labels in labels
    ]
    features, notations = _read_features(files, options.numbers)
    target = target_kind(options.given)
    if target in ("number", "ordered") and not (options.given.order or options.labels.multilabel):
        kept_labels, notation = read_number_labels(
            [
                label_column(file.table, file.roles.label[0], file_labels)
                for file, file_labels in zip(files, kept_labels, strict=True)
            ],
            options.numbers,
            are_grades=target == "ordered",
            keep_outliers=options.given.keep_outliers,
        )
        notations[files[0].names(files[0].roles.label)[0]] = notation
    slice_names = files[0].names(files[0].roles.slices)
    parts = [
        _split_of(file, file_labels, file_features, slice_names, options, note)
        for file, file_labels, file_features in zip(files, kept_labels, features, strict=True)
    ]
    parts = [
        replace(part, votes=file_votes).with_origins(part.origins) if file_votes else part
        for part, file_votes in zip(parts, votes, strict=True)
    ]
    splits = _by_split([split for split, _ in labelled_files], parts, files, options)
    has_ticks = not votes[0] and label_columns[0].has_indicator_columns
    source = replace(_source_of(files[0], options), has_tick_columns=has_ticks)
    return Corpus(NO_EXAMPLES, source=replace(source, notations=notations)).with_splits(splits)


def _rows_of_all_targets(
    labelled_files: Sequence[tuple[str, _File]], options: FileOptions
) -> Corpus:
    """Return every row of the files, whichever targets it has, with its strata as its labels."""
    files = [file for _, file in labelled_files]
    parts = []
    for file in files:
        strata = strata_of_rows(list(map(file.table.column, file.roles.targets)))
        slice_names = file.names(file.roles.slices)
        parts.append(_split_of(file, strata, {}, slice_names, options, note=lambda _: None))
    splits = _by_split([split for split, _ in labelled_files], parts, files, options)
    source = Source(is_pair=bool(options.given.pair_columns))  # it decides which rows are copies
    return Corpus(NO_EXAMPLES, source=source).with_splits(splits)


def _by_split(
    names: Sequence[str], parts: list[Split], files: list[_File], options: FileOptions
) -> dict[str, Split]:
    """Join the files' rows into splits, given the name of each file's split."""
    if "time" in options.named.others:
        parts = _with_times(parts, files, options.given.day_first)
    by_split = defaultdict(list)
    for name, part in zip(names, parts, strict=True):
        by_split[name].append(part)
    return {name: joined(pieces) for name, pieces in by_split.items()}


def _read_features(
    files: Sequence[_File], options: NumberOptions
) -> tuple[list[dict[str, Sequence[str]]], dict[str, Notation]]:
    """Return each file's feature columns, and the notation of those that hold numbers."""
    features: list[dict[str, Sequence[str]]] = [{} for _ in files]
    notations = {}
    for index, name in enumerate(files[0].names(files[0].roles.features)):
        columns = [number_column(file.table, file.roles.features[index]) for file in files]
        cells, notation = read_feature(columns, options)
        for file_features, file_cells in zip(features, cells, strict=True):
            file_features[name] = file_cells
        if notation is not None:
            notations[name] = notation
    return features, notations


def _source_of(train: _File, options: FileOptions) -> Source:
    """Return a record of how the training file was read, so that new files are read alike."""
    table, text_columns, others = train.table, train.names(train.roles.text), train.roles.others
    return Source(
        text_columns,
        table.columns[others["id"]] if "id" in others else None,
        [name for name in table.columns if name not in text_columns and table.has_header],
        table.has_header,
        options.given.encoding,
        options.given.clean_markup,
        **vars(table.dialect),
        label_columns=() if options.given.vote_columns else train.names(train.roles.label),
        vote_columns=vote_columns(options.given),
        vote_groups=vote_groups(options.given),
        label_separator=options.labels.separator,
        unlabelled=list(options.labels.unlabelled),
        merge_labels=options.given.merge_labels,
        class_names=train.class_names,
        slice_columns=train.names(train.roles.slices),
        typed_labels=options.given.typed_labels and _has_typed_labels(train, options),
        group_column=table.columns[others["group"]] if "group" in others else None,
        keep_outliers=options.given.keep_outliers,
        named_decimal_mark=options.numbers.decimal_mark,
        named_unit_rates=options.numbers.unit_rates,
        is_pair=bool(options.given.pair_columns),
    )


def _has_typed_labels(train: _File, options: FileOptions) -> bool:
    """Return whether the file stores its labels as numbers or booleans rather than strings.

    If the file has no labelled rows, the spelling of the named classes decides.
    """
    if not train.table.rows:
        return all(re.fullmatch(r"0|-?[1-9]\d*|true|false", name) for name in options.classes)
    names = train.names(train.roles.label)
    if len(names) > 1 and not options.given.vote_columns:
        return False
    cells = [
        row.values(train.table.columns).get(name)
        for row in train.table.rows
        for name, position in zip(names, train.roles.label, strict=True)
        if row.cells[position]
    ]
    values = [value for cell in cells for value in (cell if isinstance(cell, list) else [cell])]
    return all(isinstance(value, int | float) for value in values)


def _read_file(
    split: str,
    path: Path | Frame,
    options: FileOptions,
    train: _File | None,
    pool: Sample,
    note: Note,
) -> _File:
    """Read one file, and find the roles of its columns.

    Args:
        split: The file's split, or "pool".
        path: The file, or a table in memory.
        options: How to read the file.
        train: The first file with labelled rows, whose columns this file should share. None if no
            such file has been read yet.
        pool: Receives all texts of a pool file and, if classes are named, the unlabelled texts of
            a training file.
        note: Receives messages for the user.

    Returns:
        The file, which has no rows if they have all gone to the pool.
    """
    named = options.named
    names = [*named.header_names, *(_text_and_label_names(train) if train else ())]
    read_options = ReadOptions(
        names, note, options.given.encoding, options.given.sheet, dialect_of(options.given)
    )
    if train:
        read_options = replace(
            read_options,
            classes=training_label_by_name(
                train.class_names, train.table.column(train.roles.label[0])
            ),
        )
    feeds_pool = split == "pool" or (split == "train" and bool(options.classes))
    read_options = replace(
        read_options, may_be_lines=feeds_pool, text_is_named=any(map(str.isdecimal, names))
    )
    with open_table(path, read_options) as table:
        if options.given.vote_columns and split != "pool":
            table = replace(table, rows=list(table.rows))
            named = replace(named, label=_vote_or_label_columns(table, split, options, train))
            options = replace(options, named=named)
        if feeds_pool:
            labelled = _separate_unlabelled(split, table, options, train, pool, note)
            if not (table := labelled.table).rows:
                id_column, others = named.others.get("id"), {}
                if id_column is not None and has_column(table, id_column):
                    others["id"] = find_column(table, id_column, "dataset.id_column=")
                return _File(table, Roles(labelled.text, labelled.label, [], others))
            named = replace(named, label=[table.columns[position] for position in labelled.label])
        table = replace(table, rows=list(table.rows))
    if not table.rows:
        raise UserError(f"{table.path} has a header and no rows.")
    if train:
        named = _with_train_columns(named, table, train)
        named = named if split == "train" else _for_held_out(named, table, note)
    roles = find_roles(table, named, note)
    file = _File(without_summary_rows(table, roles.text, roles.targets or roles.label, note), roles)
    (label, *_), is_guessed = file.names(file.roles.label), not options.named.label
    if options.classes and is_guessed and is_model_output(label):
        raise UserError(
            f"{table.path} has a model's predictions in the column '{label}', but no true labels. "
            "Add a column of labels."
        )
    if split != "train" and "" in (file.cells("group") or ()):
        note(f"The group column of {table.path} is ignored, because some rows have no group.")
        del file.roles.others["group"]
    return file


def _vote_or_label_columns(
    table: Table, split: str, options: FileOptions, train: _File | None
) -> Sequence[str]:
    """Return a file's label columns. The first file has all the votes; another may have labels."""
    annotators = vote_columns(options.given)
    if train is None:
        for name in annotators:
            find_column(table, name, "dataset.vote_columns=")
        return annotators
    true_label = listed_names(options.given.label_column)
    return label_columns_beside_votes(table, annotators, true_label, prefers_votes=split == "train")


def _separate_unlabelled(
    split: str, table: Table, options: FileOptions, train: _File | None, pool: Sample, note: Note
) -> LabelledRows:
    """Move a table's unlabelled texts to the pool, say how many, and return the other rows."""
    named, seen_before = (
        _with_train_columns(options.named, table, train) if train else options.named,
        pool.seen,
    )
    if len(table.columns) == 1 and len(named.text) == 1:  # the only column must be the text
        named = replace(named, text=())
    if split == "train" and not all(has_column(table, name) for name in named.label):
        note(f"{table.path} has no column {listing(map(repr, named.label))}, so it is unlabelled.")
        named = replace(named, label=())
    labelled = move_unlabelled_to_pool(
        table, named, options.labels if split == "train" else None, pool, note
    )
    if pool.seen == seen_before and not labelled.table.rows:
        raise UserError(f"{table.path} holds no text.")
    if pool.seen > seen_before:
        note(f"{table.path} has {counted(pool.seen - seen_before, 'unlabelled text')}.")
    return labelled


def _text_and_label_names(train: _File) -> Sequence[str]:
    """Return the names of the training file's text and label columns, except mere numbers."""
    names = train.names([*train.roles.text, *train.roles.label])
    return [name for name in names if not name.isdecimal()]


def _with_train_columns(named: NamedColumns, table: Table, train: _File) -> NamedColumns:
    """Default the text and label columns to those of the training file, if this table has them."""

    def shared_names(positions: Sequence[int]) -> Sequence[str]:
        names = train.names(positions)
        return (
            names
            if all(
                name in _text_and_label_names(train) and has_column(table, name) for name in names
            )
            else ()
        )

    text, label = (
        named.text or shared_names(train.roles.text),
        named.label or shared_names(train.roles.label),
    )
    return replace(named, text=text, label=label)


def _for_held_out(named: NamedColumns, table: Table, note: Note) -> NamedColumns:
    """Drop the weight column for a dev or test file, and any group or id column that it lacks."""
    others = {role: name for role, name in named.others.items() if role != "weight"}
    for role, consequence in (("group", "are treated as ungrouped"), ("id", "have no ids")):
        if role in others and not has_column(table, others[role]):
            note(
                f"The rows of {table.path} {consequence}, because the file has no column "
                f"'{others.pop(role)}'."
            )
    return replace(named, others=others)


def _without_unlabelled_rows(file: _File, labels: Sequence[Label | None]) -> _File:
    labelled_rows = [
        row for row, label in zip(file.table.rows, labels, strict=True) if label is not None
    ]
    return replace(file, table=replace(file.table, rows=labelled_rows))


def _split_of(
    file: _File,
    labels: Sequence[Label],
    features: Mapping[str, Sequence[str]],
    slice_names: Sequence[str],
    options: FileOptions,
    note: Note,
) -> Split:
    """Return a file's rows as a `Split`, given their labels and features."""
    table, roles = file.table, file.roles
    ids = file.cells("id")
    if repeated := [name for name, count in Counter(ids or ()).items() if name and count > 1]:
        note(f"{table.path}: these ids occur in more than one row: {listing(repeated, 5)}.")
    texts = joined_columns(list(map(table.column, roles.text)), clean=options.given.clean_markup)
    weight_column = roles.others.get("weight")
    return Split(
        list(map(without_formula_guard, texts)) if has_formula_guards(table) else texts,
        labels,
        None if weight_column is None else read_weights(table, weight_column, options.numbers),
        _read_groups(table, roles.others["group"]) if "group" in roles.others else None,
        features=features,
        ids=ids,
        slices=dict(zip(slice_names, map(table.column, roles.slices), strict=True)),
        selected=selected_rows(table, roles.targets or roles.label),
        annotators=annotators_in(table),
    ).with_origins(table.origins())


def _with_times(splits: list[Split], files: list[_File], day_first: bool | None) -> list[Split]:
    """Return the splits with the parsed times of their rows.

    All files are parsed together, because the dates in one file may show whether the day or the
    month comes first in another.
    """
    cells = [cell for file in files for cell in file.cells("time") or ()]
    origins = [origin for file in files for origin in file.table.origins()]
    times = iter(parse_times(cells, origins, day_first))
    return [
        replace(split, times=list(islice(times, len(split)))).with_origins(split.origins)
        for split in splits
    ]


def _read_groups(table: Table, position: int) -> list[str]:
    """Return each row's group, or raise a `UserError` if a row has none."""
    for line, cells, *_ in table.rows:
        if not cells[position].strip():
            name = table.columns[position]
            raise UserError(
                f"{table.path}, line {line} has no value in the column '{name}'. Give every row a "
                "group."
            )
    return [group.strip() for group in table.column(position)]
