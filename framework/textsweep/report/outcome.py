"""What a run's report shows beyond its metrics."""

from dataclasses import dataclass, field
from functools import cached_property

from textsweep.evaluation.changes import ClassChange
from textsweep.evaluation.label_issues import LabelIssues
from textsweep.evaluation.periods import Period
from textsweep.evaluation.scoring import ClassScore, class_scores
from textsweep.evaluation.selective import ClassAbstention, Promise
from textsweep.evaluation.slices import Slice
from textsweep.plugin.explanation import Explanation
from textsweep.splits.audit import Audit
from textsweep.targets.predictions import Predictions


@dataclass
class Explained:
    mistakes: Explanation  # the most confident, shaded if an explainer scores tokens
    by_name: dict[str, Explanation] = field(default_factory=dict)


@dataclass
class Outcome:
    test: Predictions
    audit: Audit
    explained: Explained
    best_epoch: int | None = None
    curve: dict[int, float] = field(default_factory=dict)  # the dev score by training rows
    periods: list[Period] = field(default_factory=list)  # if the rows have times
    abstaining: dict[str, Predictions] = field(
        default_factory=dict
    )  # by split, with off-topic rows
    abstention_by_class: list[ClassAbstention] = field(default_factory=list)
    slices: list[Slice] = field(default_factory=list)
    since: list[ClassChange] = field(default_factory=list)  # of `evaluate`: since training
    promises: list[Promise] = field(default_factory=list)
    label_issues: LabelIssues | None = None
    long_texts: list[bool] = field(default_factory=list)  # of `evaluate`, if any row is one

    @cached_property
    def classes(self) -> list[ClassScore]:
        return class_scores(self.test)
