"""The score for each value of a column, and whether it stands out by more than luck."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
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
    """Score and test every slice. The weakest comes first, and those too small to test last."""
    scored = scored.paired
    columns = {name: _values(cells) for name, cells in scored.rows.slices.items()}
    columns[LENGTH] = _bands(np.array([len(text) for text in scored.rows.texts], float), 3)
    slices, is_testable, shuffled = list[Slice](), list[bool](), []
    for column, values in columns.items():
        numbers = numbered(values)
        for number, value in enumerate(dict.fromkeys(values)):
            rows = np.flatnonzero(numbers == number).tolist()
            part = replace(scored.take(rows), known_units=numbered(scored.units[rows].tolist()))
            score = measure(part, [metric]).get(metric)
            low, high = intervals(part, [metric]).get(metric, (None, None))
            slices.append(Slice(column, value, len(rows), score, low, high))
            is_testable.append(part.units.max() + 1 >= FEWEST_TO_TEST)
        shuffled.append(_shuffled_scores(scored, numbers, metric))

    gaps = _standardised(np.hstack(shuffled)) * is_testable
    # Westfall and Young: how often the largest gap of any slice is as large by chance.
    p_values = (abs(gaps).max(axis=1)[:, None] >= abs(gaps[0]) - 1e-9).mean(axis=0).tolist()
    overall = measure(scored, [metric]).get(metric, 0)
    for number in np.flatnonzero(is_testable).tolist():
        gap, tested = gaps[0, number], slices[number]
        side = STRONGER if signed_score(metric, gap) > 0 else WEAKER
        # A slice can be weak for its mix of classes and still score above the whole split.
        is_apart = p_values[number] <= _LEVEL and gap * ((tested.score or 0) - overall) > 0
        slices[number] = tested._replace(p_value=p_values[number], verdict=side if is_apart else "")

    def rank(part: Slice) -> tuple[bool, float]:
        score = np.inf if part.score is None else signed_score(metric, part.score)
        return part.p_value is None, score

    return sorted(slices, key=rank)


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


def _shuffled_scores(scored: Predictions, values: Any, metric: str) -> Any:
    """Return each value's score, in the true order and then in each shuffle: (orders, values).

    The rows of a unit that have one value form a block, and move together. Blocks swap values only
    with blocks that have the same labels, so every slice keeps its mix of classes.
    """
    blocks = numbered(list(zip(scored.units.tolist(), values.tolist(), strict=True)))
    kind, formula, _ = definition(metric, scored)
    (counts,), unpack = kind([replace(scored, known_units=blocks)])
    block_values, width = values[np.unique(blocks, return_index=True)[1]], values.max() + 1
    strata = _strata(scored, blocks)
    by_stratum, random = np.argsort(strata, kind="stable"), np.random.default_rng(width)

    def shuffle() -> Any:
        shuffled = np.empty_like(block_values)
        shuffled[by_stratum] = block_values[np.argsort(strata + random.random(len(strata)))]
        return shuffled

    scores = []
    step = max(1, _CELLS // max(len(strata), width * counts.shape[1]))
    for start in range(0, 1 + _SHUFFLES, step):
        orders = [shuffle() if n else block_values for n in range(1 + _SHUFFLES)[start:][:step]]
        places = np.stack([n * width + order for n, order in enumerate(orders)], axis=1)
        ends = np.arange(0, places.size + 1, len(orders))
        chosen = sparse.csc_array(
            (np.ones(places.size), places.ravel(), ends), (len(orders) * width, len(strata))
        )
        scores.append(formula(unpack((chosen.tocsr() @ counts).toarray())).reshape(-1, width))
    return np.concatenate(scores)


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
    """A score that is undefined has no gap."""
    known = np.ma.masked_invalid(scores)
    deviation = np.ma.masked_less_equal(known.std(axis=0), 1e-9 * abs(known).max(axis=0))
    return ((known - known.mean(axis=0)) / deviation).filled(0)
