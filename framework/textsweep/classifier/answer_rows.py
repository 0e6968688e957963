"""Rows of answers, which are the same in a run's folder, from `predict` and when served."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Label
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Items, Target
from textsweep.text.documents import Documents

Cells = list[object]


class Answered(NamedTuple):
    items: Items
    predictions: Predictions
    rows: list[Cells]  # one for each item, under `answer_columns`


def prediction_columns(target: Target, *, abstains: bool) -> dict[str, type]:
    sureness = {"confidence": float, "abstained": bool} if abstains else {}
    return {"predicted": target.label_type, **sureness, **{f"p_{n}": float for n in target.labels}}


def prediction_rows(
    found: Predictions, typed: Callable[[Label], object] = lambda label: label
) -> list[Cells]:
    columns: list[Any] = [map(typed, found.predicted)]
    if found.least_confidence is not None:
        columns += [_rounded(found.confidence), (~found.answered).tolist()]
    pairs = zip(zip(*columns, strict=True), _rounded(found.probabilities), strict=True)
    return [[*first, *shares] for first, shares in pairs]


def answer_columns(predictor: Predictor) -> list[str]:
    target, abstains = predictor.target, predictor.abstention is not None
    return [*target.item_columns, *prediction_columns(target, abstains=abstains)]


def answer(predictor: Predictor, documents: Documents) -> Answered:
    items = predictor.target.items(documents)
    found = predictor.predict(items.documents)
    pairs = zip(items.cells, prediction_rows(found, predictor.typed), strict=True)
    return Answered(items, found, [[*first, *own] for first, own in pairs])


def _rounded(values: NDArray[np.float64]) -> Any:
    """To eight significant digits: past those, the order of a sum would show."""
    scale = 10.0 ** (7 - np.floor(np.log10(values.clip(1e-15))))
    return ((values * scale).round() / scale).tolist()
