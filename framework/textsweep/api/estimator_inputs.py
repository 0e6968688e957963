"""Turns an estimator's parameters into settings, and its X into examples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_consistent_length, column_or_1d

from textsweep.api.training import preserving_caller_state
from textsweep.classifier.input_columns import strings_of
from textsweep.config.defaults import config_from_defaults
from textsweep.config.values import GROUPS
from textsweep.data.corpus import Split, Time
from textsweep.data.frames import columns_of, with_named_pairs
from textsweep.data.notation import NumberColumn
from textsweep.data.source import Notation, Source
from textsweep.data.table_numbers import read_feature
from textsweep.data.table_options import (
    TableOptions,
    check_pair_columns,
    listed_names,
    named_columns,
    number_options_of,
)
from textsweep.data.times import parse_times
from textsweep.plugin.registry import Registry
from textsweep.settings import Settings
from textsweep.system.errors import UserError
from textsweep.text.cleaning import joined_columns

# These options would add rows that are not in X, or leave some rows of X out.
_UNSUPPORTED_OPTIONS = (
    *("dataset.dev_path", "dataset.test_path", "dataset.pool_path", "dataset.unlabelled"),
    *("dataset.classes", "dataset.classes_path", "teacher"),
)


def estimator_settings(model: str, embedder: str, options: Mapping[str, Any]) -> Settings:
    """Return the settings for an estimator's parameters.

    Raises:
        UserError: If a key or a value is wrong, or an estimator cannot honour the option.
    """
    if options.get("dataset.target_columns") is not None:
        raise UserError(
            "An estimator predicts y, so it does not take dataset.target_columns. Fit an estimator "
            "for each column, or use textsweep.auto(data, targets=[...])."
        )
    for key in _UNSUPPORTED_OPTIONS:
        if options.get(key) is not None:
            raise UserError(
                "An estimator learns from every row of X and y, and from nothing else, so it "
                f"does not take {key}. Remove that option, or use textsweep.auto or "
                "textsweep.sweep."
            )
    plugins = {"dataset": "table", "model": model, "embedder": embedder}
    groups = {key: value for key, value in options.items() if key.lstrip("+") in GROUPS}
    values = {"dataset.path": "X", "refit": True}
    values |= {key: value for key, value in options.items() if key not in groups}
    if not groups:
        registry = Registry()
        return config_from_defaults(plugins, values, registry).settings(registry)

    # Only Hydra can compose a config file, such as an experiment's.
    from textsweep.config.plan import make_plan

    choices = {**plugins, "explainer": "none", **groups}
    with preserving_caller_state():
        plan = make_plan([f"{group}={name}" for group, name in choices.items()], values=values)
        return plan.settings(plan.overrides)


def examples_in(
    X: Any, labels: Sequence[Any], sample_weight: Any, options: TableOptions
) -> tuple[Split, Source]:
    """Read the texts of X, and the other columns that the options name.

    Args:
        X: A list or column of texts, or a DataFrame.
        labels: A label for each row of X.
        sample_weight: A weight for each row, or None. It multiplies `dataset.weight_column`.
        options: The dataset's options, which name the columns.

    Returns:
        The rows whose weight is above zero, and how the model is to read new rows.

    Raises:
        ValueError: If X lacks a column, the lengths differ, or a weight or a group is invalid.
    """
    check_pair_columns(options)
    if options.pair_columns:
        X = with_named_pairs(X, listed_names(options.pair_columns))
    table = columns_of(X)
    text_columns = _text_columns(table, options)
    parts = [strings_of(table[name]) for name in text_columns]
    texts = joined_columns(parts, clean=options.clean_markup)
    check_consistent_length(texts, labels, sample_weight)
    features, notations = _features(table, options)
    weights = _weights(table, options, sample_weight)
    split = Split(
        texts,
        labels,
        None if weights is None else weights.tolist(),
        _groups(table, options),
        features=features,
        times=_times(table, options),
    )
    if weights is not None:
        split = split.take(np.flatnonzero(weights).tolist())
    source = Source(
        text_columns,
        cleans_markup=options.clean_markup,
        notations=notations,
        group_column=options.group_column,
        is_pair=bool(options.pair_columns),
    )
    return split, source


def _text_columns(table: Mapping[str, Any], options: TableOptions) -> list[str]:
    """Return the names of the text columns, after checking that X has every named column.

    If no text column is named and exactly one column has no other role, that one is the text.
    """
    named = named_columns(options)
    non_text_columns = [(name, "feature_columns") for name in named.features]
    non_text_columns += [
        (name, f"{role}_column") for role, name in named.others.items() if role != "id"
    ]
    for name, key in non_text_columns:
        if name not in table:
            raise ValueError(
                f"X has no column '{name}', which dataset.{key} names. Give a DataFrame that has "
                "this column, or remove the option."
            )
    remaining = [name for name in table if name not in dict(non_text_columns)]
    text_columns = list(named.text) or (remaining if len(remaining) == 1 else ["text"])
    if absent := [name for name in text_columns if name not in table]:
        raise ValueError(
            f"X has no column '{absent[0]}'. Name the text column with "
            f"options={{'dataset.{named.text_option}': ...}}"
        )
    return text_columns


def _features(
    table: Mapping[str, Any], options: TableOptions
) -> tuple[dict[str, Sequence[str]], dict[str, Notation]]:
    """Return the feature columns, and the notation of those that hold numbers."""
    number_options = number_options_of(options)
    features, notations = {}, {}
    for name in listed_names(options.feature_columns):
        column = NumberColumn(name, strings_of(table[name]), lambda row: f"X, row {row + 1}")
        (features[name],), notation = read_feature([column], number_options)
        if notation is not None:
            notations[name] = notation
    return features, notations


def _weights(
    table: Mapping[str, Any], options: TableOptions, sample_weight: Any
) -> NDArray[np.float64] | None:
    """Return the product of `sample_weight` and the weight column, or None without either."""
    weight_columns = {"sample_weight": sample_weight}
    if options.weight_column is not None:
        weight_columns[f"The column '{options.weight_column}'"] = strings_of(
            table[options.weight_column]
        )
    product = None
    for title, column in weight_columns.items():
        if column is None:
            continue
        problem = f"{title} must hold non-negative numbers, and at least one must be above zero."
        try:
            weights = column_or_1d(column, dtype=float)
        except ValueError:
            raise ValueError(problem) from None
        product = weights if product is None else product * weights
        if not (np.isfinite(weights).all() and weights.min() >= 0 and product.any()):
            raise ValueError(problem)
    return product


def _groups(table: Mapping[str, Any], options: TableOptions) -> list[str] | None:
    if options.group_column is None:
        return None
    groups = [group.strip() for group in strings_of(table[options.group_column])]
    if "" in groups:
        row = groups.index("") + 1
        raise ValueError(f"X, row {row} has no '{options.group_column}'. Give every row a group.")
    return groups


def _times(table: Mapping[str, Any], options: TableOptions) -> list[Time] | None:
    if options.time_column is None:
        return None
    cells = strings_of(table[options.time_column])
    return parse_times(cells, [("X", row + 1) for row in range(len(cells))], options.day_first)
