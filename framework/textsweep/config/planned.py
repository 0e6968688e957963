"""`plan.enabled=true`: gives a grid to the planner, which knows nothing of Hydra."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import resources

import yaml

from textsweep.config.as_typed import as_override
from textsweep.config.convert import to_settings
from textsweep.config.grid import Grid, Lines, applicable
from textsweep.config.overrides import key_of
from textsweep.config.plan import Plan
from textsweep.plugin.options import checked
from textsweep.records.result import Job, RunResult
from textsweep.runs.job import working
from textsweep.runs.loading import DataSource
from textsweep.settings import Settings
from textsweep.sweeps.planning.ledger import Ledger
from textsweep.sweeps.planning.planner import Planner
from textsweep.sweeps.planning.portfolio import Portfolio
from textsweep.sweeps.planning.probes import Probes
from textsweep.system.errors import UserError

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
            plan = self.plan
            config = plan.compose(job)
            self._settings[job] = to_settings(config, plan.registry, plan.tracking.start_folder)
        return self._settings[job]

    def launch(self, jobs: Sequence[Lines], *, label: str, may_overrun: bool) -> list[RunResult]:
        return self.launch_batch(jobs, label, may_overrun)

    def _untyped(self, job: Lines) -> list[str]:
        return [line for line in job if key_of(line) not in self.typed]


def run_planned(jobs: GridJobs, base: Job, ledger: Ledger) -> None:
    """The plan is made on the first job's data."""
    portfolio, registry = read_portfolio(), jobs.plan.registry
    with ExitStack() as stack:
        try:
            every = {job: jobs.settings(job) for job in jobs.grid.jobs}
            settings = jobs.settings(jobs.plain(portfolio.baseline))
            context, cache = stack.enter_context(working(settings, base, registry, quiet=True))
            data = DataSource(settings, cache, base.sweep_folder).read(context)
        except UserError:  # that job will fail alone, and say why
            ledger.tell("A job has a bad value or bad data, so the jobs run in order, unplanned.")
            jobs.launch(jobs.grid.jobs, label="", may_overrun=True)
            return
        named, key = settings.host.plan.encoders or [], portfolio.frozen.name_key
        if jobs.is_typed(key):  # then the jobs name their encoders, and one stands for them all
            named = [own.flat[key] for job, own in every.items() if _sets(job, key)][:1]
        probes = Probes(data, replace(context, notes=[], metrics={}))
        Planner(portfolio, named, jobs, probes, ledger).run()
    ledger.close()


def read_portfolio() -> Portfolio:
    source = (resources.files("textsweep_conf") / "portfolio.yaml").read_text(encoding="utf-8")
    return checked(Portfolio, yaml.safe_load(source), "")


def _candidate(job: Lines) -> str:
    return next((line.partition("=")[2] for line in job if key_of(line) == "candidate"), "")


def _sets(job: Lines, key: str) -> bool:
    return key in map(key_of, job)
