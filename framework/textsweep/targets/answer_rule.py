"""The decision rule of a model that gives answers and no probabilities, such as an LLM."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np

from textsweep.data.corpus import Label, Split
from textsweep.plugin.context import Context
from textsweep.settings import ImbalanceOptions
from textsweep.targets.arrays import Encoded, Matrix, Values
from textsweep.targets.decision_rule import DecisionRule, costs_of
from textsweep.targets.label_spaces import NO_ANSWER, Prediction
from textsweep.targets.links import Link


class _Unchanged(Link):
    """For scores that are already the outputs."""

    def outputs(self, scores: Matrix) -> Matrix:
        return scores

    def scores_of(self, outputs: Matrix) -> Matrix:
        return outputs

    def calibrate(self, scores: Matrix, truth: Encoded) -> tuple[float, float]:
        return self.uncalibrated

    def fit_weights(self, *arguments: Any, **keywords: Any) -> Values:
        raise TypeError("Answers cannot be weighted, so they take no part in an ensemble.")


@dataclass(frozen=True)
class AnswerRule(DecisionRule):
    """Passes a model's own answers on.

    The outputs are 1 for each label that the model gave, and otherwise 0. They are not
    probabilities, so users never see them. A text that got no label has `NO_ANSWER`.
    """

    gives_answers = True

    @classmethod
    def replacing(cls, rule: DecisionRule) -> Self:
        """Return the rule that scores answers in the same way as `rule`."""
        return cls(rule.space, rule.metric, rule.positive, rule.costs)

    @property
    def link(self) -> Link:
        return _Unchanged()

    def configured(self, counts: Counter[str], options: ImbalanceOptions) -> Self:
        return self

    def decide(self, outputs: Matrix) -> list[Label]:
        labels = self.space.labels
        given = [tuple(compress(labels, row)) for row in outputs.tolist()]
        if self.space.is_multilabel:
            return list(given)
        return [names[0] if names else NO_ANSWER for names in given]

    def tuned(
        self, rows: Split, outputs: Matrix, options: ImbalanceOptions, context: Context
    ) -> Self:
        return self

    def likelihoods(self, labels: Sequence[Prediction], outputs: Matrix) -> Matrix:
        matches = self.space.indicators(labels) == outputs
        return np.asarray(matches.all(axis=1, keepdims=True), float)

    def uncertainty(self, outputs: Matrix) -> Values:
        return np.zeros(len(outputs))

    def mistake(self, truth: Label, predicted: Prediction, outputs: Values) -> tuple[int, float]:
        """Give every mistake the severity 0, since there is no confidence to rank them by."""
        return int(outputs.argmax()), 0

    @property
    def detail_columns(self) -> list[str]:
        return []

    def details(self, outputs: Matrix) -> Matrix:
        return outputs[:, :0]

    def outputs_in(self, table: Mapping[str, Sequence[str]]) -> Matrix:
        answers = list(map(self.space.from_run_cell, table["predicted"]))
        return self.space.indicators(answers).astype(float)


def worst_answers(rule: DecisionRule, truth: Sequence[Label]) -> list[Label]:
    """Return what a missing answer is scored as, for each row, so that it can never gain."""
    space, labels = rule.space, rule.space.labels
    if rule.costs:
        return [
            labels[int(costs_of(rule.costs, [true] * len(labels), labels).argmax())]
            for true in truth
        ]
    if space.has_distances:
        ends = [*truth, *(labels if space.has_classes else ())]
        values = space.values(ends)
        low, high = ends[int(values.argmin())], ends[int(values.argmax())]
        middle = (values.min() + values.max()) / 2
        return [low if value > middle else high for value in space.values(truth)]
    if rule.positive and len(labels) == 2:
        # Use the opposite class. With no label, F1 would miss the mistakes on negative rows.
        return [labels[true == labels[0]] for true in truth]
    return [()] * len(truth)  # an empty label, which matches no class
