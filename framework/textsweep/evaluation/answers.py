"""What was answered for some rows, in the form that every metric is worked out from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.task import Matrix, Task
from textsweep.data.corpus import Label


@dataclass(frozen=True)
class Answers:
    """With one label a text, an array has a value a row. With several, a column for each label."""

    truth: NDArray[Any]  # the label; or booleans
    predicted: NDArray[Any]
    scores: NDArray[np.float64]  # the probability of `positive`; or of each label
    losses: NDArray[np.float64]  # one a row
    units: NDArray[np.intp]  # what is resampled as one: see data/units.py
    positive: str  # empty unless there are two classes
    labels: NDArray[np.str_] | None = None  # of the columns, in order

    @classmethod
    def of(
        cls, task: Task, truth: Sequence[Label], predicted: Sequence[Label], probabilities: Matrix
    ) -> Self:
        """Each row is a unit of its own."""
        losses, units = task.losses(truth, probabilities), np.arange(len(truth))
        if task.thresholds is None:
            scores = probabilities[:, task.labels.index(task.positive) if task.positive else 0]
            return cls(
                np.array(truth), np.array(predicted), scores, losses, units, task.positive or ""
            )
        # A label that the model lacks has probability 0.
        every = replace(task, labels=sorted(set(task.labels).union(*truth, *predicted)))
        labels = np.array(every.labels)
        scores = _widened(probabilities, np.array(task.labels), labels)
        return cls(
            every.indicators(truth), every.indicators(predicted), scores, losses, units, "", labels
        )

    def take(self, rows: Sequence[int]) -> Self:
        """The answers at these positions. Each row is a unit of its own."""
        at = list(rows)
        columns = (self.truth[at], self.predicted[at], self.scores[at], self.losses[at])
        return type(self)(*columns, np.arange(len(at)), self.positive, self.labels)


def aligned(runs: Sequence[Answers]) -> list[Answers]:
    """Answers of several labels, each with a column for every label that any of them has."""
    labels = np.unique(np.concatenate([run.labels for run in runs if run.labels is not None]))

    def widen(run: Answers) -> Answers:
        parts = (run.truth, run.predicted, run.scores)
        truth, predicted, scores = (_widened(part, run.labels, labels) for part in parts)
        return replace(run, truth=truth, predicted=predicted, scores=scores, labels=labels)

    return list(map(widen, runs))


def _widened(matrix: NDArray[Any], own: Any, labels: NDArray[np.str_]) -> NDArray[Any]:
    if np.array_equal(own, labels):
        return matrix
    wide = np.zeros((len(matrix), len(labels)), matrix.dtype)
    wide[:, np.searchsorted(labels, own)] = matrix
    return wide
