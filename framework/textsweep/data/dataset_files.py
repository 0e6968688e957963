"""Combines a dataset's files into a `Corpus` of labelled splits and a pool of unlabelled texts."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from textsweep.data.annotators import annotators_in
from textsweep.data.columns import has_formula_guards
from textsweep.data.corpus import NO_EXAMPLES, Corpus, Label, Split, joined
from textsweep.data.frames import Frame
from textsweep.data.labelling import LabelColumns
from textsweep.data.notation import NumberOptions
from textsweep.data.pool import Sample
from textsweep.data.reading.table import Note, Table
from textsweep.data.selection import selected_rows
from textsweep.data.single_file import DatasetFile, FileOptions, read_file
from textsweep.data.source import Notation, Source
from textsweep.data.table_numbers import (
    label_column,
    number_column,
    read_feature,
    read_number_labels,
    read_weights,
)
from textsweep.data.table_options import target_kind, vote_columns, vote_groups
from textsweep.data.target_columns import strata_of_rows
from textsweep.data.times import parse_times
from textsweep.data.votes import read_labels_or_votes
from textsweep.data.writing import without_formula_guard
from textsweep.system.errors import UserError, listing
from textsweep.text.cleaning import joined_columns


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
    labelled_files: list[tuple[str, DatasetFile]] = []
    for split, path in paths:
        first_file = labelled_files[0][1] if labelled_files else None
        file = read_file(split, path, options, first_file, pool, note)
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
    labelled_files: Sequence[tuple[str, DatasetFile]],
    options: FileOptions,
    pool: Sample,
    note: Note,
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
    labelled_files: Sequence[tuple[str, DatasetFile]], options: FileOptions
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
    names: Sequence[str], parts: list[Split], files: list[DatasetFile], options: FileOptions
) -> dict[str, Split]:
    """Join the files' rows into splits, given the name of each file's split."""
    if "time" in options.named.others:
        parts = _with_times(parts, files, options.given.day_first)
    by_split = defaultdict(list)
    for name, part in zip(names, parts, strict=True):
        by_split[name].append(part)
    return {name: joined(pieces) for name, pieces in by_split.items()}


def _read_features(
    files: Sequence[DatasetFile], options: NumberOptions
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


def _source_of(train: DatasetFile, options: FileOptions) -> Source:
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


def _has_typed_labels(train: DatasetFile, options: FileOptions) -> bool:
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


def _without_unlabelled_rows(file: DatasetFile, labels: Sequence[Label | None]) -> DatasetFile:
    labelled_rows = [
        row for row, label in zip(file.table.rows, labels, strict=True) if label is not None
    ]
    return replace(file, table=replace(file.table, rows=labelled_rows))


def _split_of(
    file: DatasetFile,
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


def _with_times(
    splits: list[Split], files: list[DatasetFile], day_first: bool | None
) -> list[Split]:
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
