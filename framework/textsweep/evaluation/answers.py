"""What was answered for some rows, in the form that every metric is worked out from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.task import Matrix, Task


@dataclass(frozen=True)
class Answers:
    truth: NDArray[np.str_]
    predicted: NDArray[np.str_]
    scores: NDArray[np.float64]  # the probability of `positive`
    losses: NDArray[np.float64]
    units: NDArray[np.intp]  # what is resampled as one: a group, or else a row
    positive: str  # empty unless there are two classes

    @classmethod
    def of(
        cls, task: Task, truth: Sequence[str], predicted: Sequence[str], probabilities: Matrix
    ) -> Self:
        """Each row is a unit of its own."""
        column = task.labels.index(task.positive) if task.positive else 0
        return cls(
            np.array(truth),
            np.array(predicted),
            probabilities[:, column],
            task.losses(truth, probabilities),
            np.arange(len(truth)),
            task.positive or "",
        )

    def take(self, rows: Sequence[int]) -> Self:
        """The answers at these positions. Each row is a unit of its own."""
        at = list(rows)
        columns = (self.truth[at], self.predicted[at], self.scores[at], self.losses[at])
        return type(self)(*columns, np.arange(len(at)), self.positive)
