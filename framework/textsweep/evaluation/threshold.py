"""Chooses the probability from which a text counts as positive."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Cut(NamedTuple):
    threshold: float
    precision: float
    recall: float


def choose_threshold(
    is_positive: NDArray[np.bool_], probabilities: NDArray[np.float64], min_precision: float | None
) -> Cut:
    """The best F1; or the best recall at `min_precision`, and failing that the best precision.

    The threshold lies halfway between two examples, so that no example sits on it.
    """
    from sklearn.metrics import precision_recall_curve

    precision, recall, lowest_flagged = precision_recall_curve(is_positive, probabilities)
    precision, recall = precision[:-1], recall[:-1]  # the last point flags nothing
    thresholds = (lowest_flagged + np.concatenate([[0], lowest_flagged[:-1]])) / 2
    if min_precision is None:
        ranks = [2 * precision * recall / (precision + recall).clip(1e-300)]
    else:
        ranks = [precision, recall, precision.clip(max=min_precision)]
    # The last key counts most. Of equals, the nearest to the model's own threshold wins.
    best = np.lexsort([-abs(thresholds - 0.5), *(rank.round(12) for rank in ranks)])[-1]
    return Cut(float(thresholds[best]), float(precision[best]), float(recall[best]))
