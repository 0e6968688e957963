"""The score over time, which shows whether a model wears off."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from textsweep.data.corpus import Time
from textsweep.evaluation.metrics import measure
from textsweep.evaluation.resampling import intervals
from textsweep.splits.time_splits import periods
from textsweep.targets.predictions import Predictions

_MOST_PERIODS, _FEWEST_ROWS = 6, 25  # of a split, and of a period


class Period(NamedTuple):
    split: str
    start: Time
    end: Time
    rows: int
    score: float
    low: float
    high: float


def score_periods(scored: Mapping[str, Predictions], metric: str) -> list[Period]:
    """Of each split, in periods of about equal size. There are none if the rows have no times."""
    found = []
    for name, given in scored.items():
        if given.rows.times is None:
            continue
        times = given.paired.rows.times or ()
        count = min(_MOST_PERIODS, max(2, len(times) // _FEWEST_ROWS))
        for rows in periods(times, [1 / count] * count):
            own, moments = given.paired.take(rows), [times[row] for row in rows]
            if (score := measure(own, [metric]).get(metric)) is not None:
                bounds = intervals(own, [metric]).get(metric, (math.nan, math.nan))
                found.append(Period(name, min(moments), max(moments), len(rows), score, *bounds))
    return found
