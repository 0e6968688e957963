"""The counts that metrics are formulas of.

Counts are kept for each unit, in a sparse (units, cells) matrix. So the counts of the whole split
are a sum, and those of a resample are one matrix product.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats

from textsweep.data.corpus import Label, names_in
from textsweep.data.units import numbered
from textsweep.targets.decision_rule import costs_of
from textsweep.targets.label_spaces import Prediction
from textsweep.targets.predictions import Predictions

Totals = NDArray[np.float64]  # a row for each sample: the split itself, or a resample


class Tally(NamedTuple):
    matrices: list[Any]  # one for each run, all with the same cells
    unpack: Callable[[Totals], Any]  # names the parts of summed cells

    def whole(self, run: int = 0) -> Any:
        """One run's counts over every unit."""
        return self.unpack(np.asarray(self.matrices[run].sum(axis=0))[None])


class ClassCounts(NamedTuple):
    """A column for each class that occurs or is predicted."""

    hits: Totals  # rows of the class that are predicted to be
    claims: Totals  # rows that are predicted to be of the class
    members: Totals  # rows of the class
    classes: NDArray[np.str_]
    positive: str


class RankCounts(NamedTuple):
    """A column for each band of scores, from the highest down."""

    positives: Totals
    negatives: Totals
    hits: Totals  # the positives in this band and above
    flagged: Totals  # all rows in this band and above


class RowSums(NamedTuple):
    total: NDArray[np.float64]
    rows: NDArray[np.float64]


class Moments(NamedTuple):
    """Means over the rows, of the true values, the predicted, and their differences."""

    true: NDArray[np.float64]
    given: NDArray[np.float64]
    true_squared: NDArray[np.float64]
    given_squared: NDArray[np.float64]
    distance: NDArray[np.float64]
    distance_squared: NDArray[np.float64]


def tally_classes(runs: Sequence[Predictions]) -> Tally:
    first, classes = runs[0], _classes(runs)
    has = _indicators(first.truth, classes)
    by_unit = _sums(first, np.arange(len(first)), 1, len(first))

    def count(run: Predictions) -> Any:
        given = _indicators(run.predicted_labels, classes)
        return by_unit @ sparse.hstack([has * given, given, has], format="csr")

    def unpack(totals: Totals) -> ClassCounts:
        hits, claims, members = np.split(totals, 3, axis=1)
        return ClassCounts(
            hits, claims, members, np.array(classes), first.target.rule.positive or ""
        )

    return Tally([count(run) for run in runs], unpack)


def tally_ranks(runs: Sequence[Predictions]) -> Tally:
    first, positive = runs[0], runs[0].target.rule.positive or ""
    scores = [run.with_labels([positive]).outputs[:, 0] for run in runs]
    return _ranks(first, np.array([label == positive for label in first.truth]), scores)


def tally_label_ranks(runs: Sequence[Predictions]) -> Tally:
    """It unpacks to the RankCounts of each label, without the rows below its last positive."""
    first, classes = runs[0], _classes(runs)
    scores = [run.with_labels(classes).outputs for run in runs]
    by_label = [
        _ranks(first, has, [own[:, at] for own in scores], to_the_end=False)
        for at, has in enumerate(_indicators(first.truth, classes).astype(bool).toarray().T)
    ]
    cuts = np.cumsum([tally.matrices[0].shape[1] for tally in by_label])[:-1]

    def unpack(totals: Totals) -> list[RankCounts]:
        return [_rank_counts(part) for part in np.split(totals, cuts, axis=1)]

    sides = zip(*(tally.matrices for tally in by_label), strict=True)
    return Tally([sparse.hstack(matrices, "csr") for matrices in sides], unpack)


def tally_losses(runs: Sequence[Predictions]) -> Tally:
    chances = (run.target.rule.likelihoods(run.truth, run.outputs) for run in runs)
    return _row_sums(runs[0], [-np.log(own.clip(1e-15)).mean(axis=1) for own in chances])


def tally_matches(runs: Sequence[Predictions]) -> Tally:
    """The rows whose answer is wholly right."""
    return _row_sums(runs[0], [run.right for run in runs])


def tally_in_range(runs: Sequence[Predictions]) -> Tally:
    """A number is right within its range, which only a model has."""
    return tally_matches(runs)


def tally_top_three(runs: Sequence[Predictions]) -> Tally:
    def is_among(run: Predictions) -> Any:
        likeliest = np.argsort(-run.outputs, axis=1, kind="stable")[:, :3]
        return np.take_along_axis(run.target.space.indicators(run.truth), likeliest, 1).any(axis=1)

    return _row_sums(runs[0], list(map(is_among, runs)))


def tally_costs(runs: Sequence[Predictions]) -> Tally:
    return _row_sums(
        runs[0], [costs_of(runs[0].target.rule.costs, run.truth, run.predicted) for run in runs]
    )


def tally_values(runs: Sequence[Predictions]) -> Tally:
    return _moments(runs, runs[0].target.space.values)


def tally_places(runs: Sequence[Predictions]) -> Tally:
    return _moments(runs, runs[0].target.space.ranks)


def tally_value_ranks(runs: Sequence[Predictions]) -> Tally:
    """A resample keeps the ranks that its rows have among all."""
    return _moments(runs, lambda labels: stats.rankdata(runs[0].target.space.values(labels)))


def _moments(runs: Sequence[Predictions], values: Callable[[Sequence[Prediction]], Any]) -> Tally:
    first, true = runs[0], values(runs[0].truth)
    by_unit = _sums(first, np.arange(len(first)), 1, len(first))

    def count(run: Predictions) -> Any:
        x, y = true - true.mean(), values(run.predicted) - true.mean()  # which keeps their digits
        return sparse.csr_array(
            by_unit @ np.stack([x, y, x**2, y**2, abs(x - y), (x - y) ** 2, x**0], 1)
        )

    return Tally(
        list(map(count, runs)), lambda totals: Moments(*(totals[:, :-1] / totals[:, -1:]).T)
    )


def _classes(runs: Sequence[Predictions]) -> list[str]:
    labels = set(runs[0].truth).union(*(run.predicted_labels for run in runs))
    # Each of several labels is scored even if no row has it or gets it.
    always = (run.target.labels for run in runs if run.target.space.is_multilabel)
    return sorted(set[str]().union(*always, *map(names_in, labels)))


def _indicators(labels: Sequence[Label], classes: Sequence[str]) -> Any:
    """Sparse: 1 where a row has a class."""
    column, distinct = {name: at for at, name in enumerate(classes)}, dict.fromkeys(labels)
    cells = [(row, column[name]) for row, own in enumerate(distinct) for name in names_in(own)]
    places = tuple(np.array(cells, np.intp).reshape(-1, 2).T)
    shape = len(distinct), len(classes)
    return sparse.csr_array((np.ones(len(cells)), places), shape)[numbered(labels)]


def _ranks(
    first: Predictions,
    is_positive: NDArray[np.bool_],
    scores: Sequence[Any],
    to_the_end: bool = True,
) -> Tally:
    # As ranks, so that the scores of different runs are on one scale.
    ranks = [stats.rankdata(-own) for own in scores]
    # A band is a positive's own rank, or all that lies between two of those.
    marks = np.unique(np.concatenate([rank[is_positive] for rank in ranks]))

    bands = [np.searchsorted(marks, rank) + np.searchsorted(marks, rank, "right") for rank in ranks]
    filled = np.unique(np.concatenate(bands))

    def count(band: NDArray[np.intp]) -> Any:
        sides = (is_positive, ~is_positive & (to_the_end | (band < 2 * len(marks))))
        cells = np.searchsorted(filled, band)
        matrix = sparse.hstack([_sums(first, cells, side, len(filled)) for side in sides], "csr")
        matrix.eliminate_zeros()
        return matrix

    return Tally(list(map(count, bands)), _rank_counts)


def _rank_counts(totals: Totals) -> RankCounts:
    positives, negatives = np.split(totals, 2, axis=1)
    return RankCounts(positives, negatives, positives.cumsum(1), (positives + negatives).cumsum(1))


def _row_sums(first: Predictions, values: Sequence[Any]) -> Tally:
    cell = np.zeros(len(first.units), np.intp)
    rows = _sums(first, cell, 1, 1)
    matrices = [sparse.hstack([_sums(first, cell, own, 1), rows], "csr") for own in values]
    return Tally(matrices, lambda totals: RowSums(*totals.T))


def _sums(run: Predictions, cells: NDArray[np.intp], values: Any, size: int) -> Any:
    amounts = np.ones(len(cells)) * values
    return sparse.csr_array((amounts, (run.units, cells)), (run.units.max() + 1, size))
