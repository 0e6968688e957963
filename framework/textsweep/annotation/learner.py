"""The linear model that guides labelling: ridge regression on frozen text embeddings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from textsweep.annotation.label_file import Annotation
from textsweep.evaluation.resampling import binomial_interval

Matrix = NDArray[np.float32]

_PENALTY = 0.5
_CURVE_POINTS = 8


class Estimate(NamedTuple):
    """The accuracy on the randomly drawn rows, with its 95% Clopper-Pearson interval."""

    training_rows: int
    accuracy: float
    low: float
    high: float


@dataclass(frozen=True)
class Fit:
    """What the learner knows after some answers.

    Attributes:
        classes: The classes, in the order of the columns of `scores`.
        scores: Each text's score for each class, (texts, classes).
        margins: For each text, how far it is from a decision boundary.
        disputes: For each selected row whose label the model rejects when that row is left out of
            training: how strongly it does so, and the labels that it prefers.
        random_rows: The number of randomly drawn rows that have a label.
        curve: The estimates after more and more training rows. The last is the current one.
    """

    classes: Sequence[str]
    scores: Matrix
    margins: NDArray[np.float32]
    disputes: Mapping[int, tuple[float, list[str]]]
    random_rows: int
    curve: Sequence[Estimate]


@dataclass(frozen=True)
class Learner:
    """Fits a model to the selected rows, and scores it on the random rows, which it never sees.

    Attributes:
        vectors: Each text's embedding, centred and of unit length.
        is_multilabel: Whether a text may have several labels.
    """

    vectors: Matrix
    is_multilabel: bool

    def fit(
        self,
        annotations: Mapping[int, Annotation],
        class_vectors: Mapping[str, Matrix],
        *,
        with_curve: bool = True,
    ) -> Fit:
        """Return the fit for these answers.

        Args:
            annotations: The answers by row, in the order in which they were given.
            class_vectors: For each of two or more classes, the embeddings of its name and
                description. They count as training rows, so a class is suggested before any text
                has it.
            with_curve: Whether to compute `Fit.curve`.
        """
        classes = list(class_vectors)
        labelled = {row: a for row, a in annotations.items() if a.labels is not None}
        selected = [row for row, annotation in labelled.items() if not annotation.is_random]
        random = [row for row, annotation in labelled.items() if annotation.is_random]

        column_of = {name: column for column, name in enumerate(classes)}
        name_labels = [(name,) for name, vectors in class_vectors.items() for _ in vectors]
        inputs = np.vstack([*class_vectors.values(), self.vectors[selected]])
        targets = _indicators([*name_labels, *(labelled[r].labels for r in selected)], column_of)
        truth = _indicators([labelled[row].labels for row in random], column_of)

        curve = []
        sizes = np.linspace(0, len(selected), _CURVE_POINTS + 1).round().astype(int).tolist()
        for size in sorted(set(sizes)) if random and with_curve else ():
            end = len(name_labels) + size
            model = _Ridge.fit(inputs[:end], targets[:end])
            decisions = self._decide(model.scores(self.vectors[random]))
            accuracy = float((decisions == truth).all(axis=1).mean())
            curve.append(Estimate(size, accuracy, *binomial_interval(accuracy, len(random))))

        model = _Ridge.fit(inputs, targets)
        scores = model.scores(self.vectors)
        selected_targets = targets[len(name_labels) :]
        left_out = model.leave_one_out_scores(self.vectors[selected], selected_targets)
        disputes = {}
        for row, row_scores, decided, given in zip(
            selected, left_out, self._decide(left_out), selected_targets, strict=True
        ):
            if (decided != given).any():
                strength = float(row_scores @ (decided - given))
                disputes[row] = strength, [classes[column] for column in np.flatnonzero(decided)]
        return Fit(classes, scores, self._margins(scores), disputes, len(random), curve)

    def _decide(self, scores: Matrix) -> Matrix:
        if self.is_multilabel:
            return (scores >= 0.5).astype(np.float32)
        is_best = np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
        return np.asarray(is_best, np.float32)

    def _margins(self, scores: Matrix) -> NDArray[np.float32]:
        if self.is_multilabel:
            return np.asarray(abs(scores - 0.5).min(axis=1))
        second, first = np.partition(scores, -2, axis=1)[:, -2:].T
        return np.asarray(first - second)


class _Ridge(NamedTuple):
    """Ridge regression that keeps its Cholesky factor, which gives exact leave-one-out scores."""

    weights: Matrix
    factor: Matrix

    @classmethod
    def fit(cls, vectors: Matrix, targets: Matrix) -> "_Ridge":
        inputs = _with_intercept(vectors)
        penalty = _PENALTY * np.eye(inputs.shape[1], dtype=np.float32)
        factor = linalg.cholesky(inputs.T @ inputs + penalty, lower=True)
        return cls(linalg.cho_solve((factor, True), inputs.T @ targets), factor)

    def scores(self, vectors: Matrix) -> Matrix:
        return np.asarray(vectors @ self.weights[:-1] + self.weights[-1])

    def leave_one_out_scores(self, vectors: Matrix, targets: Matrix) -> Matrix:
        whitened = linalg.solve_triangular(self.factor, _with_intercept(vectors).T, lower=True)
        leverage = (whitened**2).sum(axis=0)[:, None]
        return np.asarray((self.scores(vectors) - leverage * targets) / (1 - leverage))


def _with_intercept(vectors: Matrix) -> Matrix:
    return np.hstack([vectors, np.ones((len(vectors), 1), np.float32)])


def _indicators(labels: Sequence[Sequence[str] | None], column_of: Mapping[str, int]) -> Matrix:
    matrix = np.zeros((len(labels), len(column_of)), np.float32)
    for row, names in enumerate(labels):
        matrix[row, [column_of[name] for name in names or ()]] = 1
    return matrix
