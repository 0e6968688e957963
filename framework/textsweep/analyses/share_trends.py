"""Tests each share for a trend over time, for `shares --by week` and the other periods."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np

from textsweep.analyses.share_sums import Sums
from textsweep.evaluation.resampling import WIDTH_IN_ERRORS
from textsweep.evaluation.shares import Corrector
from textsweep.evaluation.trends import Slopes, Trend, fit_slopes, slopes_of_classes, trends_of
from textsweep.report.shares_report import POWERED, Share
from textsweep.targets.arrays import Values
from textsweep.targets.target import Target

PERIODS = ("day", "week", "month", "quarter", "year")


def find_trends(
    periods: Mapping[str, Sums],
    shares: Mapping[str, Sequence[Share]],
    target: Target,
    corrector: Corrector | None,
) -> list[Trend]:
    """Return a trend for each label, or an empty list if there are fewer than two periods.

    Args:
        periods: The sums of each period, the earliest first.
        shares: The estimates of each period.
        target: What the model predicts.
        corrector: The correction from held-out rows. It may be None only if every period has a
            labelled sample.
    """
    names = list(periods)
    if len(names) < 2:
        return []
    times = _positions(names)
    labelled = [row for row, name in enumerate(names) if shares[name][0].method == POWERED]
    if len(labelled) >= 2:  # estimates from labelled samples are valid under drift, so prefer them
        slopes = _from_estimates(times[labelled], [shares[names[row]] for row in labelled])
    else:
        assert corrector
        slopes = _from_outputs(times, list(periods.values()), corrector)
    return trends_of(
        slopes, are_complements=target.space.is_single_choice and len(slopes.slope) == 2
    )


def _from_estimates(times: Values, shares: Sequence[Sequence[Share]]) -> Slopes:
    estimates = np.array([[row.share for row in rows] for rows in shares])
    # An interval may be cut off at 0 or 1, so its longer side gives the standard error.
    half_widths = [
        [max(row.high - row.share, row.share - row.low) for row in rows] for rows in shares
    ]
    return fit_slopes(times, estimates, (2 * np.array(half_widths) / WIDTH_IN_ERRORS) ** 2)


def _from_outputs(times: Values, periods: Sequence[Sums], corrector: Corrector) -> Slopes:
    total, target = sum(periods, Sums()), corrector.held_out.target
    outputs = np.array([period.means for period in periods])
    texts = np.array([period.texts for period in periods], float)
    if target.space.is_single_choice and len(target.labels) > 2:
        return slopes_of_classes(corrector, times, outputs, total.counted, texts)
    # The correction of a single output is a straight line, which changes no test of a slope.
    return fit_slopes(times, outputs, total.variances.clip(1e-18) / texts[:, None])


def _positions(names: Sequence[str]) -> Values:
    """Return each period's time, so that gaps count. Names that are not dates are evenly spaced."""
    try:
        return np.array([_position(name) for name in names])
    except ValueError:
        return np.arange(len(names), dtype=float)


def _position(name: str) -> float:
    year, _, rest = name.partition("-")
    if len(year) != 4:  # week numbers, say, which may start again in a new year
        raise ValueError(name)
    if "-" in rest:
        return date.fromisoformat(name).toordinal()
    if rest.startswith("Q"):
        return int(year) + int(rest[1:]) / 4
    return int(year) + date(int(year), int(rest or 1), 1).month / 12
