"""Scores predictions and their baselines, under the metric names that a run records."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from textsweep.data.corpus import Split
from textsweep.evaluation.baselines import extra_baselines
from textsweep.evaluation.chance import p_chance
from textsweep.evaluation.metrics import (
    class_average_precision,
    class_f1s,
    class_precisions,
    class_recalls,
    measure,
)
from textsweep.evaluation.resampling import intervals
from textsweep.evaluation.tallies import tally_classes, tally_label_ranks
from textsweep.evaluation.target_metrics import LOWER_IS_BETTER, metrics_of, signed_score
from textsweep.targets.arrays import Matrix
from textsweep.targets.levels import at_level
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target


class ClassScore(NamedTuple):
    """The scores of one class. `support` is the number of rows that truly have it."""

    label: str
    precision: float
    recall: float
    f1: float
    support: int
    # Only with several labels a text:
    average_precision: float | None = None
    threshold: float | None = None


def optional_class_columns(target: Target) -> Sequence[str]:
    """Return the fields of `ClassScore`, beyond the usual ones, that this target has."""
    has_thresholds = target.space.is_multilabel and target.has_probabilities
    return ("average_precision", "threshold") if has_thresholds else ()


def class_scores(predictions: Predictions) -> list[ClassScore]:
    """Score each class that occurs or is predicted, and with several labels a text, every label."""
    if not predictions.target.space.has_classes:
        return []
    counts = tally_classes([predictions]).whole()
    shares = [share(counts)[0] for share in (class_precisions, class_recalls, class_f1s)]
    columns = (counts.classes, *shares, counts.support[0].astype(int))
    scores = [ClassScore(*row) for row in zip(*(c.tolist() for c in columns), strict=True)]
    if not (predictions.target.space.is_multilabel and predictions.has_outputs):
        by_label = {score.label: score for score in scores}
        return [by_label[label] for label in predictions.target.space.in_order(by_label)]
    return [
        score._replace(
            average_precision=class_average_precision(rank_counts).item()
            if score.support
            else None,
            threshold=(predictions.target.rule.thresholds or {}).get(score.label),
        )
        for score, rank_counts in zip(scores, tally_label_ranks([predictions]).whole(), strict=True)
    ]


def scores_on_dev(held_out: Predictions) -> dict[str, float]:
    """Return the model's and the baselines' validation scores, with the prefix `dev/`."""
    return prefixed("dev/", _with_baselines(held_out) | _level_scores(held_out))


def scores_on_test(test: Predictions, leaked: Collection[int] = ()) -> dict[str, float]:
    """Return the model's and the baselines' test scores, with the prefix `test/`.

    The model's scores have intervals. If `leaked` lists any row positions, the model is also scored
    without those rows, under `test/leak_free_`.
    """
    scores = with_intervals(_with_baselines(test), test)
    scores |= _level_scores(test, has_intervals=True)
    if leaked:
        clean = test.take(row for row in range(len(test)) if row not in leaked)
        scores |= prefixed("leak_free_", with_intervals(measure(clean), clean))
    return prefixed("test/", scores)


def with_intervals(scores: dict[str, float], predictions: Predictions) -> dict[str, float]:
    """Return the scores with each metric's 95% interval added, as `<name>_low` and `_high`."""
    names = [name for name in metrics_of(predictions.target) if name in scores]
    for name, (low, high) in intervals(predictions.paired, names).items() if names else ():
        scores = scores | {f"{name}_low": low, f"{name}_high": high}
    return scores


def scores_in_training(target: Target, rows: Split, scores: Matrix) -> dict[str, float]:
    """Return the metrics of a model that is still training, and so is not calibrated or tuned."""
    scale, offset = target.link.uncalibrated
    outputs = target.link.outputs(scale * scores + offset)
    provisional = replace(target, rule=target.rule.provisional(rows.labels, outputs))
    metrics = measure(Predictions.of(provisional, outputs, rows))
    if target.rule.metric in metrics:
        metrics[metric_in_training(target)] = signed_score(
            target.rule.metric, metrics[target.rule.metric]
        )
    return metrics


def metric_in_training(target: Target) -> str:
    """Return the name of the score that picks a model's best epoch. Higher is always better."""
    return (
        f"minus_{target.rule.metric}"
        if target.rule.metric in LOWER_IS_BETTER
        else target.rule.metric
    )


def prefixed(prefix: str, scores: dict[str, float]) -> dict[str, float]:
    """Return the scores with `prefix` before each name."""
    return {prefix + name: value for name, value in scores.items()}


def _level_scores(predictions: Predictions, *, has_intervals: bool = False) -> dict[str, float]:
    """Score each coarse level of labels that are paths, under names such as `level1_accuracy`."""
    scores: dict[str, float] = {}
    for level in predictions.target.paths.levels:
        coarse = at_level(predictions, level)
        measured = measure(coarse, ["accuracy", "f1_macro"])
        measured = with_intervals(measured, coarse) if has_intervals else measured
        scores |= prefixed(f"level{level}_", measured)
    return scores


def _with_baselines(predictions: Predictions) -> dict[str, float]:
    """Score the model and its baselines. Every row counts once, whatever its weight."""
    scores = measure(predictions) | {"p_chance": p_chance(predictions)}
    for name, answers in extra_baselines(predictions).items():
        scores |= prefixed(f"{name}_", measure(predictions.instead(answers)))
    if (majority := predictions.majority) is None:
        return scores
    scores |= prefixed("majority_", measure(predictions.instead([majority] * len(predictions))))
    if predictions.looked_up:
        lookup_answers = [majority if label is None else label for label in predictions.looked_up]
        unseen = predictions.take(
            row for row, label in enumerate(predictions.looked_up) if label is None
        )
        scores |= prefixed("lookup_", measure(predictions.instead(lookup_answers)))
        scores |= prefixed("unseen_", measure(unseen) | {"rows": len(unseen)})
    return scores
