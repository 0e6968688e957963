"""Chooses the probability threshold at which a text counts as positive, or gets a label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# With this many held-out examples, a label's threshold moves halfway to the one that is best for:
_EXAMPLES_FOR_MICRO = 10  # micro F1
_EXAMPLES_FOR_LABEL_IN_MICRO = 100  # the label's F1, when the metric is micro F1
_EXAMPLES_FOR_LABEL_IN_MACRO = 5  # the label's F1, when the metric is macro F1
_STEP = 0.05
_LOG_ODDS = np.arange(-12, 12, _STEP)  # the thresholds that are tried for several labels
_SMOOTHING_SIGMA = 0.25  # in log-odds


def threshold_for_f1(is_positive: NDArray[np.bool_], probabilities: NDArray[np.float64]) -> float:
    """Return the threshold with the best F1. It lies halfway between two rows' probabilities."""
    from sklearn.metrics import precision_recall_curve

    precision, recall, lowest_flagged = precision_recall_curve(is_positive, probabilities)
    f1s = (2 * precision * recall / (precision + recall).clip(1e-300))[:-1]  # the last flags none
    thresholds = (lowest_flagged + np.concatenate([[0], lowest_flagged[:-1]])) / 2
    # Break ties in favour of the threshold nearest to 0.5.
    return float(thresholds[np.lexsort([-abs(thresholds - 0.5), f1s.round(12)])[-1]])


def threshold_for_expected_f1(
    is_positive: NDArray[np.bool_], probabilities: NDArray[np.float64], macro: bool = False
) -> float:
    """Return the threshold with the best expected F1, of the positive class or of both.

    Each label is replaced by its probability under Platt scaling. With few positive examples,
    that gives a steadier threshold than the labels themselves do.
    """
    from scipy.special import expit, logit

    log_odds = logit(probabilities.clip(1e-12, 1 - 1e-12))
    levels, level_of_row, sizes = np.unique(-log_odds, return_inverse=True, return_counts=True)
    levels = -levels  # from the highest down
    hits = np.bincount(level_of_row, _platt_probabilities(is_positive, log_odds)).cumsum()
    flagged, positives, rows = sizes.cumsum(), hits[-1], len(log_odds)
    scores = 2 * hits / (flagged + positives)
    if macro:
        true_negatives = rows - positives - (flagged - hits)
        scores += 2 * true_negatives / (2 * rows - flagged - positives)
    best = int(scores.argmax())
    below = levels[best + 1] if best + 1 < len(levels) else levels[best] - 1
    return float(expit((levels[best] + below) / 2))


def _platt_probabilities(
    is_positive: NDArray[np.bool_], log_odds: NDArray[np.float64]
) -> NDArray[np.float64]:
    from scipy.optimize import minimize
    from scipy.special import expit

    positives = is_positive.sum()
    negatives = len(is_positive) - positives
    targets = np.where(is_positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    columns = np.stack([log_odds, np.ones(len(log_odds))], axis=1)

    def loss_and_gradient(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scores = columns @ weights
        loss = np.mean(np.logaddexp(0, scores) - targets * scores)
        return float(loss), (expit(scores) - targets) @ columns / len(targets)

    fitted = minimize(loss_and_gradient, [1, 0], jac=True, bounds=[(1e-3, None), (None, None)])
    return np.asarray(expit(columns @ fitted.x))


def shared_threshold(has_label: NDArray[np.bool_], probabilities: NDArray[np.float64]) -> float:
    """Return the single threshold for all labels that gives the best micro F1."""
    return _best_threshold(_f1_curve(has_label.ravel(), probabilities.ravel()))


def shrunken_thresholds(
    has_label: NDArray[np.bool_], probabilities: NDArray[np.float64], macro: bool
) -> tuple[float, list[float]]:
    """Return the best shared threshold for micro or macro F1, and a threshold for each label.

    A label's threshold starts at the shared one, and moves towards the best for that label as its
    examples grow in number. Few examples would overfit a threshold of their own.
    """
    counts, labels = has_label.sum(axis=0), list(zip(has_label.T, probabilities.T, strict=True))
    curves = np.array([_f1_curve(*label) for label in labels])
    for_label = [_best_threshold(curve) for curve in curves]
    if macro:
        shared = _best_threshold(curves.mean(axis=0))
        return shared, _move_towards(shared, for_label, counts, _EXAMPLES_FOR_LABEL_IN_MACRO)

    # An answer raises micro F1 if its chance of being correct is over half of that F1.
    micro_curve = _f1_curve(has_label.ravel(), probabilities.ravel())
    shared, half_best_f1 = _best_threshold(micro_curve), micro_curve.max() / 2
    for_micro = [
        _best_threshold(
            _count_at_or_above(label_probabilities[is_positive])
            - half_best_f1 * _count_at_or_above(label_probabilities)
        )
        if is_positive.sum() >= _EXAMPLES_FOR_MICRO
        else shared
        for is_positive, label_probabilities in labels
    ]
    thresholds = _move_towards(shared, for_micro, counts, _EXAMPLES_FOR_MICRO)
    # A step towards each label's own best costs little micro F1, and finds more of the hard labels.
    return shared, _move_towards(thresholds, for_label, counts, _EXAMPLES_FOR_LABEL_IN_MICRO)


def _move_towards(start: Any, end: Any, counts: NDArray[np.intp], halfway: float) -> list[float]:
    """Move thresholds in log-odds, by a share of the way that grows with `counts`."""
    from scipy.special import expit, logit

    weights = counts / (counts + halfway)
    return list(expit(logit(start) + weights * (logit(end) - logit(start))).tolist())


def threshold_for_matches(
    has_label: NDArray[np.bool_], probabilities: NDArray[np.float64]
) -> float:
    """Return the single threshold for all labels that gives the most exact matches.

    A row matches at any threshold between its likeliest wrong label and its least likely true one.
    """
    upper = np.where(has_label, probabilities, 1).min(axis=1)
    lower = np.where(has_label, 0, probabilities).max(axis=1)
    return _best_threshold(
        _count_at_or_above(upper[upper > lower]) - _count_at_or_above(lower[upper > lower])
    )


def _f1_curve(
    is_positive: NDArray[np.bool_], probabilities: NDArray[np.float64]
) -> NDArray[np.float64]:
    rows = (_count_at_or_above(probabilities) + is_positive.sum()).clip(1e-9)
    return np.asarray(2 * _count_at_or_above(probabilities[is_positive]) / rows)


def _count_at_or_above(probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    """Count the texts at or above each threshold of `_LOG_ODDS`.

    The log-odds are smoothed first, so that no single text decides the best threshold.
    """
    from scipy.ndimage import gaussian_filter1d
    from scipy.special import logit

    steps = (logit(probabilities).clip(_LOG_ODDS[0], _LOG_ODDS[-1]) - _LOG_ODDS[0]) / _STEP
    counts = np.bincount(steps.astype(np.intp), minlength=len(_LOG_ODDS)).astype(float)
    return np.asarray(gaussian_filter1d(counts, _SMOOTHING_SIGMA / _STEP)[::-1].cumsum()[::-1])


def _best_threshold(scores: NDArray[np.float64]) -> float:
    """Return the threshold of `_LOG_ODDS` with the best score. Ties go to the nearest to 0.5."""
    return float(1 / (1 + np.exp(-_LOG_ODDS[np.lexsort([-abs(_LOG_ODDS), scores.round(6)])[-1]])))


def nearness_to(thresholds: Any, probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each probability's nearness to its threshold: 1 there, falling to 0 at 0 and 1."""
    clipped = np.clip(thresholds, 1e-12, 1 - 1e-12)
    return np.asarray(np.minimum(probabilities / clipped, (1 - probabilities) / (1 - clipped)))
