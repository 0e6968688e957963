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


def _best_threshold(is_positive: NDArray[np.bool_], probabilities: NDArray[np.float64]) -> float:
    """Each text's log-odds are blurred first, so that no lucky text or two decide it."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.special import expit, logit

    steps = (logit(probabilities).clip(_LOG_ODDS[0], _LOG_ODDS[-1]) - _LOG_ODDS[0]) / _STEP

    def at_or_above(own: NDArray[np.float64]) -> NDArray[np.float64]:
        counts = np.bincount(own.astype(np.intp), minlength=len(_LOG_ODDS)).astype(float)
        return np.asarray(gaussian_filter1d(counts, _BLUR / _STEP)[::-1].cumsum()[::-1])

    f1s = 2 * at_or_above(steps[is_positive]) / (at_or_above(steps) + is_positive.sum()).clip(1e-9)
    # Of equals, the nearest to the model's own threshold wins.
    return float(expit(_LOG_ODDS[np.lexsort([-abs(_LOG_ODDS), f1s.round(6)])[-1]]))


def nearness_to(thresholds: Any, probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    """1 at the threshold, falling to 0 at either end."""
    at = np.clip(thresholds, 1e-12, 1 - 1e-12)
    return np.asarray(np.minimum(probabilities / at, (1 - probabilities) / (1 - at)))
