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
from textsweep.data.spelling import plain_name
from textsweep.data.votes import ONE_LABEL_ONLY
from textsweep.system.errors import UserError


# A field is all that a new option needs. The `#:` comment above it is its help in docs/config.md.
# `Any` stands for one value or a list of them, a choice that Hydra has no type for.
@dataclass
class TableOptions:
    """The options of `dataset=table`. `textsweep plugins table` describes each option.

    Example:
        >>> options = TableOptions("tickets.csv", label_column="team")
        >>> read_corpus(context=context, **vars(options))
    """

    #: the training data: a table, a labelling tool's export, a fastText file or a folder, or a list
    #: of these
    path: Any
    #: the file of validation data; null draws the validation split from dataset.path
    dev_path: Any | None = None
    #: the file of test data; null draws the test split from dataset.path
    test_path: Any | None = None
    #: a list of class names; when the classes are named, the rows need no labels
    classes: Any = None
    #: a file of class names and descriptions, instead of dataset.classes: a table, a JSON object,
    #: or lines of the form "name: description"
    classes_path: Any = None
    #: a file of additional unlabelled texts, or a list of such files
    pool_path: Any = None
    #: the maximum number of unlabelled texts to use; if there are more, a random sample is drawn
    pool_rows: Annotated[int, Ge(1)] = 5_000
    #: the text column's name, its position (from 0) if the file has no header, or a list of columns
    #: to join; null detects the column
    text_column: Any = None
    #: the label column's name or position (from 0); null detects the column. For multi-label data,
    #: give a list of columns: either one 0/1 column per label, or columns whose cells hold label
    #: names
    label_column: Any = None
    #: two text columns whose relation is to be predicted, such as [question,answer], instead of
    #: dataset.text_column
    pair_columns: Any = None
    #: a list of columns with several annotators' answers to one question, which are combined into
    #: one label, instead of dataset.label_column. Columns in inner brackets share one vote, as in
    #: [ann,bob,[prompt_1,prompt_2]]
    vote_columns: Any = None
    #: a list of columns that one model predicts together, such as [team,rating:ordered], instead of
    #: dataset.label_column. A name may end in its kind: :classes, :multilabel, :ordered or :number
    target_columns: Any = None
    #: train only this one of dataset.target_columns, on the split that they all share
    only_target: str | None = None
    #: a list of numeric or categorical columns that the model may use in addition to the text
    feature_columns: Any = None
    #: a list of columns to break the scores down by, such as [department]; the model does not see
    #: these columns
    slice_columns: Any = None
    #: what to predict: classes, ordered (grades such as ratings) or number (regression); null means
    #: classes, but stops with an error if the labels are clearly continuous numbers
    target: str | None = None
    #: the grades from lowest to highest, such as [low,medium,high]; not needed for numeric grades
    order: Any = None
    #: whether a text may have several labels or none: true, false, or auto to detect this
    multilabel: bool | str = "auto"
    #: the separator between several labels in one cell; null detects the separator
    label_separator: str | None = None
    #: a list of label values that mean "not labelled", such as [-1]; rows with these values are
    #: left out
    unlabelled: Any = None
    #: in multi-label data, true confirms that a blank cell means "no label applies"; with false, a
    #: file with many blank cells is refused, because it may be only partly labelled
    blank_means_none: bool = False
    #: true accepts a label such as 99 on a scale from 1 to 5 as a real value; false stops with an
    #: error, because such a label is usually a code for a missing answer
    keep_outliers: bool = False
    #: the decimal mark (point or comma) for columns in which a value such as 1.359 is ambiguous;
    #: null detects the mark
    decimal_mark: str | None = None
    #: a conversion factor for each unit, for columns that mix currencies or percentages, such as
    #: [$=1,€=1.1] or [%=0.01]
    unit_rates: Any = None
    #: whether to reduce HTML and raw email to plain text, in training and in prediction
    clean_markup: bool = True
    #: whether to merge spellings such as Billing, billing and **billing**, or 1 and 1.0, into one
    #: class; auto merges them, but stops with an error if their texts suggest different classes
    merge_labels: bool | str = "auto"
    #: whether labels that Parquet or JSON stores as numbers or booleans are predicted with that
    #: type, instead of as strings
    typed_labels: bool = False
    #: the column of sample weights, which set how much each example counts in training
    weight_column: str | None = None
    #: a column of groups, such as products or authors; all rows of a group stay in the same split
    group_column: str | None = None
    #: a column of row ids, which are included in every output table that refers to a row
    id_column: str | None = None
    #: a column of dates or times to split by: the latest rows form the test split, and the rows
    #: just before them form the validation split
    time_column: str | None = None
    #: whether dates put the day first, so that 01/02/2024 is in February; null infers the order
    #: from the other dates
    day_first: bool | None = None
    #: the sheet to read from a workbook; null picks the sheet by its column names
    sheet: str | None = None
    #: the file's text encoding, such as cp1252; null detects the encoding
    encoding: str | None = None
    #: the separator between columns, such as @ or tab; null detects a comma, semicolon, tab or
    #: vertical bar
    separator: str | None = None
    #: the quote character around a text, or none for a file without quoting; null detects the
    #: character
    quote: str | None = None
    #: the character that escapes a quote inside a text; null detects whether a backslash is used
    escape: str | None = None


def check_options(options: TableOptions) -> None:
    """Refuse values that their types allow, but that mean nothing or contradict each other."""
    for key in ("multilabel", "merge_labels"):
        if (value := getattr(options, key)) not in (True, False, "auto"):
            raise UserError(f"dataset.{key}={value} must be true, false or auto.")
    if target_kind(options) not in (None, "classes", "ordered", "number"):
        raise UserError(
            f"dataset.target={options.target} must be classes, ordered or number, since it is the "
            "kind of target. To name the column to predict, set dataset.label_column. To name "
            'several, set "dataset.target_columns=[first,second]"'
        )
    if options.order and target_kind(options) != "ordered":
        raise UserError(
            "dataset.order applies only to dataset.target=ordered. Leave out dataset.order or "
            "dataset.target."
        )
    check_pair_columns(options)
    if options.vote_columns is not None:
        _check_vote_options(options)
    if not options.path:
        raise UserError(
            "dataset.path names no file. Set it to a file, a folder or a list of files."
        )


def check_pair_columns(options: TableOptions) -> None:
    """Refuse `pair_columns` unless it names two columns, in place of `text_column`."""
    if options.pair_columns is None:
        return
    names = listed_names(options.pair_columns)
    if len(names) != 2 or names[0] == names[1]:
        raise UserError(
            "dataset.pair_columns must name two different columns, as in "
            f"'dataset.pair_columns=[question,answer]', but it is [{','.join(names)}]."
        )
    if options.text_column is not None:
        raise UserError(
            "dataset.pair_columns already names the text columns. Leave out dataset.text_column."
        )


def _check_vote_options(options: TableOptions) -> None:
    names = vote_columns(options)
    if len(names) < 2 or len({*names}) < len(names):
        raise UserError(
            "dataset.vote_columns needs two or more different columns, as in "
            "'dataset.vote_columns=[ann,bob]'. For one column, use dataset.label_column"
        )
    if options.label_column is not None and not (options.dev_path or options.test_path):
        raise UserError(
            "dataset.vote_columns and dataset.label_column both say where the labels are. Leave "
            "out one of them. Together with votes, dataset.label_column can name only the true "
            "labels in dataset.dev_path or dataset.test_path."
        )
    if options.multilabel is True or options.label_separator:
        raise UserError(ONE_LABEL_ONLY)
    if target_kind(options) == "number":
        raise UserError(
            "dataset.vote_columns combines classes or grades, and not continuous numbers. For "
            "ratings on a scale, set dataset.target=ordered. For other numbers, add a column with "
            "the annotators' mean, and name it in dataset.label_column"
        )
    inputs = (options.text_column, options.pair_columns, options.feature_columns)
    input_names = {plain_name(name) for value in inputs for name in listed_names(value)}
    if shared := [name for name in names if plain_name(name) in input_names]:
        raise UserError(
            f"The column '{shared[0]}' holds votes, so as an input it would give the label away. "
            "Name it either in dataset.vote_columns or as an input, and not in both."
        )


def vote_columns(options: TableOptions) -> list[str]:
    """Return the names of the vote columns, sorted so that their order makes no difference."""
    return sorted(name for group in _as_list(options.vote_columns) for name in listed_names(group))


def vote_groups(options: TableOptions) -> list[list[str]]:
    """Return the sets of vote columns that share one vote, or none if the user has made no set."""
    groups = _as_list(options.vote_columns)
    has_sets = any(isinstance(group, list | tuple) for group in groups)
    return sorted(sorted(listed_names(group)) for group in groups) if has_sets else []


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
        listed_names(options.pair_columns or options.text_column),
        vote_columns(options) or listed_names(options.label_column),
        listed_names(options.feature_columns),
        {role: name for role, name in others.items() if name is not None},
        listed_names(options.slice_columns),
        targets=listed_names(options.target_columns),
        text_option="pair_columns" if options.pair_columns else "text_column",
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
