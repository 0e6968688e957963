"""A semi-supervised spherical Gaussian mixture, whose components start at the class names.

It is fitted by expectation-maximisation (EM). The class proportions are estimated too, so a class
may cover most of the texts, or none of them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_ROUNDS, _BALANCED_ROUNDS = 6, 10
_NAME_PRIOR_ROWS = 3  # a name counts as this many rows in its class's centre
_SHARPNESS = 1.3  # the estimated variance is divided by this
_NAME_SCORE_WEIGHT = 0.25  # the weight of the names in a text's scores, beside the centres
# Classes count as balanced if at least _MIN_CLASSES are present, and the logs of the lower and
# upper quartiles of their sizes differ by less than _MAX_LOG_SPREAD.
_MAX_LOG_SPREAD, _MIN_CLASSES = 0.5, 8
_CAP_TEMPERATURE = 4  # softens the scores, so that a few steps find each class's penalty


class MixtureFit(NamedTuple):
    """A fitted mixture, expressed as a linear classifier."""

    weights: Array  # (classes, dimensions)
    intercepts: Array
    centres: Array
    pool_scores: Array  # leave-one-out: each text is scored as if it had not moved the centres


@dataclass(frozen=True)
class Mixture:
    """The data that a mixture is fitted to."""

    names: Array  # the direction of each class's name; zeros if it has none
    labelled: Array  # vectors
    memberships: Array  # (labelled, classes): each row's weight, in its class's column
    pool: Array  # vectors
    trust: float  # how far to rely on the names, from 0 to 1

    @cached_property
    def scaled_names(self) -> Array:
        """The name vectors, scaled so that their products with a text have unit deviation."""
        products = np.vstack([self.labelled, self.pool]) @ self.names.T
        spread = (products - products.mean(axis=1, keepdims=True)).std()
        return self.names / max(float(spread), 1e-6)

    def fit(self) -> MixtureFit:
        """Run EM. If the classes look balanced, continue with a cap on their sizes."""
        rows, names = np.vstack([self.labelled, self.pool]), 4 * self.scaled_names  # for log-odds
        posteriors = softmax(self.pool @ names.T)
        if len(self.labelled):  # let the labelled rows dominate the first round
            posteriors *= 0.02 * self.trust
        for _ in range(_ROUNDS if len(self.pool) else 1):
            fitted = self._em_round(rows, names, posteriors, by_size=True)
            posteriors = softmax(fitted.pool_scores)
        if (caps := _size_caps(posteriors.sum(axis=0))) is not None:
            for _ in range(_BALANCED_ROUNDS):
                fitted = self._em_round(
                    rows, names, _capped_posteriors(caps, fitted.pool_scores), by_size=False
                )
        return fitted

    def _em_round(
        self, rows: Array, names: Array, posteriors: Array, *, by_size: bool
    ) -> MixtureFit:
        """Run one EM round: update the centres and the variance, then score the pool.

        With `by_size`, the scores include the log of each class's size as a prior.
        """
        members = np.vstack([self.memberships, posteriors]).astype(np.float32)
        sizes = members.sum(axis=0) + 1e-6
        centres, overall_mean = self._centres(members.T @ rows / sizes[:, None], sizes)
        directions = unit_length(centres - overall_mean)
        residuals = rows @ directions.T - (centres * directions).sum(axis=1)
        variance = max(1e-6, np.average(residuals**2, weights=members)) / _SHARPNESS

        # Correct the distances to leave-one-out, so that a text does not attract its own centre.
        # Then compensate a small class for the sampling error of its centre.
        squared_norms, effective_sizes = (centres**2).sum(axis=1), sizes + _NAME_PRIOR_ROWS
        distances = (rows**2).sum(axis=1, keepdims=True) - 2 * rows @ centres.T + squared_norms
        distances *= (effective_sizes / (effective_sizes - members)) ** 2
        centre_error = (
            np.average(distances, weights=members) * (members**2).sum(axis=0) / effective_sizes**2
        )

        name_weights = _NAME_SCORE_WEIGHT * self.trust * names
        bias = centre_error / 2 / variance + (np.log(sizes + 1) if by_size else 0)
        scores = self.pool @ name_weights.T - distances[len(self.labelled) :] / 2 / variance + bias
        return MixtureFit(
            centres / variance + name_weights, bias - squared_norms / 2 / variance, centres, scores
        )

    def _centres(self, means: Array, sizes: Array) -> tuple[Array, Array]:
        """Return the class centres, shrunk towards the names' directions, and the overall mean."""
        confidence = sizes / (sizes + _NAME_PRIOR_ROWS)
        overall_mean = np.average(means, axis=0, weights=confidence)
        names = self.names - np.average(self.names, axis=0, weights=confidence)
        # Estimate how far the classes lie along their names. It is 0 if the names are no guide.
        name_slope = confidence @ ((means - overall_mean) * names).sum(axis=1)
        name_slope /= max(1e-9, confidence @ (names**2).sum(axis=1))
        offsets = (
            confidence[:, None] * (means - overall_mean)
            + (1 - confidence[:, None]) * name_slope * names
        )
        # Even out the offsets' lengths: a centre near the overall mean would attract every vague
        # text.
        lengths = np.linalg.norm(offsets, axis=1).clip(1e-9)
        offsets *= np.sqrt(np.average(lengths, weights=confidence) / lengths)[:, None]
        return overall_mean + offsets, overall_mean


def _size_caps(sizes: Array) -> Array | None:
    """Return a size cap for each class if the classes look balanced, or else None.

    Where most classes have one size, a class of twice that size has probably absorbed a neighbour.
    A class of three times that size or more is not capped.
    """
    present = sizes[sizes > 1]
    if len(present) < _MIN_CLASSES:
        return None
    low, median, high = np.quantile(present, [0.25, 0.5, 0.75])
    return (
        np.where(sizes < 3 * median, median, np.inf)
        if np.log(high / low) < _MAX_LOG_SPREAD
        else None
    )


def _capped_posteriors(caps: Array, scores: Array) -> Array:
    """Return responsibilities in which a class over its cap gives up its least confident texts."""
    posteriors, penalties = softmax(scores / _CAP_TEMPERATURE), np.zeros(len(caps))
    for _ in range(30):
        factors = np.minimum(1, caps / posteriors.sum(axis=0))
        posteriors, penalties = posteriors * factors, penalties + np.log(factors)
        posteriors /= posteriors.sum(axis=1, keepdims=True)
    # Return unsoftened values, since softened ones would pull the centres together.
    return softmax(scores + _CAP_TEMPERATURE * penalties)


def softmax(scores: Array) -> Array:
    """Return the softmax of each row."""
    powers = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(-50))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def unit_length(vectors: Array) -> Array:
    """Scale each row to an L2 norm of 1. A row of zeros stays as it is."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9))
