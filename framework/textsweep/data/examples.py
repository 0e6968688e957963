"""What datasets read a user's table with: as labelled examples, or as a stream of some columns."""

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
from textsweep.data.dataset_files import FileOptions, read_files
from textsweep.data.frames import Frame
from textsweep.data.reading.formats import open_table
from textsweep.data.reading.table import Dialect, ReadOptions
from textsweep.data.roles import find_roles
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
from textsweep.plugin.context import Context
from textsweep.system.errors import UserError

_ROWS_AT_A_GLANCE = 2_000
Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def read_corpus(path: Files, context: Context, **options: Any) -> Corpus:
    """Read a dataset's files as `dataset=table` does.

    Args:
        path: The file to train on, a list of files, or a folder with a subfolder for each class.
        context: It gets a note of all that was guessed and of each row that was left out.
        options: Those of `dataset=table`, which `textsweep plugins table` describes.

    Returns:
        A corpus with a split for each file. The host draws those that it lacks.

    Raises:
        UserError: If a file is absent or malformed, or a column or a value is absent or unclear.

    Example:
        >>> read_corpus("tickets.csv", context, text_column=["subject", "body"], id_column="key")
    """
    given = TableOptions(path, **options)
    check_options(given)
    classes_file = _files(given.classes_path)[0] if given.classes_path else None
    classes = read_classes(listed_labels(given.classes), classes_file, context.note, given.encoding)
    named = named_columns(given)
    if classes and named.features:
        raise UserError("Named classes take no feature columns. Leave out one or the other.")
    labels, numbers = label_options_of(given, list(classes)), number_options_of(given)
    paths = {"train": path, "dev": given.dev_path, "test": given.test_path, "pool": given.pool_path}
    files = [(split, file) for split, listed in paths.items() if listed for file in _files(listed)]
    corpus = read_files(files, FileOptions(given, named, labels, numbers, classes), context.note)
    return replace(corpus, target=target_kind(given), order=listed_labels(given.order))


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
        context: It gets a note of each column that was guessed and each row that was left out.
        text_column: A name, or a number from 0 in a file with no header. None finds it.
        label_column: Likewise.
        weight_column: A column of how much each example counts in training.
        group_column: A column whose equal values must stay in one split.
        encoding: None finds it.
        sheet: Of a workbook. None finds it.

    Returns:
        The rows that have a label, in order, each with its file and line.

    Raises:
        UserError: If the file is absent or malformed, or a column is absent or unclear.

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
    """Stream some columns of a table, for a file that is too large to hold.

    Args:
        path: Any file that `dataset=table` reads.
        wanted: For each column, the names that it may have.
        note: It is called with a message about anything that is guessed or left out.
        encoding: None finds it.

    Yields:
        Each row's line, and its values in the order of `wanted`.

    Raises:
        UserError: If the file is absent or malformed, or lacks a column.

    Example:
        >>> next(read_columns("a.csv", [["Score", "rating"], ["Text"]], context.note))
        (2, ['5', 'Lovely tea.'])
    """
    every = [name for names in wanted for name in names]
    with open_table(Path(path), ReadOptions(every, note, encoding)) as table:
        places = [columns.known_column(table, names) for names in wanted]
        yield from ((row.line, [row.cells[place] for place in places]) for row in table.rows)


def is_column(name: str, dataset: Mapping[str, Any]) -> bool:
    """Of the file that these options of a dataset name."""
    path = Path(str(dataset.get("path"))).expanduser()
    if not (os.path.isfile(path) or os.path.isdir(path)):  # noqa: PTH112, PTH113 - a pipe reads once
        return False
    with suppress(UserError), open_table(path, _reading([name], dataset)) as table:
        return columns.has_column(table, name)
    return False  # the run will say what is wrong


def seems_readable(dataset: Mapping[str, Any]) -> bool:
    """Whether these options' files are there, and the first rows have a text and a label."""
    files = [file for key in dataset if key.endswith("path") for file in listed_names(dataset[key])]
    paths = [Path(file).expanduser() for file in files]
    if not all(map(os.path.exists, paths)):
        return any(os.path.exists(path) and not os.path.isfile(path) for path in paths)  # noqa: PTH110, PTH113
    if not all(map(os.path.isfile, paths)) or dataset.get("classes") or dataset.get("classes_path"):
        return True
    # Another plugin's options may have only some of the table's.
    table_keys = {option.name for option in fields(TableOptions)}
    shared = {key: value for key, value in dataset.items() if key in table_keys}
    named = named_columns(replace(TableOptions(paths), **shared))
    with (
        suppress(UserError, IndexError),
        open_table(paths[0], _reading(named.header_names, dataset)) as table,
    ):
        rows = list(islice(table.rows, _ROWS_AT_A_GLANCE))
        return bool(rows and find_roles(replace(table, rows=rows), named, lambda _: None))
    return False


def _reading(names: Sequence[str], dataset: Mapping[str, Any]) -> ReadOptions:
    keys = ("encoding", "sheet", "separator", "quote", "escape")
    encoding, sheet, *marks = (None if dataset.get(k) is None else str(dataset[k]) for k in keys)
    return ReadOptions(names, lambda _: None, encoding, sheet, Dialect(*marks))


def _files(given: Files | Frame) -> Sequence[Path | Frame]:
    return [given] if isinstance(given, Frame) else list(map(Path, listed_names(given)))
