"""Reads one file of a dataset, finds its columns' roles, and moves unlabelled texts to the pool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from textsweep.data.columns import find_column, has_column, is_model_output
from textsweep.data.frames import Frame
from textsweep.data.labelling import LabelOptions
from textsweep.data.notation import NumberOptions
from textsweep.data.pool import LabelledRows, Sample, move_unlabelled_to_pool
from textsweep.data.reading.arrow_files import training_label_by_name
from textsweep.data.reading.formats import open_table
from textsweep.data.reading.table import Note, ReadOptions, Table
from textsweep.data.roles import NamedColumns, Roles, find_roles
from textsweep.data.summary_rows import without_summary_rows
from textsweep.data.table_options import TableOptions, dialect_of, listed_names, vote_columns
from textsweep.data.votes import label_columns_beside_votes
from textsweep.system.errors import UserError, counted, listing


@dataclass(frozen=True)
class FileOptions:
    """The user's options, and the parts of them that have been parsed for reading files."""

    given: TableOptions
    named: NamedColumns
    labels: LabelOptions
    numbers: NumberOptions
    classes: Mapping[str, str]  # each named class's description


@dataclass(frozen=True)
class DatasetFile:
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


def read_file(
    split: str,
    path: Path | Frame,
    options: FileOptions,
    train: DatasetFile | None,
    pool: Sample,
    note: Note,
) -> DatasetFile:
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
                return DatasetFile(table, Roles(labelled.text, labelled.label, [], others))
            named = replace(named, label=[table.columns[position] for position in labelled.label])
        table = replace(table, rows=list(table.rows))
    if not table.rows:
        raise UserError(f"{table.path} has a header and no rows.")
    if train:
        named = _with_train_columns(named, table, train)
        named = named if split == "train" else _for_held_out(named, table, note)
    roles = find_roles(table, named, note)
    file = DatasetFile(
        without_summary_rows(table, roles.text, roles.targets or roles.label, note), roles
    )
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
    table: Table, split: str, options: FileOptions, train: DatasetFile | None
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
    split: str,
    table: Table,
    options: FileOptions,
    train: DatasetFile | None,
    pool: Sample,
    note: Note,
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


def _text_and_label_names(train: DatasetFile) -> Sequence[str]:
    """Return the names of the training file's text and label columns, except mere numbers."""
    names = train.names([*train.roles.text, *train.roles.label])
    return [name for name in names if not name.isdecimal()]


def _with_train_columns(named: NamedColumns, table: Table, train: DatasetFile) -> NamedColumns:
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
