"""The linear model that `svm`, `logreg`, `ridge` and `names` share."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from textsweep import Context, Inputs, Labelled, Training, fit_each_label
from textsweep_plugins.quantised import Quantised

_SCALED_C_FACTOR = 10  # multiplies C, because scaling shortens the vectors
_QUANTISED_FILE = "weights.npz"


@dataclass
class LinearModel:
    """A weight matrix and intercepts, with a column for each class."""

    weights: NDArray[np.float32]  # (features, classes)
    intercepts: NDArray[np.float64]  # (classes,)

    @staticmethod
    def fit_with_c(
        fit: Callable[[float, Training], Any],
        c: float | None,
        lowest_c: float,
        data: Training,
        context: Context,
    ) -> Any:
        """Return `fit(c, data)`. If `c` is None, choose it first, starting from `lowest_c`."""
        if c is not None:
            return fit(c, data)
        # imported here because it needs SciPy, which an export may lack
        from textsweep_plugins.models.tuning import fit_with_best_c

        return fit_with_best_c(fit, lowest_c, data, context)

    @classmethod
    def fit_numbers(cls, estimator: Any, train: Labelled) -> Self:
        """Fit a scikit-learn linear regressor, and keep its coefficients."""
        cls._solve(estimator, train)
        weights = np.ascontiguousarray(estimator.coef_[:, None], np.float32)
        return cls(weights, np.ravel(estimator.intercept_).astype(np.float64))

    @classmethod
    def fit_estimator(
        cls, estimator: Any, data: Training, context: Context, scaled: bool = False
    ) -> Self:
        """Fit a scikit-learn linear classifier to classes, ordered grades or several labels.

        Args:
            estimator: The unfitted classifier.
            data: The training data, whose targets decide how the classifier is applied.
            context: Receives a note if the solver does not converge.
            scaled: For unordered classes, fit one-vs-rest on features that `LabelScales` has
                scaled. Multi-label targets are always scaled.
        """
        from sklearn.exceptions import ConvergenceWarning

        train, fit = data.train, cls._fit_scaled if scaled else cls._fit_classes
        if train.targets.ndim == 2:
            fit = cls._fit_each_label
        elif data.ordered:
            fit = cls._fit_grades
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model, iterations = fit(estimator, train, context)
        note = (
            f"The solver had not converged after {estimator.max_iter} iterations. "
            "Raise model.max_iterations, or lower model.C."
        )
        if iterations >= estimator.max_iter and note not in context.notes:
            context.note(note)
        return model

    @classmethod
    def _fit_classes(cls, estimator: Any, train: Labelled, context: Context) -> tuple[Self, int]:
        cls._solve(estimator, train)
        return cls._from_coefficients(estimator.coef_.T, estimator.intercept_), np.max(
            estimator.n_iter_
        )

    @classmethod
    def _fit_scaled(cls, estimator: Any, train: Labelled, context: Context) -> tuple[Self, int]:
        """Fit one-vs-rest on scaled features. Two classes need only one fit."""
        classes = np.unique(train.targets)
        has_class = train.targets[:, None] == (classes if len(classes) > 2 else classes[1:])
        estimator.C *= _SCALED_C_FACTOR
        model, iterations = cls._fit_each_label(
            estimator, replace(train, targets=has_class), context
        )
        return cls._from_coefficients(model.weights, model.intercepts), iterations

    @classmethod
    def _fit_grades(cls, estimator: Any, train: Labelled, context: Context) -> tuple[Self, int]:
        """Fit ordinal grades, with a binary model of "is above this grade" for each threshold.

        A grade's score is the sum of the thresholds' scores below it. Every fit uses all the rows,
        which does better than treating the grades as unrelated classes.
        """
        weights, intercepts, iterations = [np.zeros(train.vectors.shape[1])], [0.0], 0
        for grade in range(train.targets.max()):
            cls._solve(estimator, replace(train, targets=(train.targets > grade) * 1))
            weights.append(weights[-1] + estimator.coef_[0])
            intercepts.append(intercepts[-1] + estimator.intercept_[0])
            iterations = max(iterations, np.max(estimator.n_iter_))
        return cls._from_coefficients(np.stack(weights, axis=1), np.array(intercepts)), iterations

    @classmethod
    def _from_coefficients(cls, weights: Any, intercepts: Any) -> Self:
        """Build the model from coefficients, expanding a binary decision into two columns."""
        if len(intercepts) == 1:
            # Half to each class, so that the softmax of the two is the sigmoid of the decision.
            weights, intercepts = weights * [-0.5, 0.5], intercepts * [-0.5, 0.5]
        return cls(np.ascontiguousarray(weights, np.float32), intercepts.astype(np.float64))

    @classmethod
    def _fit_each_label(cls, estimator: Any, train: Labelled, context: Context) -> tuple[Self, int]:
        """Fit the labels in turn. In threads, liblinear would share one random generator."""
        # imported here because it needs SciPy, which an export may lack
        from textsweep_plugins.models.label_scales import LabelScales

        labels, scaling, iterations = train.targets.shape[1], LabelScales(train.vectors), [0]
        weights = np.zeros((labels, train.vectors.shape[1]), np.float32)
        intercepts = np.zeros(labels)

        def fit(label: int) -> None:
            vectors, scales = scaling.scaled(has_label := train.targets[:, label])
            cls._solve(estimator, replace(train, vectors=vectors, targets=has_label * 1))
            weights[label], intercepts[label] = estimator.coef_[0] * scales, estimator.intercept_[0]
            iterations.append(np.max(estimator.n_iter_))

        constants = fit_each_label(train, fit, context)
        return cls(np.ascontiguousarray(weights.T), intercepts + constants), max(iterations)

    @staticmethod
    def _solve(estimator: Any, train: Labelled) -> None:
        estimator.fit(train.vectors, train.targets, sample_weight=train.weights)

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        """Return the raw scores, (texts, classes)."""
        vectors, weights = inputs.vectors, self.weights
        if vectors.shape[1] != len(weights):
            raise ValueError(
                "The vectors do not have the number of features that the weights were fitted on"
            )
        if getattr(vectors, "format", None) == "csr" and vectors.nnz < len(weights):
            # A few texts have few of the features, so only those weights are copied below.
            weights, columns = weights[vectors.indices], np.arange(vectors.nnz)
            shape = vectors.shape[0], vectors.nnz
            vectors = type(vectors)((vectors.data, columns, vectors.indptr), shape)
        # Use double precision, or the last digits would depend on the size of the batch.
        return np.asarray(vectors @ weights.astype(np.float64) + self.intercepts)

    def save(self, folder: Path) -> None:
        """Write the weights and intercepts to `folder`."""
        self.export(folder, int8=False)

    def export(self, folder: Path, int8: bool) -> list[str]:
        """Write the model, with int8 weights if asked. It requires no further packages."""
        if int8:
            Quantised.of(self.weights).save(folder / _QUANTISED_FILE)
        else:
            np.save(folder / "weights.npy", self.weights)
        np.save(folder / "intercepts.npy", self.intercepts)
        return []

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` or `export` wrote."""
        intercepts = np.load(folder / "intercepts.npy")
        if (folder / _QUANTISED_FILE).exists():
            return cls(Quantised.load(folder / _QUANTISED_FILE).restored(), intercepts)
        return cls(np.load(folder / "weights.npy"), intercepts)
