"""How sure a score is, and whether two differ: the bootstrap and a paired permutation test."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from textsweep.data.units import Units, worth_in_rows
from textsweep.evaluation.metrics import definition
from textsweep.evaluation.target_metrics import LOWER_IS_BETTER, signed_score
from textsweep.targets.predictions import Predictions

ALPHA = 0.05
WIDTH_IN_ERRORS = 3.92  # the width of a 95% interval, in standard errors
RESAMPLES = 1_000
PERMUTATIONS = 9_999  # the least p-value is 1 in 10,000, which survives 500 comparisons
_CELLS = 2_000_000  # held at one time
_MOST_CELLS_KEPT = 5_000_000
_FEW_ROWS = 30  # a share of fewer also gets the exact binomial interval
_NEARLY_INDEPENDENT = 0.9  # as does one whose rows are worth less than this, for their units
_NEGLIGIBLE_BIAS = 0.25  # in standard errors (Efron and Tibshirani 1993)
_TAILS = (ALPHA / 2, 1 - ALPHA / 2)


def has_several_units(answers: Predictions) -> bool:
    """Return whether resampling is possible. One group says nothing of how groups vary."""
    return bool(answers.units.min() < answers.units.max())


def intervals(answers: Predictions, names: Sequence[str]) -> dict[str, tuple[float, float]]:
    """The 95% interval of each named metric, from its percentiles over resamples of the units.

    There are none if the rows are a single unit.
    """
    if not has_several_units(answers):
        return {}
    metrics = {name: definition(name, answers) for name in names}
    tallies = {kind: kind([answers]) for kind in {metric.tally for metric in metrics.values()}}
    units = int(answers.units.max()) + 1
    resampled: dict[str, list[float]] = defaultdict(list)
    sizes = tuple(_batches(RESAMPLES, [tally.matrices[0] for tally in tallies.values()], most=50))
    resamples = _kept_resamples if units * RESAMPLES <= _MOST_CELLS_KEPT else _resamples
    for repeats in resamples(units, sizes):
        counts = {kind: t.unpack((t.matrices[0].T @ repeats).T) for kind, t in tallies.items()}
        for name, metric in metrics.items():
            values = metric.formula(counts[metric.tally])
            resampled[name] += values[~np.isnan(values)].tolist()

    wholes, bounds = {kind: tally.whole() for kind, tally in tallies.items()}, {}
    for name, (kind, formula, evidence) in metrics.items():
        if not resampled[name]:
            continue
        estimate, values = float(formula(wholes[kind])[0]), np.array(resampled[name])
        if evidence:
            bounds[name] = _bounds_of_a_share(estimate, values, evidence(wholes[kind]), answers)
        else:
            bounds[name] = _bounds_of_a_mean(estimate, values, name, answers)
    return bounds


def _bounds_around(estimate: float, values: NDArray[np.float64]) -> tuple[float, float]:
    """Return the percentiles, widened to take in their bias if that is large.

    A mean over rare classes is biased in resamples, which repeat some of a class's few rows and
    lose others. The plain percentiles can then miss the estimate itself.
    """
    low, high = _bounds(values)
    bias = float(values.mean()) - estimate
    if abs(bias) > _NEGLIGIBLE_BIAS * values.std():
        low, high = min(low, low - bias), max(high, high - bias)
    return min(low, estimate), max(high, estimate)


def _bounds_of_a_share(
    share: float, values: NDArray[np.float64], counted_rows: float, answers: Predictions
) -> tuple[float, float]:
    low, high = _bounds_around(share, values)
    rows = (answers.units.max() + 1) * min(1, counted_rows / len(answers.units))
    # Resamples of a few rows, or of a flawless run, are all much alike.
    if rows >= _FEW_ROWS and high - low > 1e-9:
        if worth_in_rows(answers.units) >= _NEARLY_INDEPENDENT * len(answers.units):
            return max(low, 0), min(high, 1)
        rows = share * (1 - share) / float(values.var())  # Korn and Graubard 1998
    exact_low, exact_high = binomial_interval(share, rows)
    return max(0, min(low, exact_low)), min(1, max(high, exact_high))


def _bounds_of_a_mean(
    estimate: float, values: NDArray[np.float64], metric: str, answers: Predictions
) -> tuple[float, float]:
    """For an error, which is at least 0, or a correlation, which is from -1 to 1."""
    low, high = _bounds_around(estimate, values)
    units, is_error = int(answers.units.max()) + 1, metric in LOWER_IS_BETTER
    if high - low <= 1e-9 * scale_of(answers, metric):
        # Every unit scored alike, but a share of new ones may each add a bad answer.
        reach = scale_of(answers, metric) * binomial_interval(0, units)[1]
        low, high = estimate - reach, estimate + reach
    elif units < _FEW_ROWS:  # percentiles of few units are too close, as Student's t shows
        factor = special.stdtrit(units - 1, _TAILS[1]) / special.ndtri(_TAILS[1])
        factor *= np.sqrt(units / (units - 1))
        low, high = estimate - factor * (estimate - low), estimate + factor * (high - estimate)
    return (float(max(low, 0)), float(high)) if is_error else (max(low, -1.0), min(high, 1.0))


def _resamples(units: int, sizes: Sequence[int]) -> Iterator[NDArray[np.float64]]:
    """In batches: how often each resample, a column, draws each unit."""
    random = np.random.default_rng(0)
    for size in sizes:
        drawn = (random.integers(units, size=units) for _ in range(size))
        yield np.array([np.bincount(one, minlength=units) for one in drawn], float).T.copy()


@lru_cache(maxsize=6)
def _kept_resamples(units: int, sizes: tuple[int, ...]) -> list[NDArray[np.float64]]:
    """The jobs of a sweep draw the same ones: for test, its parts, and the bands of length."""
    return list(_resamples(units, sizes))


def binomial_interval(share: float, rows: float) -> tuple[float, float]:
    """Clopper and Pearson's, which holds for any count. Of no rows, it is 0 to 1."""
    hits, misses = share * rows, (1 - share) * rows
    low = special.betaincinv(hits, misses + 1, _TAILS[0]) if hits > 1e-9 else 0
    high = special.betaincinv(hits + 1, misses, _TAILS[1]) if misses > 1e-9 else 1
    return float(low), float(high)


def summed_by_unit(values: NDArray[np.float64], units: Units) -> NDArray[np.float64]:
    """Add up the rows of each unit."""
    sums = np.zeros((units.max() + 1, *values.shape[1:]))
    np.add.at(sums, units, values)
    return sums


def mean_interval(values: NDArray[np.float64], units: Units) -> tuple[float, float]:
    sums, sizes = np.bincount(units, values), np.bincount(units)
    drawn = np.random.default_rng(0).choice(len(sums), (RESAMPLES, len(sums)))
    return _bounds(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1))


def paired_test(ours: Sequence[Predictions], theirs: Sequence[Predictions], metric: str) -> float:
    """The p-value of the difference, by swapping the two sides' answers for random units.

    A side of several runs counts as their mean.
    """
    kind, formula, _ = definition(metric, ours[0])
    # One of the runs may know of groups or copies that another does not.
    units = min((run.units for run in (*ours, *theirs)), key=np.max)
    tallies, unpack = kind([replace(run, known_units=units) for run in (*ours, *theirs)])
    first, second = (sum(side) / len(side) for side in (tallies[: len(ours)], tallies[len(ours) :]))
    sums = [np.asarray(side.sum(axis=0))[None] for side in (first, second)]  # type: ignore[union-attr]
    swaps = sparse.csr_array(second - first)
    swaps = swaps[
        np.flatnonzero(abs(swaps).sum(axis=1) > 1e-9 * min(1, ours[0].target.space.output_scale))
    ]

    def gap(moved: Any) -> Any:
        return abs(formula(unpack(sums[0] + moved)) - formula(unpack(sums[1] - moved)))

    observed, random, smaller = gap(0), np.random.default_rng(0), 0
    for size in _batches(PERMUTATIONS, [swaps]):
        swapped = random.integers(2, size=(size, swaps.shape[0]), dtype=np.int8)
        smaller += int(
            (
                gap(swapped @ swaps) < observed - 1e-12 * min(1, ours[0].target.space.output_scale)
            ).sum()
        )
    return (1 + PERMUTATIONS - smaller) / (1 + PERMUTATIONS)


def gain_interval(
    old: Predictions, new: Predictions, metric: str, level: float = 2 * ALPHA
) -> tuple[float, float, float]:
    """By how much the new is better, and the bounds of that. Each bound fails half of `level`.

    The rows on which two models differ may be few, or none. So a few more are imagined.
    """
    kind, formula, evidence = definition(metric, old)
    units = min((old.units, new.units), key=np.max)
    tally = kind([replace(run, known_units=units) for run in (old, new)])
    count, gaps = int(units.max()) + 1, list[float]()
    for repeats in _resamples(count, tuple(_batches(RESAMPLES, tally.matrices, most=50))):
        before, after = (formula(tally.unpack((own.T @ repeats).T)) for own in tally.matrices)
        gaps += (after - before).tolist()

    gain = signed_score(metric, float((formula(tally.whole(1)) - formula(tally.whole(0)))[0]))
    rows = count * min(1, evidence(tally.whole()) / len(units)) if evidence else count
    one_row = scale_of(old, metric) / max(rows, 1)
    reach = special.ndtri(1 - level / 2) * np.hypot(np.nanstd(gaps), 2 * one_row) + one_row / 2
    return gain, gain - float(reach), gain + float(reach)


def scale_of(found: Predictions, metric: str) -> float:
    """What one bad answer adds to the sum that the metric is a mean of."""
    if metric == "cost":
        return max(
            1, *(cost for own in (found.target.rule.costs or {}).values() for cost in own.values())
        )
    return found.target.space.output_scale if metric in LOWER_IS_BETTER else 1


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected so that the chance of any false verdict among them stays within their level."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.array(p_values, float)[order] * np.arange(len(order), 0, -1)
    return list(map(float, np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)]))


def _batches(total: int, tallies: Sequence[Any], most: int = _CELLS) -> Iterator[int]:
    size = max(1, min(most, _CELLS // max(max(tally.shape) for tally in tallies)))
    return (min(size, total - done) for done in range(0, total, size))


def _bounds(values: Any) -> tuple[float, float]:
    low, high = np.quantile(values, _TAILS).tolist()
    return low, high
