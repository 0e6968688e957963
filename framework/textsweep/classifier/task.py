"""What kind of answer is wanted. Code outside a Task never asks which kind it has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]  # a row for each text, and a column for each label


@dataclass(frozen=True)
class Task(ABC):
    """Turns labels into a model's targets, and its scores into probabilities and decisions."""

    labels: Sequence[str]
    positive: str | None = None  # of two classes, the one that precision and recall are about
    threshold: float | None = None  # on the probability of `positive`; None takes the likeliest

    @property
    @abstractmethod
    def metrics(self) -> tuple[str, ...]:
        """The metrics that a run reports, by their names in `evaluation.metrics`."""

    @abstractmethod
    def default_metric(self, imbalanced: bool) -> str:
        """What `metric=auto` stands for."""

    @abstractmethod
    def targets(self, truth: Sequence[str]) -> NDArray[np.intp]:
        """The true labels in the form that a model learns from."""

    @abstractmethod
    def indicators(self, truth: Sequence[str]) -> NDArray[np.bool_]:
        """For each text and each of `labels`, whether the text has that label."""

    @abstractmethod
    def balancing_weights(self, truth: Sequence[str]) -> NDArray[np.float64]:
        """A weight for each text, under which every class counts the same."""

    @abstractmethod
    def fit_scale(self, scores: Matrix, targets: NDArray[np.intp]) -> float:
        """The factor on the scores that gives the best-calibrated probabilities."""

    @abstractmethod
    def fit_weights(
        self,
        scores: NDArray[np.float64],
        targets: NDArray[np.intp],
        row_weights: NDArray[np.float64],
        least: float = 0,
    ) -> NDArray[np.float64]:
        """For several models' scores, (models, texts, labels), the weights of their best sum."""

    @abstractmethod
    def scores_of(self, probabilities: Matrix) -> Matrix:
        """Finite scores that give these probabilities."""

    @abstractmethod
    def probabilities(self, scores: Matrix) -> Matrix:
        """The probability of each label, from calibrated scores."""

    @abstractmethod
    def log_odds(self, scores: Matrix) -> Matrix:
        """log(p / (1 - p)) of those probabilities, exact even where p rounds to 0 or 1."""

    @abstractmethod
    def leads(self, scores: Matrix) -> Matrix:
        """How far the scores speak for each label. It is linear, so parts of a score add up."""

    @abstractmethod
    def decide(self, probabilities: Matrix) -> list[str]:
        """The answer for each text."""

    @abstractmethod
    def losses(self, truth: Sequence[str], probabilities: Matrix) -> NDArray[np.float64]:
        """Each text's log loss."""
