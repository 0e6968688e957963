"""Bootstrap confidence intervals for metrics, and a paired permutation test of two models.

Both resample units: the independent groups of rows that `data/units.py` defines.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from textsweep.data.units import Units, effective_sample_size
from textsweep.evaluation.metrics import definition
from textsweep.evaluation.target_metrics import LOWER_IS_BETTER, signed_score
from textsweep.targets.predictions import Predictions

ALPHA = 0.05
WIDTH_IN_ERRORS = 3.92  # the width of a 95% interval, in standard errors
RESAMPLES = 1_000
PERMUTATIONS = 9_999  # the smallest p-value, 1 in 10,000, survives correction for 500 tests
_MAX_BATCH_CELLS = 2_000_000  # array cells that are in memory at one time
_MAX_CACHED_CELLS = 5_000_000
_FEW_ROWS = 30  # a proportion of fewer rows also gets the exact binomial interval
# A proportion also gets the exact interval if its effective sample size, given the units, is under
# this fraction of its rows.
_NEARLY_INDEPENDENT = 0.9
_NEGLIGIBLE_BIAS = 0.25  # in standard errors (Efron and Tibshirani 1993)
_TAILS = (ALPHA / 2, 1 - ALPHA / 2)


def has_several_units(predictions: Predictions) -> bool:
    """Return whether resampling is possible. A single unit cannot show how units vary."""
    return bool(predictions.units.min() < predictions.units.max())


def intervals(predictions: Predictions, names: Sequence[str]) -> dict[str, tuple[float, float]]:
    """Return the 95% bootstrap percentile interval of each named metric, as (low, high).

    The result is empty if all rows are in one unit. A metric that is undefined in every resample is
    left out.
    """
    if not has_several_units(predictions):
        return {}
    metrics = {name: definition(name, predictions) for name in names}
    tallies = {
        tally_function: tally_function([predictions])
        for tally_function in {metric.tally for metric in metrics.values()}
    }
    unit_count = int(predictions.units.max()) + 1
    resampled: dict[str, list[float]] = defaultdict(list)
    batch_sizes = tuple(
        _batch_sizes(RESAMPLES, [tally.matrices[0] for tally in tallies.values()], max_size=50)
    )
    resamples = _cached_resamples if unit_count * RESAMPLES <= _MAX_CACHED_CELLS else _resamples
    for repeats in resamples(unit_count, batch_sizes):
        counts = {
            tally_function: t.unpack((t.matrices[0].T @ repeats).T)
            for tally_function, t in tallies.items()
        }
        for name, metric in metrics.items():
            values = metric.formula(counts[metric.tally])
            resampled[name] += values[~np.isnan(values)].tolist()

    full_counts, bounds = (
        {tally_function: tally.whole() for tally_function, tally in tallies.items()},
        {},
    )
    for name, (tally_function, formula, sample_size, (lowest, highest)) in metrics.items():
        if not resampled[name]:
            continue
        estimate, values = float(formula(full_counts[tally_function])[0]), np.array(resampled[name])
        if sample_size:
            bounds[name] = _proportion_bounds(
                estimate, values, sample_size(full_counts[tally_function]), predictions
            )
        else:
            low, high = _mean_bounds(estimate, values, name, predictions)
            bounds[name] = float(max(low, lowest)), float(min(high, highest))
    return bounds


def _bias_adjusted_bounds(estimate: float, values: NDArray[np.float64]) -> tuple[float, float]:
    """Return the percentiles, widened to take in their bias if that is large.

    A mean over rare classes is biased in resamples, which repeat some of a class's few rows and
    lose others. The plain percentiles can then miss the estimate itself.
    """
    low, high = _percentile_bounds(values)
    bias = float(values.mean()) - estimate
    if abs(bias) > _NEGLIGIBLE_BIAS * values.std():
        low, high = min(low, low - bias), max(high, high - bias)
    return min(low, estimate), max(high, estimate)


def _proportion_bounds(
    share: float, values: NDArray[np.float64], counted_rows: float, predictions: Predictions
) -> tuple[float, float]:
    """Return the interval of a proportion, widened to the exact binomial one where needed."""
    low, high = _bias_adjusted_bounds(share, values)
    rows = (predictions.units.max() + 1) * min(1, counted_rows / len(predictions.units))
    # The bootstrap is too narrow for few rows or a perfect score, whose resamples barely vary.
    if rows >= _FEW_ROWS and high - low > 1e-9:
        if effective_sample_size(predictions.units) >= _NEARLY_INDEPENDENT * len(predictions.units):
            return max(low, 0), min(high, 1)
        rows = share * (1 - share) / float(values.var())  # Korn and Graubard 1998
    exact_low, exact_high = binomial_interval(share, rows)
    return max(0, min(low, exact_low)), min(1, max(high, exact_high))


def _mean_bounds(
    estimate: float, values: NDArray[np.float64], metric: str, predictions: Predictions
) -> tuple[float, float]:
    """Return the interval of a metric that is not a proportion, such as an error."""
    low, high = _bias_adjusted_bounds(estimate, values)
    unit_count = int(predictions.units.max()) + 1
    if high - low <= 1e-9 * error_scale(predictions, metric):
        # All units scored alike, but an unseen fraction of new units may each add a bad answer.
        half_width = error_scale(predictions, metric) * binomial_interval(0, unit_count)[1]
        low, high = estimate - half_width, estimate + half_width
    elif unit_count < _FEW_ROWS:  # percentiles of few units are too narrow, so widen by Student's t
        factor = special.stdtrit(unit_count - 1, _TAILS[1]) / special.ndtri(_TAILS[1])
        factor *= np.sqrt(unit_count / (unit_count - 1))
        low, high = estimate - factor * (estimate - low), estimate + factor * (high - estimate)
    return low, high


def _resamples(unit_count: int, batch_sizes: Sequence[int]) -> Iterator[NDArray[np.float64]]:
    """Yield batches of bootstrap draws: how often each unit is drawn, as (units, resamples)."""
    rng = np.random.default_rng(0)
    for size in batch_sizes:
        drawn = (rng.integers(unit_count, size=unit_count) for _ in range(size))
        yield np.array(
            [np.bincount(sample, minlength=unit_count) for sample in drawn], float
        ).T.copy()


@lru_cache(maxsize=6)
def _cached_resamples(unit_count: int, batch_sizes: tuple[int, ...]) -> list[NDArray[np.float64]]:
    """Cache the draws, which a sweep's jobs share for test, its subsets and its length bands."""
    return list(_resamples(unit_count, batch_sizes))


def binomial_interval(share: float, rows: float) -> tuple[float, float]:
    """Return the exact 95% Clopper-Pearson interval of a proportion. With no rows it is 0 to 1."""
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
    """Return the 95% bootstrap interval of the mean of `values`, resampling whole units."""
    sums, sizes = np.bincount(units, values), np.bincount(units)
    drawn = np.random.default_rng(0).choice(len(sums), (RESAMPLES, len(sums)))
    return _percentile_bounds(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1))


def paired_test(ours: Sequence[Predictions], theirs: Sequence[Predictions], metric: str) -> float:
    """Return the two-sided p-value of a paired permutation test of two models' scores.

    Each permutation swaps the two sides' predictions for a random set of units.

    Args:
        ours: The runs of one model. The counts of several runs are averaged.
        theirs: The runs of the other model, on the same rows in the same order.
        metric: The name of the metric to compare.
    """
    tally_function, formula, *_ = definition(metric, ours[0])
    # Use the coarsest units, as one run may know of groups or copies that another does not.
    units = min((run.units for run in (*ours, *theirs)), key=np.max)
    tallies, unpack = tally_function([replace(run, known_units=units) for run in (*ours, *theirs)])
    first, second = (sum(side) / len(side) for side in (tallies[: len(ours)], tallies[len(ours) :]))
    sums = [np.asarray(side.sum(axis=0))[None] for side in (first, second)]  # type: ignore[union-attr]
    differences = sparse.csr_array(second - first)
    differences = differences[
        np.flatnonzero(
            abs(differences).sum(axis=1) > 1e-9 * min(1, ours[0].target.space.output_scale)
        )
    ]

    def score_difference(moved: Any) -> Any:
        return abs(formula(unpack(sums[0] + moved)) - formula(unpack(sums[1] - moved)))

    observed, rng, smaller = score_difference(0), np.random.default_rng(0), 0
    for size in _batch_sizes(PERMUTATIONS, [differences]):
        swapped = rng.integers(2, size=(size, differences.shape[0]), dtype=np.int8)
        smaller += int(
            (
                score_difference(swapped @ differences)
                < observed - 1e-12 * min(1, ours[0].target.space.output_scale)
            ).sum()
        )
    return (1 + PERMUTATIONS - smaller) / (1 + PERMUTATIONS)


def gain_interval(
    old: Predictions, new: Predictions, metric: str, level: float = 2 * ALPHA
) -> tuple[float, float, float]:
    """Return how much better `new` is than `old`, as (gain, low, high). Positive is better.

    Each bound is wrong with probability `level / 2`. Two models may differ on few rows or none, so
    the interval is widened as if they differed on a few more.
    """
    tally_function, formula, sample_size, _ = definition(metric, old)
    units = min((old.units, new.units), key=np.max)
    tally = tally_function([replace(run, known_units=units) for run in (old, new)])
    unit_count, differences = int(units.max()) + 1, list[float]()
    for repeats in _resamples(
        unit_count, tuple(_batch_sizes(RESAMPLES, tally.matrices, max_size=50))
    ):
        before, after = (formula(tally.unpack((matrix.T @ repeats).T)) for matrix in tally.matrices)
        differences += (after - before).tolist()

    gain = signed_score(metric, float((formula(tally.whole(1)) - formula(tally.whole(0)))[0]))
    rows = (
        unit_count * min(1, sample_size(tally.whole()) / len(units)) if sample_size else unit_count
    )
    row_effect = error_scale(old, metric) / max(rows, 1)
    half_width = (
        special.ndtri(1 - level / 2) * np.hypot(np.nanstd(differences), 2 * row_effect)
        + row_effect / 2
    )
    return gain, gain - float(half_width), gain + float(half_width)


def error_scale(predictions: Predictions, metric: str) -> float:
    """Return how much one bad answer adds to the sum that the metric is a mean of."""
    if metric == "cost":
        return max(
            1,
            *(
                cost
                for by_predicted in (predictions.target.rule.costs or {}).values()
                for cost in by_predicted.values()
            ),
        )
    return predictions.target.space.output_scale if metric in LOWER_IS_BETTER else 1


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values after Holm's correction, which controls the family-wise error rate."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.array(p_values, float)[order] * np.arange(len(order), 0, -1)
    return list(map(float, np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)]))


def _batch_sizes(
    total: int, tallies: Sequence[Any], max_size: int = _MAX_BATCH_CELLS
) -> Iterator[int]:
    """Split `total` draws into batches whose products with the tallies fit in memory."""
    size = max(1, min(max_size, _MAX_BATCH_CELLS // max(max(tally.shape) for tally in tallies)))
    return (min(size, total - done) for done in range(0, total, size))


def _percentile_bounds(values: Any) -> tuple[float, float]:
    low, high = np.quantile(values, _TAILS).tolist()
    return low, high
