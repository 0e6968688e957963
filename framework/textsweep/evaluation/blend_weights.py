"""Chooses an ensemble's members and weights from their held-out predictions."""

import numpy as np
from numpy.typing import NDArray

from textsweep.targets.arrays import Encoded
from textsweep.targets.target import Target

_MOST_MEMBERS = 3  # each one costs its whole prediction time
_LEAST_SHARE = 0.1  # of the total weight, for a third member to be worth that
_LEAST_WEIGHT = 0.05


def choose_weights(
    target: Target,
    scores: NDArray[np.float64],
    truth: Encoded,
    row_weights: NDArray[np.float64],
) -> NDArray[np.float64]:
    """A weight for each model's scores, (models, texts, labels). Two or three are above zero.

    Rows count as they did in training. Otherwise the model that heeded a rare class least would
    seem the best.
    """
    known = row_weights > 0
    scores, rows = scores[:, known], (truth[known], row_weights[known])

    def fit(some: NDArray[np.float64], least: float) -> NDArray[np.float64]:
        even = np.full(len(some), 1 / len(some))
        return (
            target.link.fit_weights(some, *rows, even.tolist(), [least] * len(some))
            if known.any()
            else even
        )

    weights = fit(scores, 0)
    ranked = np.argsort(-weights, kind="stable")[:_MOST_MEMBERS]
    kept = [*ranked[:2], *(at for at in ranked[2:] if weights[at] > _LEAST_SHARE * weights.sum())]
    chosen = np.zeros(len(scores))
    chosen[kept] = fit(scores[kept], _LEAST_WEIGHT)
    return chosen
