"""Tests whether shares rise or fall over time, by weighted least squares."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from textsweep.evaluation.resampling import ALPHA, holm
from textsweep.evaluation.shares import Corrector
from textsweep.targets.arrays import Matrix, Values

RISING, FALLING, NO_TREND = "rising", "falling", "none"
_OVERDISPERSION_ALPHA = 0.1  # below this p-value, periods vary by more than sampling explains
_VARIATION_ALPHA = 0.01  # for telling the user so, over all labels together


class Trend(NamedTuple):
    """The direction of one label's share over time: `RISING`, `FALLING` or `NO_TREND`."""

    direction: str
    p_value: float  # corrected for the number of labels
    varies: bool  # whether the periods differ by more than sampling explains, in any pattern


class Slopes(NamedTuple):
    """The slope of each label's share, with its variance and degrees of freedom."""

    slope: Values
    variance: Values
    degrees: Values
    constant_p_value: Values  # of the hypothesis that the share is the same in every period


def fit_slopes(times: Values, estimates: Matrix, variances: Matrix) -> Slopes:
    """Fit a line through each column of independent estimates, (periods, labels).

    Real periods often differ by more than sampling explains. The variance is then taken from
    their scatter around the line, so that a few unusual weeks are no trend.
    """
    weights = 1 / variances.clip(1e-300)
    centred = times[:, None] - (weights * times[:, None]).sum(axis=0) / weights.sum(axis=0)
    information = (weights * centred**2).sum(axis=0)
    deviations = estimates - (weights * estimates).sum(axis=0) / weights.sum(axis=0)
    slope = (weights * centred * deviations).sum(axis=0) / information
    constant_p_value = stats.chi2.sf((weights * deviations**2).sum(axis=0), len(times) - 1)
    degrees = len(times) - 2
    if not degrees:
        return Slopes(slope, 1 / information, np.full(len(slope), np.inf), constant_p_value)
    chi_squared = (weights * (deviations - slope * centred) ** 2).sum(axis=0)
    # Pooling all labels detects overdispersion with more power than one label does.
    pooled_p_value = stats.chi2.sf(chi_squared.sum(), degrees * len(chi_squared))
    is_overdispersed = (
        np.minimum(stats.chi2.sf(chi_squared, degrees), pooled_p_value) < _OVERDISPERSION_ALPHA
    )
    variance = np.maximum(1, chi_squared / degrees) / information
    return Slopes(slope, variance, np.where(is_overdispersed, degrees, np.inf), constant_p_value)


def slopes_of_classes(
    corrector: Corrector, times: Values, outputs: Matrix, counted: Values, texts: Values
) -> Slopes:
    """Fit the slopes of one choice among classes, from each period's mean probabilities.

    One linear correction serves every period, so that a rise in one class does not show as a rise
    in the classes that it is mistaken for. `counted` is the share of each answer over all periods.
    """
    overall = texts @ outputs / texts.sum()
    corrected, profiles = corrector.correct(overall, counted, texts.sum()), corrector.profiles
    gain, share = corrected.gain[0], corrected.share[0].clip(1 / texts.sum())
    between = profiles.means[0].T @ (np.diag(share) - np.outer(share, share)) @ profiles.means[0]
    per_text = np.diag(gain.T @ (profiles.covariance(share[None])[0] + between) @ gain)
    slopes = fit_slopes(times, outputs @ gain, per_text.clip(1e-12) / texts[:, None])
    # The correction is itself an estimate, so part of one class's trend may leak into another's.
    leak = profiles.covariance(profiles.error_of_means(slopes.slope[None]))[0]
    return slopes._replace(variance=slopes.variance + np.diag(gain.T @ leak @ gain).clip(0))


def trends_of(slopes: Slopes, are_complements: bool) -> list[Trend]:
    """Test each slope. Two shares that add up to 1 are a single test, and need no correction."""
    t_statistics = abs(slopes.slope) / np.sqrt(slopes.variance)
    p_values = (2 * stats.t.sf(t_statistics, slopes.degrees)).tolist()
    if not are_complements:
        p_values = holm(p_values)
    varying = slopes.constant_p_value * len(p_values) <= _VARIATION_ALPHA
    trends = []
    for slope, p_value, varies in zip(slopes.slope, p_values, varying.tolist(), strict=True):
        direction = RISING if slope > 0 else FALLING
        trends.append(Trend(direction if p_value <= ALPHA else NO_TREND, p_value, varies))
    return trends
