"""The task of giving each text any number of labels."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.task import Matrix, Targets, Task, nearness_to
from textsweep.data.corpus import Label, names_in

_SURE = 1e-12  # the nearest that a probability is taken to be to 0 or 1


class SeveralLabels(Task):
    """Each label is a question of its own: its probability is the sigmoid of its score."""

    @property
    def metrics(self) -> tuple[str, ...]:
        of_decisions = ("f1_micro", "f1_macro", "precision_micro", "recall_micro", "exact_match")
        return (*of_decisions, "average_precision", "log_loss")

    def default_metric(self, imbalanced: bool) -> str:
        return "f1_micro"

    def targets(self, truth: Sequence[Label]) -> Targets:
        return self.indicators(truth)

    def indicators(self, truth: Sequence[Label]) -> NDArray[np.bool_]:
        position = {label: at for at, label in enumerate(self.labels)}
        found = np.zeros((len(truth), len(self.labels)), bool)
        for row, names in enumerate(truth):
            found[row, [position[name] for name in names_in(names) if name in position]] = True
        return found

    def learnable(self, truth: Sequence[Label], possible: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """A label that is not among `labels` takes nothing from what the text says of the rest."""
        return np.asarray(~(self.indicators(truth) & ~possible).any(axis=1))

    def balancing_weights(self, truth: Sequence[Label]) -> NDArray[np.float64]:
        """The mean of its labels' rarity. Texts without a label count as a class."""
        rows = [names_in(names) or ("",) for names in truth]
        counts = Counter(name for names in rows for name in names)
        weights = np.array([fmean(1 / counts[name] for name in names) for names in rows])
        return np.asarray(weights / weights.mean())

    def calibrate(self, scores: Matrix, targets: Targets) -> tuple[float, float]:
        """Platt scaling, with one curve for all labels, since a rare one has too few rows."""
        # A label that no training text had, or all, has one score, which would bend the curve.
        if (varies := np.ptp(scores, axis=0) > 0).any():
            scores, targets = scores[:, varies], targets[:, varies]
        columns = np.stack([scores, np.ones_like(scores)])
        shares = np.full(len(scores), 1 / len(scores))
        scale, offset = _fit_sum(columns, targets, shares, [1, 0], [(1e-3, None), (None, None)])
        return float(scale), float(offset)

    def fit_weights(
        self,
        scores: NDArray[np.float64],
        targets: Targets,
        row_weights: NDArray[np.float64],
        least: float = 0,
    ) -> NDArray[np.float64]:
        even, bounds = [1 / len(scores)] * len(scores), [(least, None)] * len(scores)
        return _fit_sum(scores, targets, row_weights / row_weights.sum(), even, bounds)

    def scores_of(self, probabilities: Matrix) -> Matrix:
        chances = probabilities.clip(_SURE, 1 - 1e-8)  # a table of predictions has eight digits
        return np.asarray(np.log(chances) - np.log1p(-chances))

    def probabilities(self, scores: Matrix) -> Matrix:
        return np.asarray(np.exp(-np.logaddexp(0, -scores)))

    def log_odds(self, scores: Matrix) -> Matrix:
        return scores

    def leads(self, scores: Matrix) -> Matrix:
        return scores

    def decide(self, probabilities: Matrix) -> list[Label]:
        given = probabilities >= self._every_threshold()
        return [tuple(self.labels[at] for at in np.flatnonzero(row).tolist()) for row in given]

    def confidences(self, predicted: Sequence[Label], probabilities: Matrix) -> NDArray[np.float64]:
        """As if the labels were independent."""
        of_answer = np.where(self.indicators(predicted), probabilities, 1 - probabilities)
        return np.asarray(of_answer.prod(axis=1))

    def doubts(self, probabilities: Matrix) -> NDArray[np.float64]:
        return np.asarray((nearness_to(self._every_threshold(), probabilities) ** 2).sum(axis=1))

    def mistake(self, truth: Label, predicted: Label, row: Matrix) -> tuple[int, float]:
        """The label that was given or withheld wrongly with the most confidence."""
        has, given = self.indicators([truth, predicted])
        confidences = np.where(given, row, 1 - row) * (has != given)
        return int(confidences.argmax()), float(confidences.max())

    def losses(self, truth: Sequence[Label], probabilities: Matrix) -> NDArray[np.float64]:
        """The mean over the labels."""
        of_truth = np.where(self.indicators(truth), probabilities, 1 - probabilities)
        return np.asarray(-np.log(of_truth.clip(1e-15)).mean(axis=1))

    def _every_threshold(self) -> list[float]:
        return [(self.thresholds or {}).get(label, 0.5) for label in self.labels]


def _fit_sum(
    columns: NDArray[np.float64],
    targets: Targets,
    row_shares: NDArray[np.float64],
    start: Sequence[float],
    bounds: Sequence[tuple[float | None, float | None]],
) -> NDArray[np.float64]:
    """The weights of the columns, (columns, texts, labels), whose sum has the least loss."""
    from scipy.optimize import minimize
    from scipy.special import expit

    # Platt's targets. With hard ones, a dev set without mistakes gives infinite scores.
    positives = targets.sum()
    wanted = np.where(
        targets, (positives + 1) / (positives + 2), 1 / (targets.size - positives + 2)
    )

    def loss_and_gradient(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scores = np.tensordot(weights, columns, 1)
        loss = row_shares @ (np.logaddexp(0, scores) - wanted * scores).sum(axis=1)
        return float(loss), np.tensordot(columns, row_shares[:, None] * (expit(scores) - wanted), 2)

    return np.asarray(minimize(loss_and_gradient, start, jac=True, bounds=bounds).x)
