"""Chooses an ensemble's members and weights from their held-out predictions."""

import numpy as np
from numpy.typing import NDArray

from textsweep.targets.arrays import Encoded
from textsweep.targets.target import Target

_MAX_MEMBERS = 3  # each member adds its whole prediction time
_MIN_THIRD_MEMBER_SHARE = 0.1  # of the total weight, to justify that time
_MIN_WEIGHT = 0.05


def choose_weights(
    target: Target,
    scores: NDArray[np.float64],
    truth: Encoded,
    row_weights: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Return an ensemble weight for each model. Two or three of the weights are above zero.

    Args:
        target: What the models predict.
        scores: The models' held-out scores, as (models, texts, labels).
        truth: The encoded true labels.
        row_weights: The rows' weights, as in training. Without them, the model that paid least
            attention to a rare class would seem the best.
    """
    has_weight = row_weights > 0
    scores, rows = scores[:, has_weight], (truth[has_weight], row_weights[has_weight])

    def fit(member_scores: NDArray[np.float64], min_weight: float) -> NDArray[np.float64]:
        equal_weights = np.full(len(member_scores), 1 / len(member_scores))
        return (
            target.link.fit_weights(
                member_scores, *rows, equal_weights.tolist(), [min_weight] * len(member_scores)
            )
            if has_weight.any()
            else equal_weights
        )

    weights = fit(scores, 0)
    ranked = np.argsort(-weights, kind="stable")[:_MAX_MEMBERS]
    kept = [
        *ranked[:2],
        *(
            model
            for model in ranked[2:]
            if weights[model] > _MIN_THIRD_MEMBER_SHARE * weights.sum()
        ),
    ]
    chosen = np.zeros(len(scores))
    chosen[kept] = fit(scores[kept], _MIN_WEIGHT)
    return chosen
