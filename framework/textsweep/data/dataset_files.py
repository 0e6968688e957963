"""From a dataset's files to its splits."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from textsweep.data.columns import find_column, has_column, is_model_output
from textsweep.data.corpus import NO_EXAMPLES, Corpus, Label, Split, joined
from textsweep.data.frames import Frame
from textsweep.data.labelling import LabelColumns, LabelOptions, read_labels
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
from textsweep.data.table_options import TableOptions, dialect_of, target_kind
from textsweep.data.times import parse_times
from textsweep.data.writing import without_formula_guard
from textsweep.system.errors import UserError, listing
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
    table: Table
    roles: Roles

    def names(self, positions: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.table.columns[position] for position in positions)

    @property
    def class_names(self) -> Sequence[str]:
        return self.table.classes.get("".join(self.names(self.roles.label[:1])), ())

    def cells(self, role: str) -> list[str] | None:
        position = self.roles.others.get(role)
        if position is None:
            return None
        return [cell.strip() for cell in self.table.column(position)]


def read_files(
    paths: Sequence[tuple[str, Path | Frame]], options: FileOptions, note: Note
) -> Corpus:
    """Each path comes with its split, or with "pool". One of "train" is first."""
    pool, source = Sample(options.given.pool_rows, options.given.clean_markup), None
    opened: list[tuple[str, _File]] = []
    for split, path in paths:
        first = opened[0][1] if opened else None
        file = _open(split, path, options, first, pool, note)
        if file.table.rows:
            opened.append((split, file))
        elif source is None:
            source = _source(file, options)
    corpus = _labelled(opened, options, pool, note) if opened else Corpus(NO_EXAMPLES)
    if options.classes or paths[-1][0] == "pool":
        pool.note_omissions(note)
    source = corpus.source if corpus.train or source is None else source
    return replace(corpus, source=source, classes=options.classes, pool=pool.texts)


def _labelled(
    opened: Sequence[tuple[str, _File]], options: FileOptions, pool: Sample, note: Note
) -> Corpus:
    files = [file for _, file in opened]
    label_columns = [LabelColumns(file.table, file.roles.label) for file in files]
    labels = read_labels(label_columns, options.labels, note)
    for (split, file), file_labels in zip(opened, labels, strict=True):
        if split == "train" and None in file_labels:
            rows = (
                row
                for row, label in zip(file.table.rows, file_labels, strict=True)
                if label is None
            )
            pool.add_rows(file.table, rows, file.roles.text)
    files = [_labelled_rows(file, part) for file, part in zip(files, labels, strict=True)]
    kept: Sequence[Sequence[Label]] = [[x for x in part if x is not None] for part in labels]
    features, notations = _features(files, options.numbers)
    target = target_kind(options.given)
    if target in ("number", "ordered") and not (options.given.order or options.labels.multilabel):
        kept, notation = read_number_labels(
            [label_column(f.table, f.roles.label[0], x) for f, x in zip(files, kept, strict=True)],
            options.numbers,
            are_grades=target == "ordered",
            keep_outliers=options.given.keep_outliers,
        )
        notations[files[0].names(files[0].roles.label)[0]] = notation
    slices = files[0].names(files[0].roles.slices)
    parts = [
        _split(file, file_labels, file_features, slices, options, note)
        for file, file_labels, file_features in zip(files, kept, features, strict=True)
    ]
    if "time" in options.named.others:
        parts = _with_times(parts, files, options.given.day_first)
    by_split = defaultdict(list)
    for (split, _), part in zip(opened, parts, strict=True):
        by_split[split].append(part)
    splits = {split: joined(pieces) for split, pieces in by_split.items()}
    source = replace(
        _source(files[0], options), has_tick_columns=label_columns[0].has_indicator_columns
    )
    return Corpus(NO_EXAMPLES, source=replace(source, notations=notations)).with_splits(splits)


def _features(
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


def _source(train: _File, options: FileOptions) -> Source:
    table, texts, others = train.table, train.names(train.roles.text), train.roles.others
    return Source(
        texts,
        table.columns[others["id"]] if "id" in others else None,
        [name for name in table.columns if name not in texts and table.has_header],
        table.has_header,
        options.given.encoding,
        options.given.clean_markup,
        **vars(table.dialect),
        label_columns=train.names(train.roles.label),
        label_separator=options.labels.separator,
        unlabelled=list(options.labels.unlabelled),
        merge_labels=options.given.merge_labels,
        class_names=train.class_names,
        slice_columns=train.names(train.roles.slices),
        typed_labels=options.given.typed_labels and _has_typed_labels(train, options.classes),
        group_column=table.columns[others["group"]] if "group" in others else None,
        keep_outliers=options.given.keep_outliers,
        named_decimal_mark=options.numbers.decimal_mark,
        named_unit_rates=options.numbers.unit_rates,
    )


def _has_typed_labels(train: _File, classes: Iterable[str]) -> bool:
    if not train.table.rows:
        return all(re.fullmatch(r"0|-?[1-9]\d*|true|false", name) for name in classes)
    name, *others = train.names(train.roles.label)
    cells = [row.values(train.table.columns).get(name) for row in train.table.rows]
    values = [value for cell in cells for value in (cell if isinstance(cell, list) else [cell])]
    return not others and all(isinstance(value, int | float) for value in values)


def _open(
    split: str,
    path: Path | Frame,
    options: FileOptions,
    train: _File | None,
    pool: Sample,
    note: Note,
) -> _File:
    """It has no rows if they have all gone to the pool."""
    named = options.named
    names = [*named.header_names, *(_names_found(train) if train else ())]
    how = ReadOptions(
        names, note, options.given.encoding, options.given.sheet, dialect_of(options.given)
    )
    if train:
        how = replace(
            how,
            classes=training_label_by_name(
                train.class_names, train.table.column(train.roles.label[0])
            ),
        )
    is_sifted = split == "pool" or (split == "train" and bool(options.classes))
    how = replace(how, may_be_lines=is_sifted, text_is_named=any(map(str.isdecimal, names)))
    with open_table(path, how) as table:
        if is_sifted:
            sifted = _sift(split, table, options, train, pool, note)
            if not (table := sifted.table).rows:
                key, others = named.others.get("id"), {}
                if key is not None and has_column(table, key):
                    others["id"] = find_column(table, key, "dataset.id_column=")
                return _File(table, Roles(sifted.text, sifted.label, [], others))
            named = replace(named, label=[table.columns[position] for position in sifted.label])
        table = replace(table, rows=list(table.rows))
    if not table.rows:
        raise UserError(f"{table.path} has a header and no rows.")
    if train:
        named = _as_in_train(named, table, train)
        named = named if split == "train" else _for_held_out(named, table, note)
    roles = find_roles(table, named, note)
    file = _File(without_summary_rows(table, roles.text, roles.label, note), roles)
    (label, *_), is_guessed = file.names(file.roles.label), not options.named.label
    if options.classes and is_guessed and is_model_output(label):
        raise UserError(
            f"{table.path} has a model's answers in '{label}', and no labels. Add those."
        )
    if split != "train" and "" in (file.cells("group") or ()):
        note(f"The rows of {table.path} are taken as ungrouped, since some have no group.")
        del file.roles.others["group"]
    return file


def _sift(
    split: str, table: Table, options: FileOptions, train: _File | None, pool: Sample, note: Note
) -> LabelledRows:
    named, seen = _as_in_train(options.named, table, train) if train else options.named, pool.seen
    if len(table.columns) == 1 and len(named.text) == 1:  # its texts need no name
        named = replace(named, text=())
    if split == "train" and not all(has_column(table, name) for name in named.label):
        note(f"{table.path} has no column {listing(map(repr, named.label))}.")
        named = replace(named, label=())
    sifted = move_unlabelled_to_pool(
        table, named, options.labels if split == "train" else None, pool, note
    )
    if pool.seen == seen and not sifted.table.rows:
        raise UserError(f"{table.path} holds no text.")
    if pool.seen > seen:
        note(f"{table.path}: texts that are taken as unlabelled: {pool.seen - seen:,}.")
    return sifted


def _names_found(train: _File) -> Sequence[str]:
    names = train.names([*train.roles.text, *train.roles.label])
    return [name for name in names if not name.isdecimal()]


def _as_in_train(named: NamedColumns, table: Table, train: _File) -> NamedColumns:
    """The columns that were found in train, where this file has them too."""

    def same(positions: Sequence[int]) -> Sequence[str]:
        names = train.names(positions)
        return (
            names if all(n in _names_found(train) and has_column(table, n) for n in names) else ()
        )

    text, label = named.text or same(train.roles.text), named.label or same(train.roles.label)
    return replace(named, text=text, label=label)


def _for_held_out(named: NamedColumns, table: Table, note: Note) -> NamedColumns:
    """A dev or test file needs no weights, and may lack groups and ids."""
    others = {role: name for role, name in named.others.items() if role != "weight"}
    for role, loss in (("group", "are taken as ungrouped"), ("id", "go without ids")):
        if role in others and not has_column(table, others[role]):
            note(f"The rows of {table.path} {loss}: it has no column '{others.pop(role)}'.")
    return replace(named, others=others)


def _labelled_rows(file: _File, labels: Sequence[Label | None]) -> _File:
    kept = [row for row, label in zip(file.table.rows, labels, strict=True) if label is not None]
    return replace(file, table=replace(file.table, rows=kept))


def _split(
    file: _File,
    labels: Sequence[Label],
    features: Mapping[str, Sequence[str]],
    slice_names: Sequence[str],
    options: FileOptions,
    note: Note,
) -> Split:
    table, roles = file.table, file.roles
    ids = file.cells("id")
    if repeated := [name for name, count in Counter(ids or ()).items() if name and count > 1]:
        note(f"{table.path}: ids that several rows have: {listing(repeated, 5)}.")
    texts = joined_columns(list(map(table.column, roles.text)), clean=options.given.clean_markup)
    weight_column = roles.others.get("weight")
    return Split(
        list(map(without_formula_guard, texts))
        if any(map(is_model_output, table.columns))
        else texts,
        labels,
        None if weight_column is None else read_weights(table, weight_column, options.numbers),
        _groups(table, roles.others["group"]) if "group" in roles.others else None,
        features=features,
        ids=ids,
        slices=dict(zip(slice_names, map(table.column, roles.slices), strict=True)),
        selected=selected_rows(table, roles.label),
    ).with_origins(table.origins())


def _with_times(splits: list[Split], files: list[_File], day_first: bool | None) -> list[Split]:
    """One file's dates may settle the order of day and month in another's."""
    cells = [cell for file in files for cell in file.cells("time") or ()]
    origins = [origin for file in files for origin in file.table.origins()]
    times = iter(parse_times(cells, origins, day_first))
    return [
        replace(split, times=list(islice(times, len(split)))).with_origins(split.origins)
        for split in splits
    ]


def _groups(table: Table, position: int) -> list[str]:
    for line, cells, *_ in table.rows:
        if not cells[position].strip():
            name = table.columns[position]
            raise UserError(f"{table.path}, line {line} has no '{name}'. Give every row a group.")
    return [group.strip() for group in table.column(position)]
