"""The scores of some predictions, beside those of the baselines, under their names in a run."""

from collections.abc import Collection
from typing import NamedTuple

from textsweep.data.corpus import Split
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
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Matrix, Target


class ClassScore(NamedTuple):
    label: str
    precision: float
    recall: float
    f1: float
    support: int
    # Where they are among `Target.class_columns`:
    average_precision: float | None = None
    threshold: float | None = None


def class_scores(found: Predictions) -> list[ClassScore]:
    """For each class that occurs, is predicted, or is always scored."""
    if "classes" not in found.target.sections:
        return []
    counts = tally_classes([found]).whole()
    shares = [share(counts)[0] for share in (class_precisions, class_recalls, class_f1s)]
    columns = (counts.classes, *shares, counts.members[0].astype(int))
    scores = [ClassScore(*row) for row in zip(*(c.tolist() for c in columns), strict=True)]
    if not (found.target.class_columns and found.probabilities.size):
        by_label = {score.label: score for score in scores}
        return [by_label[label] for label in found.target.in_order(by_label)]
    return [
        score._replace(
            average_precision=class_average_precision(own).item() if score.support else None,
            threshold=(found.target.thresholds or {}).get(score.label),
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
    names = [name for name in found.target.metrics if name in scores]
    for name, (low, high) in intervals(found.paired, names).items() if names else ():
        scores = scores | {f"{name}_low": low, f"{name}_high": high}
    return scores


def scores_in_training(target: Target, rows: Split, scores: Matrix) -> dict[str, float]:
    """The metrics of a model that is still training, and so has no calibration or threshold."""
    scale, offset = target.uncalibrated
    chances = target.probabilities(scale * scores + offset)
    found = measure(Predictions.of(target.while_training(rows.labels, chances), chances, rows))
    if target.metric in found:
        found[metric_in_training(target)] = target.goodness(target.metric, found[target.metric])
    return found


def metric_in_training(target: Target) -> str:
    """Models keep the pass with the highest."""
    return f"minus_{target.metric}" if target.metric in target.lower_is_better else target.metric


def prefixed(prefix: str, scores: dict[str, float]) -> dict[str, float]:
    return {prefix + name: value for name, value in scores.items()}


def _with_baselines(found: Predictions) -> dict[str, float]:
    """Every example counts once, whatever its weight."""
    scores = measure(found) | {"p_chance": p_chance(found)}
    for name, answers in found.target.rivals(found.truth, found.probabilities).items():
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
