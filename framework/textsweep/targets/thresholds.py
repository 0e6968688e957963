"""Chooses the probability from which a text counts as positive, or gets a label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FEWEST_TO_TUNE = 10  # held-out texts with a label, for it to get a threshold of its own
_STEP = 0.05
_LOG_ODDS = np.arange(-12, 12, _STEP)  # the thresholds that are tried for several labels
_BLUR = 0.25  # in log-odds


def threshold_for_f1(is_positive: NDArray[np.bool_], probabilities: NDArray[np.float64]) -> float:
    """It lies halfway between two examples, so that no example sits on it."""
    from sklearn.metrics import precision_recall_curve

    precision, recall, lowest_flagged = precision_recall_curve(is_positive, probabilities)
    f1s = (2 * precision * recall / (precision + recall).clip(1e-300))[:-1]  # the last flags none
    thresholds = (lowest_flagged + np.concatenate([[0], lowest_flagged[:-1]])) / 2
    # Of equals, the nearest to the model's own threshold wins.
    return float(thresholds[np.lexsort([-abs(thresholds - 0.5), f1s.round(12)])[-1]])


def shared_threshold(has_label: NDArray[np.bool_], probabilities: NDArray[np.float64]) -> float:
    """The one threshold for all labels that gives the best micro F1."""
    return _best_threshold(has_label.ravel(), probabilities.ravel())


def own_thresholds(
    has_label: NDArray[np.bool_], probabilities: NDArray[np.float64]
) -> dict[int, float]:
    """By position, for each label with enough examples: the threshold with its best F1."""
    enough = np.flatnonzero(has_label.sum(axis=0) >= FEWEST_TO_TUNE).tolist()
    return {at: _best_threshold(has_label[:, at], probabilities[:, at]) for at in enough}


def threshold_for_rare(has_label: NDArray[np.bool_], probabilities: NDArray[np.float64]) -> float:
    """For the labels with too few examples: the one that gives them the best macro F1."""
    counts = has_label.sum(axis=0)
    rare = np.flatnonzero((counts > 0) & (counts < FEWEST_TO_TUNE))
    if not len(rare):
        return shared_threshold(has_label, probabilities)
    return _best(np.mean([_f1s(has_label[:, at], probabilities[:, at]) for at in rare], axis=0))


def threshold_for_matches(
    has_label: NDArray[np.bool_], probabilities: NDArray[np.float64]
) -> float:
    """A row is wholly right from its likeliest wrong label up to its least likely true one."""
    upper = np.where(has_label, probabilities, 1).min(axis=1)
    lower = np.where(has_label, 0, probabilities).max(axis=1)
    return _best(_at_or_above(upper[upper > lower]) - _at_or_above(lower[upper > lower]))


def _best_threshold(is_positive: NDArray[np.bool_], probabilities: NDArray[np.float64]) -> float:
    return _best(_f1s(is_positive, probabilities))


def _f1s(is_positive: NDArray[np.bool_], probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    rows = (_at_or_above(probabilities) + is_positive.sum()).clip(1e-9)
    return np.asarray(2 * _at_or_above(probabilities[is_positive]) / rows)


def _at_or_above(probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each threshold. Each text's log-odds are blurred first, so that no lucky text decides it."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.special import logit

    steps = (logit(probabilities).clip(_LOG_ODDS[0], _LOG_ODDS[-1]) - _LOG_ODDS[0]) / _STEP
    counts = np.bincount(steps.astype(np.intp), minlength=len(_LOG_ODDS)).astype(float)
    return np.asarray(gaussian_filter1d(counts, _BLUR / _STEP)[::-1].cumsum()[::-1])


def _best(scores: NDArray[np.float64]) -> float:
    """Of equals, the nearest to the model's own threshold wins."""
    return float(1 / (1 + np.exp(-_LOG_ODDS[np.lexsort([-abs(_LOG_ODDS), scores.round(6)])[-1]])))


def nearness_to(thresholds: Any, probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    """1 at the threshold, falling to 0 at either end."""
    at = np.clip(thresholds, 1e-12, 1 - 1e-12)
    return np.asarray(np.minimum(probabilities / at, (1 - probabilities) / (1 - at)))
