"""Reads a user's table for dataset plugins, as labelled examples or as streamed columns."""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from itertools import islice
from pathlib import Path
from typing import Any

from textsweep.data import columns
from textsweep.data.class_names import read_classes
from textsweep.data.corpus import Corpus, Split
from textsweep.data.dataset_files import read_files
from textsweep.data.frames import Frame
from textsweep.data.reading.formats import open_table
from textsweep.data.reading.table import Dialect, ReadOptions
from textsweep.data.roles import find_roles
from textsweep.data.single_file import FileOptions
from textsweep.data.table_options import (
    TableOptions,
    check_options,
    label_options_of,
    listed_labels,
    listed_names,
    named_columns,
    number_options_of,
    target_kind,
)
from textsweep.data.target_columns import for_one_target
from textsweep.plugin.context import Context
from textsweep.system.errors import UserError

_ROWS_TO_INSPECT = 2_000
Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def read_corpus(path: Files, context: Context, **options: Any) -> Corpus:
    """Read a dataset's files as `dataset=table` does.

    Args:
        path: The file to train on, a list of files, or a folder with a subfolder for each class.
        context: Receives a note about each detected setting and about rows that were left out.
        options: The options of `dataset=table`, which `textsweep plugins table` describes.

    Returns:
        A corpus with a split for each file. textsweep draws any missing splits from `train`.

    Raises:
        UserError: If a file is missing or malformed, or a column or value is missing or ambiguous.

    Example:
        >>> read_corpus("tickets.csv", context, text_column=["subject", "body"], id_column="key")
    """
    table_options = TableOptions(path, **options)
    check_options(table_options)
    table_options = for_one_target(table_options)
    check_options(table_options)  # with the kind that is stated for that target
    classes_file = _as_files(table_options.classes_path)[0] if table_options.classes_path else None
    classes = read_classes(
        listed_labels(table_options.classes), classes_file, context.note, table_options.encoding
    )
    named = named_columns(table_options)
    if classes and named.features:
        raise UserError(
            "dataset.feature_columns cannot be combined with dataset.classes or "
            "dataset.classes_path. Leave out either the feature columns or the class names."
        )
    label_options, number_options = (
        label_options_of(table_options, list(classes)),
        number_options_of(table_options),
    )
    paths = {
        "train": path,
        "dev": table_options.dev_path,
        "test": table_options.test_path,
        "pool": table_options.pool_path,
    }
    files = [
        (split, file)
        for split, split_paths in paths.items()
        if split_paths
        for file in _as_files(split_paths)
    ]
    corpus = read_files(
        files,
        FileOptions(table_options, named, label_options, number_options, classes),
        context.note,
    )
    return replace(
        corpus, target=target_kind(table_options), order=listed_labels(table_options.order)
    )


def _with_each_option(function: Callable[..., Corpus]) -> inspect.Signature:
    """Return a signature in which the fields of `TableOptions` replace `**options`."""
    signature = inspect.signature(function)
    *positional, _ = signature.parameters.values()
    _, *options = inspect.signature(TableOptions).parameters.values()  # the first is the path
    keywords = [option.replace(kind=option.KEYWORD_ONLY) for option in options]
    return signature.replace(parameters=[*positional, *keywords])


# So that `help` and a notebook's completion show every option.
read_corpus.__signature__ = _with_each_option(read_corpus)  # type: ignore[attr-defined]


def read_examples(
    path: str | os.PathLike[str],
    context: Context,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    weight_column: str | None = None,
    group_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Split:
    """Read labelled examples with one label each, from any file that `dataset=table` reads.

    Args:
        path: The file, or a folder with a subfolder for each class.
        context: Receives a note about each detected column and about rows that were left out.
        text_column: The column's name, or its position (from 0) in a file with no header. None
            detects the column.
        label_column: A name or a position, as for `text_column`. None detects the column.
        weight_column: The column of sample weights for training.
        group_column: The column of groups. All rows of a group stay in the same split.
        encoding: The file's text encoding. None detects it.
        sheet: The sheet to read from a workbook. None detects it.

    Returns:
        The rows that have a label, in order, each with its file and line.

    Raises:
        UserError: If the file is missing or malformed, or a column is missing or ambiguous.

    Example:
        >>> Corpus(read_examples(options.path, context, label_column="mood"))
    """
    return read_corpus(
        path,
        context,
        text_column=text_column,
        label_column=label_column,
        weight_column=weight_column,
        group_column=group_column,
        multilabel=False,
        encoding=encoding,
        sheet=sheet,
    ).train


def read_columns(
    path: str | os.PathLike[str],
    wanted: Sequence[Sequence[str]],
    note: Callable[[str], None],
    *,
    encoding: str | None = None,
) -> Iterator[tuple[int, list[str]]]:
    """Stream some columns of a table, for a file that is too large to hold in memory.

    Args:
        path: Any file that `dataset=table` reads.
        wanted: For each column, the names that it may have.
        note: Called with a message about anything that is guessed or left out.
        encoding: The file's text encoding. None detects it.

    Yields:
        Each row's line number, and its values in the order of `wanted`.

    Raises:
        UserError: If the file is missing or malformed, or lacks a column.

    Example:
        >>> next(read_columns("a.csv", [["Score", "rating"], ["Text"]], context.note))
        (2, ['5', 'Lovely tea.'])
    """
    all_names = [name for names in wanted for name in names]
    with open_table(Path(path), ReadOptions(all_names, note, encoding)) as table:
        positions = [columns.known_column(table, names) for names in wanted]
        yield from ((row.line, [row.cells[place] for place in positions]) for row in table.rows)


def is_column(name: str, dataset: Mapping[str, Any]) -> bool:
    """Return whether the file at a dataset's `path` has a column with this name.

    The result is False if the file cannot be read, or if it is a pipe, which can be read only once.

    Args:
        name: The column's name.
        dataset: The dataset's options, by name.
    """
    path = Path(str(dataset.get("path"))).expanduser()
    if not (os.path.isfile(path) or os.path.isdir(path)):  # noqa: PTH112, PTH113 - a pipe reads once
        return False
    with suppress(UserError), open_table(path, _read_options([name], dataset)) as table:
        return columns.has_column(table, name)
    return False  # the run itself will report why the file cannot be read


def seems_readable(dataset: Mapping[str, Any]) -> bool:
    """Return whether a dataset's files exist, and its first rows have a text and a label column.

    This is a quick check before a run. What cannot be checked quickly is taken to be readable:
    folders, pipes, and data with named classes, whose rows need no labels.

    Args:
        dataset: The dataset's options, by name.
    """
    files = [file for key in dataset if key.endswith("path") for file in listed_names(dataset[key])]
    paths = [Path(file).expanduser() for file in files]
    if not all(map(os.path.exists, paths)):
        return any(os.path.exists(path) and not os.path.isfile(path) for path in paths)  # noqa: PTH110, PTH113
    if not all(map(os.path.isfile, paths)) or dataset.get("classes") or dataset.get("classes_path"):
        return True
    # Another dataset plugin may share only some of the options of `dataset=table`.
    table_keys = {option.name for option in fields(TableOptions)}
    shared_options = {key: value for key, value in dataset.items() if key in table_keys}
    named = named_columns(for_one_target(replace(TableOptions(paths), **shared_options)))
    with (
        suppress(UserError, IndexError),
        open_table(paths[0], _read_options(named.header_names, dataset)) as table,
    ):
        rows = list(islice(table.rows, _ROWS_TO_INSPECT))
        return bool(rows and find_roles(replace(table, rows=rows), named, lambda _: None))
    return False


def _read_options(names: Sequence[str], dataset: Mapping[str, Any]) -> ReadOptions:
    """Return how to open a dataset's file without notes, expecting these column names."""
    keys = ("encoding", "sheet", "separator", "quote", "escape")
    encoding, sheet, *dialect_marks = (
        None if dataset.get(key) is None else str(dataset[key]) for key in keys
    )
    return ReadOptions(names, lambda _: None, encoding, sheet, Dialect(*dialect_marks))


def _as_files(paths: Files | Frame) -> Sequence[Path | Frame]:
    return [paths] if isinstance(paths, Frame) else list(map(Path, listed_names(paths)))
