"""Chooses validation rows within the training rows, for a model that tunes itself as it fits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textsweep import Labelled

Array = NDArray[Any]

MAX_VALIDATION_ROWS = 20_000  # more would hardly change the choice
_VALIDATION_SHARE = 0.2


def validation_rows(train: Labelled, random: np.random.Generator) -> Array:
    """Return the rows to validate on: the latest under a time split, or else random whole units."""
    latest = latest_rows(train.times)
    if latest is not None:
        return latest
    units = units_of(train)
    return sample_units(units, _hold_out_size(len(units)), random, skip_largest=True)


def units_of(train: Labelled) -> Array:
    """Return each row's unit, from 0. If there is only one unit, rows are left out singly."""
    if train.units is None or not np.ptp(train.units):
        return np.arange(len(train.targets))
    return np.unique(train.units, return_inverse=True)[1]


def sample_units(
    units: Array, count: float, random: np.random.Generator, skip_largest: bool = False
) -> Array:
    """Draw whole units until they have `count` rows or none is left, and return their rows."""
    sizes = np.bincount(units)
    order = random.permutation(len(sizes))
    if skip_largest:  # so that there are rows left to fit on
        order = order[order != sizes.argmax()]
    rows_before = np.cumsum(sizes[order]) - sizes[order]
    return np.flatnonzero(np.isin(units, order[rows_before < count]))


def latest_rows(times: Array | None) -> Array | None:
    """Return the latest rows, or None without two different times. Equal times stay together."""
    if times is None or not np.ptp(times):
        return None
    distinct, counts = np.unique(times, return_counts=True)
    rows_from = len(times) - np.cumsum(counts)[:-1]  # how many rows have distinct[1:] or later
    wanted = _hold_out_size(len(times))
    return np.flatnonzero(times >= distinct[1 + abs(rows_from - wanted).argmin()])


def _hold_out_size(rows: int) -> float:
    return min(_VALIDATION_SHARE * rows, MAX_VALIDATION_ROWS)
