"""The leaderboard that reports read, and the functions that rank and group runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev

from textsweep.evaluation.target_metrics import loss_metric, signed_score
from textsweep.evaluation.verdict import Verdict
from textsweep.records.result import (
    LIMIT_USED,
    RunResult,
    Tag,
    is_losing_ensemble,
    is_unscored,
    target_in,
)

_SIGNIFICANCE_LEVEL = 0.02  # how often a model may pass `beats_baseline` on shuffled labels


@dataclass
class LeaderboardEntry:
    """One row of a leaderboard: the runs that differ only in their seed, the best on dev first."""

    runs: list[RunResult]
    metric: str  # the metric that its table is ranked by
    verdict: str = Verdict.WINNER
    p_value: float | None = None  # against the winner, corrected for the number of comparisons
    # The verdict and p-value against the first table's winner. Set only for the winner of a later
    # table that has the same test rows as the first.
    against_first: tuple[str, float] | None = None
    is_top: bool = False  # in a sweep over datasets: not distinguishable from the best on test

    @property
    def name(self) -> str:
        """The name to display. For several runs, their number replaces the seed."""
        name = self.runs[0].name
        if len(self.runs) == 1:
            return name
        without_seed = " ".join(word for word in name.split(" ") if not word.startswith("seed="))
        model = f"model={self.runs[0].config['model']}"  # used if only the seed varies
        return f"{without_seed or model} ({len(self.runs)} seeds)"

    @property
    def is_worth_its_cost(self) -> bool:
        """False only for an ensemble that did not improve enough on the best single job."""
        return not is_losing_ensemble(self.runs[0])

    def mean(self, key: str) -> float | None:
        """Return a metric's mean over the seeds, or None if no run has that metric."""
        values = [run.metrics[key] for run in self.runs if key in run.metrics]
        return fmean(values) if values else None

    def spread(self, key: str) -> float | None:
        """Return a metric's standard deviation over the seeds, or None without two values."""
        values = [run.metrics[key] for run in self.runs if key in run.metrics]
        return stdev(values) if len(values) > 1 else None


@dataclass
class Leaderboard:
    """The ranked runs of a sweep or a comparison, and the runs that did not finish."""

    metric: str  # a metric that every run has
    # A table for each set of dev and test rows, in the order of their first runs. Only scores on
    # the same dev rows can be ranked, and only answers on the same test rows can be paired.
    tables: list[list[LeaderboardEntry]] = field(default_factory=list)
    unfinished: list[RunResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # remarks on how the ranking was made

    @property
    def standings(self) -> list[LeaderboardEntry]:
        """The rows of all tables, in order."""
        return [standing for table in self.tables for standing in table]

    @property
    def is_unscored(self) -> bool:
        """Whether the best run had too few labels to hold any rows out for validation."""
        return bool(self.best and is_unscored(self.best))

    @property
    def is_before_and_after(self) -> bool:
        """Whether no two jobs share their dev rows, so that only the test rows can compare them."""
        return len(self.tables) > 1 and all(
            standing.against_first for standing in self.standings[1:]
        )

    @property
    def best(self) -> RunResult | None:
        """The first table's best run on dev, or None if no run has finished."""
        return self.tables[0][0].runs[0] if self.tables else None

    @property
    def recommended_run(self) -> RunResult | None:
        """The run to recommend, among the tables' winners that have the first table's test rows.

        This is the newest winner that is significantly better on test than the first table's. If
        there is none, it is the newest that is not significantly worse, the first included.
        """
        if not self.tables:
            return None
        first, *later = (table[0] for table in self.tables)
        paired = [(winner, winner.against_first[0]) for winner in later if winner.against_first]
        better = [winner for winner, verdict in paired if verdict == Verdict.BETTER]
        eligible = better or [
            first,
            *(winner for winner, verdict in paired if verdict == Verdict.UNCLEAR),
        ]
        runs = [winner.runs[0] for winner in reversed(eligible)]
        return max(runs, key=lambda run: run.tags.get(Tag.STARTED, ""))


def signed_run_score(run: RunResult, split: str, metric: str, prefix: str = "") -> float:
    """Return a run's score, signed so that higher is better, or -inf if the run lacks it.

    Args:
        run: The run whose metrics are read.
        split: "dev" or "test".
        metric: The metric's name, such as "f1_macro".
        prefix: Selects a baseline's score in place of the model's, as "majority_" does.
    """
    score = run.metrics.get(f"{split}/{prefix}{metric}")
    return -math.inf if score is None else signed_score(metric, score)


def beats_baseline(run: RunResult, metric: str, rivals: int = 1) -> bool:
    """Return whether a run beats the constant baseline on held-out rows by more than chance.

    The run must score above the baseline on dev or test, and its p-values against chance on both
    splits must be significant when combined. An older run has no p-values, so only its scores
    count.

    Args:
        run: The run to check.
        metric: The metric to compare by.
        rivals: The number of runs that this one was the best of on dev, itself included. The dev
            p-value is multiplied by it (Bonferroni correction).
    """
    scores = run.metrics
    is_ahead = [
        signed_run_score(run, split, metric) > signed_run_score(run, split, metric, "majority_")
        for split in ("dev", "test")
        if f"{split}/{metric}" in scores
    ]
    if "test/p_chance" not in scores:
        return any(is_ahead)
    p_product = min(1, rivals * scores.get("dev/p_chance", 1)) * scores["test/p_chance"]
    # Fisher's method for combining two independent p-values.
    return (any(is_ahead) or not is_ahead) and p_product * (
        1 - math.log(p_product)
    ) <= _SIGNIFICANCE_LEVEL


def is_within_limits(run: RunResult) -> bool:
    """Return whether a run meets its latency and size limits. A run without limits does."""
    return run.metrics.get(LIMIT_USED, 0) <= 1


def dev_rank(runs: Sequence[RunResult], metric: str) -> tuple[bool, float, float]:
    """Return the sort key of some runs that differ only in their seed. Lower is better.

    Runs within the limits come first, ordered by their mean dev score. Ties, which are common on a
    small dev split, are broken by the mean dev loss. A model without probabilities has no
    loss, and loses a tie.
    """
    score = fmean(signed_run_score(run, "dev", metric) for run in runs)
    loss = fmean(run.metrics.get(f"dev/{loss_metric(target_in(run))}", math.inf) for run in runs)
    return not all(map(is_within_limits, runs)), -round(score, 12), round(loss, 6)


def key_of_test_rows(run: RunResult) -> tuple[str, str]:
    """Return the digest of a run's test rows and the kind of its target.

    Test scores are comparable only if both match, because the same rows score differently as
    classes, grades or numbers.
    """
    return run.tags[Tag.TEST], run.tags[Tag.TARGET]


def comparable_groups(finished: Sequence[RunResult]) -> list[list[RunResult]]:
    """Group the runs that share their dev and test rows, in the order of each group's first run."""
    # A run of format 1 has no digest of its held-out rows, but a later run on its splits may.
    digests = {
        _split_digests(run): run.tags[Tag.HELD_OUT] for run in finished if Tag.HELD_OUT in run.tags
    }
    groups: dict[object, list[RunResult]] = {}
    for run in finished:
        held_out = (
            run.tags.get(Tag.HELD_OUT) or digests.get(_split_digests(run)) or _split_digests(run)
        )
        groups.setdefault((held_out, key_of_test_rows(run)), []).append(run)
    return list(groups.values())


def _split_digests(run: RunResult) -> tuple[str, ...]:
    """Return the digests of the splits that a run's held-out rows come from."""
    names = ("train", "dev") if "cv/folds" in run.metrics else ("dev",)
    return tuple(run.tags[f"data.digest.{name}"] for name in names)
