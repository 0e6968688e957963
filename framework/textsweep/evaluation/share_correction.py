"""Corrects the counted shares of classes for a model's mistakes on held-out rows.

The mean of a model's probabilities is linear in the true shares. Solving that system exactly is
the probabilistic adjusted count (Bella et al. 2010), which amplifies noise when classes are many
or rare. Here it is solved as a Bayesian linear model, with the plain count as the prior mean.

Arrays have a leading axis of separate choices: there is one choice among all classes, or with
several labels a text, one choice of two for each label.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from textsweep.data.units import Units
from textsweep.evaluation.resampling import summed_by_unit

Array = NDArray[np.float64]

_Z_95 = 1.96  # the half-width of a 95% interval, in standard errors
_PRIOR_ROWS = 1.0  # pseudo-rows per class, spread over the held-out rows by their probabilities
_PSEUDO_MISTAKES = 0.06  # added to each class's held-out rows, which may miss rare mistakes
_VAGUE_PRIOR_SCALE = 2  # the vague prior's standard deviation, as a multiple of the share
# The prior variances that are averaged, as multiples of the share times the squared error rate.
_SHRINKAGES = np.geomspace(1e-3, 100, 11)
_MIN_ROWS = 2  # the held-out rows that a class needs for its share to be estimated
# A share is inestimable if more than this fraction of the vague prior's variance remains.
_MAX_POSTERIOR_VARIANCE_RATIO = 0.25


class Corrected(NamedTuple):
    """Corrected shares and their 95% intervals. All fields but `gain` are (choices, classes)."""

    share: Array  # shrunk towards the count
    low: Array
    high: Array
    is_estimable: NDArray[np.bool_]
    gain: Array  # (choices, outputs, classes): how the shares move with the mean probabilities


@dataclass(frozen=True)
class ClassProfiles:
    """The distribution of the model's probabilities on the held-out rows of each true class."""

    probabilities: Array  # (choices, rows, classes)
    memberships: Array  # (choices, rows, classes): each row's weight in a class, summing to 1
    rows: Array  # (choices, classes)
    means: Array  # (choices, true class, output)
    design_effect: Array  # (choices, 1): how much groups and copies inflate a variance

    @classmethod
    def of(cls, has_class: Array, probabilities: Array, units: Units) -> Self:
        """Build the profiles from held-out indicators and outputs, (choices, rows, classes)."""
        soft = probabilities + 1e-12
        memberships = has_class + _PRIOR_ROWS * soft / soft.sum(axis=1, keepdims=True)
        memberships /= memberships.sum(axis=1, keepdims=True)
        means = memberships.mT @ probabilities
        residuals = (probabilities - has_class @ means).swapaxes(0, 1)
        clustered = (summed_by_unit(residuals, units) ** 2).sum(axis=(0, 2))
        design_effect = clustered / (residuals**2).sum(axis=(0, 2)).clip(1e-300)
        rows = has_class.sum(axis=1)
        return cls(probabilities, memberships, rows, means, design_effect.clip(1)[:, None])

    def correct(self, outputs: Array, counted: Array, texts: float) -> Corrected:
        """Estimate the shares among some texts.

        Args:
            outputs: The mean of the model's probabilities for the texts: (choices, classes).
            counted: The share of its answers that go to each class.
            texts: Their number.
        """
        size = np.maximum(counted, outputs) + 1 / texts
        vague_prior = (
            _VAGUE_PRIOR_SCALE * np.maximum(size, self.rows / self.rows.sum(1, keepdims=True))
        ) ** 2
        innovation = outputs - _vector_matrix_product(counted, self.means)

        # The noise depends on the shares, so the count stands in for them at first.
        centre = counted
        for _ in range(2):
            noise = self._noise(centre.clip(0), texts)
            gain, _ = self._update(vague_prior, noise, innovation)
            centre = counted + _vector_matrix_product(innovation, gain)
        prior_covariance = _fixed_sum_covariance(vague_prior)
        variances = (
            (prior_covariance - gain.mT @ self.means.mT @ prior_covariance)
            .diagonal(axis1=1, axis2=2)
            .clip(0)
        )
        is_estimable = variances <= _MAX_POSTERIOR_VARIANCE_RATIO * prior_covariance.diagonal(
            axis1=1, axis2=2
        )
        is_estimable &= self.rows >= _MIN_ROWS
        half_width = _Z_95 * np.sqrt(variances)

        # Empirical Bayes: each strength of the prior counts by how well it explains the outputs.
        error_rate = 1 - np.einsum("ck,ckk->c", counted, self.means)[:, None] + 1e-6
        priors = [
            np.minimum(vague_prior, shrinkage * size * error_rate**2) for shrinkage in _SHRINKAGES
        ]
        gains, log_likelihoods = zip(
            *(self._update(prior, noise, innovation) for prior in priors), strict=True
        )
        weights = np.exp(log_likelihoods - np.max(log_likelihoods, axis=0))
        mean_gain = np.einsum("sc,scok->cok", weights / weights.sum(axis=0), np.array(gains))
        share = counted + _vector_matrix_product(innovation, mean_gain)
        return Corrected(share, centre - half_width, centre + half_width, is_estimable, gain)

    def covariance(self, weights: Array) -> Array:
        """Return the sum of each class's covariance of probabilities, times its weight."""
        by_row = _vector_matrix_product(weights, self.memberships.mT)[..., None]
        within = (self.probabilities * by_row).mT @ self.probabilities
        return np.asarray(within - (self.means * weights[..., None]).mT @ self.means)

    def error_of_means(self, shares: Array) -> Array:
        """Return the weights for `covariance` that give the error of `shares @ means`."""
        return shares**2 * self.design_effect / (self.rows + _PRIOR_ROWS)

    def _noise(self, shares: Array, texts: float) -> Array:
        """Return the mean outputs' covariance, from sampling the held-out rows and new texts."""
        weights, classes = self.error_of_means(shares) + shares / texts, shares.shape[1]
        unseen = _PSEUDO_MISTAKES * weights / (self.rows + _PRIOR_ROWS)
        unseen = unseen + (unseen.sum(axis=1, keepdims=True) - unseen) / (classes - 1)
        centring = np.eye(classes) - 1 / classes  # probabilities always add up to 1
        pseudo_covariance = centring * unseen[:, None] @ centring
        return np.asarray(self.covariance(weights) + pseudo_covariance + 1e-11 * np.eye(classes))

    def _update(self, prior: Array, noise: Array, innovation: Array) -> tuple[Array, Array]:
        """Return the Kalman gain for these prior variances, and the log marginal likelihood."""
        crossed = self.means.mT @ _fixed_sum_covariance(prior)
        # Outputs have no variance along their sum, so a constant makes the matrix invertible.
        total = crossed @ self.means + noise + 1 / prior.shape[1]
        solved = np.linalg.solve(total, np.concatenate([crossed, innovation[..., None]], axis=2))
        distance = (innovation * solved[..., -1]).sum(axis=1)
        return solved[..., :-1], -(distance + np.linalg.slogdet(total)[1]) / 2


def _fixed_sum_covariance(variances: Array) -> Array:
    """Return the covariance of independent shares, given that their sum is fixed."""
    products = variances[:, None] * variances[..., None] / variances.sum(axis=1)[:, None, None]
    return np.asarray(variances[:, None] * np.eye(variances.shape[1]) - products)


def _vector_matrix_product(vectors: Array, matrices: Any) -> Array:
    """Multiply each choice's row vector by its matrix."""
    return np.asarray((vectors[:, None] @ matrices)[:, 0])
