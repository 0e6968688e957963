"""Turns the tables that a caller passes in Python into the options of `dataset=table`."""

import os
from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

from textsweep.data.frames import Frame
from textsweep.system.errors import UserError, describe, listing
from textsweep.system.terminal import say

_PATH_OPTION_OF_SPLIT = {
    "train": "path",
    "dev": "dev_path",
    "test": "test_path",
    "pool": "pool_path",
}
_SPLIT_ALIASES = {"validation": "dev", "valid": "dev", "val": "dev", "dev": "dev", "test": "test"}


class DataArguments(NamedTuple):
    """The arguments of `auto` and `sweep` that describe the data. `auto` documents them."""

    data: Any
    label: Any
    text: Any
    features: Any
    dev: Any
    test: Any
    classes: Any
    pool: Any
    targets: Any = None


def dataset_options(arguments: DataArguments) -> dict[str, Any]:
    """Return the options of `dataset=table`, or none without data. Rows in memory become Frames."""
    if arguments.data is None:
        if any(argument is not None for argument in arguments):
            raise UserError(
                "Arguments such as `label` and `text` describe `data`, but `data` was not given. "
                "Pass `data` too."
            )
        return {}
    text, label, features, classes = (
        arguments.text,
        arguments.label,
        arguments.features,
        arguments.classes,
    )
    splits = _with_named_splits(
        {
            "train": arguments.data,
            "dev": arguments.dev,
            "test": arguments.test,
            "pool": arguments.pool,
        }
    )
    if label is not None and not isinstance(label, str | int):
        if _is_texts(splits["train"]):
            splits, label = {**splits, "train": (splits["train"], label)}, None
        elif not _could_name_columns(label):
            raise UserError(
                "When `data` is a table, `label` must be the name of one of its columns. Put the "
                "labels in the table, or pass a column of texts as `data` and their labels as "
                "`label`."
            )
    values = {"text_column": text, "label_column": label, "feature_columns": features}
    values["target_columns"] = arguments.targets
    # Rows without column names get the names that the caller uses for the other splits.
    column_names = [
        name if isinstance(name, str) else default
        for name, default in ((text, "text"), (label, "label"))
    ]
    for split, rows in splits.items():
        is_files = isinstance(rows, list) and all(isinstance(row, os.PathLike) for row in rows)
        if isinstance(rows, str | os.PathLike) or (is_files and rows):
            values[_PATH_OPTION_OF_SPLIT[split]] = rows
        elif rows is not None:
            may_lack_labels = split == "pool" or (split == "train" and classes is not None)
            if (
                may_lack_labels
                and _is_texts(rows)
                and all(isinstance(row, str | float | None) for row in rows)
            ):
                rows = {column_names[0]: rows}
            values |= {
                _PATH_OPTION_OF_SPLIT[split]: as_frame(rows, f"{split} table", column_names),
                "typed_labels": True,
            }
    return {key: value for key, value in values.items() if value is not None} | class_options(
        classes
    )


def class_options(classes: Any) -> dict[str, Any]:
    """Return the option `classes_path` for the argument `classes`, or no option without it.

    `classes` is a path, a list or set of names, a mapping of names to descriptions, or a table.
    """
    if classes is None or isinstance(classes, str | os.PathLike):
        return {"classes_path": classes} if classes else {}
    if isinstance(classes, Mapping) and all(
        isinstance(description, str) for description in classes.values()
    ):
        classes = {"label": list(classes), "description": list(classes.values())}
    elif isinstance(classes, Set) or _is_texts(classes):
        classes = {"label": list(classes)}
    return {"classes_path": as_frame(classes, "table of classes")}


def as_frame(data: Any, title: str, names: Sequence[str] = ("text", "label")) -> Frame:
    """Convert a table, `(texts, labels)` or a list of (text, label) pairs to a `Frame`.

    Args:
        data: The rows.
        title: What messages call the table.
        names: The names of the text and label columns, for rows that have no column names.

    Raises:
        UserError: If `data` is a whole Hugging Face `DatasetDict`, or cannot be read as a table.
    """
    if _is_dataset_dict(data):
        raise UserError(
            f"This dataset has the splits {listing(data)}. Pass one split, such as "
            f"data['{[*data][-1]}']."
        )
    try:
        if isinstance(data, tuple) and len(data) == 2 and _is_texts(data[0]):
            data = dict(zip(names, data, strict=True))
        elif isinstance(data, list | tuple) and not isinstance(data[0], Mapping):
            data = dict(zip(names, zip(*data, strict=True), strict=True))
        return data if isinstance(data, Frame) else Frame(data, title)
    except (ValueError, TypeError, KeyError, IndexError, UserError) as error:
        raise UserError(
            f"Cannot read this {type(data).__name__} as a table of texts and labels "
            f"({describe(error)}). Give one table, or a list of texts and a list of labels of the "
            "same length. If you have no labels, give `classes`."
        ) from error


def _is_dataset_dict(data: Any) -> bool:
    return isinstance(data, Mapping) and hasattr(data, "with_format")


def _with_named_splits(splits: Mapping[str, Any]) -> Mapping[str, Any]:
    """Expand a Hugging Face `DatasetDict` that was passed as the training data into its splits.

    Its dev or test split is used unless the caller passed that split, or the labels are hidden
    (all -1).
    """
    if not _is_dataset_dict(dataset_dict := splits["train"]):
        return splits
    if "train" not in dataset_dict:
        raise UserError(
            f"This dataset has the splits {listing(dataset_dict)}, and none is named 'train'. Pass "
            "the split that you want to train on."
        )
    named = {**splits, "train": dataset_dict["train"]}
    for name in (name for name in dataset_dict if name != "train"):
        split, frame = _SPLIT_ALIASES.get(name), as_frame(dataset_dict[name], f"{name} table")
        unlabelled = any(set(map(str, frame.columns[column])) == {"-1"} for column in frame.classes)
        if split and named[split] is None and not unlabelled:
            named[split] = frame
        else:
            say(f"The split '{name}' is not used{', as it has no labels' if unlabelled else ''}.")
    return named


def _could_name_columns(label: Any) -> bool:
    """Return whether `label` could list column names, which unlike rows' labels never repeat."""
    is_list = isinstance(label, list | tuple) or hasattr(label, "get_level_values")  # pandas Index
    return is_list and len(set(map(str, label))) == len(label)


def _is_texts(data: Any) -> bool:
    """Return whether `data` is a one-dimensional sequence whose items are not dicts."""
    is_column = isinstance(data, list | tuple) or len(getattr(data, "shape", ())) == 1
    is_column = is_column or hasattr(data, "column_name")  # a Hugging Face column
    return is_column and not any(isinstance(row, Mapping) for row in data)
