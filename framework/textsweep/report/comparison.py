"""The result of comparing systems on one set of labelled rows, which the report presents."""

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
class ComparedSystem:
    """A compared system: a model, or a column of the file that holds another system's answers.

    Attributes:
        name: What the report calls the system.
        predictions: Its predictions.
        trained: Whether it was trained on each row, or None if that is not known.
        unknown: For a column, the counts of the cells that are not a valid answer.
        knows_near_copies: False for an older model, which recognises only exact copies of its
            training texts.
        unanswered: For each row of the file, whether the system's reply gave no class.
    """

    name: str
    predictions: Predictions
    trained: Flags | None = None
    unknown: Counter[str] = field(default_factory=Counter)
    knows_near_copies: bool = True
    unanswered: Sequence[bool] = ()

    @property
    def is_column(self) -> bool:
        """Whether the answers come from a column of the file, and so have no probabilities."""
        return not self.predictions.outputs.size

    @property
    def lacks_training_record(self) -> bool:
        """Whether it is a model with no record of the texts that it learned from."""
        return self.trained is None and not self.is_column


class ScoredSystem(NamedTuple):
    """A system with its scores, and the result of its paired test against the first system."""

    system: ComparedSystem
    scores: Mapping[str, float]
    p_value: float | None  # against the first system, corrected for the number of comparisons
    verdict: str


class Pair(NamedTuple):
    """An old and a new system, and how the classes' scores and the rows' answers differ."""

    old: ComparedSystem
    new: ComparedSystem
    classes: Sequence[ClassChange]
    changes: Mapping[int, str]  # the kind of change, for each row whose answer changed


class Requirement(NamedTuple):
    """A condition that the new system must meet against the old one, and the evidence for it.

    Attributes:
        name: "better" or "no-worse".
        margin: How much better the new system must be, or how much worse it may be.
        rows: The number of rows that the gain was measured on.
        gain: The new system's gain in the metric, then its lower and upper one-sided 95% bounds.
        needed: The value that the lower bound must exceed.
        is_unverified: Whether the new model may have been trained on these rows.
    """

    name: str
    margin: float
    rows: int
    gain: tuple[float, float, float]
    needed: float
    is_unverified: bool = False

    @property
    def is_met(self) -> bool:
        """Whether the gain's lower bound is high enough, on rows that are known to be new."""
        return self.gain[1] > self.needed and not self.is_unverified


@dataclass(frozen=True)
class SystemComparison:
    """A comparison of systems on the same labelled rows.

    Every score is on the rows that `evidence` marks as valid. If there are none, the scores are on
    all rows, and there is no verdict.
    """

    metric: str
    scored: Sequence[ScoredSystem]
    rows: Split  # every row of the file; `evidence` and each `ComparedSystem.trained` index these
    evidence: Evidence
    pair: Pair | None = None
    requirement: Requirement | None = None
    cascade: Cascade | None = None  # the last model, passing texts on to the first column

    @property
    def ranked(self) -> list[ScoredSystem]:
        """The systems with their scores, the best first."""
        return sorted(
            self.scored, key=lambda system: -signed_score(self.metric, system.scores[self.metric])
        )


def cascade_sides(
    systems: Sequence[ComparedSystem],
) -> tuple[ComparedSystem, ComparedSystem] | None:
    """Return the model that answers first in a cascade, and the system that gets the other texts.

    These are the last model with probabilities, and the first system that has only answers.
    """
    models = [s for s in systems if not s.is_column and s.predictions.target.has_probabilities]
    others = [s for s in systems if not s.predictions.has_outputs]
    others.sort(key=lambda system: not system.is_column)
    return (models[-1], others[0]) if models and others else None
