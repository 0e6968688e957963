"""Ranks held-out rows by how likely their label is wrong, and estimates how many are."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Label, pairing_order, places
from textsweep.targets.arrays import Matrix
from textsweep.targets.predictions import Predictions

_MIN_CREDIBLE_ACCURACY = 0.8


class LabelIssue(NamedTuple):
    """A row that may be mislabelled, with its location in the user's data."""

    line: int | None
    text: str
    label: Label
    suggested: Label  # the model's answer
    score: float  # from 0 to 1; higher is more suspect
    file: str
    id: str | None
    row: int | None


class LabelIssues(NamedTuple):
    """The result of `find_label_issues`."""

    ranked: list[LabelIssue]  # every row, the most suspect first
    estimate: int  # the number of rows whose label is wrong
    is_credible: bool  # False for a weak model, whose own mistakes would dominate the estimate


def find_label_issues(held_out: Predictions) -> LabelIssues:
    """Rank the rows by 1 minus the held-out probability of their label, and count likely errors."""
    split, target, probabilities = held_out.rows, held_out.target, held_out.outputs
    # A model that was fitted without a row's label cannot judge that row.
    can_judge = target.space.learnable(split.labels, probabilities > 0)
    # With several labels a text, the least likely choice decides the score.
    scores = 1 - target.rule.likelihoods(split.labels, probabilities).min(axis=1)
    disputed = np.zeros(can_judge.sum(), bool)
    for choice_probabilities, has_label in _choices(held_out):
        disputed |= _disputed(choice_probabilities[can_judge], has_label[can_judge])
    scores, locations, ranked = scores * can_judge, places(split), []
    for index in sorted(pairing_order(split), key=lambda index: -scores[index]):
        file, line, row, row_id = locations[index]
        cells = (
            split.texts[index],
            split.labels[index],
            held_out.predicted_labels[index],
            round(scores[index], 8),
        )
        ranked.append(LabelIssue(line, *cells, file, row_id, row))
    return LabelIssues(
        ranked, int(disputed.sum()), bool(held_out.right.mean() >= _MIN_CREDIBLE_ACCURACY)
    )


def _choices(held_out: Predictions) -> Iterator[tuple[Matrix, NDArray[np.bool_]]]:
    """Yield the probabilities and the truth of each choice among classes that a label makes."""
    space = held_out.target.space
    if space.is_single_choice:
        yield held_out.outputs, space.indicators(held_out.truth)
    elif space.is_multilabel:
        columns = zip(held_out.outputs.T, space.indicators(held_out.truth).T, strict=True)
        for probabilities, has_label in columns:
            yield np.c_[1 - probabilities, probabilities], np.c_[~has_label, has_label]


def _disputed(probabilities: Matrix, has_label: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Flag the rows that confidently belong to another class.

    The other class must be likelier than the row's label, and reach the mean probability that it
    has on its own rows. This is confident learning (Northcutt, Jiang and Chuang 2021).
    """
    members = has_label.sum(axis=0)
    class_thresholds = np.where(
        members > 0, (probabilities * has_label).sum(axis=0) / members.clip(1), np.inf
    )
    label_probability = (probabilities * has_label).sum(axis=1, keepdims=True)
    return np.asarray(
        ((probabilities >= class_thresholds) & (probabilities > label_probability)).any(axis=1)
    )
