"""Scores the rows with each value of a column, and tests whether they differ from the rest."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from textsweep.data.corpus import Label
from textsweep.data.feature_values import is_missing, numbers_in, value_of
from textsweep.data.numbers import find_decimal_mark
from textsweep.data.units import numbered
from textsweep.evaluation.metrics import definition, measure
from textsweep.evaluation.resampling import intervals
from textsweep.evaluation.target_metrics import signed_score
from textsweep.targets.predictions import Predictions

LENGTH = "(length in characters)"
WEAKER, STRONGER = "weaker", "stronger"
FEWEST_TO_TEST = 5  # units in a slice
_SHUFFLES, _ALPHA = 299, 0.04
# Beyond these limits, rare values are pooled, and numbers are cut into bands.
_MAX_VALUES, _MAX_DISTINCT_NUMBERS = 200, 12
_MAX_BATCH_CELLS = 3_000_000  # array cells that are in memory at one time


class Slice(NamedTuple):
    """The score of the rows with one value of a column. `verdict` is empty unless significant."""

    column: str
    value: str
    rows: int
    score: float | None
    low: float | None
    high: float | None
    p_value: float | None = None  # corrected for the number of slices
    verdict: str = ""


def score_slices(scored: Predictions, metric: str) -> list[Slice]:
    """Score and test every slice. The weakest comes first, and those too small to test last."""
    scored = scored.paired
    columns = {name: _slice_values(cells) for name, cells in scored.rows.slices.items()}
    columns[LENGTH] = _quantile_bands(np.array([len(text) for text in scored.rows.texts], float), 3)
    slices, is_testable, shuffled = list[Slice](), list[bool](), []
    for column, values in columns.items():
        value_ids = numbered(values)
        for index, value in enumerate(dict.fromkeys(values)):
            rows = np.flatnonzero(value_ids == index).tolist()
            part = replace(scored.take(rows), known_units=numbered(scored.units[rows].tolist()))
            score = measure(part, [metric]).get(metric)
            low, high = intervals(part, [metric]).get(metric, (None, None))
            # F1 is 0 for a class that neither occurs nor is predicted, which is no weakness.
            if metric.startswith("f1") and part.right.all() and (score or 0) < 1:
                score = low = high = None
            slices.append(Slice(column, value, len(rows), score, low, high))
            is_testable.append(part.units.max() + 1 >= FEWEST_TO_TEST and score is not None)
        shuffled.append(_shuffled_scores(scored, value_ids, metric))

    z_scores = _standardised(np.hstack(shuffled)) * is_testable
    # Westfall-Young correction: how often a shuffle gives any slice a z-score this large.
    p_values = (abs(z_scores).max(axis=1)[:, None] >= abs(z_scores[0]) - 1e-9).mean(axis=0).tolist()
    overall = measure(scored, [metric]).get(metric, 0)
    for index in np.flatnonzero(is_testable).tolist():
        z_score, tested = z_scores[0, index], slices[index]
        direction = STRONGER if signed_score(metric, z_score) > 0 else WEAKER
        # A slice can be weak for its mix of classes and still score above the whole split.
        is_significant = p_values[index] <= _ALPHA and z_score * ((tested.score or 0) - overall) > 0
        slices[index] = tested._replace(
            p_value=p_values[index], verdict=direction if is_significant else ""
        )

    def rank(part: Slice) -> tuple[bool, float]:
        score = np.inf if part.score is None else signed_score(metric, part.score)
        return part.p_value is None, score

    return sorted(slices, key=rank)


def _slice_values(cells: Sequence[str]) -> list[str]:
    """Return each cell's slice. Cells that differ only in how they were typed share a slice."""
    keys = {cell: value_of(cell) for cell in Counter(cells)}
    counts = Counter(keys[cell] for cell in cells)
    if len(counts) > _MAX_DISTINCT_NUMBERS:
        numbers = numbers_in(cells, find_decimal_mark(cells))
        if np.isnan(numbers).sum() == sum(map(is_missing, cells)):
            return _quantile_bands(numbers, 4)
    kept = sorted(counts, key=lambda key: (-counts[key], key))[:_MAX_VALUES]
    spelling = {
        keys[cell]: cell.strip() for cell in sorted(keys, reverse=True) if keys[cell] in kept
    }
    return [spelling.get(keys[cell], "(others)") if keys[cell] else "(empty)" for cell in cells]


def _quantile_bands(numbers: Any, count: int) -> list[str]:
    """Return the name of each number's band, out of `count` bands of about equal size."""
    is_known = ~np.isnan(numbers)
    known = np.sort(numbers[is_known])
    bands = np.where(is_known, np.searchsorted(known, numbers) * count // len(known), -1)
    names = {-1: "(empty)"}
    for band in set(bands.tolist()) - {-1}:
        names[band] = f"{numbers[bands == band].min():g} to {numbers[bands == band].max():g}"
    return [names[band] for band in bands.tolist()]


def _shuffled_scores(scored: Predictions, values: Any, metric: str) -> Any:
    """Return each value's score, in the true order and then in each shuffle: (orders, values).

    The rows of a unit that have one value form a block, and move together. Blocks swap values only
    with blocks that have the same labels, so every slice keeps its mix of classes.
    """
    blocks = numbered(list(zip(scored.units.tolist(), values.tolist(), strict=True)))
    tally_function, formula, *_ = definition(metric, scored)
    (counts,), unpack = tally_function([replace(scored, known_units=blocks)])
    block_values, value_count = values[np.unique(blocks, return_index=True)[1]], values.max() + 1
    strata = _strata(scored, blocks)
    step = max(1, _MAX_BATCH_CELLS // max(len(strata), value_count * counts.shape[1]))
    if step > _SHUFFLES:  # small enough to keep
        memberships: Iterable[Any] = _cached_memberships(tuple(block_values), tuple(strata))
    else:
        memberships = _memberships(block_values, strata, step)
    scores = (formula(unpack((membership @ counts).toarray())) for membership in memberships)
    return np.concatenate([batch.reshape(-1, value_count) for batch in scores])


def _memberships(block_values: Any, strata: Any, step: int) -> Iterator[Any]:
    """Yield which blocks have each value, as (orders * values, blocks), `step` orders at a time.

    The first order is the true one, and the others are shuffles within the strata.
    """
    value_count = block_values.max() + 1
    by_stratum, rng = np.argsort(strata, kind="stable"), np.random.default_rng(value_count)

    def shuffle() -> Any:
        shuffled = np.empty_like(block_values)
        shuffled[by_stratum] = block_values[np.argsort(strata + rng.random(len(strata)))]
        return shuffled

    for start in range(0, 1 + _SHUFFLES, step):
        orders = [shuffle() if n else block_values for n in range(1 + _SHUFFLES)[start:][:step]]
        places = np.stack([n * value_count + order for n, order in enumerate(orders)], axis=1)
        ends = np.arange(0, places.size + 1, len(orders))
        shape = len(orders) * value_count, len(strata)
        yield sparse.csc_array((np.ones(places.size), places.ravel(), ends), shape).tocsr()


@lru_cache(maxsize=2)
def _cached_memberships(block_values: tuple[int, ...], strata: tuple[int, ...]) -> list[Any]:
    """Cache the shuffles, which are the same for every job of a sweep."""
    return list(_memberships(np.array(block_values), np.array(strata), 1 + _SHUFFLES))


def _strata(scored: Predictions, blocks: Any) -> Any:
    """Number the blocks by their commonest label, and by the quarter of their rows that have it."""
    labels = [Counter[Label]() for _ in range(blocks.max() + 1)]
    for block, label in zip(
        blocks.tolist(), scored.target.space.as_classes(scored.truth), strict=True
    ):
        labels[block][label] += 1
    keys = []
    for counts in labels:
        ((commonest, rows),) = counts.most_common(1)
        keys.append((commonest, round(4 * rows / counts.total())))
    return numbered(keys)


def _standardised(scores: Any) -> Any:
    """Return z-scores within each column. An undefined or constant score gets 0."""
    known = np.ma.masked_invalid(scores)
    deviation = np.ma.masked_less_equal(known.std(axis=0), 1e-9 * abs(known).max(axis=0))
    return ((known - known.mean(axis=0)) / deviation).filled(0)
