"""Finds the thresholds from which a share of right answers can be promised for new rows."""

import numpy as np
from numpy.typing import NDArray

from textsweep.data.units import Units
from textsweep.targets.arrays import Flags, Values

# The chance that one threshold's true share is under its bound. Since the lowest of many is taken,
# about twice as many promises may fail.
DOUBT = 0.025
NEVER = 2.0  # a threshold that no probability reaches
_HEAVIEST_UNIT = 10  # in rows; or one text that came a thousand times would be all the evidence


def threshold_for_precision(
    confidence: Values, right: Flags, units: Units, precision: float
) -> float | None:
    """The lowest from which a lower bound on the share of right answers reaches the precision."""
    from scipy import special  # an exported model may go without it

    cuts, answered, hits = answers_by_threshold(confidence, right)
    order = np.argsort(-confidence, kind="stable")
    share, worth = (column[answered - 1] for column in _evidence(right[order], units[order]))
    # Clopper and Pearson's bound is above the precision just if so many hits would be that rare.
    chance = special.betainc((share * worth).clip(1e-9), (1 - share) * worth + 1, precision)
    assured = np.flatnonzero((chance <= DOUBT) & (hits >= precision * answered))
    return float(cuts[assured[-1]]) if len(assured) else None


def why_no_promise(units: Units, precision: float, rows: str) -> str:
    """`rows` says what the units are of, such as "held-out rows"."""
    count = len(set(units.tolist()))
    needed = int(np.ceil(np.log(DOUBT) / np.log(precision - 1e-12)))
    found = f"{len(units):,} {rows}"
    if count < len(units):
        found += f" ({count:,} apart from copies and groups)"
    if count < needed:
        return f"{found} are too few to show it: that takes {needed:,}"
    return f"No threshold is sure to reach it with the {found}"


def answers_by_threshold(
    confidence: Values, flags: Flags
) -> tuple[Values, NDArray[np.intp], NDArray[np.intp]]:
    """Each threshold, highest first; the rows that reach it; and the flagged ones among those."""
    order = np.argsort(-confidence, kind="stable")
    ordered = confidence[order]
    ends = np.flatnonzero(np.append(ordered[1:] < ordered[:-1] * (1 - 1e-5), True))
    # A little under each, so that rounding does not move a row across it.
    return ordered[ends] * (1 - 5e-6), ends + 1, flags[order].cumsum()[ends]


def _evidence(right: Flags, units: Units) -> tuple[Values, Values]:
    """For the first row, the first two, and so on: their share right, and their worth in rows."""
    sizes, by_unit = np.bincount(units), np.argsort(units, kind="stable")
    earlier = np.empty(len(units))  # the rows of its unit that come before each
    earlier[by_unit] = np.arange(len(units)) - (sizes.cumsum() - sizes)[units[by_unit]]
    weights = np.minimum(1, _HEAVIEST_UNIT / sizes[units])
    total, squares = weights.cumsum(), (weights**2 * (2 * earlier + 1)).cumsum()
    return ((weights * right).cumsum() / total).clip(max=1), total**2 / squares
