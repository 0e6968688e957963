"""Weights and intercepts, a column a class: what svm and logreg share."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from textsweep import Context, Inputs, Labelled, fit_each_label


@dataclass
class LinearModel:
    weights: NDArray[np.float32]  # (features, classes)
    intercepts: NDArray[np.float64]  # (classes,)

    @classmethod
    def fit_estimator(cls, estimator: Any, train: Labelled, context: Context) -> Self:
        from sklearn.exceptions import ConvergenceWarning

        fit = cls._fit_classes if train.targets.ndim == 1 else cls._fit_each_label
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model, iterations = fit(estimator, train, context)
        if iterations >= estimator.max_iter:
            context.note(
                f"The solver had not converged after {estimator.max_iter} iterations. "
                "Raise model.max_iterations, or lower model.C."
            )
        return model

    @classmethod
    def _fit_classes(cls, estimator: Any, train: Labelled, context: Context) -> tuple[Self, int]:
        cls._solve(estimator, train)
        weights, intercepts = estimator.coef_.T, estimator.intercept_
        if len(intercepts) == 1:
            # Half to each class, so that the softmax of the two is the sigmoid of the decision.
            weights, intercepts = weights * [-0.5, 0.5], intercepts * [-0.5, 0.5]
        model = cls(np.ascontiguousarray(weights, np.float32), intercepts.astype(np.float64))
        return model, np.max(estimator.n_iter_)

    @classmethod
    def _fit_each_label(cls, estimator: Any, train: Labelled, context: Context) -> tuple[Self, int]:
        """One after another: liblinear's threads would share one random generator."""
        from textsweep_plugins.models.label_scales import LabelScales  # an export lacks its scipy

        labels, scaling, iterations = train.targets.shape[1], LabelScales(train.vectors), [0]
        weights = np.zeros((labels, train.vectors.shape[1]), np.float32)
        intercepts = np.zeros(labels)

        def fit(at: int) -> None:
            vectors, scales = scaling.scaled(has_label := train.targets[:, at])
            cls._solve(estimator, replace(train, vectors=vectors, targets=has_label * 1))
            weights[at], intercepts[at] = estimator.coef_[0] * scales, estimator.intercept_[0]
            iterations.append(np.max(estimator.n_iter_))

        constants = fit_each_label(train, fit, context)
        return cls(np.ascontiguousarray(weights.T), intercepts + constants), max(iterations)

    @staticmethod
    def _solve(estimator: Any, train: Labelled) -> None:
        estimator.fit(train.vectors, train.targets, sample_weight=train.weights)

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        # In double precision, or the last digits would depend on the size of the batch.
        return np.asarray(inputs.vectors @ self._precise_weights + self.intercepts)

    def save(self, folder: Path) -> None:
        np.save(folder / "weights.npy", self.weights)
        np.save(folder / "intercepts.npy", self.intercepts)

    def export(self, folder: Path, int8: bool) -> list[str]:
        self.save(folder)
        return []

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(np.load(folder / "weights.npy"), np.load(folder / "intercepts.npy"))

    @cached_property
    def _precise_weights(self) -> NDArray[np.float64]:
        return self.weights.astype(np.float64)
