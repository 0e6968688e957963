"""Weights and intercepts, a column a class: what svm and logreg share."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from textsweep import Context, Inputs, Labelled


@dataclass
class LinearModel:
    weights: NDArray[np.float32]  # (features, classes)
    intercepts: NDArray[np.float64]  # (classes,)

    @classmethod
    def fit_estimator(cls, estimator: Any, train: Labelled, context: Context) -> Self:
        from sklearn.exceptions import ConvergenceWarning

        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            cls._solve(estimator, train)
        if np.max(estimator.n_iter_) >= estimator.max_iter:
            context.note(
                f"The solver had not converged after {estimator.max_iter} iterations. "
                "Raise model.max_iterations, or lower model.C."
            )
        weights, intercepts = estimator.coef_.T, estimator.intercept_
        if len(intercepts) == 1:
            # Half to each class, so that the softmax of the two is the sigmoid of the decision.
            weights, intercepts = weights * [-0.5, 0.5], intercepts * [-0.5, 0.5]
        return cls(np.ascontiguousarray(weights, np.float32), intercepts.astype(np.float64))

    @staticmethod
    def _solve(estimator: Any, train: Labelled) -> None:
        estimator.fit(train.vectors, train.targets, sample_weight=train.weights)

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        # In double precision, or the last digits would depend on the size of the batch.
        return np.asarray(inputs.vectors @ self._precise_weights + self.intercepts)

    def save(self, folder: Path) -> None:
        np.save(folder / "weights.npy", self.weights)
        np.save(folder / "intercepts.npy", self.intercepts)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(np.load(folder / "weights.npy"), np.load(folder / "intercepts.npy"))

    @cached_property
    def _precise_weights(self) -> NDArray[np.float64]:
        return self.weights.astype(np.float64)
