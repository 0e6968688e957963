"""Turns a search's candidates into jobs, and runs them with the launcher."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from textsweep.records.job import Job, JobKind
from textsweep.run_config import RunConfig
from textsweep.sweeps.search.candidates import Candidate, Overrides, Workload
from textsweep.sweeps.search.space import chosen_values
from textsweep.sweeps.search.state import Launcher, SearchState, Task, Work
from textsweep.sweeps.search.worker_tasks import Attempt


@dataclass(frozen=True)
class JobRunner:
    """Creates and runs the jobs of one search, both its trials and its final fits.

    Attributes:
        launcher: Runs the jobs.
        shared: The state that the search shares with the sweep's other searches.
        workload: The size of the data, on which some of a candidate's options depend.
        label: The overrides that set the search apart from the sweep's other searches.
    """

    launcher: Launcher
    shared: SearchState
    workload: Workload
    label: str

    def job_for(self, candidate: Candidate, kind: JobKind) -> Job:
        """Return a new job for a candidate, and store its config in `shared`."""
        config, overrides = self._configure(candidate)
        self.shared.configs[overrides] = config
        return self.shared.new_job(overrides, f"{self.label} {candidate.name}".strip(), kind)

    def task(self, job: Job, work: Work) -> Task:
        """Return a task that does this work on a job from `job_for`."""
        return Task(job, self.shared.config_of(job), work)

    def launch(self, tasks: Sequence[Task]) -> list[Attempt]:
        """Run tasks, and exclude downloads and time in a cluster's queue from the budget."""
        started, attempts = time.time(), self.launcher.launch(tasks)
        waited = time.time() - started - max(outcome.seconds for outcome in attempts)
        if not self.shared.base.budget.is_queued:
            waited = min(waited, max(outcome.downloading for outcome in attempts))
        self.shared.exclude_from_budget(waited)
        return attempts

    def _configure(self, candidate: Candidate) -> tuple[RunConfig, Overrides]:
        """Return the config that a candidate runs with, and the overrides that repeat it."""
        config = candidate.template.config
        values = chosen_values(candidate, self.workload)
        assert config
        if candidate.teacher:
            teacher, teacher_overrides = self._configure(candidate.teacher)
            config = config.taught_by(teacher)
            values["teacher"] = self.launcher.write_teacher(teacher_overrides)
        overrides = self.launcher.write_overrides(candidate.template.overrides, values)
        return config.with_values(values), overrides
