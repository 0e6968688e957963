"""A ranking of runs, as the reports read it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev

from textsweep.evaluation.target_metrics import loss_metric, signed_score
from textsweep.evaluation.verdict import Verdict
from textsweep.records.result import LIMIT_USED, RunResult, Tag, target_in

_SURE_OF_A_SIGNAL = 0.02  # the chance that shuffled labels pass for a model's own work


@dataclass
class Standing:
    """Runs that differ only in their seed, best on dev first."""

    runs: list[RunResult]
    metric: str  # that its table is ranked by
    verdict: str = Verdict.WINNER
    p_value: float | None = None  # against the winner, corrected for the number of comparisons
    # For a later table's winner that has the first table's test rows: its verdict and p-value
    # against the first winner.
    against_first: tuple[str, float] | None = None
    is_top: bool = False  # in a sweep over datasets: not distinguishable from the best on test

    @property
    def name(self) -> str:
        name = self.runs[0].name
        if len(self.runs) == 1:
            return name
        kept = " ".join(word for word in name.split(" ") if not word.startswith("seed="))
        model = f"model={self.runs[0].config['model']}"  # for when nothing else varies
        return f"{kept or model} ({len(self.runs)} seeds)"

    @property
    def is_worth_its_cost(self) -> bool:
        """False for an ensemble that has lost its contest with the best single job."""
        return self.runs[0].tags.get(Tag.EARNS) != "false"

    def mean(self, key: str) -> float | None:
        values = [run.metrics[key] for run in self.runs if key in run.metrics]
        return fmean(values) if values else None

    def spread(self, key: str) -> float | None:
        values = [run.metrics[key] for run in self.runs if key in run.metrics]
        return stdev(values) if len(values) > 1 else None


@dataclass
class Leaderboard:
    metric: str  # one that every run has
    # A table for each set of dev and test rows, in the order of their first runs. Only scores on
    # the same dev rows can be ranked, and only answers on the same test rows can be paired.
    tables: list[list[Standing]] = field(default_factory=list)
    unfinished: list[RunResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on how it was made

    @property
    def standings(self) -> list[Standing]:
        return [standing for table in self.tables for standing in table]

    @property
    def is_unscored(self) -> bool:
        return bool(self.best and Tag.UNSCORED in self.best.tags)

    @property
    def is_before_and_after(self) -> bool:
        """Whether each job is alone on its dev rows, so that only the test rows compare them."""
        return len(self.tables) > 1 and all(one.against_first for one in self.standings[1:])

    @property
    def best(self) -> RunResult | None:
        return self.tables[0][0].runs[0] if self.tables else None

    @property
    def to_use(self) -> RunResult | None:
        """Of winners on the same test rows, the newest, unless test shows that it is worse."""
        if not self.tables:
            return None
        first, *later = (table[0] for table in self.tables)
        paired = [(one, one.against_first[0]) for one in later if one.against_first]
        better = [one for one, verdict in paired if verdict == Verdict.BETTER]
        left = better or [first, *(one for one, verdict in paired if verdict == Verdict.UNCLEAR)]
        runs = [one.runs[0] for one in reversed(left)]
        return max(runs, key=lambda run: run.tags.get(Tag.STARTED, ""))


def goodness(run: RunResult, split: str, metric: str, prefix: str = "") -> float:
    """Its score, such that higher is better. One that it lacks is the worst."""
    score = run.metrics.get(f"{split}/{prefix}{metric}")
    return -math.inf if score is None else signed_score(metric, score)


def beats_baseline(run: RunResult, metric: str, rivals: int = 1) -> bool:
    """Whether it scores above the trivial answer on held-out rows, and surely not by luck.

    `rivals` counts the runs that it was the best of on dev. An older run has no test of luck.
    """
    scores = run.metrics
    leads = [
        goodness(run, split, metric) > goodness(run, split, metric, "majority_")
        for split in ("dev", "test")
        if f"{split}/{metric}" in scores
    ]
    if "test/p_chance" not in scores:
        return any(leads)
    both = min(1, rivals * scores.get("dev/p_chance", 1)) * scores["test/p_chance"]
    # Fisher's way to join two independent p-values.
    return (any(leads) or not leads) and both * (1 - math.log(both)) <= _SURE_OF_A_SIGNAL


def is_within_limits(run: RunResult) -> bool:
    return run.metrics.get(LIMIT_USED, 0) <= 1


def dev_rank(runs: Sequence[RunResult], metric: str) -> tuple[bool, float, float]:
    """Lower is better. Equal scores, which a small dev split often gives, go by the loss."""
    score = fmean(goodness(run, "dev", metric) for run in runs)
    loss = fmean(run.metrics[f"dev/{loss_metric(target_in(run))}"] for run in runs)
    return not all(map(is_within_limits, runs)), -round(score, 12), round(loss, 6)


def rows_tested(run: RunResult) -> tuple[str, str]:
    """As classes, grades or numbers, the same rows have other scores."""
    return run.tags[Tag.TEST], run.tags[Tag.TARGET]


def comparable_groups(finished: Sequence[RunResult]) -> list[list[RunResult]]:
    """The runs that share their dev and test rows, in the order of each group's first run."""
    # A run of format 1 has no digest of its held-out rows, but a later run on its splits may.
    digests = {_splits(run): run.tags[Tag.HELD_OUT] for run in finished if Tag.HELD_OUT in run.tags}
    groups: dict[object, list[RunResult]] = {}
    for run in finished:
        held_out = run.tags.get(Tag.HELD_OUT) or digests.get(_splits(run)) or _splits(run)
        groups.setdefault((held_out, rows_tested(run)), []).append(run)
    return list(groups.values())


def _splits(run: RunResult) -> tuple[str, ...]:
    """The digests of the splits that its held-out rows come from."""
    names = ("train", "dev") if "cv/folds" in run.metrics else ("dev",)
    return tuple(run.tags[f"data.digest.{name}"] for name in names)
