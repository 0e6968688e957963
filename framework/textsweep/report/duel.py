"""A comparison on one set of labelled rows, as its report reads it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from textsweep.data.corpus import Split
from textsweep.data.evidence import Evidence
from textsweep.evaluation.cascade import Cascade
from textsweep.evaluation.changes import ClassChange
from textsweep.evaluation.target_metrics import signed_score
from textsweep.targets.arrays import Flags
from textsweep.targets.predictions import Predictions


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    found: Predictions
    trained: Flags | None = None  # whether it learned from each row; None if it cannot tell
    unknown: Counter[str] = field(default_factory=Counter)  # a column's cells that are no answer
    knows_near_copies: bool = True  # an older model recognises only exact copies of its texts

    @property
    def is_column(self) -> bool:
        return not self.found.outputs.size

    @property
    def cannot_tell(self) -> bool:
        """Whether it is a model with no record of the texts that it learned from."""
        return self.trained is None and not self.is_column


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


class Requirement(NamedTuple):
    name: str
    margin: float
    rows: int
    gain: tuple[float, float, float]  # of the new, with bounds that each hold 95% of the time
    needed: float  # for the lower bound
    is_unverified: bool = False  # the new model may have been trained on the rows

    @property
    def is_met(self) -> bool:
        return self.gain[1] > self.needed and not self.is_unverified


@dataclass(frozen=True)
class Duel:
    """Every score is on the valid rows. If there are none, it is on all rows, with no verdict."""

    metric: str
    scored: Sequence[Scored]
    rows: Split  # all of the file's, which `evidence` and each entrant's `trained` go by
    evidence: Evidence
    pair: Pair | None = None
    requirement: Requirement | None = None
    cascade: Cascade | None = None  # of the last model and the first column

    @property
    def ranked(self) -> list[Scored]:
        return sorted(
            self.scored, key=lambda one: -signed_score(self.metric, one.scores[self.metric])
        )
