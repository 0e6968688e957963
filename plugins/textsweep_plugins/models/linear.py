"""Weights and intercepts, a column a class: what svm and logreg share."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from textsweep import Context, Inputs, Labelled, Training, fit_each_label
from textsweep_plugins.quantised import Quantised

_FOR_SMALLER_VECTORS = 10  # on C, since scaling shortens them
_QUANTISED = "weights.npz"


@dataclass
class LinearModel:
    weights: NDArray[np.float32]  # (features, classes)
    intercepts: NDArray[np.float64]  # (classes,)

    @classmethod
    def fit_numbers(cls, estimator: Any, train: Labelled) -> Self:
        cls._solve(estimator, train)
        weights = np.ascontiguousarray(estimator.coef_[:, None], np.float32)
        return cls(weights, np.ravel(estimator.intercept_).astype(np.float64))

    @classmethod
    def fit_estimator(
        cls, estimator: Any, data: Training, context: Context, scaled: bool = False
    ) -> Self:
        from sklearn.exceptions import ConvergenceWarning

        train, fit = data.train, cls._fit_scaled if scaled else cls._fit_classes
        if train.targets.ndim == 2:
            fit = cls._fit_each_label
        elif data.ordered:
            fit = cls._fit_grades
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
        return cls._of(estimator.coef_.T, estimator.intercept_), np.max(estimator.n_iter_)

    @classmethod
    def _fit_scaled(cls, estimator: Any, train: Labelled, context: Context) -> tuple[Self, int]:
        """Each class against the rest. Of two, one is enough."""
        classes = np.unique(train.targets)
        has_class = train.targets[:, None] == (classes if len(classes) > 2 else classes[1:])
        estimator.C *= _FOR_SMALLER_VECTORS
        model, steps = cls._fit_each_label(estimator, replace(train, targets=has_class), context)
        return cls._of(model.weights, model.intercepts), steps

    @classmethod
    def _fit_grades(cls, estimator: Any, train: Labelled, context: Context) -> tuple[Self, int]:
        """For each step up, whether a text is above it. A grade's score sums those below it.

        Every fit then has all the rows, which gains over taking the grades for classes.
        """
        weights, intercepts, steps = [np.zeros(train.vectors.shape[1])], [0.0], 0
        for grade in range(train.targets.max()):
            cls._solve(estimator, replace(train, targets=(train.targets > grade) * 1))
            weights.append(weights[-1] + estimator.coef_[0])
            intercepts.append(intercepts[-1] + estimator.intercept_[0])
            steps = max(steps, np.max(estimator.n_iter_))
        return cls._of(np.stack(weights, axis=1), np.array(intercepts)), steps

    @classmethod
    def _of(cls, weights: Any, intercepts: Any) -> Self:
        if len(intercepts) == 1:
            # Half to each class, so that the softmax of the two is the sigmoid of the decision.
            weights, intercepts = weights * [-0.5, 0.5], intercepts * [-0.5, 0.5]
        return cls(np.ascontiguousarray(weights, np.float32), intercepts.astype(np.float64))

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
        vectors, weights = inputs.vectors, self.weights
        if vectors.shape[1] != len(weights):
            raise ValueError("The vectors are not those that the weights were fitted on")
        if getattr(vectors, "format", None) == "csr" and vectors.nnz < len(weights):
            # A few texts have few of the features, so only those weights are copied below.
            weights, places = weights[vectors.indices], np.arange(vectors.nnz)
            shape = vectors.shape[0], vectors.nnz
            vectors = type(vectors)((vectors.data, places, vectors.indptr), shape)
        # In double precision, or the last digits would depend on the size of the batch.
        return np.asarray(vectors @ weights.astype(np.float64) + self.intercepts)

    def save(self, folder: Path) -> None:
        self.export(folder, int8=False)

    def export(self, folder: Path, int8: bool) -> list[str]:
        if int8:
            Quantised.of(self.weights).save(folder / _QUANTISED)
        else:
            np.save(folder / "weights.npy", self.weights)
        np.save(folder / "intercepts.npy", self.intercepts)
        return []

    @classmethod
    def load(cls, folder: Path) -> Self:
        intercepts = np.load(folder / "intercepts.npy")
        if (folder / _QUANTISED).exists():
            return cls(Quantised.load(folder / _QUANTISED).restored(), intercepts)
        return cls(np.load(folder / "weights.npy"), intercepts)
