"""Scores a classifier's answers for a split, beside those of the baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from textsweep.classifier.task import Matrix, Task
from textsweep.data.corpus import Split, content_order, without_extras
from textsweep.evaluation.answers import Answers
from textsweep.evaluation.metrics import (
    METRICS,
    class_f1s,
    class_precisions,
    class_recalls,
    measure,
)
from textsweep.evaluation.tallies import tally_classes


class ClassScore(NamedTuple):
    label: str
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Evaluation:
    """A classifier's answers for a split. Every example counts once, whatever its weight."""

    split: Split
    task: Task
    predicted: Sequence[str]
    probabilities: Matrix
    majority: str  # train's commonest label
    looked_up: Sequence[str | None]  # the label that train gives each text, if it has the text

    @cached_property
    def answers(self) -> Answers:
        return Answers.of(self.task, self.split.labels, self.predicted, self.probabilities)

    @cached_property
    def pairable_answers(self) -> Answers:
        """In an order that depends on the rows alone, and with each group as one unit."""
        order = content_order(without_extras(self.split))
        answers = self.answers.take(order.tolist())
        if not self.split.groups:
            return answers
        groups = np.array(self.split.groups, object)[order]
        return replace(answers, units=np.unique(groups, return_inverse=True)[1])

    @cached_property
    def classes(self) -> list[ClassScore]:
        """For each class that occurs or is predicted."""
        counts = tally_classes([self.answers]).whole()
        shares = [share(counts)[0] for share in (class_precisions, class_recalls, class_f1s)]
        columns = (counts.classes, *shares, counts.members[0].astype(int))
        return [ClassScore(*row) for row in zip(*(c.tolist() for c in columns), strict=True)]

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The task's metrics; those of the two baselines; and those on texts that train lacks."""
        unseen = [row for row, label in enumerate(self.looked_up) if label is None]
        metrics = measure(self.answers, self.task.metrics) | {"unseen_rows": len(unseen)}
        for prefix, scores in {
            "majority": self._of_baseline([self.majority] * len(self.split)),
            "lookup": self._of_baseline([label or self.majority for label in self.looked_up]),
            "unseen": self.on_rows(unseen),
        }.items():
            metrics |= {f"{prefix}_{name}": value for name, value in scores.items()}
        return metrics

    def on_rows(self, rows: Sequence[int]) -> dict[str, float]:
        """The task's metrics on these rows alone."""
        return measure(self.answers.take(rows), self.task.metrics) if rows else {}

    def _of_baseline(self, predicted: Sequence[str]) -> dict[str, float]:
        """A baseline gives no probabilities, so it has only the metrics of its labels."""
        names = [name for name in self.task.metrics if METRICS[name].tally is tally_classes]
        return measure(replace(self.answers, predicted=np.array(predicted)), names)


def evaluate_scores(task: Task, truth: Sequence[str], scores: Matrix) -> dict[str, float]:
    """The metrics of a model that is still training, and so has no calibration or threshold."""
    probabilities = task.probabilities(scores)
    answers = Answers.of(task, truth, task.decide(probabilities), probabilities)
    return measure(answers, task.metrics)
