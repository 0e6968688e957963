"""Scores a classifier's answers for a split, beside those of the baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from textsweep.classifier.task import Matrix, Task
from textsweep.data.corpus import Label, Split, pairing_order
from textsweep.data.units import Units, numbered, units_of
from textsweep.evaluation.answers import Answers
from textsweep.evaluation.metrics import (
    OF_PROBABILITIES,
    class_average_precision,
    class_f1s,
    class_precisions,
    class_recalls,
    definition,
    measure,
)
from textsweep.evaluation.tallies import tally_label_ranks
from textsweep.evaluation.threshold import shared_threshold


class ClassScore(NamedTuple):
    label: str
    precision: float
    recall: float
    f1: float
    support: int
    # With several labels a text:
    average_precision: float | None = None
    threshold: float | None = None


@dataclass(frozen=True)
class Evaluation:
    """A classifier's answers for a split. Every example counts once, whatever its weight."""

    split: Split
    task: Task
    predicted: Sequence[Label]
    probabilities: Matrix
    majority: Label  # the best answer that is the same for every text of train
    looked_up: Sequence[Label | None]  # the label that train gives each text, if it has the text

    @cached_property
    def answers(self) -> Answers:
        return Answers.of(self.task, self.split.labels, self.predicted, self.probabilities)

    @cached_property
    def pairable_answers(self) -> Answers:
        """In an order that depends on the rows alone, and with the units that they make."""
        order = pairing_order(self.split)
        return replace(self.answers.take(order), units=numbered(self.units[order].tolist()))

    @cached_property
    def units(self) -> Units:
        return units_of(self.split)

    @cached_property
    def classes(self) -> list[ClassScore]:
        """For each class that occurs or is predicted; or for each of several labels."""
        counts = definition("f1_macro", self.answers).tally([self.answers]).whole()
        shares = [share(counts)[0] for share in (class_precisions, class_recalls, class_f1s)]
        columns = (counts.classes, *shares, counts.members[0].astype(int))
        scores = [ClassScore(*row) for row in zip(*(c.tolist() for c in columns), strict=True)]
        if (thresholds := self.task.thresholds) is None:
            return scores
        ranks = tally_label_ranks([self.answers]).whole()
        return [
            score._replace(
                average_precision=class_average_precision(own).item() if score.support else None,
                threshold=thresholds.get(score.label),
            )
            for score, own in zip(scores, ranks, strict=True)
        ]

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The task's metrics; those of the two baselines; and those on texts that train lacks."""
        unseen = [row for row, label in enumerate(self.looked_up) if label is None]
        metrics = measure(self.answers, self.task.metrics) | {"unseen_rows": len(unseen)}
        looked_up = [self.majority if label is None else label for label in self.looked_up]
        for prefix, scores in {
            "majority": self._of_baseline([self.majority] * len(self.split)),
            "lookup": self._of_baseline(looked_up),
            "unseen": self.on_rows(unseen),
        }.items():
            metrics |= {f"{prefix}_{name}": value for name, value in scores.items()}
        return metrics

    def take(self, rows: Sequence[int]) -> "Evaluation":
        """The same for the rows at these positions, in this order."""
        return replace(
            self,
            split=self.split.take(rows),
            predicted=[self.predicted[row] for row in rows],
            probabilities=self.probabilities[list(rows)],
            looked_up=[self.looked_up[row] for row in rows],
        )

    def on_rows(self, rows: Sequence[int]) -> dict[str, float]:
        """The task's metrics on these rows alone."""
        return measure(self.answers.take(rows), self.task.metrics) if rows else {}

    def _of_baseline(self, predicted: Sequence[Label]) -> dict[str, float]:
        """A baseline gives no probabilities, so it has only the metrics of its labels."""
        answers = Answers.of(self.task, self.split.labels, predicted, self.probabilities)
        tallies = {name: definition(name, answers).tally for name in self.task.metrics}
        return measure(
            answers, [n for n, tally in tallies.items() if tally not in OF_PROBABILITIES]
        )


def evaluate_scores(task: Task, truth: Sequence[Label], scores: Matrix) -> dict[str, float]:
    """The metrics of a model that is still training, and so has no calibration or threshold."""
    probabilities = task.probabilities(scores)
    if task.thresholds is not None:  # at 0.5, a network's first epochs would give no label at all
        shared = shared_threshold(task.indicators(truth), probabilities)
        task = replace(task, thresholds=dict.fromkeys(task.labels, shared))
    answers = Answers.of(task, truth, task.decide(probabilities), probabilities)
    return measure(answers, task.metrics)
