"""Whether a model's answers have anything to do with the labels."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import pairing_order
from textsweep.data.units import Units, numbered, without_copies
from textsweep.targets.predictions import Predictions

_SHUFFLES = 999
_MOST_ROWS, _MOST_ROWS_OF_A_LABEL = 2_000, 500


def p_chance(scored: Predictions) -> float:
    """How often shuffled labels get as much probability as the true ones do.

    Copies count once. Units swap their labels as wholes, and within each, rows swap theirs.
    """
    rows = _sample(scored)
    units = numbered(scored.units[rows].tolist())
    sizes, probabilities = (
        np.bincount(units),
        scored.outputs[rows] / scored.target.space.output_scale,
    )
    of_units = np.zeros((len(sizes), probabilities.shape[1]))
    np.add.at(of_units, units, probabilities / sizes[units, None])
    within = probabilities - of_units[units]
    space, truth = scored.target.space, [scored.truth[row] for row in rows]
    has = space.indicators(truth) if space.has_classes else space.encode(truth)[:, None]
    holders, columns = np.nonzero(has)
    amounts = has[holders, columns].astype(float)  # 1, but for a number
    own_units, shares = units[holders], amounts / sizes[units[holders]]

    def given(unit_order: NDArray[np.intp], row_order: NDArray[np.intp]) -> float:
        between = shares @ of_units[unit_order[own_units], columns]
        return float(between + amounts @ within[row_order[holders], columns])

    observed = given(np.arange(len(sizes)), np.arange(len(rows)))
    shuffles = zip(_shuffles(len(sizes)), _shuffles_within(units), strict=True)
    as_good = sum(given(*orders) >= observed - 1e-9 for orders in shuffles)
    return float((1 + as_good) / (1 + _SHUFFLES))


def _shuffles_within(units: Units) -> Iterator[NDArray[np.intp]]:
    """Each gives every row the place of one in its own unit."""
    random, by_unit = np.random.default_rng(1), np.argsort(units, kind="stable")
    back, has_company = np.argsort(by_unit), len(units) > units.max() + 1
    for _ in range(_SHUFFLES):
        yield (np.argsort(units + random.random(len(units))) if has_company else by_unit)[back]


@lru_cache(maxsize=2)  # for dev and test, which the jobs of a sweep share
def _shuffles(rows: int) -> list[NDArray[np.intp]]:
    random = np.random.default_rng(0)
    return [random.permutation(rows) for _ in range(_SHUFFLES)]


def _sample(scored: Predictions) -> list[int]:
    """A rare class keeps its rows. The order is by a hash of each, and so as good as random."""
    distinct = set(without_copies(scored.rows))
    order = [row for row in pairing_order(scored.rows) if row in distinct]
    if len(order) <= _MOST_ROWS:
        return order
    seen: dict[object, int] = {}
    kept = []
    for row in order:
        label = scored.truth[row]
        seen[label] = seen.get(label, 0) + 1
        if seen[label] <= _MOST_ROWS_OF_A_LABEL:
            kept.append(row)
    return kept[: 2 * _MOST_ROWS]
