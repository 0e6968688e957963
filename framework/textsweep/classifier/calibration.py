"""Turns scores into probabilities."""

import numpy as np
from numpy.typing import NDArray


def softmax(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    powers: NDArray[np.float64] = np.exp(scores - scores.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def fit_scale(margins: NDArray[np.float64], targets: NDArray[np.intp]) -> float:
    """The factor that makes softmax(margins) fit the targets best (temperature scaling).

    One factor and no offset: the model's decisions stay its own, and a small dev set is enough.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    rows, classes = margins.shape
    # Platt's softened targets: a dev set without mistakes would send the factor to infinity.
    wanted = np.full(margins.shape, 1 / (rows + 2) / (classes - 1))
    wanted[np.arange(rows), targets] = (rows + 1) / (rows + 2)

    def loss(log_scale: float) -> float:
        return float(-(wanted * log_softmax(np.exp(log_scale) * margins, axis=1)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 12), method="bounded").x))
