"""A comparison on one set of labelled rows, as its report reads it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from textsweep.evaluation.cascade import Cascade
from textsweep.evaluation.changes import ClassChange
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Flags


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    found: Predictions
    trained: Flags | None = None  # for each row; None if that cannot be told
    unknown: Counter[str] = field(default_factory=Counter)  # a column's cells that are no answer

    @property
    def is_column(self) -> bool:
        return not self.found.probabilities.size


class Scored(NamedTuple):
    entrant: Entrant
    scores: Mapping[str, float]
    p_value: float | None  # against the first, corrected for the number of comparisons
    verdict: str


class Pair(NamedTuple):
    old: Entrant
    new: Entrant
    classes: Sequence[ClassChange]
    changes: Mapping[int, str]  # by row

    @property
    def trained(self) -> Flags:
        """The rows that either was trained on."""
        known = [own.trained for own in (self.old, self.new) if own.trained is not None]
        return np.asarray(np.any([np.zeros(len(self.old.found), bool), *known], axis=0))


class Requirement(NamedTuple):
    name: str
    margin: float
    rows: int
    gain: tuple[float, float, float]  # of the new, with bounds that each hold 95% of the time
    needed: float  # for the lower bound

    @property
    def is_met(self) -> bool:
        return self.gain[1] > self.needed


@dataclass(frozen=True)
class Duel:
    metric: str
    scored: Sequence[Scored]
    pair: Pair | None = None
    requirement: Requirement | None = None
    cascade: Cascade | None = None  # of the last model and the first column

    @property
    def ranked(self) -> list[Scored]:
        goodness = self.scored[0].entrant.found.target.goodness
        return sorted(self.scored, key=lambda one: -goodness(self.metric, one.scores[self.metric]))
