"""Quantification: estimates each class's share of unlabelled texts, or their mean value."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import stats

from textsweep.data.units import Units, numbered
from textsweep.evaluation.resampling import summed_by_unit
from textsweep.evaluation.share_correction import ClassProfiles, Corrected
from textsweep.targets.arrays import Flags, Matrix, Values
from textsweep.targets.predictions import Predictions

_UPPER_QUANTILE = 0.975
_PSEUDO_MISTAKES = 0.5  # added to a labelled sample, which may miss rare mistakes


class Estimate(NamedTuple):
    """Each label's estimated share and 95% interval. Bounds are infinite if it is inestimable."""

    share: Values
    low: Values
    high: Values

    @property
    def is_estimable(self) -> Flags:
        """Whether each label's interval is finite."""
        return np.isfinite(self.high - self.low)


class Corrector:
    """Corrects a model's mean outputs for the mistakes that it made on held-out rows.

    The correction assumes label shift: the shares of the classes may change, but the texts of each
    class resemble its held-out texts.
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
        """Return the full correction for classes, with arrays of shape (choices, classes)."""
        return self.profiles.correct(self._by_choice(outputs), self._by_choice(counted), texts)

    @cached_property
    def profiles(self) -> ClassProfiles:
        """The model's mean probabilities for the held-out rows of each true class."""
        has_class, probabilities = label_amounts(self.held_out), self.held_out.outputs
        units = numbered(self.held_out.units.tolist())
        return ClassProfiles.of(self._by_choice(has_class), self._by_choice(probabilities), units)

    def _by_choice(self, values: Matrix) -> Matrix:
        """Add a leading axis of choices. Each of several labels is a choice of two classes."""
        if self.held_out.target.space.is_single_choice:
            return values[None]
        return np.stack([1 - values.T, values.T], axis=-1)

    def _by_label(self, values: np.ndarray) -> np.ndarray:
        """Undo `_by_choice`, leaving one value for each label."""
        return np.asarray(
            values[0] if self.held_out.target.space.is_single_choice else values[:, 1]
        )


def clip_to_valid_shares(estimate: Estimate, held_out: Predictions) -> Estimate:
    """Restrict an estimate to valid shares: from 0 to 1, and summing to 1 for one label a text."""
    if not _has_classes(held_out):
        return estimate
    share, low, high = (values.clip(0, 1) for values in estimate)
    if held_out.target.space.is_single_choice:  # project onto the probability simplex
        ranked = np.sort(estimate.share)[::-1]
        excess = max((ranked.cumsum() - 1) / np.arange(1, len(ranked) + 1))
        share = (estimate.share - excess).clip(0)
    return Estimate(share, np.minimum(low, share), np.maximum(high, share))


def expected_mean(held_out: Predictions, values: Values, share: Values) -> tuple[float, float]:
    """Return the mean of `values` under other class shares, and its standard error.

    Args:
        held_out: The held-out predictions.
        values: Any quantity, with a value for each held-out row.
        share: The share of each label to reweight those rows to.
    """
    indicators = label_amounts(held_out)
    design = (
        indicators
        if held_out.target.space.is_single_choice
        else np.c_[indicators, np.ones(len(indicators))]
    )
    weights = np.append(share, 1)[: design.shape[1]] @ np.linalg.pinv(design)
    residuals = values - design @ (np.linalg.pinv(design) @ values)
    return float(weights @ values), float(
        np.linalg.norm(np.bincount(held_out.units, weights * residuals))
    )


def prediction_powered(
    sample: Predictions, means: Values, variances: Values, texts: float
) -> Estimate:
    """Estimate shares by prediction-powered inference (Angelopoulos et al. 2023).

    The estimate is valid under any drift. As in PPI++, the model's outputs are weighted by how much
    they reduce the variance.

    Args:
        sample: The predictions for a labelled random sample of the texts.
        means: The mean of each of the model's outputs over all texts.
        variances: The variance of each output over all texts.
        texts: The number of all texts.
    """
    true, predicted, rows = label_amounts(sample), sample.outputs, len(sample)
    covariance = np.mean((true - true.mean(axis=0)) * (predicted - predicted.mean(axis=0)), axis=0)
    model_weight = (covariance / ((1 + rows / texts) * variances.clip(1e-300))).clip(0, 1)
    errors = true - model_weight * predicted
    share, squares = (
        errors.mean(axis=0) + model_weight * means,
        _clustered_sum_of_squares(errors - errors.mean(axis=0), sample.units),
    )
    squares += _has_classes(sample) * _PSEUDO_MISTAKES
    standard_error = np.sqrt(
        squares / rows / max(1, rows - 2) + model_weight**2 * variances / texts
    )
    half_width = stats.t.ppf(_UPPER_QUANTILE, max(1, sample.units.max() - 1)) * standard_error
    return Estimate(share, share - half_width, share + half_width)


def label_amounts(predictions: Predictions, of_answers: bool = False) -> Matrix:
    """Return the values that a share is the mean of: label indicators, or each row's number.

    They come from the true labels, or from the predicted labels if `of_answers` is set.
    """
    labels = predictions.predicted if of_answers else predictions.truth
    if _has_classes(predictions):
        return predictions.target.space.indicators(labels).astype(float)
    return predictions.target.space.values(labels)[:, None]


def _has_classes(predictions: Predictions) -> bool:
    return predictions.target.space.has_classes


def _corrected_mean(held_out: Predictions, output: float, texts: float) -> Estimate:
    """Invert the straight line from the true number to the model's (classical calibration)."""
    true, predicted = label_amounts(held_out)[:, 0], held_out.outputs[:, 0]
    centred = true - true.mean()
    covariance = centred @ predicted
    if covariance <= 0:  # the model's numbers say nothing of the true ones
        return Estimate(np.array([output]), np.array([-np.inf]), np.array([np.inf]))
    slope = covariance / (centred @ centred)
    change = (output - predicted.mean()) / slope
    residuals = (predicted - predicted.mean()) / slope - centred
    weights = 1 / len(true) + change * centred / (centred @ centred)  # one per held-out row
    variance = _clustered_sum_of_squares((weights * residuals)[:, None], held_out.units)
    variance += abs(weights) @ residuals**2 / abs(weights).sum() / texts
    half_width = stats.t.ppf(_UPPER_QUANTILE, max(2, 1 / (weights**2).sum() - 1)) * np.sqrt(
        variance
    )
    mean = np.array([true.mean() + change])
    return Estimate(mean, mean - half_width, mean + half_width)


def _clustered_sum_of_squares(values: Matrix, units: Units) -> Values:
    """Return each column's sum of squares, after summing the rows of each unit."""
    return np.asarray((summed_by_unit(values, units) ** 2).sum(axis=0))
