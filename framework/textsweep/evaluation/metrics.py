"""Every metric, defined once. A score, its interval and its paired test all use that formula.

A formula takes the counts of several samples and gives a value for each, or NaN where the metric
is undefined.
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
    tally_in_range,
    tally_label_ranks,
    tally_losses,
    tally_matches,
    tally_places,
    tally_ranks,
    tally_top_three,
    tally_value_ranks,
    tally_values,
)
from textsweep.evaluation.target_metrics import metrics_of
from textsweep.targets.arrays import Values
from textsweep.targets.predictions import Predictions


class Definition(NamedTuple):
    tally: Callable[[Sequence[Predictions]], Tally]
    formula: Callable[[Any], Values]
    # Of a share: about how many rows it is a share of, from the counts of the whole split.
    evidence: Callable[[Any], float] | None = None


def definition(name: str, found: Predictions) -> Definition:
    if name == "average_precision" and found.target.space.is_multilabel:
        return FORMULAS["mean_average_precision"]
    return FORMULAS[name]


def needs_probabilities(name: str, found: Predictions) -> bool:
    return definition(name, found).tally in _OF_PROBABILITIES


def measure(found: Predictions, names: Iterable[str] | None = None) -> dict[str, float]:
    """The named metrics, or else all of its target's. One that is undefined here is absent."""
    if not len(found):
        return {}
    found = replace(found, known_units=np.zeros(len(found), np.intp))  # they make no difference
    definitions = {name: definition(name, found) for name in names or metrics_of(found.target)}
    if not found.outputs.size:
        definitions = {n: d for n, d in definitions.items() if not needs_probabilities(n, found)}
    counts = {kind: kind([found]).whole() for kind in {d.tally for d in definitions.values()}}
    values = {name: float(d.formula(counts[d.tally])[0]) for name, d in definitions.items()}
    return {name: value for name, value in values.items() if not np.isnan(value)}


def class_precisions(counts: ClassCounts) -> Totals:
    return _share(counts.hits, counts.claims)


def class_recalls(counts: ClassCounts) -> Totals:
    return _share(counts.hits, counts.members)


def class_f1s(counts: ClassCounts) -> Totals:
    return _share(2 * counts.hits, counts.claims + counts.members)


def class_average_precision(counts: RankCounts) -> Values:
    """NaN for a sample with no positive row."""
    precisions = _share(counts.hits, counts.flagged)
    return _summed_product(counts.positives, precisions) / _unless_zero(counts.hits[:, -1])


def _accuracy(counts: ClassCounts) -> Values:
    return np.asarray(counts.hits.sum(1) / counts.members.sum(1))


def _balanced_accuracy(counts: ClassCounts) -> Values:
    return np.asarray(class_recalls(counts).sum(1) / (counts.members > 0).sum(1))


def _f1_macro(counts: ClassCounts) -> Values:
    """Over the classes that occur or are predicted."""
    present = (counts.claims + counts.members > 1e-9).sum(1)
    return np.asarray(class_f1s(counts).sum(1) / _unless_zero(present))


def _micro(by_class: Callable[[ClassCounts], Totals]) -> Callable[[ClassCounts], Values]:
    """With the counts of all labels pooled."""

    def formula(counts: ClassCounts) -> Values:
        hits, claims, members = (part.sum(1) for part in counts[:3])
        return by_class(counts._replace(hits=hits, claims=claims, members=members))

    return formula


def _of_positive(by_class: Callable[[ClassCounts], Totals]) -> Callable[[ClassCounts], Values]:
    return lambda counts: by_class(counts)[:, counts.classes == counts.positive].sum(1)


def _roc_auc(counts: RankCounts) -> Values:
    ties = _summed_product(counts.negatives, counts.positives)  # each counts as half
    in_order = _summed_product(counts.negatives, counts.hits) - ties / 2
    return in_order / (_positive_rows(counts) * _negative_rows(counts))


def _average_precision(counts: RankCounts) -> Values:
    return np.where(np.isnan(_positive_rows(counts)), np.nan, class_average_precision(counts))


def _mean_average_precision(by_label: Sequence[RankCounts]) -> Values:
    """Over the labels that occur."""
    values = np.array([class_average_precision(counts) for counts in by_label])
    return np.asarray(np.nansum(values, axis=0) / _unless_zero((~np.isnan(values)).sum(axis=0)))


def _break_even(counts: RankCounts) -> Values:
    """Precision, equal to recall, when as many are flagged as are positive. Ties share alike."""
    wanted = _positive_rows(counts)
    last_band = np.arange(len(wanted)), (counts.flagged < wanted[:, None]).sum(1)
    positives, negatives, hits, flagged = (part[last_band] for part in counts)
    hits_past_the_cut = (flagged - wanted) * _share(positives, positives + negatives)
    return np.asarray((hits - hits_past_the_cut) / wanted)


def _row_mean(sums: RowSums) -> Values:
    return sums.total / sums.rows


def _variances(means: Moments) -> list[Values]:
    """Of the true values and of the predicted. Rounding alone does not make one vary."""
    pairs = (means.true, means.true_squared), (means.given, means.given_squared)
    return [np.where(m2 - m**2 > 1e-10 * m2, m2 - m**2, 0) for m, m2 in pairs]


def _kappa(means: Moments) -> Values:
    """Cohen's, with quadratic weights."""
    by_chance = sum(_variances(means)) + (means.true - means.given) ** 2
    return np.asarray(1 - means.distance_squared / _unless_zero(by_chance))


def _pearson(means: Moments) -> Values:
    true, given = _variances(means)
    covariance = (true + given + (means.true - means.given) ** 2 - means.distance_squared) / 2
    return np.asarray(covariance / np.sqrt(np.where(true * given > 0, true * given, np.nan)))


def _unless_zero(amounts: Any) -> Values:
    return np.where(amounts > 1e-9, amounts, np.nan)


def _positive_rows(counts: RankCounts) -> Values:
    """NaN for a sample without both classes, which has no ranking to score."""
    return np.where(_negative_rows(counts) > 1e-6, _unless_zero(counts.hits[:, -1]), np.nan)


def _negative_rows(counts: RankCounts) -> Values:
    return counts.flagged[:, -1] - counts.hits[:, -1]


def _summed_product(first: Totals, second: Totals) -> Values:
    """For each sample."""
    return np.asarray(np.einsum("ij,ij->i", first, second))


def _share(part: Totals, whole: Totals) -> Totals:
    """A share of nothing is zero."""
    return np.asarray(part / whole.clip(1e-9))


def _rows_in(
    part: Callable[[ClassCounts], Totals], *, of_positive: bool = False
) -> Callable[[ClassCounts], float]:
    return lambda counts: float((_of_positive(part)(counts) if of_positive else part(counts)).sum())


def _members(counts: ClassCounts) -> Totals:
    return counts.members


def _claims(counts: ClassCounts) -> Totals:
    return counts.claims


def _f1_rows(counts: ClassCounts) -> Totals:
    return (counts.claims + counts.members) / 2


def _rows_in_a_mean(sizes: Iterable[float]) -> float:
    """A mean over classes is as steady as one share of this many rows."""
    present = np.array([size for size in sizes if size > 0])
    return float(len(present) ** 2 / (1 / present).sum()) if len(present) else 0.0


def _class_rows(counts: ClassCounts) -> float:
    return _rows_in_a_mean(counts.members[0])


def _label_rows(by_label: Sequence[RankCounts]) -> float:
    return _rows_in_a_mean(counts.positives.sum() for counts in by_label)


def _rarer_side(counts: RankCounts) -> float:
    return float(min(counts.positives.sum(), counts.negatives.sum()))


FORMULAS = {
    "accuracy": Definition(tally_classes, _accuracy, _rows_in(_members)),
    "balanced_accuracy": Definition(tally_classes, _balanced_accuracy, _class_rows),
    "f1_macro": Definition(tally_classes, _f1_macro, _class_rows),
    "f1": Definition(tally_classes, _of_positive(class_f1s), _rows_in(_f1_rows, of_positive=True)),
    "precision": Definition(
        tally_classes, _of_positive(class_precisions), _rows_in(_claims, of_positive=True)
    ),
    "recall": Definition(
        tally_classes, _of_positive(class_recalls), _rows_in(_members, of_positive=True)
    ),
    "roc_auc": Definition(tally_ranks, _roc_auc, _rarer_side),
    "average_precision": Definition(tally_ranks, _average_precision, _rarer_side),
    "break_even": Definition(tally_ranks, _break_even, _rarer_side),
    "f1_micro": Definition(tally_classes, _micro(class_f1s), _rows_in(_f1_rows)),
    "precision_micro": Definition(tally_classes, _micro(class_precisions), _rows_in(_claims)),
    "recall_micro": Definition(tally_classes, _micro(class_recalls), _rows_in(_members)),
    "mean_average_precision": Definition(tally_label_ranks, _mean_average_precision, _label_rows),
    "exact_match": Definition(tally_matches, _row_mean, lambda sums: float(sums.rows[0])),
    "log_loss": Definition(tally_losses, _row_mean),
    "top3_accuracy": Definition(tally_top_three, _row_mean, lambda sums: float(sums.rows[0])),
    "cost": Definition(tally_costs, _row_mean),
    "mae": Definition(tally_values, lambda means: means.distance),
    "rmse": Definition(tally_values, lambda means: np.sqrt(means.distance_squared)),
    "pearson": Definition(tally_values, _pearson),
    "spearman": Definition(tally_value_ranks, _pearson),
    "kappa": Definition(tally_places, _kappa),
    "in_range": Definition(tally_in_range, _row_mean, lambda sums: float(sums.rows[0])),
}
# The others need only decisions.
_OF_PROBABILITIES = (tally_ranks, tally_label_ranks, tally_losses, tally_top_three, tally_in_range)
