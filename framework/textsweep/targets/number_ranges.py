"""Infers the bounds of a numeric target from its labels, and fits its prediction intervals."""

import numpy as np

from textsweep.targets.arrays import Matrix, Values

TAIL_SHARE = 0.05  # the share of new values that fall on each side of the interval
_SCALE_MAXIMA = (1, 5, 10, 100)
_NEAR_THE_TOP = 0.8
_MAX_SCALE_POINTS, _ROWS_PER_POINT = 21, 5
_CEILING_SHARE = 0.02  # the share of the labels at their maximum that marks it as a ceiling
_ROWS_PER_BAND, _MAX_BANDS = 30, 8
_PRIOR_ROWS = 150  # a band of this size weights its own quantiles and the overall ones equally


def inferred_bounds(labels: Values) -> tuple[float | None, float | None]:
    """Return the lowest and the highest answer that the training labels allow, or None.

    No answer is negative if no label is. A rating scale has few different values, a pile of labels
    at its top, or labels that come near 1, 5, 10 or 100 and never pass it.
    """
    low, high = float(labels.min()), float(labels.max())
    points = len(np.unique(labels))
    if points <= min(_MAX_SCALE_POINTS, len(labels) / _ROWS_PER_POINT):
        return low, high
    if low < 0:
        return None, 0 if high <= 0 else None
    has_ceiling = (labels == high).sum() >= max(3, _CEILING_SHARE * len(labels))
    tops = [top for top in _SCALE_MAXIMA if _NEAR_THE_TOP * top <= high <= top]
    top = tops[0] if tops else high if has_ceiling else None
    return 1 if top in (5, 10) and 1 <= low < 2 else 0, top


def interval_margins(predicted: Values, errors: Values) -> tuple[Values, Matrix]:
    """Fit a 90% prediction interval whose width depends on the prediction.

    This is split conformal prediction with normalised errors. The rows are cut into bands by their
    prediction, and each band's errors have a centre and a spread. Bands differ only as far as the
    evidence goes, so few rows, or errors that are alike everywhere, give one width.

    Returns:
        Predictions to interpolate between, in rising order; and for each of those, what to add to
        get the low and the high end of the interval: (2, knots).
    """
    band_count = int(np.clip(len(errors) // _ROWS_PER_BAND, 1, _MAX_BANDS))
    ranks = np.searchsorted(np.sort(predicted), predicted)
    band_of_row = np.unique(ranks * band_count // len(errors), return_inverse=True)[1]
    bands = [band_of_row == band for band in range(band_of_row.max() + 1)]
    sizes = np.bincount(band_of_row)
    knots = np.array([np.median(predicted[band]) for band in bands])

    floor = max(1e-3 * float(np.mean(abs(errors))), 1e-300)
    centres = np.array([errors[band].mean() for band in bands])
    variances = np.array([errors[band].var() for band in bands]) + floor**2
    centres = _shrunk(centres, variances / sizes)
    deviations = abs(errors - np.interp(predicted, knots, centres))
    spreads = np.array([deviations[band].mean() for band in bands]) + floor
    noise = np.mean((deviations / spreads[band_of_row] - 1) ** 2) + 1e-9
    spreads = np.exp(_shrunk(np.log(spreads), noise / sizes))

    standardised = errors - np.interp(predicted, knots, centres)
    standardised /= np.interp(predicted, knots, spreads)
    overall = _quantiles(standardised)[:, None]
    by_band = np.stack([_quantiles(standardised[band]) for band in bands], axis=1)
    band_weight = sizes**2 / (sizes**2 + _PRIOR_ROWS**2)
    return knots, centres + spreads * (overall + band_weight * (by_band - overall))


def _quantiles(errors: Values) -> Values:
    """Return the tail quantiles, given that a new error is equally likely to fall in any gap."""
    return np.quantile(errors, [TAIL_SHARE, 1 - TAIL_SHARE], method="weibull")


def _shrunk(estimates: Values, variances: Values) -> Values:
    """Pull estimates towards their mean, as far as noise explains their differences.

    This is the random-effects estimate of DerSimonian and Laird (1986).
    """
    if len(estimates) < 2:
        return estimates
    weights = variances.min() / variances
    mean = np.average(estimates, weights=weights)
    excess = ((estimates - mean) ** 2 / variances).sum() - (len(estimates) - 1)
    spread_of_weights = max(weights.sum() - (weights**2).sum() / weights.sum(), 1e-12)
    between = max(0, excess) * variances.min() / spread_of_weights
    mean = np.average(estimates, weights=1 / (variances + between))
    return np.asarray(mean + between / (between + variances) * (estimates - mean))
