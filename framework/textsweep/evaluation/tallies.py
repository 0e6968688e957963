"""The counts that metrics are formulas of.

Counts are kept for each unit, in a sparse (units, cells) matrix. So the counts of the whole split
are a sum, and those of a resample are one matrix product.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats

from textsweep.evaluation.answers import Answers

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


class LossSums(NamedTuple):
    loss: NDArray[np.float64]
    rows: NDArray[np.float64]


def tally_classes(runs: Sequence[Answers]) -> Tally:
    first = runs[0]
    classes = np.unique(np.concatenate([first.truth, *(run.predicted for run in runs)]))
    size, truth = len(classes), np.searchsorted(classes, first.truth)

    def count(run: Answers) -> Any:
        predicted = np.searchsorted(classes, run.predicted)
        hits = _sums(first, truth, truth == predicted, size)
        claims, members = _sums(first, predicted, 1, size), _sums(first, truth, 1, size)
        return sparse.hstack([hits, claims, members], format="csr")

    def unpack(totals: Totals) -> ClassCounts:
        hits, claims, members = np.split(totals, 3, axis=1)
        return ClassCounts(hits, claims, members, classes, first.positive)

    return Tally([count(run) for run in runs], unpack)


def tally_ranks(runs: Sequence[Answers]) -> Tally:
    first = runs[0]
    is_positive = first.truth == first.positive
    # As ranks, so that the scores of different runs are on one scale.
    ranks = [stats.rankdata(-run.scores) for run in runs]
    # A band is a positive's own rank, or all that lies between two of those.
    marks = np.unique(np.concatenate([rank[is_positive] for rank in ranks]))

    def count(rank: NDArray[np.float64]) -> Any:
        band = np.searchsorted(marks, rank) + np.searchsorted(marks, rank, "right")
        sides = (is_positive, ~is_positive)
        return sparse.hstack([_sums(first, band, s, 2 * len(marks) + 1) for s in sides], "csr")

    def unpack(totals: Totals) -> RankCounts:
        return RankCounts(*np.split(totals, 2, axis=1))

    return Tally([count(rank) for rank in ranks], unpack)


def tally_losses(runs: Sequence[Answers]) -> Tally:
    cell = np.zeros(len(runs[0].units), np.intp)

    def count(run: Answers) -> Any:
        return sparse.hstack([_sums(run, cell, run.losses, 1), _sums(run, cell, 1, 1)], "csr")

    return Tally([count(run) for run in runs], lambda totals: LossSums(*totals.T))


def _sums(run: Answers, cells: NDArray[np.intp], values: Any, size: int) -> Any:
    amounts = np.ones(len(cells)) * values
    return sparse.csr_array((amounts, (run.units, cells)), (run.units.max() + 1, size))
