"""Ranks held-out rows by how likely their label is wrong, and estimates how many are."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Label, pairing_order, places
from textsweep.targets.arrays import Matrix
from textsweep.targets.predictions import Predictions

_GOOD_ENOUGH = 0.8  # the share of right answers


class LabelIssue(NamedTuple):
    line: int | None
    text: str
    label: Label
    suggested: Label  # the model's answer
    score: float  # from 0 to 1; higher is more suspect
    file: str
    id: str | None
    row: int | None


class LabelIssues(NamedTuple):
    ranked: list[LabelIssue]  # every row, the most suspect first
    estimate: int  # of the rows whose label is wrong
    is_credible: bool  # a weak model's own mistakes would make up most of that


def find_label_issues(held_out: Predictions) -> LabelIssues:
    """A row's score is how little probability a model that never saw it gives its label."""
    split, target, probabilities = held_out.rows, held_out.target, held_out.outputs
    # A fit that lacked a row's label says nothing about that row.
    judged = target.space.learnable(split.labels, probabilities > 0)
    scores = 1 - target.rule.likelihoods(split.labels, probabilities).min(
        axis=1
    )  # the worst counts
    disputed = np.zeros(judged.sum(), bool)
    for chances, has_label in _choices(held_out):
        disputed |= _disputed(chances[judged], has_label[judged])
    scores, where, ranked = scores * judged, places(split), []
    for at in sorted(pairing_order(split), key=lambda at: -scores[at]):
        file, line, row, own_id = where[at]
        cells = (
            split.texts[at],
            split.labels[at],
            held_out.predicted_labels[at],
            round(scores[at], 8),
        )
        ranked.append(LabelIssue(line, *cells, file, own_id, row))
    return LabelIssues(ranked, int(disputed.sum()), bool(held_out.right.mean() >= _GOOD_ENOUGH))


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
    """The rows that are as likely of another class as that class's own rows are on average.

    This is the count of confident learning (Northcutt, Jiang and Chuang 2021).
    """
    members = has_label.sum(axis=0)
    usual = np.where(members > 0, (probabilities * has_label).sum(axis=0) / members.clip(1), np.inf)
    own = (probabilities * has_label).sum(axis=1, keepdims=True)
    return np.asarray(((probabilities >= usual) & (probabilities > own)).any(axis=1))
