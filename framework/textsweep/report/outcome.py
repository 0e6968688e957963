"""What a run's report shows beyond its metrics."""

from dataclasses import dataclass, field
from functools import cached_property

from textsweep.evaluation.changes import ClassChange
from textsweep.evaluation.label_issues import LabelIssues
from textsweep.evaluation.periods import Period
from textsweep.evaluation.scoring import ClassScore, class_scores
from textsweep.evaluation.selective import ClassAbstention, PrecisionGuarantee
from textsweep.evaluation.slices import Slice
from textsweep.plugin.explanation import Explanation
from textsweep.splits.audit import Audit
from textsweep.targets.predictions import Predictions


@dataclass
class Explained:
    """A run's explanations: of its mistakes, and from each explainer by name."""

    mistakes: Explanation  # the most confident mistakes, shaded if an explainer scores tokens
    by_name: dict[str, Explanation] = field(default_factory=dict)


@dataclass
class Outcome:
    """The test predictions and analyses of a run or an evaluation, which its report shows."""

    test: Predictions
    audit: Audit
    explained: Explained
    best_epoch: int | None = None
    curve: dict[int, float] = field(default_factory=dict)  # dev score by number of training rows
    periods: list[Period] = field(default_factory=list)  # if the rows have times
    # An abstaining model's predictions by split, including those for off-topic rows.
    abstaining: dict[str, Predictions] = field(default_factory=dict)
    abstention_by_class: list[ClassAbstention] = field(default_factory=list)
    slices: list[Slice] = field(default_factory=list)
    since: list[ClassChange] = field(default_factory=list)  # in `evaluate`: changes since training
    promises: list[PrecisionGuarantee] = field(default_factory=list)
    label_issues: LabelIssues | None = None
    long_texts: list[bool] = field(default_factory=list)  # in `evaluate`, if any text is long

    @cached_property
    def classes(self) -> list[ClassScore]:
        """The scores of each class on test."""
        return class_scores(self.test)
