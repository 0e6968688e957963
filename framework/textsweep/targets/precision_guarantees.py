"""Finds confidence thresholds that guarantee a precision on new rows."""

import numpy as np
from numpy.typing import NDArray

from textsweep.data.units import Units
from textsweep.targets.arrays import Flags, Values

# The probability that one threshold's true precision is under its lower bound. Since the lowest of
# many thresholds is taken, about twice as many guarantees may fail.
GUARANTEE_ALPHA = 0.025
NEVER = 2.0  # a threshold that no probability reaches
_MAX_UNIT_WEIGHT = 10  # in rows, so that a text with a thousand copies cannot dominate


def threshold_for_precision(
    confidence: Values, is_correct: Flags, units: Units, precision: float
) -> float | None:
    """Return the lowest threshold whose lower bound on precision reaches `precision`, or None.

    Args:
        confidence: The model's confidence for each held-out row.
        is_correct: Whether the answer for each row is correct.
        units: Each row's independent group.
        precision: The share of the answers at or above the threshold that must be correct.
    """
    from scipy import special  # an exported model may go without it

    thresholds, answered, hits = answers_by_threshold(confidence, is_correct)
    order = np.argsort(-confidence, kind="stable")
    share, effective_rows = (
        column[answered - 1] for column in _running_precision(is_correct[order], units[order])
    )
    # The Clopper-Pearson bound exceeds the precision exactly when this p-value is under alpha.
    p_values = special.betainc(
        (share * effective_rows).clip(1e-9), (1 - share) * effective_rows + 1, precision
    )
    guaranteed = np.flatnonzero((p_values <= GUARANTEE_ALPHA) & (hits >= precision * answered))
    return float(thresholds[guaranteed[-1]]) if len(guaranteed) else None


def why_no_guarantee(units: Units, precision: float, rows: str) -> str:
    """Explain to the user why no threshold guarantees `precision`.

    `rows` describes the rows that `units` belong to, such as "held-out rows".
    """
    count = len(set(units.tolist()))
    needed = int(np.ceil(np.log(GUARANTEE_ALPHA) / np.log(precision - 1e-12)))
    description = f"{len(units):,} {rows}"
    if count < len(units):
        description += f" ({count:,} independent, after merging duplicates and groups)"
    if count < needed:
        return (
            f"{description} are too few to demonstrate that precision, which takes at least "
            f"{needed:,}"
        )
    return (
        f"On the {description}, no threshold has a lower confidence bound (Clopper-Pearson) that "
        "reaches that precision"
    )


def answers_by_threshold(
    confidence: Values, flags: Flags
) -> tuple[Values, NDArray[np.intp], NDArray[np.intp]]:
    """Count the rows that are answered at each distinct confidence.

    Returns:
        The thresholds, highest first; the number of rows that reach each; and how many of those
            rows are set in `flags`.
    """
    order = np.argsort(-confidence, kind="stable")
    ordered = confidence[order]
    ends = np.flatnonzero(np.append(ordered[1:] < ordered[:-1] * (1 - 1e-5), True))
    # Lower each threshold slightly, so that rounding does not move a row across it.
    return ordered[ends] * (1 - 5e-6), ends + 1, flags[order].cumsum()[ends]


def _running_precision(is_correct: Flags, units: Units) -> tuple[Values, Values]:
    """Return the weighted precision and the effective sample size of each prefix of the rows."""
    sizes, by_unit = np.bincount(units), np.argsort(units, kind="stable")
    earlier = np.empty(len(units))  # for each row, the number of earlier rows in its unit
    earlier[by_unit] = np.arange(len(units)) - (sizes.cumsum() - sizes)[units[by_unit]]
    weights = np.minimum(1, _MAX_UNIT_WEIGHT / sizes[units])
    total, squares = weights.cumsum(), (weights**2 * (2 * earlier + 1)).cumsum()
    return ((weights * is_correct).cumsum() / total).clip(max=1), total**2 / squares
