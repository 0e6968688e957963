"""What a run's report shows beyond its metrics."""

from dataclasses import dataclass, field

from textsweep.data.audit import Audit
from textsweep.evaluation.label_issues import LabelIssues
from textsweep.evaluation.periods import Period
from textsweep.evaluation.scoring import Evaluation
from textsweep.evaluation.selective import Selective
from textsweep.plugin.explanation import Explanation


@dataclass
class Explained:
    mistakes: Explanation  # the most confident, shaded if an explainer scores tokens
    by_name: dict[str, Explanation] = field(default_factory=dict)


@dataclass
class Outcome:
    test: Evaluation
    audit: Audit
    explained: Explained
    best_epoch: int | None = None
    curve: dict[int, float] = field(default_factory=dict)  # the dev score by training rows
    periods: list[Period] = field(default_factory=list)  # if the rows have times
    selective: dict[str, Selective] = field(default_factory=dict)  # by split, if it abstains
    label_issues: LabelIssues | None = None
    long_texts: list[bool] = field(default_factory=list)  # of `evaluate`, if any row is one
