"""The scores of some predictions, beside those of the baselines, under their names in a run."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from textsweep.data.corpus import Split
from textsweep.evaluation.baselines import simpler_answers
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
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target


class ClassScore(NamedTuple):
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
    return ("average_precision", "threshold") if target.space.is_multilabel else ()


def class_scores(found: Predictions) -> list[ClassScore]:
    """For each class that occurs, is predicted, or is always scored."""
    if not found.target.space.has_classes:
        return []
    counts = tally_classes([found]).whole()
    shares = [share(counts)[0] for share in (class_precisions, class_recalls, class_f1s)]
    columns = (counts.classes, *shares, counts.members[0].astype(int))
    scores = [ClassScore(*row) for row in zip(*(c.tolist() for c in columns), strict=True)]
    if not (found.target.space.is_multilabel and found.outputs.size):
        by_label = {score.label: score for score in scores}
        return [by_label[label] for label in found.target.space.in_order(by_label)]
    return [
        score._replace(
            average_precision=class_average_precision(own).item() if score.support else None,
            threshold=(found.target.rule.thresholds or {}).get(score.label),
        )
        for score, own in zip(scores, tally_label_ranks([found]).whole(), strict=True)
    ]


def scores_on_dev(held_out: Predictions) -> dict[str, float]:
    return prefixed("dev/", _with_baselines(held_out))


def scores_on_test(test: Predictions, leaked: Collection[int] = ()) -> dict[str, float]:
    """With their intervals, and again without the rows that leak."""
    scores = with_intervals(_with_baselines(test), test)
    if leaked:
        clean = test.take(row for row in range(len(test)) if row not in leaked)
        scores |= prefixed("leak_free_", with_intervals(measure(clean), clean))
    return prefixed("test/", scores)


def with_intervals(scores: dict[str, float], found: Predictions) -> dict[str, float]:
    names = [name for name in metrics_of(found.target) if name in scores]
    for name, (low, high) in intervals(found.paired, names).items() if names else ():
        scores = scores | {f"{name}_low": low, f"{name}_high": high}
    return scores


def scores_in_training(target: Target, rows: Split, scores: Matrix) -> dict[str, float]:
    """The metrics of a model that is still training, and so has no calibration or threshold."""
    scale, offset = target.link.uncalibrated
    chances = target.link.outputs(scale * scores + offset)
    provisional = replace(target, rule=target.rule.provisional(rows.labels, chances))
    found = measure(Predictions.of(provisional, chances, rows))
    if target.rule.metric in found:
        found[metric_in_training(target)] = signed_score(
            target.rule.metric, found[target.rule.metric]
        )
    return found


def metric_in_training(target: Target) -> str:
    """Models keep the pass with the highest."""
    return (
        f"minus_{target.rule.metric}"
        if target.rule.metric in LOWER_IS_BETTER
        else target.rule.metric
    )


def prefixed(prefix: str, scores: dict[str, float]) -> dict[str, float]:
    return {prefix + name: value for name, value in scores.items()}


def _with_baselines(found: Predictions) -> dict[str, float]:
    """Every example counts once, whatever its weight."""
    scores = measure(found) | {"p_chance": p_chance(found)}
    for name, answers in simpler_answers(found).items():
        scores |= prefixed(f"{name}_", measure(found.instead(answers)))
    if (majority := found.majority) is None:
        return scores
    scores |= prefixed("majority_", measure(found.instead([majority] * len(found))))
    if found.looked_up:
        remembered = [majority if label is None else label for label in found.looked_up]
        unseen = found.take(row for row, label in enumerate(found.looked_up) if label is None)
        scores |= prefixed("lookup_", measure(found.instead(remembered)))
        scores |= prefixed("unseen_", measure(unseen) | {"rows": len(unseen)})
    return scores
