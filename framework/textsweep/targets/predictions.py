"""What a model gave for some rows: of a fold, a test split, a saved run or a new file."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from textsweep.data.corpus import NO_EXAMPLES, Label, Split, joined, names_in, pairing_order
from textsweep.data.units import Units, numbered, units_of
from textsweep.targets.answer_rule import worst_answers
from textsweep.targets.arrays import Flags, Matrix, Values
from textsweep.targets.label_spaces import NO_ANSWER, Prediction
from textsweep.targets.target import Target


@dataclass(frozen=True)
class Predictions:
    """A model's answers for some rows. Every score and analysis is a function of these.

    Attributes:
        target: What is predicted.
        predicted: The best guess for each row, even where the model abstains: a class, a tuple of
            labels, or for numbers a float.
        outputs: What those were decided from: a column of probabilities for each label, or one
            column of unrounded numbers. A baseline's answers have no columns.
        rows: The rows, with their true labels if those are known.
        known_units: Each row's unit, if the units are not to be worked out from `rows`.
        majority: The best constant answer by the training rows, as a baseline.
        looked_up: Each text's label among the training rows, or None if it is not among them.
        least_confidence: The confidence below which the model abstains, if it ever does.
        level_thresholds: If the labels are paths, pairs of a coarse level and the confidence from
            which the model answers at that level.
        nearness: Each text's similarity to the training texts, if abstaining uses that.
        off_topic: The label of the rows that the model should not answer.
    """

    target: Target
    predicted: Sequence[Prediction]
    outputs: Matrix
    rows: Split = NO_EXAMPLES
    _: KW_ONLY
    known_units: Units | None = None
    majority: Label | None = None
    looked_up: Sequence[Label | None] = ()
    least_confidence: float | None = None
    level_thresholds: Sequence[tuple[int, float]] = ()
    nearness: Values | None = None
    off_topic: str | None = None

    def __post_init__(self) -> None:
        # Stored answers, and baselines from the training labels, come as strings.
        if not self.target.space.has_classes:
            object.__setattr__(self, "predicted", self.target.space.values(self.predicted).tolist())

    @classmethod
    def of(cls, target: Target, outputs: Matrix, rows: Split = NO_EXAMPLES) -> Self:
        """Decide each row by the target's rule."""
        return cls(target, target.rule.decide(outputs), outputs, rows)

    def __len__(self) -> int:
        return len(self.predicted)

    @property
    def truth(self) -> Sequence[Label]:
        """The true labels."""
        return self.rows.labels

    @cached_property
    def predicted_labels(self) -> Sequence[Label]:
        """The predictions, spelled as true labels are. A number is then a string."""
        return self.target.space.as_labels(self.predicted)

    @cached_property
    def scored(self) -> Sequence[Prediction]:
        """The predictions as metrics count them, with the worst answer for a missing one."""
        if not self.target.rule.gives_answers or NO_ANSWER not in self.predicted:
            return self.predicted
        pairs = zip(self.predicted, worst_answers(self.target.rule, self.truth), strict=True)
        return [worst if answer == NO_ANSWER else answer for answer, worst in pairs]

    @property
    def has_outputs(self) -> bool:
        """Whether there are probabilities or numbers behind the answers."""
        return bool(self.outputs.size) and not self.target.rule.gives_answers

    @cached_property
    def units(self) -> Units:
        """Each row's independent group, which is resampled as one. See `data/units.py`."""
        return units_of(self.rows) if self.known_units is None else self.known_units

    @cached_property
    def right(self) -> Flags:
        """Whether each answer is correct. A number is, if its interval holds the true value."""
        return self.target.rule.are_correct(self.truth, self.predicted)

    @cached_property
    def mistakes(self) -> dict[int, tuple[int, float]]:
        """For each row that is wrong: the column of the label to explain, and how bad it is."""
        return {
            row: self.target.rule.mistake(self.truth[row], self.predicted[row], self.outputs[row])
            for row in np.flatnonzero(~self.right).tolist()
        }

    @cached_property
    def confidence(self) -> Values:
        """The probability that each answer is wholly correct, if its choices are independent."""
        confidence: Values = self.target.rule.likelihoods(self.predicted, self.outputs).prod(axis=1)
        return confidence if self.nearness is None else confidence * self.nearness

    @property
    def answered(self) -> Flags:
        """Whether the model answers each row, and does not abstain."""
        return self.confidence >= (self.least_confidence or 0)

    def take(self, rows: Iterable[int]) -> Self:
        """Return the predictions at these positions, in this order."""
        positions, units = list(rows), self.known_units
        return replace(
            self,
            predicted=[self.predicted[row] for row in positions],
            outputs=self.outputs[positions],
            rows=self.rows.take(positions),
            known_units=None if units is None else numbered(units[positions].tolist()),
            looked_up=self.looked_up and [self.looked_up[row] for row in positions],
            nearness=None if self.nearness is None else self.nearness[positions],
        )

    @cached_property
    def paired(self) -> Self:
        """The predictions in an order that depends on the rows alone, so that two runs line up."""
        return replace(self, known_units=self.units).take(pairing_order(self.rows))

    def on_topic(self, off_topic: str | None = None) -> Self:
        """Return the predictions without the rows that have the off-topic label."""
        is_off_topic = are_off_topic(self.rows, off_topic or self.off_topic)
        return self.take(np.flatnonzero(~is_off_topic).tolist()) if is_off_topic.any() else self

    def with_labels(self, labels: Sequence[str]) -> Self:
        """Return a column for just these labels. One that the model lacks has probability 0."""
        if list(labels) == list(self.target.labels):
            return self
        columns = {label: column for column, label in enumerate(self.target.labels)}
        padded = np.pad(self.outputs, ((0, 0), (0, 1)))
        outputs = padded[:, [columns.get(label, -1) for label in labels]]
        return replace(self, target=self.target.with_labels(labels), outputs=outputs)

    def instead(self, predicted: Sequence[Prediction]) -> Self:
        """Return other answers for the same rows, with no outputs behind them."""
        return replace(self, predicted=predicted, outputs=self.outputs[:, :0])


def are_off_topic(rows: Split, off_topic: str | None) -> Flags:
    """Return whether each row has the label that marks off-topic texts."""
    return np.array([off_topic in names_in(label) for label in rows.labels], bool)


def pooled(parts: Sequence[Predictions], labels: Sequence[str]) -> Predictions:
    """Join predictions one after another, with a column for each of these labels."""
    widened = [part.with_labels(labels) for part in parts]
    majorities = [part.majority for part in parts]
    return Predictions(
        widened[0].target,
        [label for part in parts for label in part.predicted],
        np.concatenate([part.outputs for part in widened]),
        joined([part.rows for part in parts]),
        majority=max(majorities, key=majorities.count),
        looked_up=[label for part in parts for label in part.looked_up],
    )
