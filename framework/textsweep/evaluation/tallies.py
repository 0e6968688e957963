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
    """The counts of one or more runs on the same rows, kept for each unit."""

    matrices: list[Any]  # a (units, cells) matrix for each run, all with the same cells
    unpack: Callable[[Totals], Any]  # turns summed cells into named counts, such as ClassCounts

    def whole(self, run: int = 0) -> Any:
        """Return one run's counts, summed over all units."""
        return self.unpack(np.asarray(self.matrices[run].sum(axis=0))[None])


class ClassCounts(NamedTuple):
    """Confusion counts, with a column for each class that occurs or is predicted."""

    hits: Totals  # true positives
    predicted: Totals  # rows that are predicted to be of the class
    support: Totals  # rows that truly are of the class (its support)
    classes: NDArray[np.str_]
    positive: str


class RankCounts(NamedTuple):
    """Counts for ranking metrics, with a column for each band of scores, highest first."""

    positives: Totals
    negatives: Totals
    hits: Totals  # the positives in this band and above
    flagged: Totals  # all rows in this band and above


class RowSums(NamedTuple):
    """The sum of a per-row value, and the number of rows, for each sample."""

    total: NDArray[np.float64]
    rows: NDArray[np.float64]


class Moments(NamedTuple):
    """Means over the rows, of the true values, the predicted, and their differences."""

    true: NDArray[np.float64]
    predicted: NDArray[np.float64]
    true_squared: NDArray[np.float64]
    predicted_squared: NDArray[np.float64]
    distance: NDArray[np.float64]
    distance_squared: NDArray[np.float64]


def tally_classes(runs: Sequence[Predictions]) -> Tally:
    """Count each class's true positives, predictions and support. Unpacks to `ClassCounts`."""
    first, classes = runs[0], _classes(runs)
    is_true = _indicators(first.truth, classes)
    by_unit = _sum_by_unit(first, np.arange(len(first)), 1, len(first))

    def count(run: Predictions) -> Any:
        is_predicted = _indicators(_scored_labels(run), classes)
        return by_unit @ sparse.hstack(
            [is_true * is_predicted, is_predicted, is_true], format="csr"
        )

    def unpack(totals: Totals) -> ClassCounts:
        hits, predicted, support = np.split(totals, 3, axis=1)
        return ClassCounts(
            hits, predicted, support, np.array(classes), first.target.rule.positive or ""
        )

    return Tally([count(run) for run in runs], unpack)


def tally_ranks(runs: Sequence[Predictions]) -> Tally:
    """Count rows by their score for the positive class. Unpacks to `RankCounts`."""
    first, positive = runs[0], runs[0].target.rule.positive or ""
    scores = [run.with_labels([positive]).outputs[:, 0] for run in runs]
    return _tally_score_bands(first, np.array([label == positive for label in first.truth]), scores)


def tally_label_ranks(runs: Sequence[Predictions]) -> Tally:
    """Count rows by their score for each label. Unpacks to a `RankCounts` for each label.

    The rows that rank below a label's last positive are left out.
    """
    first, classes = runs[0], _classes(runs)
    scores = [run.with_labels(classes).outputs for run in runs]
    by_label = [
        _tally_score_bands(
            first, has_label, [run_scores[:, column] for run_scores in scores], to_the_end=False
        )
        for column, has_label in enumerate(
            _indicators(first.truth, classes).astype(bool).toarray().T
        )
    ]
    cuts = np.cumsum([tally.matrices[0].shape[1] for tally in by_label])[:-1]

    def unpack(totals: Totals) -> list[RankCounts]:
        return [_rank_counts(part) for part in np.split(totals, cuts, axis=1)]

    by_run = zip(*(tally.matrices for tally in by_label), strict=True)
    return Tally([sparse.hstack(matrices, "csr") for matrices in by_run], unpack)


def tally_losses(runs: Sequence[Predictions]) -> Tally:
    """Sum the rows' log losses. Unpacks to `RowSums`."""
    likelihoods = (run.target.rule.likelihoods(run.truth, run.outputs) for run in runs)
    return _row_sums(runs[0], [-np.log(values.clip(1e-15)).mean(axis=1) for values in likelihoods])


def tally_matches(runs: Sequence[Predictions]) -> Tally:
    """Count the rows whose prediction is entirely correct. Unpacks to `RowSums`."""
    return _row_sums(runs[0], [run.right for run in runs])


def tally_in_range(runs: Sequence[Predictions]) -> Tally:
    """Count the rows whose prediction interval holds the true number.

    This is separate from `tally_matches` so that it can be marked as needing a model's outputs:
    baselines have no prediction interval.
    """
    return tally_matches(runs)


def tally_top_three(runs: Sequence[Predictions]) -> Tally:
    """Count the rows whose true class is among the three likeliest. Unpacks to `RowSums`."""

    def is_in_top_three(run: Predictions) -> Any:
        likeliest = np.argsort(-run.outputs, axis=1, kind="stable")[:, :3]
        return np.take_along_axis(run.target.space.indicators(run.truth), likeliest, 1).any(axis=1)

    return _row_sums(runs[0], list(map(is_in_top_three, runs)))


def tally_costs(runs: Sequence[Predictions]) -> Tally:
    """Sum the costs of the predictions. Unpacks to `RowSums`."""
    return _row_sums(
        runs[0], [costs_of(runs[0].target.rule.costs, run.truth, run.scored) for run in runs]
    )


def tally_values(runs: Sequence[Predictions]) -> Tally:
    """Sum the true and predicted values, their squares and errors. Unpacks to `Moments`."""
    return _moments(runs, runs[0].target.space.values)


def tally_grade_ranks(runs: Sequence[Predictions]) -> Tally:
    """Tally the `Moments` of the grades' positions in their order, which are evenly spaced."""
    return _moments(runs, runs[0].target.space.ranks)


def tally_value_ranks(runs: Sequence[Predictions]) -> Tally:
    """Tally the `Moments` of the values' ranks. A resample keeps the ranks of the full split."""
    return _moments(runs, lambda labels: stats.rankdata(runs[0].target.space.values(labels)))


def _moments(runs: Sequence[Predictions], values: Callable[[Sequence[Prediction]], Any]) -> Tally:
    first, true = runs[0], values(runs[0].truth)
    by_unit = _sum_by_unit(first, np.arange(len(first)), 1, len(first))

    def count(run: Predictions) -> Any:
        # Centring avoids a loss of precision in the squares.
        x, y = true - true.mean(), values(run.scored) - true.mean()
        return sparse.csr_array(
            by_unit @ np.stack([x, y, x**2, y**2, abs(x - y), (x - y) ** 2, x**0], 1)
        )

    return Tally(
        list(map(count, runs)), lambda totals: Moments(*(totals[:, :-1] / totals[:, -1:]).T)
    )


def _scored_labels(run: Predictions) -> Sequence[Label]:
    return run.target.space.as_labels(run.scored)


def _classes(runs: Sequence[Predictions]) -> list[str]:
    labels = set(runs[0].truth).union(*map(_scored_labels, runs))
    # Each of several labels is scored even if no row has it or gets it.
    always = (run.target.labels for run in runs if run.target.space.is_multilabel)
    return sorted(set[str]().union(*always, *map(names_in, labels)))


def _indicators(labels: Sequence[Label], classes: Sequence[str]) -> Any:
    """Return a sparse (rows, classes) matrix, with 1 where a row has a class."""
    column, distinct = {name: index for index, name in enumerate(classes)}, dict.fromkeys(labels)
    cells = [(row, column[name]) for row, label in enumerate(distinct) for name in names_in(label)]
    coordinates = tuple(np.array(cells, np.intp).reshape(-1, 2).T)
    shape = len(distinct), len(classes)
    return sparse.csr_array((np.ones(len(cells)), coordinates), shape)[numbered(labels)]


def _tally_score_bands(
    first: Predictions,
    is_positive: NDArray[np.bool_],
    scores: Sequence[Any],
    to_the_end: bool = True,
) -> Tally:
    """Count the positive and negative rows in each band of scores, for each run's `scores`.

    Unless `to_the_end` is set, the rows below the last positive are left out.
    """
    # Convert scores to ranks, so that different runs are on one scale.
    ranks = [stats.rankdata(-run_scores) for run_scores in scores]
    # A band is either the rank of a positive row, or all ranks between two such ranks.
    positive_ranks = np.unique(np.concatenate([rank[is_positive] for rank in ranks]))

    bands = [
        np.searchsorted(positive_ranks, rank) + np.searchsorted(positive_ranks, rank, "right")
        for rank in ranks
    ]
    used_bands = np.unique(np.concatenate(bands))

    def count(band: NDArray[np.intp]) -> Any:
        sides = (is_positive, ~is_positive & (to_the_end | (band < 2 * len(positive_ranks))))
        cells = np.searchsorted(used_bands, band)
        matrix = sparse.hstack(
            [_sum_by_unit(first, cells, side, len(used_bands)) for side in sides], "csr"
        )
        matrix.eliminate_zeros()
        return matrix

    return Tally(list(map(count, bands)), _rank_counts)


def _rank_counts(totals: Totals) -> RankCounts:
    positives, negatives = np.split(totals, 2, axis=1)
    return RankCounts(positives, negatives, positives.cumsum(1), (positives + negatives).cumsum(1))


def _row_sums(first: Predictions, values: Sequence[Any]) -> Tally:
    cell = np.zeros(len(first.units), np.intp)
    rows = _sum_by_unit(first, cell, 1, 1)
    matrices = [
        sparse.hstack([_sum_by_unit(first, cell, run_values, 1), rows], "csr")
        for run_values in values
    ]
    return Tally(matrices, lambda totals: RowSums(*totals.T))


def _sum_by_unit(run: Predictions, cells: NDArray[np.intp], values: Any, size: int) -> Any:
    """Sum each row's value into its unit and cell of a sparse (units, `size`) matrix."""
    amounts = np.ones(len(cells)) * values
    return sparse.csr_array((amounts, (run.units, cells)), (run.units.max() + 1, size))
