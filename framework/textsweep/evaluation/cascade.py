"""A model that passes the texts it is unsure of on to another source, such as an LLM."""

import hashlib
from typing import NamedTuple

import numpy as np

from textsweep.data.units import unit_keys, worth_in_rows
from textsweep.evaluation.resampling import binomial_interval
from textsweep.targets.predictions import Predictions
from textsweep.targets.promises import NEVER, answers_by_threshold
from textsweep.targets.target import Flags, Values

FEWEST_ROWS = 20


class Cascade(NamedTuple):
    threshold: float  # the least confidence at which the model answers, chosen on half the rows
    # On the other half:
    rows: int
    passed_on: float
    accuracy: float
    bounds: tuple[float, float]
    shares: Values  # passed on at each threshold, from all to none
    accuracies: Values


def cascade(model: Predictions, other: Predictions) -> Cascade | None:
    """None if the rows are too few. Of thresholds that are about as good, it passes on fewest."""
    is_first = np.array(
        [hashlib.sha256(key.encode()).digest()[0] % 2 for key in unit_keys(model.rows)], bool
    )
    if min(is_first.sum(), (~is_first).sum()) < FEWEST_ROWS / 2:
        return None
    thresholds, _, accuracies = _curve(model, other, is_first)
    best, rows = accuracies.max(), is_first.sum()
    slack = np.sqrt(best * (1 - best) / rows) / 4
    threshold = float(thresholds[np.flatnonzero(accuracies >= best - slack)[-1]])

    answers = model.confidence[~is_first] >= threshold
    accuracy = float(np.where(answers, model.right[~is_first], other.right[~is_first]).mean())
    bounds = binomial_interval(accuracy, worth_in_rows(model.units[~is_first]))
    curve = _curve(model, other, ~is_first)[1:]
    return Cascade(threshold, len(answers), float(1 - answers.mean()), accuracy, bounds, *curve)


def _curve(model: Predictions, other: Predictions, rows: Flags) -> tuple[Values, Values, Values]:
    """Each threshold from the highest down, the share that it passes on, and the accuracy."""
    confidence, theirs = model.confidence[rows], other.right[rows]
    cuts, answered, hits = answers_by_threshold(confidence, model.right[rows])
    right = hits + theirs.sum() - answers_by_threshold(confidence, theirs)[2]
    cuts[-1] = 0  # so that it also answers for a new text that it is less sure of
    return (
        np.append(NEVER, cuts),
        np.append(1, 1 - answered / len(theirs)),
        np.append(theirs.sum(), right) / len(theirs),
    )
