"""The score for each value of a column, and whether it stands out by more than luck."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from textsweep.data.feature_values import is_missing, numbers_in, value_of
from textsweep.data.numbers import find_decimal_mark
from textsweep.data.units import numbered
from textsweep.evaluation.metrics import definition, measure
from textsweep.evaluation.resampling import intervals
from textsweep.targets.predictions import Predictions

LENGTH = "(length in characters)"
WEAKER, STRONGER = "weaker", "stronger"
_SHUFFLES, _LEVEL = 299, 0.04
_MOST_VALUES, _MOST_NUMBERS = 200, 12  # past those, the rare are pooled, and numbers are banded
_CELLS = 3_000_000  # held at one time


class Slice(NamedTuple):
    column: str
    value: str
    rows: int
    score: float | None
    low: float | None
    high: float | None
    p_value: float | None = None  # corrected for the number of slices
    verdict: str = ""


def score_slices(scored: Predictions, metric: str) -> list[Slice]:
    """The weakest first."""
    found, slices, shuffled = scored.paired, list[Slice](), []
    columns = {name: _values(cells) for name, cells in found.rows.slices.items()}
    columns[LENGTH] = _bands(np.array([len(text) for text in found.rows.texts], float), 3)
    for column, values in columns.items():
        numbers = numbered(values)
        for at, value in enumerate(dict.fromkeys(values)):
            rows = np.flatnonzero(numbers == at).tolist()
            own = replace(found.take(rows), known_units=numbered(found.units[rows].tolist()))
            score = measure(own, [metric]).get(metric)
            bounds = (
                (None, None)
                if score is None
                else intervals(own, [metric]).get(metric, (None, None))
            )
            slices.append(Slice(column, value, len(rows), score, *bounds))
        shuffled.append(_shuffled_scores(found, numbers, metric))

    gaps = _standardised(np.hstack(shuffled))
    # Westfall and Young: how often the largest gap of any slice is as large by luck.
    p_values = (abs(gaps).max(axis=1)[:, None] >= abs(gaps[0]) - 1e-9).mean(axis=0)
    for at, (gap, p_value) in enumerate(zip(gaps[0], p_values.tolist(), strict=True)):
        side = STRONGER if found.target.goodness(metric, gap) > 0 else WEAKER
        slices[at] = slices[at]._replace(p_value=p_value, verdict=side if p_value <= _LEVEL else "")
    return sorted(
        slices, key=lambda s: np.inf if s.score is None else found.target.goodness(metric, s.score)
    )


def _values(cells: Sequence[str]) -> list[str]:
    """Cells that differ only in how they were typed are one value."""
    keys = {cell: value_of(cell) for cell in Counter(cells)}
    counts = Counter(keys[cell] for cell in cells)
    if len(counts) > _MOST_NUMBERS:
        numbers = numbers_in(cells, find_decimal_mark(cells))
        if np.isnan(numbers).sum() == sum(map(is_missing, cells)):
            return _bands(numbers, 4)
    kept = sorted(counts, key=lambda key: (-counts[key], key))[:_MOST_VALUES]
    spelling = {
        keys[cell]: cell.strip() for cell in sorted(keys, reverse=True) if keys[cell] in kept
    }
    return [spelling.get(keys[cell], "(others)") if keys[cell] else "(empty)" for cell in cells]


def _bands(numbers: Any, count: int) -> list[str]:
    is_known = ~np.isnan(numbers)
    known = np.sort(numbers[is_known])
    bands = np.where(is_known, np.searchsorted(known, numbers) * count // len(known), -1)
    names = {-1: "(empty)"}
    for band in set(bands.tolist()) - {-1}:
        names[band] = f"{numbers[bands == band].min():g} to {numbers[bands == band].max():g}"
    return [names[band] for band in bands.tolist()]


def _shuffled_scores(found: Predictions, values: Any, metric: str) -> Any:
    """(the true order and then each shuffle, values). A unit's rows of one value move as one."""
    atoms = numbered(list(zip(found.units.tolist(), values.tolist(), strict=True)))
    kind, formula, _ = definition(metric, found)
    (counts,), unpack = kind([replace(found, known_units=atoms)])
    own, width = values[np.unique(atoms, return_index=True)[1]], values.max() + 1
    random, scores = np.random.default_rng(width), []
    step = max(1, _CELLS // max(len(own), width * counts.shape[1]))
    for start in range(0, 1 + _SHUFFLES, step):
        orders = range(start, min(1 + _SHUFFLES, start + step))
        places = np.stack(
            [at * width + (random.permutation(own) if n else own) for at, n in enumerate(orders)], 1
        )
        ends = np.arange(0, places.size + 1, len(orders))
        chosen = sparse.csc_array(
            (np.ones(places.size), places.ravel(), ends), (len(orders) * width, len(own))
        )
        scores.append(formula(unpack((chosen.tocsr() @ counts).toarray())).reshape(-1, width))
    return np.concatenate(scores)


def _standardised(scores: Any) -> Any:
    """A score that is undefined has no gap."""
    known = np.ma.masked_invalid(scores)
    deviation = np.ma.masked_less_equal(known.std(axis=0), 1e-9 * abs(known).max(axis=0))
    return ((known - known.mean(axis=0)) / deviation).filled(0)
