"""Finds each class among unlabelled texts: a round cloud of vectors, which starts at its name.

It is a Gaussian mixture, fitted by expectation and maximisation. The classes' shares are estimated
too, so a class may be most of the texts, or none of them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_ROUNDS, _EVEN_ROUNDS = 6, 10
_ROWS_A_NAME_IS_WORTH = 3  # in the centre of its class
_SHARPNESS = 1.3  # of the clouds, over what their spread says
_SAY_OF_NAMES = 0.25  # in each text's class, beside that of the centres
# Sizes are nearly even if the logs of their quartiles are this close, among this many classes.
_NEARLY_EVEN, _FEWEST_TO_TELL = 0.5, 8
_BLUR = 4  # of the scores, so that a few steps find each class's handicap


class Found(NamedTuple):
    weights: Array  # (classes, dimensions)
    intercepts: Array
    centres: Array
    pool_scores: Array  # each as if the centres had been made without that text


@dataclass(frozen=True)
class Mixture:
    names: Array  # the direction of each class's name; zeros if it has none
    labelled: Array  # vectors
    memberships: Array  # (labelled, classes): each one's weight, under its class
    pool: Array  # vectors
    trust: float  # in the names, from 0 to 1

    @cached_property
    def scaled_names(self) -> Array:
        """So that a text's products with them have a standard deviation of 1."""
        products = np.vstack([self.labelled, self.pool]) @ self.names.T
        spread = (products - products.mean(axis=1, keepdims=True)).std()
        return self.names / max(float(spread), 1e-6)

    def fit(self) -> Found:
        rows, names = np.vstack([self.labelled, self.pool]), 4 * self.scaled_names  # for log-odds
        shares = softmax(self.pool @ names.T)
        if len(self.labelled):  # those lead at first
            shares *= 0.02 * self.trust
        for _ in range(_ROUNDS if len(self.pool) else 1):
            found = self._round(rows, names, shares, by_size=True)
            shares = softmax(found.pool_scores)
        if (most := _most_if_even(shares.sum(axis=0))) is not None:
            for _ in range(_EVEN_ROUNDS):
                found = self._round(rows, names, _within(most, found.pool_scores), by_size=False)
        return found

    def _round(self, rows: Array, names: Array, shares: Array, *, by_size: bool) -> Found:
        members = np.vstack([self.memberships, shares]).astype(np.float32)
        sizes = members.sum(axis=0) + 1e-6
        centres, middle = self._centres(members.T @ rows / sizes[:, None], sizes)
        outwards = unit_length(centres - middle)
        along = rows @ outwards.T - (centres * outwards).sum(axis=1)
        variance = max(1e-6, np.average(along**2, weights=members)) / _SHARPNESS

        # A text must not draw a centre to itself, nor a small class suffer for its rough centre.
        squares, counted = (centres**2).sum(axis=1), sizes + _ROWS_A_NAME_IS_WORTH
        distances = (rows**2).sum(axis=1, keepdims=True) - 2 * rows @ centres.T + squares
        distances *= (counted / (counted - members)) ** 2
        roughness = np.average(distances, weights=members) * (members**2).sum(axis=0) / counted**2

        voice = _SAY_OF_NAMES * self.trust * names
        bias = roughness / 2 / variance + (np.log(sizes + 1) if by_size else 0)
        scores = self.pool @ voice.T - distances[len(self.labelled) :] / 2 / variance + bias
        return Found(centres / variance + voice, bias - squares / 2 / variance, centres, scores)

    def _centres(self, means: Array, sizes: Array) -> tuple[Array, Array]:
        """Each between its texts' mean and where its name points. And the middle of them all."""
        sureness = sizes / (sizes + _ROWS_A_NAME_IS_WORTH)
        middle = np.average(means, axis=0, weights=sureness)
        names = self.names - np.average(self.names, axis=0, weights=sureness)
        # How far the classes lie along their names; not at all, if those are no guide.
        reach = sureness @ ((means - middle) * names).sum(axis=1)
        reach /= max(1e-9, sureness @ (names**2).sum(axis=1))
        offsets = sureness[:, None] * (means - middle) + (1 - sureness[:, None]) * reach * names
        # A centre near the middle would gather every vague text.
        lengths = np.linalg.norm(offsets, axis=1).clip(1e-9)
        offsets *= np.sqrt(np.average(lengths, weights=sureness) / lengths)[:, None]
        return middle + offsets, middle


def _most_if_even(sizes: Array) -> Array | None:
    """Where most classes have one size, one of twice that has likely swallowed a neighbour."""
    present = sizes[sizes > 1]
    if len(present) < _FEWEST_TO_TELL:
        return None
    low, usual, high = np.quantile(present, [0.25, 0.5, 0.75])
    return np.where(sizes < 3 * usual, usual, np.inf) if np.log(high / low) < _NEARLY_EVEN else None


def _within(most: Array, scores: Array) -> Array:
    """Shares under which a class that is too large gives up its least sure texts."""
    shares, handicaps = softmax(scores / _BLUR), np.zeros(len(most))
    for _ in range(30):
        factors = np.minimum(1, most / shares.sum(axis=0))
        shares, handicaps = shares * factors, handicaps + np.log(factors)
        shares /= shares.sum(axis=1, keepdims=True)
    return softmax(scores + _BLUR * handicaps)  # blurred shares would draw the centres together


def softmax(scores: Array) -> Array:
    powers = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(-50))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def unit_length(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9))
