"""Selective prediction: scores a model that may abstain, on rows that may be off topic."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from textsweep.data.units import effective_sample_size
from textsweep.evaluation.resampling import binomial_interval, has_several_units
from textsweep.targets.arrays import Flags
from textsweep.targets.levels import confident_and_right
from textsweep.targets.precision_guarantees import (
    NEVER,
    answers_by_threshold,
    threshold_for_precision,
)
from textsweep.targets.predictions import Predictions, are_off_topic

_PRECISIONS = (0.8, 0.9, 0.95, 0.98, 0.99)


def abstention_scores(predictions: Predictions) -> dict[str, float]:
    """Return the coverage, the accuracy on answered rows, and any scores of off-topic detection."""
    answered, off_topic = (
        predictions.answered,
        are_off_topic(predictions.rows, predictions.off_topic),
    )
    # Each share is a pair of masks: the rows that it counts, and the rows that it is a share of.
    shares = {
        "coverage": (answered, answered | True),
        "answered_accuracy": (predictions.right, answered),
    }
    if predictions.level_thresholds:
        has_any_answer, is_right = confident_and_right(predictions)
        shares["any_level_coverage"] = has_any_answer, answered | True
        shares["any_level_accuracy"] = is_right, has_any_answer
    if off_topic.any():
        shares["off_topic_recall"] = ~answered, off_topic
        shares["off_topic_precision"] = off_topic, ~answered
    scores: dict[str, float] = {}
    for name, (flags, among) in shares.items():
        if among.any():
            share = float(flags[among].mean())
            scores[name] = share
            if has_several_units(predictions):
                low, high = binomial_interval(
                    share, effective_sample_size(predictions.units[among])
                )
                scores |= {f"{name}_low": low, f"{name}_high": high}
    if predictions.off_topic is not None:
        scores["off_topic_rows"] = int(off_topic.sum())
    if off_topic.any() and not off_topic.all():
        caught, sizes = (off_topic & ~answered).sum(), off_topic.sum() + (~answered).sum()
        u_statistic = stats.mannwhitneyu(
            predictions.confidence[~off_topic], predictions.confidence[off_topic]
        )[0]
        scores["off_topic_f1"] = float(2 * caught / sizes)
        scores["off_topic_auc"] = float(u_statistic / (off_topic.sum() * (~off_topic).sum()))
    return scores


class ClassAbstention(NamedTuple):
    """How one class fares when the model may abstain."""

    label: str
    rows: int  # rows that have this label
    answered: int  # how many of those rows are answered
    answers: int  # answered rows that are predicted to have this label
    correct: int  # how many of those predictions are correct
    is_rarely_answered: bool  # significantly under half as often as the texts are on average
    is_imprecise: bool  # its precision is significantly below the guaranteed precision


def abstention_by_class(answers: Predictions, precision: float | None) -> list[ClassAbstention]:
    """Score each class separately, since an overall precision can hide a class that misses it."""
    target, answered = answers.target, answers.answered
    has_label = target.space.indicators(answers.truth)
    is_predicted = target.space.indicators(answers.predicted) & answered[:, None]

    def upper_bound(flags: Flags, among: Flags) -> float:
        if not among.any():
            return 1
        return binomial_interval(flags[among].mean(), effective_sample_size(answers.units[among]))[
            1
        ]

    classes = []
    for label, has_class, predicted_class in zip(
        target.labels, has_label.T, is_predicted.T, strict=True
    ):
        classes.append(
            ClassAbstention(
                label,
                rows=int(has_class.sum()),
                answered=int((has_class & answered).sum()),
                answers=int(predicted_class.sum()),
                correct=int((predicted_class & has_class).sum()),
                is_rarely_answered=upper_bound(answered, has_class) < float(answered.mean()) / 2,
                is_imprecise=upper_bound(has_class, predicted_class) < (precision or 0),
            )
        )
    return classes


def threshold_for_off_topic(predictions: Predictions) -> float:
    """Return the confidence threshold that handles the most rows correctly.

    A row is handled correctly if it gets the correct answer, or is off topic and gets no answer.
    """
    thresholds, _, hits = answers_by_threshold(predictions.confidence, predictions.right)
    off_topic = are_off_topic(predictions.rows, predictions.off_topic)
    handled = hits - answers_by_threshold(predictions.confidence, off_topic)[2]
    return float(thresholds[np.flatnonzero(handled == handled.max())[-1]])


class PrecisionGuarantee(NamedTuple):
    """The test results that one value of `abstain.precision` would give."""

    precision: float
    answered: float  # the share of the test rows that are answered
    right: float | None  # the accuracy on the answered rows


def promises(
    held_out: Predictions, test: Predictions, requested: float | None
) -> list[PrecisionGuarantee]:
    """Tabulate the usual precision guarantees, and the `requested` one, in rising order.

    Each threshold is chosen on `held_out`, and scored on `test`.
    """
    results = []
    for precision in sorted({*_PRECISIONS, *filter(None, [requested])}):
        threshold = threshold_for_precision(
            held_out.confidence, held_out.right, held_out.units, precision
        )
        is_answered = test.confidence >= (NEVER if threshold is None else threshold)
        accuracy = float(test.right[is_answered].mean()) if is_answered.any() else None
        results.append(PrecisionGuarantee(precision, float(is_answered.mean()), accuracy))
    return results
