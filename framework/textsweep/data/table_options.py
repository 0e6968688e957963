"""The options of `dataset=table` and of `read_corpus`: each one's type, default and help."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Ge

from textsweep.data.labelling import LabelOptions
from textsweep.data.notation import NumberOptions, number_options
from textsweep.data.reading.table import Dialect
from textsweep.data.roles import NamedColumns
from textsweep.system.errors import UserError


# A field is all that a new option needs. The `#:` comment above it is its help in docs/config.md.
# `Any` stands for one value or a list of them, a choice that Hydra has no type for.
@dataclass
class TableOptions:
    """The options of `dataset=table`. `textsweep plugins table` describes each.

    Example:
        >>> options = TableOptions("tickets.csv", label_column="team")
        >>> read_corpus(context=context, **vars(options))
    """

    #: a table, a labelling tool's export, fastText's lines or a folder; or a list of them
    path: Any
    #: null: drawn from path
    dev_path: Any | None = None
    #: null: drawn from path
    test_path: Any | None = None
    #: a list of the classes' names; with them, rows need no labels
    classes: Any = None
    #: instead, a table of names and descriptions, a JSON object, or lines of name: description
    classes_path: Any = None
    #: more texts, without labels; or a list of such files
    pool_path: Any = None
    #: the most unlabelled texts that are used, drawn at random
    pool_rows: Annotated[int, Ge(1)] = 5_000
    #: a name, a number from 0 if there is no header, or a list; null finds one
    text_column: Any = None
    #: a name or number, or a list of columns that hold 0 and 1, or names; null finds it
    label_column: Any = None
    #: a list of columns of numbers and categories that the model may use beside the text
    feature_columns: Any = None
    #: a list of columns to score by, such as [department]; the model does not see them
    slice_columns: Any = None
    #: classes, ordered or number; null is classes, unless the labels are plainly numbers
    target: str | None = None
    #: the grades from low to high, such as [low,medium,high], unless they are numbers
    order: Any = None
    #: whether a text may have several labels, or none: true, false or auto
    multilabel: bool | str = "auto"
    #: what joins several labels in one cell; null finds it
    label_separator: str | None = None
    #: a list of labels that mean "not labelled", such as [-1]; those rows are left out
    unlabelled: Any = None
    #: with several labels, true says that no label applies to a blank cell, however many there are
    blank_means_none: bool = False
    #: true says that a label such as 99 on a scale from 1 to 5 is real, and no code for "no answer"
    keep_outliers: bool = False
    #: point or comma, for a column that does not show what 1.359 means; null finds it
    decimal_mark: str | None = None
    #: what to multiply each unit by where a column mixes them, such as [$=1,€=1.1] or [%=0.01]
    unit_rates: Any = None
    #: reduce HTML and mail to their text, in training and in prediction
    clean_markup: bool = True
    #: whether Billing, billing and **billing**, or 1 and 1.0, are one class; auto stops if their
    #: texts differ
    merge_labels: bool | str = "auto"
    #: labels that Parquet or JSON holds as numbers or booleans are predicted as such
    typed_labels: bool = False
    #: how much each example counts in training
    weight_column: str | None = None
    #: rows of one group (a product, an author) stay in one split
    group_column: str | None = None
    #: your name for each row, which goes into every table that names one
    id_column: str | None = None
    #: split by time: the latest rows are test, and those before them dev
    time_column: str | None = None
    #: whether 01/02/2024 is in February; null goes by the other dates
    day_first: bool | None = None
    #: of a workbook; null finds it
    sheet: str | None = None
    #: null finds it
    encoding: str | None = None
    #: between columns, such as @ or tab; null finds a comma, semicolon, tab or bar
    separator: str | None = None
    #: the character around a text, or none; null finds it
    quote: str | None = None
    #: the character before a quote within a text; null finds a backslash
    escape: str | None = None


def check_options(options: TableOptions) -> None:
    """Refuse values that their types allow, but that mean nothing or contradict each other."""
    for key in ("multilabel", "merge_labels"):
        if (value := getattr(options, key)) not in (True, False, "auto"):
            raise UserError(f"dataset.{key}={value} must be true, false or auto.")
    if target_kind(options) not in (None, "classes", "ordered", "number"):
        raise UserError(f"dataset.target={options.target} must be classes, ordered or number.")
    if options.order and target_kind(options) != "ordered":
        raise UserError("dataset.order is for dataset.target=ordered. Leave out one of them.")
    if not options.path:
        raise UserError("dataset.path names no file. Name one, or a list of them.")


def target_kind(options: TableOptions) -> str | None:
    """Return `target`, which is "ordered" if the user has only listed the grades."""
    return options.target or ("ordered" if options.order else None)


def named_columns(options: TableOptions) -> NamedColumns:
    """Return the columns that the user has named, by their role."""
    others = {
        "weight": options.weight_column,
        "group": options.group_column,
        "id": options.id_column,
        "time": options.time_column,
    }
    return NamedColumns(
        listed_names(options.text_column),
        listed_names(options.label_column),
        listed_names(options.feature_columns),
        {role: name for role, name in others.items() if name is not None},
        listed_names(options.slice_columns),
    )


def label_options_of(options: TableOptions, known: Sequence[str]) -> LabelOptions:
    """Return how label cells are read, given the classes that the user has named."""
    multilabel: bool | None
    if options.multilabel != "auto":
        multilabel = bool(options.multilabel)
    else:
        multilabel = False if target_kind(options) in ("ordered", "number") else None
    return LabelOptions(
        multilabel,
        options.label_separator or None,
        listed_names(options.unlabelled),
        is_training=True,
        unwraps=options.merge_labels is not False,
        blank_means_none=options.blank_means_none,
        known=list(known),
    )


def number_options_of(options: TableOptions) -> NumberOptions:
    """Return how numbers are read."""
    return number_options(options.decimal_mark, listed_names(options.unit_rates))


def dialect_of(options: TableOptions) -> Dialect:
    """Return the separator, quote and escape characters that the user has named, if any."""
    return Dialect(options.separator, options.quote, options.escape)


def listed_names(value: object) -> list[str]:
    """Return an option's names or paths as strings. A column may be given by its number."""
    return [
        os.fspath(item) if isinstance(item, os.PathLike) else str(item) for item in _as_list(value)
    ]


def listed_labels(value: object) -> list[str]:
    """Return an option's labels as strings, with booleans spelt as files spell them."""
    return listed_names(
        [str(item).lower() if isinstance(item, bool) else item for item in _as_list(value)]
    )


def _as_list(value: object) -> Sequence[Any]:
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else [value]
