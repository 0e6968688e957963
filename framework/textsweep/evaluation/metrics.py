"""Every metric, defined once. A score, its interval and its paired test all use that formula.

A formula takes the counts of several samples (see `tallies.py`) and returns a value for each
sample, or NaN where the metric is undefined. A metric that models are chosen by must give a
constant answer a number, such as 0: with NaN there would be no baseline to beat.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from textsweep.evaluation.tallies import (
    ClassCounts,
    Moments,
    RankCounts,
    RowSums,
    Tally,
    Totals,
    tally_classes,
    tally_costs,
    tally_grade_ranks,
    tally_in_range,
    tally_label_ranks,
    tally_losses,
    tally_matches,
    tally_ranks,
    tally_top_three,
    tally_value_ranks,
    tally_values,
)
from textsweep.evaluation.target_metrics import metrics_of
from textsweep.targets.arrays import Values
from textsweep.targets.predictions import Predictions


class Definition(NamedTuple):
    """How a metric is computed.

    Attributes:
        tally: Counts what the metric needs, for each unit of each run.
        formula: Computes the metric from those counts, for each sample.
        sample_size: Give this only for a proportion, whose interval is kept within 0 and 1. It
            returns the approximate sample size from the counts of the whole split.
        bounds: For any other metric, the lowest and highest values that it can take.
    """

    tally: Callable[[Sequence[Predictions]], Tally]
    formula: Callable[[Any], Values]
    sample_size: Callable[[Any], float] | None = None
    bounds: tuple[float, float] = (-np.inf, np.inf)


def definition(name: str, predictions: Predictions) -> Definition:
    """Return a metric's definition. With several labels a text, average precision is a mean."""
    if name == "average_precision" and predictions.target.space.is_multilabel:
        return FORMULAS["mean_average_precision"]
    return FORMULAS[name]


def needs_probabilities(name: str) -> bool:
    """Return whether a metric needs the model's outputs, and not only its predicted labels."""
    return FORMULAS[name].tally in _PROBABILITY_TALLIES


def measure(predictions: Predictions, names: Iterable[str] | None = None) -> dict[str, float]:
    """Return the named metrics, or by default all metrics of the target.

    A metric that is undefined for these predictions is left out.
    """
    if not len(predictions):
        return {}
    # Units do not affect a score, so all rows are put in one.
    predictions = replace(predictions, known_units=np.zeros(len(predictions), np.intp))
    definitions = {
        name: definition(name, predictions) for name in names or metrics_of(predictions.target)
    }
    if not predictions.has_outputs:
        definitions = {n: d for n, d in definitions.items() if not needs_probabilities(n)}
    counts = {
        tally_function: tally_function([predictions]).whole()
        for tally_function in {d.tally for d in definitions.values()}
    }
    values = {name: float(d.formula(counts[d.tally])[0]) for name, d in definitions.items()}
    return {name: value for name, value in values.items() if not np.isnan(value)}


def class_precisions(counts: ClassCounts) -> Totals:
    """Return the precision of each class, as (samples, classes)."""
    return _ratio(counts.hits, counts.predicted)


def class_recalls(counts: ClassCounts) -> Totals:
    """Return the recall of each class, as (samples, classes)."""
    return _ratio(counts.hits, counts.support)


def class_f1s(counts: ClassCounts) -> Totals:
    """Return the F1 of each class, as (samples, classes)."""
    return _ratio(2 * counts.hits, counts.predicted + counts.support)


def class_average_precision(counts: RankCounts) -> Values:
    """Return one class's average precision in each sample, or NaN if it has no positive row."""
    precisions = _ratio(counts.hits, counts.flagged)
    return _row_dot(counts.positives, precisions) / _nan_if_zero(counts.hits[:, -1])


def _accuracy(counts: ClassCounts) -> Values:
    return np.asarray(counts.hits.sum(1) / counts.support.sum(1))


def _balanced_accuracy(counts: ClassCounts) -> Values:
    return np.asarray(class_recalls(counts).sum(1) / (counts.support > 0).sum(1))


def _f1_macro(counts: ClassCounts) -> Values:
    """Return the mean F1 of the classes that occur or are predicted."""
    present = (counts.predicted + counts.support > 1e-9).sum(1)
    return np.asarray(class_f1s(counts).sum(1) / _nan_if_zero(present))


def _micro(by_class: Callable[[ClassCounts], Totals]) -> Callable[[ClassCounts], Values]:
    """Return the micro-averaged form of a per-class formula, which pools all labels' counts."""

    def formula(counts: ClassCounts) -> Values:
        hits, predicted, support = (part.sum(1) for part in counts[:3])
        return by_class(counts._replace(hits=hits, predicted=predicted, support=support))

    return formula


def _of_positive(by_class: Callable[[ClassCounts], Totals]) -> Callable[[ClassCounts], Values]:
    return lambda counts: by_class(counts)[:, counts.classes == counts.positive].sum(1)


def _roc_auc(counts: RankCounts) -> Values:
    ties = _row_dot(counts.negatives, counts.positives)  # each counts as half
    in_order = _row_dot(counts.negatives, counts.hits) - ties / 2
    return in_order / (_positive_rows(counts) * _negative_rows(counts))


def _average_precision(counts: RankCounts) -> Values:
    return np.where(np.isnan(_positive_rows(counts)), np.nan, class_average_precision(counts))


def _mean_average_precision(by_label: Sequence[RankCounts]) -> Values:
    """Return the mean of the average precisions of the labels that occur."""
    values = np.array([class_average_precision(counts) for counts in by_label])
    return np.asarray(np.nansum(values, axis=0) / _nan_if_zero((~np.isnan(values)).sum(axis=0)))


def _break_even(counts: RankCounts) -> Values:
    """Return the precision, equal to the recall, when as many rows are flagged as are positive.

    Rows that tie at the cut-off count in proportion.
    """
    positive_count = _positive_rows(counts)
    last_band = np.arange(len(positive_count)), (counts.flagged < positive_count[:, None]).sum(1)
    positives, negatives, hits, flagged = (part[last_band] for part in counts)
    hits_past_the_cut = (flagged - positive_count) * _ratio(positives, positives + negatives)
    return np.asarray((hits - hits_past_the_cut) / positive_count)


def _row_mean(sums: RowSums) -> Values:
    return sums.total / sums.rows


def _variances(means: Moments) -> list[Values]:
    """Return the variances of the true and the predicted values. Rounding error counts as 0."""
    pairs = (means.true, means.true_squared), (means.predicted, means.predicted_squared)
    return [np.where(m2 - m**2 > 1e-10 * m2, m2 - m**2, 0) for m, m2 in pairs]


def _kappa(means: Moments) -> Values:
    """Return Cohen's kappa with quadratic weights."""
    chance_disagreement = sum(_variances(means)) + (means.true - means.predicted) ** 2
    return np.asarray(1 - means.distance_squared / _nan_if_zero(chance_disagreement))


def _pearson(means: Moments) -> Values:
    true_variance, predicted_variance = _variances(means)
    covariance = (
        true_variance
        + predicted_variance
        + (means.true - means.predicted) ** 2
        - means.distance_squared
    ) / 2
    return np.asarray(
        covariance
        / np.sqrt(
            np.where(
                true_variance * predicted_variance > 0, true_variance * predicted_variance, np.nan
            )
        )
    )


def _nan_if_zero(amounts: Any) -> Values:
    return np.where(amounts > 1e-9, amounts, np.nan)


def _positive_rows(counts: RankCounts) -> Values:
    """Count the positives, or return NaN for a sample that lacks either class and so a ranking."""
    return np.where(_negative_rows(counts) > 1e-6, _nan_if_zero(counts.hits[:, -1]), np.nan)


def _negative_rows(counts: RankCounts) -> Values:
    return counts.flagged[:, -1] - counts.hits[:, -1]


def _row_dot(first: Totals, second: Totals) -> Values:
    """Return the dot product of the two arrays' rows, for each sample."""
    return np.asarray(np.einsum("ij,ij->i", first, second))


def _ratio(part: Totals, whole: Totals) -> Totals:
    """Return `part / whole`, or 0 where both are 0."""
    return np.asarray(part / whole.clip(1e-9))


def _sample_size(
    part: Callable[[ClassCounts], Totals], *, of_positive: bool = False
) -> Callable[[ClassCounts], float]:
    """Return a function that sums `part` over all classes, or takes the positive class's."""
    return lambda counts: float((_of_positive(part)(counts) if of_positive else part(counts)).sum())


def _support(counts: ClassCounts) -> Totals:
    return counts.support


def _predicted_counts(counts: ClassCounts) -> Totals:
    return counts.predicted


def _f1_sample_sizes(counts: ClassCounts) -> Totals:
    return (counts.predicted + counts.support) / 2


def _macro_sample_size(sizes: Iterable[float]) -> float:
    """Return the size of one sample whose proportion has the variance of a mean over classes."""
    present = np.array([size for size in sizes if size > 0])
    return float(len(present) ** 2 / (1 / present).sum()) if len(present) else 0.0


def _class_sample_size(counts: ClassCounts) -> float:
    return _macro_sample_size(counts.support[0])


def _label_sample_size(by_label: Sequence[RankCounts]) -> float:
    return _macro_sample_size(counts.positives.sum() for counts in by_label)


def _minority_count(counts: RankCounts) -> float:
    return float(min(counts.positives.sum(), counts.negatives.sum()))


_ERROR, _CORRELATION = (0, np.inf), (-1, 1)  # their bounds
FORMULAS = {
    "accuracy": Definition(tally_classes, _accuracy, _sample_size(_support)),
    "balanced_accuracy": Definition(tally_classes, _balanced_accuracy, _class_sample_size),
    "f1_macro": Definition(tally_classes, _f1_macro, _class_sample_size),
    "f1": Definition(
        tally_classes, _of_positive(class_f1s), _sample_size(_f1_sample_sizes, of_positive=True)
    ),
    "precision": Definition(
        tally_classes,
        _of_positive(class_precisions),
        _sample_size(_predicted_counts, of_positive=True),
    ),
    "recall": Definition(
        tally_classes, _of_positive(class_recalls), _sample_size(_support, of_positive=True)
    ),
    "roc_auc": Definition(tally_ranks, _roc_auc, _minority_count),
    "average_precision": Definition(tally_ranks, _average_precision, _minority_count),
    "break_even": Definition(tally_ranks, _break_even, _minority_count),
    "f1_micro": Definition(tally_classes, _micro(class_f1s), _sample_size(_f1_sample_sizes)),
    "precision_micro": Definition(
        tally_classes, _micro(class_precisions), _sample_size(_predicted_counts)
    ),
    "recall_micro": Definition(tally_classes, _micro(class_recalls), _sample_size(_support)),
    "mean_average_precision": Definition(
        tally_label_ranks, _mean_average_precision, _label_sample_size
    ),
    "exact_match": Definition(tally_matches, _row_mean, lambda sums: float(sums.rows[0])),
    "log_loss": Definition(tally_losses, _row_mean, bounds=_ERROR),
    "top3_accuracy": Definition(tally_top_three, _row_mean, lambda sums: float(sums.rows[0])),
    "cost": Definition(tally_costs, _row_mean, bounds=_ERROR),
    "mae": Definition(tally_values, lambda means: means.distance, bounds=_ERROR),
    "rmse": Definition(tally_values, lambda means: np.sqrt(means.distance_squared), bounds=_ERROR),
    "pearson": Definition(tally_values, _pearson, bounds=_CORRELATION),
    "spearman": Definition(tally_value_ranks, _pearson, bounds=_CORRELATION),
    "kappa": Definition(tally_grade_ranks, _kappa, bounds=_CORRELATION),
    "in_range": Definition(tally_in_range, _row_mean, lambda sums: float(sums.rows[0])),
}
# The other tallies need only the predicted labels.
_PROBABILITY_TALLIES = (
    tally_ranks,
    tally_label_ranks,
    tally_losses,
    tally_top_three,
    tally_in_range,
)
