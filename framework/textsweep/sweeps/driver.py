"""Runs a sweep from start to end: its folder, its jobs, their ensemble and the leaderboard."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from typing import Protocol

from textsweep.plugin.registry import Registry
from textsweep.records.layout import jobs_of
from textsweep.records.result import Budget, Job, Tag
from textsweep.runs.job import read_ahead, working
from textsweep.runs.loading import DataSource
from textsweep.settings import Settings
from textsweep.sweeps.ensemble import run_ensemble
from textsweep.sweeps.planning.candidates import Jobs
from textsweep.sweeps.planning.ledger import Ledger
from textsweep.sweeps.planning.planner import Planner
from textsweep.sweeps.planning.portfolio import read_portfolio
from textsweep.sweeps.planning.probes import Probes
from textsweep.sweeps.sweep import Show, sweep_folder, sweeping
from textsweep.system.errors import UserError
from textsweep.system.redaction import redact
from textsweep.tracking.environment import URI
from textsweep.tracking.store import Store


class Executor(Protocol):
    """What runs a sweep's jobs, here or elsewhere."""

    def grid(self, base: Job) -> AbstractContextManager[Jobs]:
        """The jobs, for the block to launch."""

    def search(self, base: Job) -> None:
        """Run those that a sweeper of its own chooses."""


@dataclass(frozen=True, kw_only=True)
class Sweep:
    job: Job  # what its jobs share, with the folder that the user named
    registry: Registry
    settings_of: Callable[[Sequence[str]], Settings]  # composes a job's overrides
    swept: Sequence[str]  # the keys that vary
    skipped: Sequence[str]  # why some combinations are left out
    is_grid: bool
    is_planned: bool
    resume: bool
    jobs_for_an_ensemble: int | None  # the fewest, if it is to end with one
    shared_data: Settings | None  # a job's, if all read the same data on this machine


def run_sweep(sweep: Sweep, executor: Executor, show: Show) -> None:
    with sweep_folder(sweep.job.folder, force=sweep.job.force, resume=sweep.resume) as claim:
        whole = replace(sweep.job, folder=claim.folder, flags=[*sweep.job.flags, "-m"])
        base = replace(
            shareable(sweep.job), folder=claim.folder, sweep_folder=claim.folder, name=""
        )
        if sweep.shared_data:
            read_ahead(sweep.shared_data, replace(base, budget=Budget()), sweep.registry)
        with sweeping(whole, claim, sweep.swept, sweep.skipped, show) as parent:
            base, ledger = replace(base, parent_id=parent.result.run_id), Ledger(base.budget)
            if not sweep.is_grid:
                executor.search(base)
            elif not sweep.is_planned:
                with executor.grid(base) as jobs:
                    jobs.launch(jobs.every, label="", may_overrun=True)
            else:
                try:
                    with executor.grid(base) as jobs:
                        _run_planned(jobs, base, sweep.registry, ledger)
                finally:
                    parent.update({Tag.PLAN: "\n".join(ledger.choices)})
            fewest = sweep.jobs_for_an_ensemble
            if fewest is not None and len(jobs_of(claim.folder, base.parent_id)) >= fewest:
                to_the_end = replace(base.budget.for_a_new_job(), share_for_training=1)
                last = replace(base, flags=whole.flags, budget=to_the_end)
                run_ensemble(last, sweep.settings_of, sweep.registry)


def shareable(job: Job) -> Job:
    """With its store named, so that no worker falls back on one of its own.

    A launcher may write jobs to disk, so a password goes by the environment.
    """
    uri = Store.of(job.tracking).uri
    if redact(uri) != uri:
        os.environ[URI] = uri
    return replace(job, tracking=replace(job.tracking, uri=redact(uri)))


def _run_planned(jobs: Jobs, base: Job, registry: Registry, ledger: Ledger) -> None:
    """The plan is made on the first job's data."""
    portfolio = read_portfolio()
    with ExitStack() as stack:
        try:
            every = list(map(jobs.settings, jobs.every))
            settings = jobs.settings(jobs.plain(portfolio.baseline))
            context, cache = stack.enter_context(working(settings, base, registry, quiet=True))
            data = DataSource(settings, cache, base).read(context)
        except UserError:  # that job will fail alone, and say why
            ledger.tell("A job has a bad value or bad data, so the jobs run in order, unplanned.")
            jobs.launch(jobs.every, label="", may_overrun=True)
            return
        named, key = settings.host.plan.encoders or [], portfolio.frozen.name_key
        if jobs.is_typed(key):  # then the jobs name their encoders, and one stands for them all
            named = [own.flat[key] for own in every if key in own.flat][:1]
        probes = Probes(data, replace(context, notes=[], metrics={}))
        Planner(portfolio, named, jobs, probes, ledger).run()
    ledger.close()
