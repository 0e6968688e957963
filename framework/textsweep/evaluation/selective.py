"""Scores a model that may abstain, on rows among which some may be off topic."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from textsweep.data.units import worth_in_rows
from textsweep.evaluation.resampling import binomial_interval, has_several_units
from textsweep.targets.arrays import Flags
from textsweep.targets.predictions import Predictions, are_off_topic
from textsweep.targets.promises import NEVER, answers_by_threshold, threshold_for_precision

_PRECISIONS = (0.8, 0.9, 0.95, 0.98, 0.99)


def abstention_scores(found: Predictions) -> dict[str, float]:
    answered, off_topic = found.answered, are_off_topic(found.rows, found.off_topic)
    # For each share, what it counts, and among which rows.
    shares = {"coverage": (answered, answered | True), "answered_accuracy": (found.right, answered)}
    if off_topic.any():
        shares["off_topic_recall"] = ~answered, off_topic
        shares["off_topic_precision"] = off_topic, ~answered
    scores: dict[str, float] = {}
    for name, (flags, among) in shares.items():
        if among.any():
            share = float(flags[among].mean())
            scores[name] = share
            if has_several_units(found):
                low, high = binomial_interval(share, worth_in_rows(found.units[among]))
                scores |= {f"{name}_low": low, f"{name}_high": high}
    if found.off_topic is not None:
        scores["off_topic_rows"] = int(off_topic.sum())
    if off_topic.any() and not off_topic.all():
        caught, sizes = (off_topic & ~answered).sum(), off_topic.sum() + (~answered).sum()
        above = stats.mannwhitneyu(found.confidence[~off_topic], found.confidence[off_topic])[0]
        scores["off_topic_f1"] = float(2 * caught / sizes)
        scores["off_topic_auc"] = float(above / (off_topic.sum() * (~off_topic).sum()))
    return scores


class ClassAbstention(NamedTuple):
    """How one class fares when the model may abstain."""

    label: str
    rows: int  # that have this label
    answered: int  # of those rows
    answers: int  # that give this label, among all rows that are answered
    correct: int  # of those answers
    is_rarely_answered: bool  # significantly under half as often as the texts are on average
    is_imprecise: bool  # its answers are significantly less often correct than was promised


def abstention_by_class(answers: Predictions, precision: float | None) -> list[ClassAbstention]:
    """Score each class apart, since a promise over all answers can hide a class that fails it."""
    target, answered = answers.target, answers.answered
    has_label = target.space.indicators(answers.truth)
    is_given = target.space.indicators(answers.predicted) & answered[:, None]

    def upper_bound(flags: Flags, among: Flags) -> float:
        if not among.any():
            return 1
        return binomial_interval(flags[among].mean(), worth_in_rows(answers.units[among]))[1]

    classes = []
    for label, has, given in zip(target.labels, has_label.T, is_given.T, strict=True):
        classes.append(
            ClassAbstention(
                label,
                rows=int(has.sum()),
                answered=int((has & answered).sum()),
                answers=int(given.sum()),
                correct=int((given & has).sum()),
                is_rarely_answered=upper_bound(answered, has) < float(answered.mean()) / 2,
                is_imprecise=upper_bound(has, given) < (precision or 0),
            )
        )
    return classes


def threshold_for_off_topic(found: Predictions) -> float:
    """The one that handles the most rows rightly, by a right answer or by none if off topic."""
    cuts, _, hits = answers_by_threshold(found.confidence, found.right)
    off_topic = are_off_topic(found.rows, found.off_topic)
    handled = hits - answers_by_threshold(found.confidence, off_topic)[2]
    return float(cuts[np.flatnonzero(handled == handled.max())[-1]])


class Promise(NamedTuple):
    """What `abstain.precision` would give."""

    precision: float
    answered: float  # the share of test
    right: float | None  # of those


def promises(held_out: Predictions, test: Predictions, asked: float | None) -> list[Promise]:
    found = []
    for precision in sorted({*_PRECISIONS, *filter(None, [asked])}):
        least = threshold_for_precision(
            held_out.confidence, held_out.right, held_out.units, precision
        )
        answers = test.confidence >= (NEVER if least is None else least)
        right = float(test.right[answers].mean()) if answers.any() else None
        found.append(Promise(precision, float(answers.mean()), right))
    return found
