"""Runs a sweep from start to end: its folder, its jobs, their ensemble and the leaderboard."""

import os
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from typing import Protocol

from textsweep.plugin.registry import Registry
from textsweep.records.job import Budget, Ensemble, Job
from textsweep.records.layout import BEST, jobs_of
from textsweep.records.ownership import Claim
from textsweep.records.result import RunResult, Tag
from textsweep.run_config import RunConfig
from textsweep.runs.job import read_ahead
from textsweep.runs.recording import Recording
from textsweep.settings import Settings
from textsweep.sweeps.ensemble import ensemble_job
from textsweep.sweeps.jobs import run_sweep_job
from textsweep.sweeps.search.attempts import finish, new_worker
from textsweep.sweeps.search.search import Launcher, Shared
from textsweep.sweeps.search.searches import Choices, import_ahead, run_searches
from textsweep.sweeps.sweep import Show, sweep_folder, sweeping
from textsweep.system.errors import FailedJobsError
from textsweep.system.redaction import redact
from textsweep.system.signals import recording_first_interrupt
from textsweep.system.terminal import progress, say_once
from textsweep.system.worker import Worker
from textsweep.tracking.environment import URI
from textsweep.tracking.store import Store


class Executor(Protocol):
    """What runs a sweep's jobs, here or elsewhere."""

    def run_all(self, base: Job) -> None:
        """Those of a grid, or those that a sweeper of its own chooses."""

    def config_of(self, run: RunResult) -> RunConfig:
        """Return the config of a job that `run_all` has run."""

    def launcher(self, base: Job, worker: Worker) -> AbstractContextManager[Launcher]:
        """For a search. The worker is for the tasks that stay on this machine."""


@dataclass(frozen=True, kw_only=True)
class Sweep:
    job: Job  # what its jobs share, with the folder that the user named
    registry: Registry
    typed: Collection[str]  # the keys on the command line
    swept: Sequence[str]  # the keys that vary
    skipped: Sequence[str]  # why some combinations are left out
    searches: Sequence[Choices] | None  # under plan.enabled
    resume: bool
    ensemble: bool
    shared_data: Settings | None  # a job's, if all read the same data on this machine


def run_sweep(sweep: Sweep, executor: Executor, show: Show) -> None:
    with ExitStack() as stack:
        claim = stack.enter_context(
            sweep_folder(sweep.job.folder, force=sweep.job.force, resume=sweep.resume)
        )
        whole = replace(sweep.job, folder=claim.folder, flags=[*sweep.job.flags, "-m"])
        base = replace(
            shareable(sweep.job), folder=claim.folder, sweep_folder=claim.folder, name=""
        )
        worker = new_worker()
        stack.callback(worker.stop)
        if sweep.searches is not None:
            import_ahead(sweep.searches, worker)  # while the data is read
        if sweep.shared_data:
            waited = read_ahead(sweep.shared_data, replace(base, budget=Budget()), sweep.registry)
            base = replace(base, budget=replace(base.budget, started=base.budget.started + waited))
        with sweeping(whole, claim, sweep.swept, sweep.skipped, show) as parent:
            shared = Shared(replace(base, parent_id=parent.result.run_id), worker)
            if sweep.searches is None:
                _run_grid(sweep, executor, shared.base)
            else:
                _search(sweep, sweep.searches, executor, claim, parent, shared)
        if shared.is_cut_short and not claim.published:  # a script must not use the earlier model
            raise FailedJobsError("The search ended early; the cause is above.")


def _run_grid(sweep: Sweep, executor: Executor, base: Job) -> None:
    executor.run_all(base)
    if sweep.ensemble and (
        len(jobs_of(base.folder, base.parent_id)) > 1 or "ensemble" in sweep.typed
    ):
        budget = replace(base.budget.for_a_new_job(), share_for_training=1)
        run_sweep_job(*ensemble_job(replace(base, budget=budget), Ensemble(), executor.config_of))


def _search(
    sweep: Sweep,
    searches: Sequence[Choices],
    executor: Executor,
    claim: Claim,
    parent: Recording,
    shared: Shared,
) -> None:
    worker = shared.worker
    worker.say = say_once(shared.base.parent_id)
    try:
        with executor.launcher(shared.base, worker) as launcher:
            run_searches(searches, sweep.typed, launcher, shared)
        if shared.ensemble and not shared.is_interrupted:
            last = replace(shared.base, budget=shared.budget_to_finish().for_a_new_job())
            make_settings, job = ensemble_job(last, shared.ensemble, shared.config_of)
            with recording_first_interrupt() as pressed, progress("Blending"):
                error = finish(None, job, make_settings, worker).error
            shared.is_interrupted = bool(pressed)
            if error:
                shared.is_cut_short = True
                shared.tell(f"The ensemble could not be finished. {error}")
        if shared.is_interrupted or shared.is_cut_short:
            _keep_the_earlier_result(claim, shared)
    finally:
        worker.stop()  # so that a run which it leaves open is known to be dead
        parent.update({Tag.PLAN: "\n".join(shared.lines)})


def _keep_the_earlier_result(claim: Claim, shared: Shared) -> None:
    """The best model of a search that ended early may be worse than what the folder holds."""
    claim.keep_earlier()
    if claim.folder != claim.home:
        shared.tell(
            "This search ended early, so it does not replace the earlier result. Its own best "
            f"model is in {claim.folder / BEST}."
        )


def shareable(job: Job) -> Job:
    """With its store named, so that no worker falls back on one of its own.

    A launcher may write jobs to disk, so a password goes by the environment.
    """
    uri = Store.of(job.tracking).uri
    if redact(uri) != uri:
        os.environ[URI] = uri
    return replace(job, tracking=replace(job.tracking, uri=redact(uri)))
