"""A ranking of runs, as the reports read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev

from textsweep.records.result import RunResult

WINNER, WORSE, BETTER, UNCLEAR = "winner", "worse", "better", "not distinguishable"


@dataclass
class Standing:
    """Runs that differ only in their seed, best on dev first."""

    runs: list[RunResult]
    verdict: str = WINNER
    p_value: float | None = None  # against the winner, corrected for the number of comparisons

    @property
    def name(self) -> str:
        name = self.runs[0].name
        if len(self.runs) == 1:
            return name
        kept = " ".join(word for word in name.split(" ") if not word.startswith("seed="))
        model = f"model={self.runs[0].config['model']}"  # for when nothing else varies
        return f"{kept or model} ({len(self.runs)} seeds)"

    def mean(self, key: str) -> float | None:
        values = [run.metrics[key] for run in self.runs if key in run.metrics]
        return fmean(values) if values else None

    def spread(self, key: str) -> float | None:
        values = [run.metrics[key] for run in self.runs if key in run.metrics]
        return stdev(values) if len(values) > 1 else None


@dataclass
class Leaderboard:
    metric: str
    # A table for each set of test rows, since only runs on the same rows can be paired.
    tables: list[list[Standing]] = field(default_factory=list)
    unfinished: list[RunResult] = field(default_factory=list)

    @property
    def standings(self) -> list[Standing]:
        return [standing for table in self.tables for standing in table]

    @property
    def best(self) -> RunResult | None:
        return self.tables[0][0].runs[0] if self.tables else None


def dev_rank(runs: Sequence[RunResult], metric: str) -> tuple[float, float]:
    """Lower is better. Equal scores, which a small dev split often gives, go by log loss."""
    score = fmean(run.metrics.get(f"dev/{metric}", 0) for run in runs)
    return -round(score, 12), round(fmean(run.metrics["dev/log_loss"] for run in runs), 6)
