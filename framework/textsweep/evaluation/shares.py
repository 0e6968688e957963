"""Estimates each class's share of unlabelled texts, or their mean number."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import stats

from textsweep.data.units import Units, numbered
from textsweep.evaluation.resampling import summed_by_unit
from textsweep.evaluation.share_correction import ClassProfiles, Corrected
from textsweep.targets.arrays import Flags, Matrix, Values
from textsweep.targets.predictions import Predictions

_TAIL = 0.975
_IMAGINED_MISTAKES = 0.5  # in a labelled sample, since rare mistakes may not have shown


class Estimate(NamedTuple):
    """With a value for each of the target's labels. One that cannot be estimated has no bounds."""

    share: Values
    low: Values
    high: Values

    @property
    def is_estimable(self) -> Flags:
        return np.isfinite(self.high - self.low)


class Corrector:
    """Corrects a model's mean outputs by its mistakes on held-out rows.

    That holds if the texts of each class are like its held-out ones, whatever their shares.
    """

    def __init__(self, held_out: Predictions) -> None:
        self.held_out = held_out

    def estimate(self, outputs: Values, counted: Values, texts: float) -> Estimate:
        """Estimate the shares, or the mean number. The result may lie outside 0 to 1.

        Args:
            outputs: The mean of the model's probabilities, or numbers, for some new texts.
            counted: The share of its answers that have each label.
            texts: The number of those texts.
        """
        if not _has_classes(self.held_out):
            return _corrected_mean(self.held_out, outputs[0], texts)
        corrected = self.correct(outputs, counted, texts)
        share, low, high, is_estimable = (self._by_label(part) for part in corrected[:4])
        return Estimate(
            share, np.where(is_estimable, low, -np.inf), np.where(is_estimable, high, np.inf)
        )

    def correct(self, outputs: Values, counted: Values, texts: float) -> Corrected:
        """Return the correction for classes in full, by choice and class."""
        return self.profiles.correct(self._by_choice(outputs), self._by_choice(counted), texts)

    @cached_property
    def profiles(self) -> ClassProfiles:
        has_class, probabilities = amounts(self.held_out), self.held_out.outputs
        units = numbered(self.held_out.units.tolist())
        return ClassProfiles.of(self._by_choice(has_class), self._by_choice(probabilities), units)

    def _by_choice(self, values: Matrix) -> Matrix:
        """Add a leading axis of choices. Each of several labels is a choice of two classes."""
        if self.held_out.target.space.is_single_choice:
            return values[None]
        return np.stack([1 - values.T, values.T], axis=-1)

    def _by_label(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(
            values[0] if self.held_out.target.space.is_single_choice else values[:, 1]
        )


def possible(estimate: Estimate, held_out: Predictions) -> Estimate:
    """Shares lie from 0 to 1, and with one label a text they add up to 1."""
    if not _has_classes(held_out):
        return estimate
    share, low, high = (values.clip(0, 1) for values in estimate)
    if held_out.target.space.is_single_choice:  # the nearest that do
        ranked = np.sort(estimate.share)[::-1]
        excess = max((ranked.cumsum() - 1) / np.arange(1, len(ranked) + 1))
        share = (estimate.share - excess).clip(0)
    return Estimate(share, np.minimum(low, share), np.maximum(high, share))


def expected_mean(held_out: Predictions, values: Values, share: Values) -> tuple[float, float]:
    """Of any value of the held-out rows, if they had these shares; and its standard error."""
    has = amounts(held_out)
    columns = has if held_out.target.space.is_single_choice else np.c_[has, np.ones(len(has))]
    weights = np.append(share, 1)[: columns.shape[1]] @ np.linalg.pinv(columns)
    residuals = values - columns @ (np.linalg.pinv(columns) @ values)
    return float(weights @ values), float(
        np.linalg.norm(np.bincount(held_out.units, weights * residuals))
    )


def prediction_powered(
    sample: Predictions, means: Values, variances: Values, texts: float
) -> Estimate:
    """From a random sample with labels (Angelopoulos et al. 2023). It holds under any drift.

    The model's output counts as far as it helps, as in their PPI++.
    """
    true, given, rows = amounts(sample), sample.outputs, len(sample)
    covariance = np.mean((true - true.mean(axis=0)) * (given - given.mean(axis=0)), axis=0)
    trust = (covariance / ((1 + rows / texts) * variances.clip(1e-300))).clip(0, 1)
    errors = true - trust * given
    share, squares = (
        errors.mean(axis=0) + trust * means,
        _squares(errors - errors.mean(axis=0), sample.units),
    )
    squares += _has_classes(sample) * _IMAGINED_MISTAKES
    error = np.sqrt(squares / rows / max(1, rows - 2) + trust**2 * variances / texts)
    reach = stats.t.ppf(_TAIL, max(1, sample.units.max() - 1)) * error
    return Estimate(share, share - reach, share + reach)


def amounts(found: Predictions, of_answers: bool = False) -> Matrix:
    """What a share is the mean of: whether each row has each label, or its number."""
    labels = found.predicted if of_answers else found.truth
    if _has_classes(found):
        return found.target.space.indicators(labels).astype(float)
    return found.target.space.values(labels)[:, None]


def _has_classes(found: Predictions) -> bool:
    return found.target.space.has_classes


def _corrected_mean(held_out: Predictions, output: float, texts: float) -> Estimate:
    """Invert the straight line from the true number to the model's (classical calibration)."""
    true, given = amounts(held_out)[:, 0], held_out.outputs[:, 0]
    centred = true - true.mean()
    covariance = centred @ given
    if covariance <= 0:  # the model's numbers say nothing of the true ones
        return Estimate(np.array([output]), np.array([-np.inf]), np.array([np.inf]))
    slope = covariance / (centred @ centred)
    change = (output - given.mean()) / slope
    residuals = (given - given.mean()) / slope - centred
    weights = 1 / len(true) + change * centred / (centred @ centred)  # of each held-out row
    variance = _squares((weights * residuals)[:, None], held_out.units)
    variance += abs(weights) @ residuals**2 / abs(weights).sum() / texts
    reach = stats.t.ppf(_TAIL, max(2, 1 / (weights**2).sum() - 1)) * np.sqrt(variance)
    mean = np.array([true.mean() + change])
    return Estimate(mean, mean - reach, mean + reach)


def _squares(values: Matrix, units: Units) -> Values:
    """Of each column, with the rows of a unit summed first."""
    return np.asarray((summed_by_unit(values, units) ** 2).sum(axis=0))
