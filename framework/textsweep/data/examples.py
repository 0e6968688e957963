"""What datasets read a user's table with: as labelled examples, or as a stream of some columns."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from textsweep.data import columns
from textsweep.data.class_names import read_classes
from textsweep.data.corpus import Corpus, Split
from textsweep.data.dataset_files import FileOptions, read_files
from textsweep.data.frames import Frame
from textsweep.data.labelling import LabelOptions
from textsweep.data.notation import number_options
from textsweep.data.reading.formats import open_table
from textsweep.data.reading.table import Dialect, Reading
from textsweep.data.roles import Named, find_roles
from textsweep.plugin.context import Context
from textsweep.system.errors import UserError

_ROWS_AT_A_GLANCE = 2_000
Columns = str | Sequence[str] | None
Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def read_corpus(
    path: Files,
    context: Context,
    *,
    dev_path: Files | None = None,
    test_path: Files | None = None,
    text_column: Columns = None,
    label_column: Columns = None,
    feature_columns: Columns = None,
    weight_column: str | None = None,
    group_column: str | None = None,
    id_column: str | None = None,
    time_column: str | None = None,
    day_first: bool | None = None,
    multilabel: bool | str = "auto",
    label_separator: str | None = None,
    unlabelled: Columns = None,
    merge_labels: bool | str = "auto",
    typed_labels: bool = False,
    separator: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    classes: Columns = None,
    classes_path: str | os.PathLike[str] | None = None,
    pool_path: Files | None = None,
    pool_rows: int = 5_000,
    target: str | None = None,
    order: Columns = None,
    slice_columns: Columns = None,
    decimal_mark: str | None = None,
    unit_rates: Columns = None,
    keep_outliers: bool = False,
    blank_means_none: bool = False,
    clean_markup: bool = True,
) -> Corpus:
    """Read a dataset's files as `dataset=table` does.

    Args:
        path: The file to train on, a list of files, or a folder with a subfolder for each class.
        context: It gets a note of all that was guessed and of each row that was left out.

    The other arguments are the options of `dataset=table`: see `textsweep plugins table`.

    Returns:
        A corpus with a split for each file. The host draws those that it lacks.

    Raises:
        UserError: If a file is absent or malformed, or a column or a value is absent or unclear.

    Example:
        >>> read_corpus("tickets.csv", context, text_column=["subject", "body"], id_column="key")
    """
    for key, value in (("multilabel", multilabel), ("merge_labels", merge_labels)):
        if value not in (True, False, "auto"):
            raise UserError(f"dataset.{key}={value} must be true, false or auto.")
    named = Named(
        listed_names(text_column),
        listed_names(label_column),
        listed_names(feature_columns),
        _given(weight=weight_column, group=group_column, id=id_column, time=time_column),
        listed_names(slice_columns),
    )
    target = target or ("ordered" if order else None)
    if target not in (None, "classes", "ordered", "number"):
        raise UserError(f"dataset.target={target} must be classes, ordered or number.")
    if order and target != "ordered":
        raise UserError("dataset.order is for dataset.target=ordered. Leave out one of them.")
    if target in ("ordered", "number") and multilabel == "auto":
        multilabel = False
    several = None if multilabel == "auto" else bool(multilabel)
    labels = LabelOptions(
        several,
        label_separator or None,
        listed_names(unlabelled),
        is_training=True,
        unwraps=merge_labels is not False,
        blank_means_none=blank_means_none,
    )
    dialect = Dialect(separator, quote, escape)
    described = _files(classes_path)[0] if classes_path else None
    known = read_classes(_labels_in(classes), described, context.note, encoding)
    if known and named.features:
        raise UserError("Named classes take no feature columns. Leave out one or the other.")
    labels = replace(labels, known=list(known))
    options = FileOptions(
        named,
        labels,
        merge_labels,
        typed_labels,
        day_first,
        dialect,
        encoding,
        sheet,
        known,
        pool_rows,
        number_options(decimal_mark, listed_names(unit_rates)),
        target,
        bool(order),
        keep_outliers,
        clean_markup,
    )
    if not path:
        raise UserError("dataset.path names no file. Name one, or a list of them.")
    paths = {"train": path, "dev": dev_path, "test": test_path, "pool": pool_path}
    files = [(split, file) for split, given in paths.items() if given for file in _files(given)]
    return replace(read_files(files, options, context.note), target=target, order=_labels_in(order))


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
    with open_table(Path(path), Reading(every, note, encoding)) as table:
        places = [columns.known_column(table, names) for names in wanted]
        yield from ((row.line, [row.cells[at] for at in places]) for row in table.rows)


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
    text, label, features, slices = (
        listed_names(dataset.get(f"{role}_column{s}"))
        for role, s in (("text", ""), ("label", ""), ("feature", "s"), ("slice", "s"))
    )
    others = _given(
        **{role: dataset.get(f"{role}_column") for role in ("weight", "group", "id", "time")}
    )
    named = Named(text, label, features, others, slices)
    with (
        suppress(UserError, IndexError),
        open_table(paths[0], _reading(named.header_names, dataset)) as table,
    ):
        rows = list(islice(table.rows, _ROWS_AT_A_GLANCE))
        return bool(rows and find_roles(replace(table, rows=rows), named, lambda _: None))
    return False


def _reading(names: Sequence[str], dataset: Mapping[str, Any]) -> Reading:
    keys = ("encoding", "sheet", "separator", "quote", "escape")
    encoding, sheet, *marks = (None if dataset.get(k) is None else str(dataset[k]) for k in keys)
    return Reading(names, lambda _: None, encoding, sheet, Dialect(*marks))


def listed_names(given: object) -> list[str]:
    """A config gives a number for a column that goes by number."""
    return [os.fspath(n) if isinstance(n, os.PathLike) else str(n) for n in _as_list(given)]


def _labels_in(given: object) -> list[str]:
    return listed_names([str(n).lower() if isinstance(n, bool) else n for n in _as_list(given)])


def _as_list(given: object) -> Sequence[Any]:
    return () if given is None else given if isinstance(given, list | tuple) else [given]


def _files(given: Files | Frame) -> Sequence[Path | Frame]:
    return [given] if isinstance(given, Frame) else list(map(Path, listed_names(given)))


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
