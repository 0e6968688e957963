"""A model that passes the texts it is unsure of on to another source, such as an LLM."""

import hashlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from textsweep.data.units import unit_keys
from textsweep.evaluation.metrics import definition, measure, needs_probabilities
from textsweep.evaluation.resampling import WIDTH_IN_ERRORS, intervals
from textsweep.evaluation.target_metrics import default_metric, signed_score
from textsweep.targets.arrays import Values
from textsweep.targets.predictions import Predictions
from textsweep.targets.promises import NEVER, answers_by_threshold

FEWEST_ROWS = 20
_MOST_THRESHOLDS = 500
_SLACK = 0.25  # standard errors that may be given up in order to pass on fewer texts


class Cascade(NamedTuple):
    """A threshold that was chosen on half the rows, and its scores on the other half."""

    metric: str
    threshold: float  # the least confidence at which the model answers
    rows: int
    passed_on: float
    score: float
    bounds: tuple[float, float] | None
    curve_passed_on: Values  # the share passed on at each threshold, from all to none
    curve_scores: Values


def cascade(model: Predictions, other: Predictions, metric: str) -> Cascade | None:
    """Choose and score the confidence below which `other` answers in place of `model`.

    Both are for the same rows, all of which must be valid evidence. The result is None if the rows
    are too few.
    """
    metric = _metric_of_answers(model, metric)
    keys = unit_keys(model.rows)
    is_first = np.array([hashlib.sha256(key.encode()).digest()[0] % 2 for key in keys], bool)
    choosing, scoring = np.flatnonzero(is_first).tolist(), np.flatnonzero(~is_first).tolist()
    if min(len(choosing), len(scoring)) < FEWEST_ROWS / 2:
        return None
    threshold = _best_threshold(model.take(choosing), other.take(choosing), metric)

    model, other = model.take(scoring), other.take(scoring)
    combined = _combined(model, other, threshold)
    _, curve_passed_on, curve_scores = _curve(model, other, metric)
    return Cascade(
        metric,
        threshold,
        len(scoring),
        float(np.mean(model.confidence < threshold)),
        measure(combined, [metric]).get(metric, np.nan),
        intervals(combined.paired, [metric]).get(metric),
        curve_passed_on,
        curve_scores,
    )


def _metric_of_answers(model: Predictions, metric: str) -> str:
    """Costs come first. A metric of ranks cannot score a mixture of two sources' answers."""
    if model.target.rule.costs:
        return "cost"
    if needs_probabilities(metric, model) or metric == "spearman":
        return default_metric(model.target)
    return metric


def _best_threshold(model: Predictions, other: Predictions, metric: str) -> float:
    """Of the thresholds that are about as good as the best, return the one that passes on least."""
    thresholds, _, scores = _curve(model, other, metric)
    gains = np.nan_to_num(signed_score(metric, 1) * scores, nan=-np.inf)
    best = _combined(model, other, thresholds[gains.argmax()])
    low, high = intervals(best.paired, [metric]).get(metric, (0, 0))
    slack = _SLACK * (high - low) / WIDTH_IN_ERRORS
    return float(thresholds[np.flatnonzero(gains >= gains.max() - slack)[-1]])


def _combined(model: Predictions, other: Predictions, threshold: float) -> Predictions:
    choices = zip(model.confidence >= threshold, model.predicted, other.predicted, strict=True)
    return model.instead([ours if is_sure else theirs for is_sure, ours, theirs in choices])


def _curve(model: Predictions, other: Predictions, metric: str) -> tuple[Values, Values, Values]:
    """Return each threshold from the highest down, the share that it passes on, and its score."""
    cuts, answered, _ = answers_by_threshold(model.confidence, model.right)
    kept = np.unique(np.linspace(0, len(cuts) - 1, _MOST_THRESHOLDS).round().astype(int))
    cuts, answered = cuts[kept], answered[kept]
    cuts[-1] = 0  # so that the model also answers for a new text that it is less sure of

    # Count the answers in each band of confidence. A threshold takes the model's counts for the
    # bands above it, and the other source's for the rest.
    bands = np.searchsorted(-cuts, -model.confidence)
    count, formula, _ = definition(metric, model)
    tally = count([replace(source, known_units=bands) for source in (model, other)])
    ours, theirs = (np.pad(matrix.toarray(), ((1, 0), (0, 0))) for matrix in tally.matrices)
    totals = theirs.sum(axis=0) + (ours - theirs).cumsum(axis=0)
    passed_on = np.append(1, 1 - answered / len(model))
    return np.append(NEVER, cuts), passed_on, formula(tally.unpack(totals))
