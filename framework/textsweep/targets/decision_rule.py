"""The base of the decision rules, which turn a model's outputs into answers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from textsweep.data.corpus import Label, Split
from textsweep.plugin.context import Context
from textsweep.settings import ImbalanceOptions
from textsweep.system.errors import UserError
from textsweep.targets.arrays import Flags, Matrix, Values
from textsweep.targets.label_spaces import LabelSpace, Prediction
from textsweep.targets.links import Link

Costs = Mapping[str, Mapping[str, float]]  # by the true label, and then by the predicted one


@dataclass(frozen=True)
class DecisionRule(ABC):
    """How outputs become answers.

    Attributes:
        space: The values that an answer can take.
        metric: The metric that the answers are to suit.
        positive: Of two classes, the one that precision and recall are about.
        costs: What each mistake costs, if the user has said.
        threshold: The probability from which a text is `positive`. None takes the likeliest class.
        thresholds: With several labels a text, the probability from which a text gets each.
    """

    space: LabelSpace
    metric: str = ""
    positive: str | None = None
    costs: Costs | None = None
    threshold: float | None = None
    thresholds: Mapping[str, float] | None = None
    gives_answers: ClassVar[bool] = False  # the model answers by itself, with no probabilities

    @property
    @abstractmethod
    def link(self) -> Link:
        """The link that gives the outputs which this rule needs."""

    def with_labels(self, labels: Sequence[str]) -> Self:
        """Return the rule for a model that has these output columns."""
        return replace(self, space=replace(self.space, labels=labels))

    @abstractmethod
    def configured(self, counts: Counter[str], options: ImbalanceOptions) -> Self:
        """Return the rule that the user's options ask for, or refuse those that do not suit it."""

    @abstractmethod
    def decide(self, outputs: Matrix) -> Sequence[Prediction]:
        """Return the answer for each text."""

    @abstractmethod
    def tuned(
        self, rows: Split, outputs: Matrix, options: ImbalanceOptions, context: Context
    ) -> Self:
        """Return the rule with its thresholds or intervals fitted on these held-out rows."""

    def needs_cross_fitting(self, options: ImbalanceOptions, under_folds: bool) -> bool:
        """Return whether tuning inflates the scores of the rows that it used.

        Each held-out row must then be decided by a rule that was tuned without it.
        """
        return False

    def provisional(self, truth: Sequence[Label], outputs: Matrix) -> Self:
        """Return a quickly tuned rule, for scoring a model that is still training."""
        return self

    @abstractmethod
    def likelihoods(self, labels: Sequence[Prediction], outputs: Matrix) -> Matrix:
        """Return how likely each text's label is, with a column for each separate choice in it."""

    @abstractmethod
    def uncertainty(self, outputs: Matrix) -> Values:
        """Return how near each text is to getting another answer. Higher is nearer."""

    def are_correct(self, truth: Sequence[Prediction], predicted: Sequence[Prediction]) -> Flags:
        """Return whether each answer is wholly correct."""
        return np.array([t == p for t, p in zip(truth, predicted, strict=True)], bool)

    @abstractmethod
    def mistake(self, truth: Label, predicted: Prediction, outputs: Values) -> tuple[int, float]:
        """For one wrong answer, return the column of the label to explain, and how bad it is."""

    @property
    def detail_columns(self) -> list[str]:
        """The columns that follow `predicted` in a table."""
        return [f"p_{label}" for label in self.space.labels]

    @property
    def digits(self) -> int:
        """The significant digits of those columns."""
        return 8

    def details(self, outputs: Matrix) -> Matrix:
        """Return the values of `detail_columns`."""
        return outputs

    def outputs_in(self, table: Mapping[str, Sequence[str]]) -> Matrix:
        """Read the outputs from the columns of a table that a run wrote."""
        return np.array([table[name] for name in self.detail_columns], float).T


def costs_of(
    costs: Costs | None, truth: Sequence[Label], predicted: Sequence[Prediction]
) -> Values:
    """Return the cost of each answer. A mistake that is not listed costs 1."""
    pairs = zip(map(str, truth), map(str, predicted), strict=True)
    return np.array([(costs or {}).get(t, {}).get(p, t != p) for t, p in pairs], float)


def refuse_two_class_options(options: ImbalanceOptions, what_the_data_has: str) -> None:
    """Raise a `UserError` if an option is set that only two classes can use."""
    try_balanced = "Leave the option out. imbalance.balanced=true works with any number of classes."
    for key, is_set, fix in (
        ("imbalance.positive", options.positive is not None, "Leave the option out."),
        ("imbalance.negative_weight", options.negative_weight != 1, try_balanced),
        ("imbalance.tune_threshold", options.tune_threshold is True, try_balanced),
        ("imbalance.min_precision", options.min_precision is not None, try_balanced),
    ):
        if is_set:
            raise UserError(
                f"{key} is for two classes, but the data has {what_the_data_has}. {fix}"
            )
