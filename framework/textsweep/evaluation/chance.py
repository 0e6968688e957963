"""A permutation test of whether a model's predictions are related to the true labels."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import pairing_order
from textsweep.data.units import Units, numbered, without_copies
from textsweep.targets.predictions import Predictions

_SHUFFLES = 999
_MAX_ROWS, _MAX_ROWS_PER_LABEL = 2_000, 500


def p_chance(scored: Predictions) -> float:
    """Return the p-value: how often shuffled labels get as much probability as the true labels.

    Copies count once. Labels are shuffled between whole units, and between the rows of each unit.
    """
    rows = _sample(scored)
    units = numbered(scored.units[rows].tolist())
    sizes, probabilities = (
        np.bincount(units),
        scored.outputs[rows] / scored.target.space.output_scale,
    )
    unit_means = np.zeros((len(sizes), probabilities.shape[1]))
    np.add.at(unit_means, units, probabilities / sizes[units, None])
    within = probabilities - unit_means[units]
    space, truth = scored.target.space, [scored.truth[row] for row in rows]
    encoded = space.indicators(truth) if space.has_classes else space.encode(truth)[:, None]
    label_rows, columns = np.nonzero(encoded)
    # Each amount is 1 for a class, or else the encoded number.
    amounts = encoded[label_rows, columns].astype(float)
    label_units, shares = units[label_rows], amounts / sizes[units[label_rows]]

    def statistic(unit_order: NDArray[np.intp], row_order: NDArray[np.intp]) -> float:
        between = shares @ unit_means[unit_order[label_units], columns]
        return float(between + amounts @ within[row_order[label_rows], columns])

    observed = statistic(np.arange(len(sizes)), np.arange(len(rows)))
    shuffles = zip(_shuffles(len(sizes)), _shuffles_within(units), strict=True)
    as_good = sum(statistic(*orders) >= observed - 1e-9 for orders in shuffles)
    return float((1 + as_good) / (1 + _SHUFFLES))


def _shuffles_within(units: Units) -> Iterator[NDArray[np.intp]]:
    """Yield permutations that move each row only within its unit."""
    rng, by_unit = np.random.default_rng(1), np.argsort(units, kind="stable")
    inverse_order, has_shared_units = np.argsort(by_unit), len(units) > units.max() + 1
    for _ in range(_SHUFFLES):
        yield (np.argsort(units + rng.random(len(units))) if has_shared_units else by_unit)[
            inverse_order
        ]


@lru_cache(maxsize=2)  # for dev and test, which the jobs of a sweep share
def _shuffles(rows: int) -> list[NDArray[np.intp]]:
    rng = np.random.default_rng(0)
    return [rng.permutation(rows) for _ in range(_SHUFFLES)]


def _sample(scored: Predictions) -> list[int]:
    """Return a sample of the distinct rows, capped per label so that rare classes keep theirs.

    The rows are ordered by their hashes, which is as good as random.
    """
    distinct = set(without_copies(scored.rows))
    order = [row for row in pairing_order(scored.rows) if row in distinct]
    if len(order) <= _MAX_ROWS:
        return order
    label_counts: dict[object, int] = {}
    kept = []
    for row in order:
        label = scored.truth[row]
        label_counts[label] = label_counts.get(label, 0) + 1
        if label_counts[label] <= _MAX_ROWS_PER_LABEL:
            kept.append(row)
    return kept[: 2 * _MAX_ROWS]
