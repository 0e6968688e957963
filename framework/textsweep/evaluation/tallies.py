"""Every metric as a function of sums over units, so that a resample costs one matrix product.

A tally is a sparse (units, cells) matrix. A measure turns rows of summed cells into metrics.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats

from textsweep.evaluation.answers import Answers

Totals = NDArray[np.float64]  # (resamples, cells)
Measure = Callable[[Totals], dict[str, Any]]
Tallied = tuple[list[Any], Measure]  # a tally for each run, over the same cells

RANKING_METRICS = ("roc_auc", "average_precision", "break_even")


def label_tallies(runs: Sequence[Answers]) -> Tallied:
    """For each class: hits, claims and members."""
    first = runs[0]
    classes = np.unique(np.concatenate([first.truth, *(run.predicted for run in runs)]))
    size, truth = len(classes), np.searchsorted(classes, first.truth)

    def tally(run: Answers) -> Any:
        predicted = np.searchsorted(classes, run.predicted)
        parts = ((truth, truth == predicted), (predicted, 1), (truth, 1))
        return sparse.hstack([_sums(first, at, hit, size) for at, hit in parts], format="csr")

    return [tally(run) for run in runs], partial(_label_measure, classes == first.positive)


def ranking_tallies(runs: Sequence[Answers]) -> Tallied:
    """For each band of scores, from the highest down: positives and negatives."""
    first = runs[0]
    is_positive = first.truth == first.positive
    # As ranks, so that the scores of different runs are on one scale.
    ranks = [stats.rankdata(-run.scores) for run in runs]
    # A band is a positive's own rank, or all that lies between two of those.
    marks = np.unique(np.concatenate([rank[is_positive] for rank in ranks]))

    def tally(rank: NDArray[np.float64]) -> Any:
        band = np.searchsorted(marks, rank) + np.searchsorted(marks, rank, "right")
        sides = (is_positive, ~is_positive)
        return sparse.hstack([_sums(first, band, s, 2 * len(marks) + 1) for s in sides], "csr")

    return [tally(rank) for rank in ranks], _ranking_measure


def loss_tallies(runs: Sequence[Answers]) -> Tallied:
    cell = np.zeros(len(runs[0].units), np.intp)
    tallies = [sparse.hstack([_sums(r, cell, v, 1) for v in (r.losses, 1)], "csr") for r in runs]
    return tallies, lambda totals: {"log_loss": totals[:, 0] / totals[:, 1]}


def _sums(run: Answers, cells: NDArray[np.intp], values: Any, size: int) -> Any:
    amounts = np.ones(len(cells)) * values
    return sparse.csr_array((amounts, (run.units, cells)), (run.units.max() + 1, size))


def _label_measure(is_positive: NDArray[np.bool_], totals: Totals) -> dict[str, Any]:
    hits, claims, members = np.split(totals, 3, axis=1)
    shares = {
        "precision": _share(hits, claims),
        "recall": _share(hits, members),
        "f1": _share(2 * hits, claims + members),
    }
    return {
        "accuracy": hits.sum(1) / members.sum(1),
        "balanced_accuracy": shares["recall"].sum(1) / (members > 0).sum(1),
        "f1_macro": shares["f1"].sum(1) / (claims + members > 1e-9).sum(1),
        **{name: share[:, is_positive].sum(1) for name, share in shares.items()},
    }


def _ranking_measure(totals: Totals) -> dict[str, Any]:
    positives, negatives = np.split(totals, 2, axis=1)
    sizes, found = positives + negatives, positives.cumsum(1)
    flagged = sizes.cumsum(1)
    # A resample without both classes has no score.
    wanted = np.where((found[:, -1] > 0) & negatives.any(1), found[:, -1], np.nan)
    taken = np.clip(wanted[:, None] - (flagged - sizes), 0, sizes)
    return {
        "roc_auc": (negatives * (found - positives / 2)).sum(1) / wanted / negatives.sum(1),
        "average_precision": (positives * _share(found, flagged)).sum(1) / wanted,
        "break_even": (taken * _share(positives, sizes)).sum(1) / wanted,
    }


def _share(part: Totals, whole: Totals) -> Totals:
    return np.asarray(part / whole.clip(1e-9))
