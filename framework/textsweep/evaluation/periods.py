"""Scores a model period by period, to show whether it degrades over time."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from textsweep.data.corpus import Time
from textsweep.evaluation.metrics import measure
from textsweep.evaluation.resampling import intervals
from textsweep.splits.time_splits import periods
from textsweep.targets.predictions import Predictions

_MAX_PERIODS, _MIN_ROWS = 6, 25  # periods per split, and rows per period


class Period(NamedTuple):
    """The score in one time period of a split, with its 95% interval."""

    split: str
    start: Time
    end: Time
    rows: int
    score: float
    low: float
    high: float


def score_periods(scored: Mapping[str, Predictions], metric: str) -> list[Period]:
    """Score each named split in periods of about equal size. A split without times is skipped."""
    results = []
    for name, predictions in scored.items():
        if predictions.rows.times is None:
            continue
        times = predictions.paired.rows.times or ()
        count = min(_MAX_PERIODS, max(2, len(times) // _MIN_ROWS))
        for rows in periods(times, [1 / count] * count):
            in_period, period_times = predictions.paired.take(rows), [times[row] for row in rows]
            if (score := measure(in_period, [metric]).get(metric)) is not None:
                bounds = intervals(in_period, [metric]).get(metric, (math.nan, math.nan))
                results.append(
                    Period(name, min(period_times), max(period_times), len(rows), score, *bounds)
                )
    return results
