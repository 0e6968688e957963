"""Ranks held-out rows by how likely their label is wrong, and estimates how many are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.task import Matrix
from textsweep.data.corpus import Label, origin_cells, pairing_order
from textsweep.evaluation.scoring import Evaluation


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


def find_label_issues(held_out: Evaluation) -> LabelIssues:
    """A row's score is how little probability a model that never saw it gives its label."""
    split, task, probabilities = held_out.split, held_out.task, held_out.probabilities
    has_label = task.indicators(split.labels)
    # A fit that lacked a row's label says nothing about that row.
    judged = task.learnable(split.labels, probabilities > 0)
    if task.thresholds is None:
        scores = 1 - (probabilities * has_label).sum(axis=1)
        disputed = _disputed(probabilities[judged], has_label[judged])
    else:  # each label is a question with two classes, and the worst counts
        scores = np.where(has_label, 1 - probabilities, probabilities).max(axis=1)
        disputed = np.zeros(judged.sum(), bool)
        for chances, has in zip(probabilities[judged].T, has_label[judged].T, strict=True):
            disputed |= _disputed(np.stack([1 - chances, chances], 1), np.stack([~has, has], 1))
    scores, origins, ranked = scores * judged, split.origins, []
    for row in sorted(pairing_order(split), key=lambda row: -scores[row]):
        file, line, position = origin_cells(origins[row])
        labels = split.labels[row], held_out.predicted[row]
        own_id = split.ids[row] if split.ids else None
        ranked.append(
            LabelIssue(
                line, split.texts[row], *labels, round(scores[row], 8), file, own_id, position
            )
        )
    return LabelIssues(ranked, int(disputed.sum()))


def _disputed(probabilities: Matrix, has_label: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The rows that are as likely of another class as that class's own rows are on average.

    This is the count of confident learning (Northcutt, Jiang and Chuang 2021).
    """
    members = has_label.sum(axis=0)
    usual = np.where(members > 0, (probabilities * has_label).sum(axis=0) / members.clip(1), np.inf)
    own = (probabilities * has_label).sum(axis=1, keepdims=True)
    return np.asarray(((probabilities >= usual) & (probabilities > own)).any(axis=1))
