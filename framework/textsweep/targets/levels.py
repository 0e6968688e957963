"""A model's answers at the coarse levels of labels that are paths.

The answer at a level is always the start of the predicted path, so the levels never contradict one
another. Its confidence is the total probability of the classes below it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textsweep.data.corpus import Split
from textsweep.targets.arrays import Flags, Values
from textsweep.targets.kinds import make_target
from textsweep.targets.precision_guarantees import NEVER, threshold_for_precision
from textsweep.targets.predictions import Predictions


def level_answers(predictions: Predictions, level: int) -> list[str]:
    """Return each row's predicted class at a level."""
    return _ancestors(predictions, predictions.predicted, level)


def level_confidence(predictions: Predictions, level: int) -> Values:
    """Return the confidence of each row's answer at a level."""
    coarse_labels = np.array(_ancestors(predictions, predictions.target.labels, level), str)
    is_below = np.array(level_answers(predictions, level), str)[:, None] == coarse_labels
    confidence: Values = (predictions.outputs * is_below).sum(axis=1)
    return confidence if predictions.nearness is None else confidence * predictions.nearness


def at_level(predictions: Predictions, level: int) -> Predictions:
    """Return the answers and the true labels cut off at a level, for scoring."""
    labels = sorted(set(_ancestors(predictions, predictions.target.labels, level)))
    return Predictions(
        make_target("one label", labels),
        level_answers(predictions, level),
        predictions.outputs[:, :0],
        Split(predictions.rows.texts, _ancestors(predictions, predictions.truth, level)),
        known_units=predictions.units,
    )


def answered_levels(predictions: Predictions) -> dict[int, Flags]:
    """Return whether the model answers each row at each coarse level, or at a deeper one."""
    thresholds, is_answered, by_level = dict(predictions.level_thresholds), predictions.answered, {}
    for level in reversed(predictions.target.paths.levels):
        if level in thresholds:
            is_answered = is_answered | (level_confidence(predictions, level) >= thresholds[level])
        by_level[level] = is_answered
    return by_level


def confident_labels(predictions: Predictions) -> list[str]:
    """Return as much of each predicted path as the model is sure of, or "" if it abstains."""
    labels = np.full(len(predictions), "", object)
    for level, is_answered in sorted(answered_levels(predictions).items()):
        labels = np.where(is_answered, np.array(level_answers(predictions, level), object), labels)
    full_paths = np.array(predictions.predicted, object)
    return list(np.where(predictions.answered, full_paths, labels).tolist())


def confident_and_right(predictions: Predictions) -> tuple[Flags, Flags]:
    """Return whether each row gets an answer at some level, and whether that answer is correct."""
    is_answered, is_right = predictions.answered, predictions.right
    for level, is_answered_here in answered_levels(predictions).items():  # the deepest first
        is_right = np.where(is_answered, is_right, at_level(predictions, level).right)
        is_answered = is_answered_here
    return is_answered, is_right


def with_level_thresholds(held_out: Predictions, precision: float) -> Predictions:
    """Choose the confidence from which an otherwise unanswered row gets a coarse answer.

    From the deepest level up, each threshold is the lowest that guarantees `precision` for all the
    answers together, each judged at the level at which it is given.
    """
    for level in reversed(held_out.target.paths.levels):
        is_answered, is_right = confident_and_right(held_out)
        threshold = threshold_for_precision(
            np.where(is_answered, NEVER, level_confidence(held_out, level)),
            np.where(is_answered, is_right, at_level(held_out, level).right),
            held_out.units,
            precision,
        )
        if threshold is not None and threshold <= 1:
            thresholds = [*held_out.level_thresholds, (level, threshold)]
            held_out = replace(held_out, level_thresholds=thresholds)
    return held_out


def _ancestors(predictions: Predictions, labels: Sequence[object], level: int) -> list[str]:
    ancestors = {label: predictions.target.paths.ancestor(label, level) for label in set(labels)}
    return [ancestors[label] for label in labels]
