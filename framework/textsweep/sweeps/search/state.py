"""What the searches of one sweep share, and the launcher that runs their tasks."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple, Protocol

from textsweep.records.job import (
    Budget,
    Ensemble,
    Job,
    JobKind,
    SearchEnsemble,
)
from textsweep.records.result import RunResult
from textsweep.run_config import RunConfig
from textsweep.sweeps.jobs import MakeSettings
from textsweep.sweeps.search.candidates import Overrides
from textsweep.sweeps.search.encoder_pass import EncoderPass
from textsweep.sweeps.search.worker_tasks import (
    Attempt,
)
from textsweep.system.terminal import say
from textsweep.system.worker import Worker

EXPLAINING_SHARE = 0.05  # the share of the budget that is reserved for explaining the winner
_LEADERBOARD_SECONDS = 2
_SECONDS_AFTER_EXPLAINING = 5  # for the winner's report, the baseline and the leaderboard


Work = Callable[[Job, MakeSettings, Worker], Attempt]


class Task(NamedTuple):
    """A job for a launcher, with its config and the function of `worker_tasks.py` that runs it."""

    job: Job
    config: RunConfig
    work: Work


class Launcher(Protocol):
    """Runs a search's tasks, on this machine or on a cluster."""

    @property
    def width(self) -> int:
        """The number of tasks that it runs at the same time."""

    def write_overrides(self, overrides: Overrides, values: Mapping[str, object]) -> Overrides:
        """Return the overrides with which a user can repeat a job that has these values too."""

    def write_teacher(self, overrides: Overrides) -> str:
        """Return the value of `teacher` that a user would type for this job."""

    def launch(self, tasks: Sequence[Task]) -> list[Attempt]:
        """Run the tasks, wait for them all, and return their outcomes in the same order."""


@dataclass
class SearchState:
    """The state that the searches of one sweep share.

    Attributes:
        base: What all their jobs share. The start of its budget moves later by the length of each
            wait that does not count against the budget.
        worker: Runs the work that stays on this machine.
        encoder_pass: With several targets, what their searches have embedded so far.
        lines: The messages for the report, on what was left out and why each search stopped.
        is_interrupted: Whether the user has pressed Ctrl-C.
        is_cut_short: Whether a failure, such as a lack of memory, may have cost a better model.
        ensemble: The kind of ensemble to build after the searches, if any.
        configs: The config of each job, by its overrides.
    """

    base: Job
    worker: Worker
    encoder_pass: EncoderPass | None = None
    lines: list[str] = field(default_factory=list)
    is_interrupted: bool = False
    is_cut_short: bool = False
    ensemble: Ensemble | SearchEnsemble | None = None
    configs: dict[Overrides, RunConfig] = field(default_factory=dict)
    _job_numbers: "count[int]" = field(default_factory=count)

    def tell(self, line: str) -> None:
        """Print a message, and keep it for the report."""
        say(line, "cyan")
        self.lines.append(line)

    def new_job(self, overrides: Overrides, name: str, kind: JobKind) -> Job:
        """Return a job in the sweep's next numbered folder, with no deadline."""
        folder = self.base.folder / str(next(self._job_numbers))
        return replace(
            self.base, folder=folder, overrides=overrides, name=name, kind=kind, budget=Budget()
        )

    def config_of(self, job: Job | RunResult) -> RunConfig:
        """Return the config that a search has made for one of its jobs."""
        return self.configs[tuple(job.overrides)]

    def exclude_from_budget(self, seconds: float) -> None:
        """Exclude a wait of this many seconds from the budget, by moving its start later."""
        budget = self.base.budget
        self.base = replace(self.base, budget=replace(budget, started=budget.started + seconds))

    def time_left(self) -> float:
        """Return the seconds that are left for trials and final fits."""
        budget = self.base.budget
        if budget.seconds == math.inf:
            return math.inf
        return budget.end - time.time() - _LEADERBOARD_SECONDS - EXPLAINING_SHARE * budget.seconds

    def budget_to_finish(self) -> Budget:
        """Return the budget for finishing a job, which ends a little before the sweep's.

        Its length is at most the time used so far, so a search that stopped early also spends less
        on explanations.
        """
        budget = replace(self.base.budget, share_for_training=1)
        if budget.is_queued or budget.seconds == math.inf:
            return budget
        seconds = min(budget.seconds, time.time() - budget.started)
        return replace(
            budget, seconds=seconds, started=budget.end - _SECONDS_AFTER_EXPLAINING - seconds
        )
