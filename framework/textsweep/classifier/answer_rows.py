"""Rows of answers, which are the same in a run's folder, from `predict` and when served."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.blind_spots import LONG_TEXT, find_long_texts
from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Label
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Items, Target
from textsweep.text.documents import Documents

Cells = list[object]
Top = int | None  # how many of the likeliest labels to give, in place of every probability


class Answered(NamedTuple):
    items: Items
    predictions: Predictions
    rows: list[Cells]  # one for each item, under `answer_columns`


def prediction_columns(target: Target, *, abstains: bool, top: Top = None) -> dict[str, type]:
    columns = {"predicted": target.space.python_type}
    if abstains:
        columns |= {"confidence": float, "abstained": bool}
    if top is None:
        return columns | dict.fromkeys(target.rule.detail_columns, float)
    for place in range(1, 1 + target.top_count(top)):
        columns |= {f"top{place}_label": str, f"top{place}_probability": float}
    return columns


def prediction_rows(
    found: Predictions, typed: Callable[[Label], object] = lambda label: label, top: Top = None
) -> list[Cells]:
    target, chances = found.target, found.outputs
    columns: list[Any] = [map(typed, found.predicted_labels)]
    if found.least_confidence is not None:
        columns += [_rounded(found.confidence), (~found.answered).tolist()]
    if top is None:
        pairs = zip(
            zip(*columns, strict=True),
            _rounded(target.rule.details(chances), target.rule.digits),
            strict=True,
        )
        return [[*first, *details] for first, details in pairs]
    if top:
        for own in np.argsort(-chances, axis=1, kind="stable").T[: target.top_count(top)]:
            columns += [[typed(target.labels[at]) for at in own]]
            columns += [_rounded(chances[np.arange(len(own)), own])]
    return list(map(list, zip(*columns, strict=True)))


def answer_columns(predictor: Predictor, top: Top = None) -> list[str]:
    target, abstains = predictor.target, predictor.abstention is not None
    return [*target.item_columns, *prediction_columns(target, abstains=abstains, top=top)]


def answer(predictor: Predictor, documents: Documents, top: Top = None) -> Answered:
    items = predictor.target.items(documents)
    found = predictor.predict(items.documents)
    rows = prediction_rows(found, predictor.typed, top)
    if predictor.target.item_columns:
        rows = [[*first, *own] for first, own in zip(items.cells, rows, strict=True)]
    return Answered(items, found, rows)


def served_table(
    predictor: Predictor, documents: Documents, top: Top = None
) -> tuple[list[str], list[Cells]]:
    """Predict, and return the columns and rows that `served_rows` gives."""
    return served_rows(predictor, answer(predictor, documents, top), top)


def served_rows(
    predictor: Predictor, answered: Answered, top: Top = None
) -> tuple[list[str], list[Cells]]:
    """Return the columns and rows that a server sends. A word's row has its text's index."""
    items, rows = answered.items, answered.rows
    columns = answer_columns(predictor, top)
    if predictor.target.item_columns:
        columns = ["row", *columns]
        rows = [[owner, *cells] for owner, cells in zip(items.owners, rows, strict=True)]
    long = find_long_texts(predictor, items.documents)
    if long is not None and long.any():
        columns = [*columns, LONG_TEXT]
        rows = [[*cells, flag] for cells, flag in zip(rows, long.tolist(), strict=True)]
    return columns, rows


def _rounded(values: NDArray[np.float64], digits: int = 8) -> Any:
    """To so many significant digits: past those, the order of a sum would show."""
    scale = 10.0 ** (digits - 1 - np.floor(np.log10(abs(values).clip(1e-15))))
    return ((values * scale).round() / scale).tolist()
