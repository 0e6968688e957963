"""What came back for some rows: from a fold, a test, an ensemble, a saved run or new texts."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from textsweep.data.corpus import NO_EXAMPLES, Label, Split, joined, names_in, pairing_order
from textsweep.data.units import Units, numbered, units_of
from textsweep.targets.target import Flags, Matrix, Target, Values


@dataclass(frozen=True)
class Predictions:
    target: Target
    predicted: Sequence[Label]  # the best guesses, even where the model abstains
    probabilities: Matrix  # with no columns if there are none, as of a baseline
    rows: Split = NO_EXAMPLES  # with their true labels, if those are known
    _: KW_ONLY
    known_units: Units | None = None  # if they are not to be worked out from `rows`
    # What the training rows answer with no model:
    majority: Label | None = None
    looked_up: Sequence[Label | None] = ()  # each text's label there, if it is there
    # Of a model that abstains:
    least_confidence: float | None = None
    nearness: Values | None = None  # to the training texts, if it has sentence vectors
    off_topic: str | None = None  # the label of the rows that it should not answer

    @classmethod
    def of(cls, target: Target, probabilities: Matrix, rows: Split = NO_EXAMPLES) -> Self:
        return cls(target, target.decide(probabilities), probabilities, rows)

    def __len__(self) -> int:
        return len(self.predicted)

    @property
    def truth(self) -> Sequence[Label]:
        return self.rows.labels

    @cached_property
    def units(self) -> Units:
        """What is resampled as one: see data/units.py."""
        return units_of(self.rows) if self.known_units is None else self.known_units

    @cached_property
    def right(self) -> Flags:
        return self.target.are_right(self.truth, self.predicted)

    @cached_property
    def mistakes(self) -> dict[int, tuple[int, float]]:
        """For each row that is wrong: the column of the label to explain, and how sure it was."""
        return {
            row: self.target.mistake(self.truth[row], self.predicted[row], self.probabilities[row])
            for row in np.flatnonzero(~self.right).tolist()
        }

    @cached_property
    def confidence(self) -> Values:
        """The chance that each answer is wholly right, as if its choices were independent."""
        own: Values = self.target.chances_of(self.predicted, self.probabilities).prod(axis=1)
        return own if self.nearness is None else own * self.nearness

    @property
    def answered(self) -> Flags:
        return self.confidence >= (self.least_confidence or 0)

    def take(self, rows: Iterable[int]) -> Self:
        """Those at these positions, in this order."""
        at, units = list(rows), self.known_units
        return replace(
            self,
            predicted=[self.predicted[row] for row in at],
            probabilities=self.probabilities[at],
            rows=self.rows.take(at),
            known_units=None if units is None else numbered(units[at].tolist()),
            looked_up=self.looked_up and [self.looked_up[row] for row in at],
            nearness=None if self.nearness is None else self.nearness[at],
        )

    @cached_property
    def paired(self) -> Self:
        """In an order that depends on the rows alone, so that two runs' line up."""
        return replace(self, known_units=self.units).take(pairing_order(self.rows))

    def on_topic(self, off_topic: str | None = None) -> Self:
        is_off = are_off_topic(self.rows, off_topic or self.off_topic)
        return self.take(np.flatnonzero(~is_off).tolist()) if is_off.any() else self

    def with_labels(self, labels: Sequence[str]) -> Self:
        """With a column for just these labels. One that the model lacks has probability 0."""
        if list(labels) == list(self.target.labels):
            return self
        column = {label: at for at, label in enumerate(self.target.labels)}
        padded = np.pad(self.probabilities, ((0, 0), (0, 1)))
        probabilities = padded[:, [column.get(label, -1) for label in labels]]
        return replace(self, target=self.target.with_labels(labels), probabilities=probabilities)

    def instead(self, predicted: Sequence[Label]) -> Self:
        """Other answers for the same rows, with no probabilities."""
        return replace(self, predicted=predicted, probabilities=self.probabilities[:, :0])


def are_off_topic(rows: Split, off_topic: str | None) -> Flags:
    return np.array([off_topic in names_in(label) for label in rows.labels], bool)


def pooled(parts: Sequence[Predictions], labels: Sequence[str]) -> Predictions:
    """One after another, with a column for each of these labels."""
    wide = [part.with_labels(labels) for part in parts]
    majorities = [part.majority for part in parts]
    return Predictions(
        wide[0].target,
        [label for part in parts for label in part.predicted],
        np.concatenate([part.probabilities for part in wide]),
        joined([part.rows for part in parts]),
        majority=max(majorities, key=majorities.count),
        looked_up=[label for part in parts for label in part.looked_up],
    )
