"""Gives a grid to a sweep and its planner, which know nothing of Hydra."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from textsweep.config.as_typed import as_override
from textsweep.config.grid import Grid, Lines, applicable
from textsweep.config.overrides import key_of
from textsweep.config.plan import Plan
from textsweep.records.result import RunResult
from textsweep.settings import Settings

Launch = Callable[[Sequence[Lines], str, bool], list[RunResult]]  # jobs, label, may_overrun

_NOT_OF_A_PLAIN_JOB = re.compile(r"(candidate|embedder)$|(model|explainer)\b")


@dataclass
class GridJobs:
    """The planner's `Jobs`."""

    plan: Plan
    grid: Grid
    typed: Collection[str]  # the keys on the command line
    launch_batch: Launch
    _settings: dict[Lines, Settings] = field(default_factory=dict)

    @property
    def every(self) -> Sequence[Lines]:
        return self.grid.jobs

    @cached_property
    def candidates(self) -> list[str]:
        return list(dict.fromkeys(map(_candidate, self.grid.jobs)))

    def is_typed(self, key: str) -> bool:
        return key in self.typed

    def first_tries(self, candidate: str) -> list[Lines]:
        jobs = [job for job in self.grid.jobs if _candidate(job) == candidate]
        return [job for job in jobs if self._untyped(job) == self._untyped(jobs[0])]

    def variations(self, candidate: str) -> list[Lines]:
        first = self.first_tries(candidate)
        return [job for job in self.grid.jobs if _candidate(job) == candidate and job not in first]

    def plain(self, candidate: str) -> Lines:
        kept = [line for line in self.grid.jobs[0] if not _NOT_OF_A_PLAIN_JOB.match(key_of(line))]
        typed = [line for job in self.grid.jobs for line in job if line.startswith("embedder.")]
        lines = {key_of(line): line for line in [*kept, *reversed(typed)]}
        lines.pop("embedder.parts", None)
        job = (f"candidate={candidate}", *lines.values())
        return applicable(job, self.plan.compose, self.plan.registry)

    def with_values(self, job: Lines, values: Mapping[str, object]) -> Lines:
        taken = set(map(key_of, job))
        return (*job, *(f"{k}={as_override(v)}" for k, v in values.items() if k not in taken))

    def settings(self, job: Lines) -> Settings:
        if job not in self._settings:
            self._settings[job] = self.plan.settings(job)
        return self._settings[job]

    def launch(self, jobs: Sequence[Lines], *, label: str, may_overrun: bool) -> list[RunResult]:
        return self.launch_batch(jobs, label, may_overrun)

    def _untyped(self, job: Lines) -> list[str]:
        return [line for line in job if key_of(line) not in self.typed]


def _candidate(job: Lines) -> str:
    return next((line.partition("=")[2] for line in job if key_of(line) == "candidate"), "")
