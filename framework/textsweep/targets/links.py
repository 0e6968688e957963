"""Links turn a model's scores into its outputs, which are probabilities or a number.

SciPy is imported only where training or explaining needs it, since an export may not have it.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from textsweep.targets.arrays import Encoded, Matrix, Values
from textsweep.targets.number_space import Numbers

_SMALLEST_PROBABILITY = 1e-12
_PRIOR_ROWS = 20  # imagined rows that agree with a model of numbers as it is, in calibration


class Link(ABC):
    """The function from calibrated scores to outputs. Both are (texts, labels)."""

    @property
    def uncalibrated(self) -> tuple[float, float]:
        """The scale and the offset to use while a model trains, before `calibrate` can run."""
        return 1, 0

    @abstractmethod
    def outputs(self, scores: Matrix) -> Matrix:
        """Return the probability of each label, or the number."""

    @abstractmethod
    def scores_of(self, outputs: Matrix) -> Matrix:
        """Return finite scores that give these outputs."""

    def log_odds(self, scores: Matrix) -> Matrix:
        """Return log(p / (1 - p)) of each label, exact even where p rounds to 0 or 1."""
        return scores

    def leads(self, scores: Matrix) -> Matrix:
        """Return how far the scores favour each label. This is linear, so parts add up."""
        return scores

    @abstractmethod
    def calibrate(self, scores: Matrix, truth: Encoded) -> tuple[float, Any]:
        """Return the scale and the offset that calibrate a model's raw scores on held-out rows."""

    @abstractmethod
    def fit_weights(
        self,
        scores: Matrix,
        truth: Encoded,
        row_weights: Values,
        start: Sequence[float],
        lower_bounds: Sequence[float | None],
    ) -> Values:
        """Return the weights of the best sum of several sets of scores, (sets, texts, labels)."""


class _LogisticLink(Link):
    """A link to probabilities, which is fitted by log loss."""

    def fit_weights(
        self,
        scores: Matrix,
        truth: Encoded,
        row_weights: Values,
        start: Sequence[float],
        lower_bounds: Sequence[float | None],
    ) -> Values:
        from scipy.optimize import minimize

        targets = self._smoothed(truth, labels=scores.shape[-1])
        shares = row_weights / row_weights.sum()

        def loss_and_gradient(weights: Values) -> tuple[float, Values]:
            total = np.tensordot(weights, scores, 1)
            loss = shares @ (self._log_normaliser(total) - (targets * total).sum(axis=1))
            errors = shares[:, None] * (self.outputs(total) - targets)
            return float(loss), np.tensordot(scores, errors, 2)

        bounds = [(lower, None) for lower in lower_bounds]
        return np.asarray(minimize(loss_and_gradient, start, jac=True, bounds=bounds).x)

    @abstractmethod
    def _smoothed(self, truth: Encoded, labels: int) -> Matrix:
        """Return Platt's soft targets. With hard ones, flawless answers give infinite scores."""

    @abstractmethod
    def _log_normaliser(self, scores: Matrix) -> Values:
        """Return the log of the sum that each row's exponentiated scores are divided by."""


@dataclass(frozen=True)
class Softmax(_LogisticLink):
    """For one class a text. It is calibrated by temperature scaling, which needs few rows.

    Attributes:
        fits_offset: Also fit an offset between two classes. Costs need that, because they move
            the threshold far from even odds.
    """

    fits_offset: bool = False

    def outputs(self, scores: Matrix) -> Matrix:
        powers: Matrix = np.exp(scores - scores.max(axis=1, keepdims=True))
        powers /= powers.sum(axis=1, keepdims=True)
        return powers

    def scores_of(self, outputs: Matrix) -> Matrix:
        return np.asarray(np.log(outputs.clip(_SMALLEST_PROBABILITY)))

    def log_odds(self, scores: Matrix) -> Matrix:
        from scipy.special import logsumexp

        rows, top = np.arange(len(scores)), scores.argmax(axis=1)
        log_p = scores - logsumexp(scores, axis=1, keepdims=True)
        others = log_p.copy()
        others[rows, top] = -np.inf
        # Only the top class can be near 1; for it, 1 - p is the sum of the others.
        log_rest = np.log1p(-np.exp(others))
        log_rest[rows, top] = logsumexp(others, axis=1)
        return np.asarray(log_p - log_rest)

    def leads(self, scores: Matrix) -> Matrix:
        """Return each score less the mean of the others. Of two classes, that is the log-odds."""
        classes = scores.shape[1]
        return np.asarray((classes * scores - scores.sum(axis=1, keepdims=True)) / (classes - 1))

    def calibrate(self, scores: Matrix, truth: Encoded) -> tuple[float, Any]:
        from scipy.optimize import minimize_scalar
        from scipy.special import log_softmax

        if self.fits_offset and scores.shape[1] == 2 and len(set(truth)) == 2:
            sets = np.stack([scores, np.broadcast_to([-0.5, 0.5], scores.shape)])
            scale, lead = self.fit_weights(sets, truth, np.ones(len(truth)), [1, 0], [1e-3, None])
            return float(scale), [-lead / 2, lead / 2]

        targets = self._smoothed(truth, labels=scores.shape[1])

        def loss(log_scale: float) -> float:
            return float(-(targets * log_softmax(np.exp(log_scale) * scores, axis=1)).sum())

        return float(np.exp(minimize_scalar(loss, bounds=(-5, 12), method="bounded").x)), 0.0

    def _smoothed(self, truth: Encoded, labels: int) -> Matrix:
        rows = len(truth)
        targets = np.full((rows, labels), 1 / (rows + 2) / (labels - 1))
        targets[np.arange(rows), truth] = (rows + 1) / (rows + 2)
        return targets

    def _log_normaliser(self, scores: Matrix) -> Values:
        from scipy.special import logsumexp

        return np.asarray(logsumexp(scores, axis=1))


class Sigmoid(_LogisticLink):
    """For several labels a text: each label's probability depends on its score alone."""

    def outputs(self, scores: Matrix) -> Matrix:
        return np.asarray(np.exp(-np.logaddexp(0, -scores)))

    def scores_of(self, outputs: Matrix) -> Matrix:
        probabilities = outputs.clip(_SMALLEST_PROBABILITY, 1 - 1e-8)
        return np.asarray(np.log(probabilities) - np.log1p(-probabilities))

    def calibrate(self, scores: Matrix, truth: Encoded) -> tuple[float, float]:
        """Fit Platt scaling, with one curve for all labels, since a rare one has too few rows."""
        # A label that no training text had, or all had, has one score, which would bend the curve.
        varies = np.ptp(scores, axis=0) > 0
        if varies.any():
            scores, truth = scores[:, varies], truth[:, varies]
        sets = np.stack([scores, np.ones_like(scores)])
        scale, offset = self.fit_weights(sets, truth, np.ones(len(scores)), [1, 0], [1e-3, None])
        return float(scale), float(offset)

    def _smoothed(self, truth: Encoded, labels: int) -> Matrix:
        positives = truth.sum()
        high, low = (positives + 1) / (positives + 2), 1 / (truth.size - positives + 2)
        return np.asarray(np.where(truth, high, low))

    def _log_normaliser(self, scores: Matrix) -> Values:
        return np.asarray(np.logaddexp(0, scores).sum(axis=1))


@dataclass(frozen=True)
class NumberLink(Link):
    """For a number. Calibration undoes the standardising, and the space undoes any logarithm.

    Attributes:
        space: It knows the scale of the scores.
        predicts_mean: On the log scale, aim for the mean of the numbers and not their median.
    """

    space: Numbers
    predicts_mean: bool = False

    @property
    def uncalibrated(self) -> tuple[float, float]:
        return self.space.standardisation

    def outputs(self, scores: Matrix) -> Matrix:
        return self.space.to_numbers(scores)

    def scores_of(self, outputs: Matrix) -> Matrix:
        return self.space.to_scores(outputs)

    def calibrate(self, scores: Matrix, truth: Encoded) -> tuple[float, float]:
        """Fit a straight line, which few rows move little."""
        raw, errors = scores[:, 0], truth - scores[:, 0]
        centred = raw - raw.mean()
        slope = centred @ errors / (centred @ centred + _PRIOR_ROWS * max(raw.var(), 0.05))
        shift = (errors - slope * raw).sum() / (len(errors) + _PRIOR_ROWS)
        spread, centre = self.space.standardisation
        scale, offset = spread * (1 + slope), centre + spread * shift
        if self.space.logarithm and self.predicts_mean:
            # The exponential of a mean logarithm is too low for a mean (Duan's smearing estimate).
            offset += np.log(np.mean(np.exp(spread * truth + centre - scale * raw - offset)))
        return float(scale), float(offset)

    def fit_weights(
        self,
        scores: Matrix,
        truth: Encoded,
        row_weights: Values,
        start: Sequence[float],
        lower_bounds: Sequence[float | None],
    ) -> Values:
        """Fit non-negative weights that add up to 1, by least squares."""
        from scipy.optimize import nnls

        spread, centre = self.space.standardisation
        errors = (scores[..., 0] - centre) / spread - truth
        rows = (errors * np.sqrt(row_weights / row_weights.sum())).T
        weights = nnls(np.vstack([rows, np.ones(len(scores))]), [*np.zeros(len(rows)), 1])[0]
        weights = np.maximum(weights / weights.sum(), [lower or 0 for lower in lower_bounds])
        return np.asarray(weights / weights.sum())
