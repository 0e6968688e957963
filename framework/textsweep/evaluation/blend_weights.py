"""Chooses an ensemble's members and weights from their held-out predictions."""

import numpy as np
from numpy.typing import NDArray

from textsweep.targets.target import Encoded, Target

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
    weights = target.fit_weights(scores, *rows) if known.any() else np.ones(len(scores))
    ranked = np.argsort(-weights, kind="stable")[:_MOST_MEMBERS]
    kept = [*ranked[:2], *(at for at in ranked[2:] if weights[at] > _LEAST_SHARE * weights.sum())]
    chosen = np.zeros(len(scores))
    chosen[kept] = target.fit_weights(scores[kept], *rows, _LEAST_WEIGHT) if known.any() else 0.5
    return chosen
