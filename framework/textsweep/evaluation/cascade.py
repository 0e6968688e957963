"""Evaluates a cascade: a model passes low-confidence texts to another source, such as an LLM."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from textsweep.data.units import unit_keys
from textsweep.evaluation.metrics import definition, measure, needs_probabilities
from textsweep.evaluation.resampling import WIDTH_IN_ERRORS, intervals
from textsweep.evaluation.target_metrics import default_metric, signed_score
from textsweep.targets.arrays import Values
from textsweep.targets.precision_guarantees import NEVER, answers_by_threshold
from textsweep.targets.predictions import Predictions

FEWEST_ROWS = 20
_MAX_THRESHOLDS = 500
_SLACK = 0.25  # standard errors of score that may be traded for passing on fewer texts


class Cascade(NamedTuple):
    """A confidence threshold, and its scores on rows whose labels were not used to choose it."""

    metric: str
    threshold: float  # the minimum confidence at which the model answers
    rows: int
    passed_on: float
    score: float
    bounds: tuple[float, float] | None
    curve_passed_on: Values  # the share passed on at each threshold, from all to none
    curve_scores: Values
    is_for_a_share: bool  # the user chose the share to pass on, so no row was held out


def cascade(
    model: Predictions,
    other: Predictions,
    unanswered: Sequence[bool],
    metric: str,
    pass_on: float | None = None,
) -> Cascade | None:
    """Choose and score the confidence below which `other` answers in place of `model`.

    Args:
        model: The model's predictions, for rows that are all valid evidence.
        other: The other source's predictions for the same rows.
        unanswered: Whether the other source gave each row no answer. Such a row keeps the model's
            guess, as it does with `--fallback`.
        metric: The metric to score by.
        pass_on: The share of texts to pass on. By default, the threshold is chosen for the best
            score on half of the rows, and is scored on the other half.

    Returns:
        The cascade, or None if there are too few rows.
    """
    metric = _metric_without_probabilities(model, metric)
    choices = zip(unanswered, model.predicted, other.predicted, strict=True)
    other = model.instead([ours if is_missing else theirs for is_missing, ours, theirs in choices])
    if pass_on is not None:
        if len(model) < FEWEST_ROWS:
            return None
        threshold = _threshold_for_share(model.confidence, pass_on)
    else:
        digests = (hashlib.sha256(key.encode()).digest() for key in unit_keys(model.rows))
        is_for_tuning = np.array([digest[0] % 2 for digest in digests], bool)
        tuning_rows = np.flatnonzero(is_for_tuning).tolist()
        scoring_rows = np.flatnonzero(~is_for_tuning).tolist()
        if min(len(tuning_rows), len(scoring_rows)) < FEWEST_ROWS / 2:
            return None
        threshold = _best_threshold(model.take(tuning_rows), other.take(tuning_rows), metric)
        model, other = model.take(scoring_rows), other.take(scoring_rows)
    combined = _combined(model, other, threshold)
    _, curve_passed_on, curve_scores = _curve(model, other, metric)
    return Cascade(
        metric,
        threshold,
        len(model),
        float(np.mean(model.confidence < threshold)),
        measure(combined, [metric]).get(metric, np.nan),
        intervals(combined.paired, [metric]).get(metric),
        curve_passed_on,
        curve_scores,
        pass_on is not None,
    )


def _metric_without_probabilities(model: Predictions, metric: str) -> str:
    """Return the metric for a cascade: cost if costs are set, and else `metric` if it suits.

    A metric of probabilities or ranks cannot score a mixture of two sources' answers, so the
    target's default replaces it.
    """
    if model.target.rule.costs:
        return "cost"
    if needs_probabilities(metric) or metric == "spearman":
        return default_metric(model.target)
    return metric


def _threshold_for_share(confidences: Values, share: float) -> float:
    """Return the highest threshold that passes on at most this share. It uses no label."""
    count = int(share * len(confidences) + 1e-9)
    if count == len(confidences):
        return NEVER
    ranked = np.sort(confidences)
    # Take the midpoint of a gap, so that rounding cannot move a text across the threshold.
    below = ranked[ranked < ranked[count]]
    return float((below[-1] + ranked[count]) / 2) if len(below) else 0.0


def _best_threshold(model: Predictions, other: Predictions, metric: str) -> float:
    """Return the threshold that passes on the fewest texts, of those about as good as the best."""
    thresholds, _, scores = _curve(model, other, metric)
    gains = np.nan_to_num(signed_score(metric, 1) * scores, nan=-np.inf)
    best = _combined(model, other, thresholds[gains.argmax()])
    low, high = intervals(best.paired, [metric]).get(metric, (0, 0))
    slack = _SLACK * (high - low) / WIDTH_IN_ERRORS
    return float(thresholds[np.flatnonzero(gains >= gains.max() - slack)[-1]])


def _combined(model: Predictions, other: Predictions, threshold: float) -> Predictions:
    choices = zip(model.confidence >= threshold, model.predicted, other.predicted, strict=True)
    return model.instead(
        [ours if is_confident else theirs for is_confident, ours, theirs in choices]
    )


def _curve(model: Predictions, other: Predictions, metric: str) -> tuple[Values, Values, Values]:
    """Return each threshold from the highest down, the share that it passes on, and its score."""
    thresholds, answered, _ = answers_by_threshold(model.confidence, model.right)
    kept = np.unique(np.linspace(0, len(thresholds) - 1, _MAX_THRESHOLDS).round().astype(int))
    thresholds, answered = thresholds[kept], answered[kept]
    thresholds[-1] = 0  # so that the model also answers new texts of still lower confidence

    # Count the answers in each band of confidence. A threshold takes the model's counts for the
    # bands above it, and the other source's for the rest.
    bands = np.searchsorted(-thresholds, -model.confidence)
    tally_function, formula, *_ = definition(metric, model)
    tally = tally_function([replace(source, known_units=bands) for source in (model, other)])
    model_counts, other_counts = (
        np.pad(matrix.toarray(), ((1, 0), (0, 0))) for matrix in tally.matrices
    )
    totals = other_counts.sum(axis=0) + (model_counts - other_counts).cumsum(axis=0)
    passed_on = np.append(1, 1 - answered / len(model))
    return np.append(NEVER, thresholds), passed_on, formula(tally.unpack(totals))
