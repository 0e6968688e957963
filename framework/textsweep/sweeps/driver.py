"""Runs a sweep from start to end: its folder, its jobs, their ensemble and the leaderboard."""

import os
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from typing import Protocol

from textsweep.plugin.registry import Registry
from textsweep.records.job import Budget, Ensemble, Job
from textsweep.records.layout import BEST, job_results
from textsweep.records.ownership import Claim
from textsweep.records.result import RunResult, Tag
from textsweep.run_config import RunConfig
from textsweep.runs.job import read_ahead
from textsweep.runs.recording import Recording
from textsweep.settings import Settings
from textsweep.sweeps.concluding import ShowLeaderboard, recording_then_ranking, sweep_folder
from textsweep.sweeps.ensemble_job import ensemble_job
from textsweep.sweeps.jobs import run_sweep_job
from textsweep.sweeps.search.encoder_pass import EncoderPass
from textsweep.sweeps.search.searches import SearchGrid, run_searches
from textsweep.sweeps.search.state import Launcher, SearchState
from textsweep.sweeps.search.worker_tasks import finish, new_worker
from textsweep.system.errors import FailedJobsError
from textsweep.system.redaction import redact
from textsweep.system.signals import recording_first_interrupt
from textsweep.system.terminal import progress, say_once
from textsweep.system.worker import Worker
from textsweep.tracking.environment import URI
from textsweep.tracking.store import Store


class Executor(Protocol):
    """Runs a sweep's jobs, on this machine or elsewhere."""

    def run_all(self, base: Job) -> None:
        """Run every job of the grid, or the jobs that a sweeper such as Optuna's chooses."""

    def config_of(self, run: RunResult) -> RunConfig:
        """Return the config of a job that `run_all` has run."""

    def launcher(self, base: Job, worker: Worker) -> AbstractContextManager[Launcher]:
        """Open the launcher of a search. `worker` runs the tasks that stay on this machine."""


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """A sweep that the user has asked for.

    Attributes:
        job: What all its jobs share. Its folder is the one that the user named.
        registry: The installed plugins.
        typed: The config keys that the user set, as on the command line.
        swept: The config keys whose values vary between jobs.
        skipped: The reasons why some combinations of values are left out.
        searches: The searches to run if `plan.enabled` is set, or None to run a plain grid.
        resume: Whether to reuse the jobs of an earlier attempt in the same folder.
        ensemble: Whether an ensemble of the best jobs may follow.
        shared_data: The settings of one job, if all jobs read the same data on this machine. The
            data is then read once, before any job starts.
        encoder_pass: If the sweep is for one of several targets, what the others have embedded.
    """

    job: Job
    registry: Registry
    typed: Collection[str]
    swept: Sequence[str]
    skipped: Sequence[str]
    searches: Sequence[SearchGrid] | None
    resume: bool
    ensemble: bool
    shared_data: Settings | None
    encoder_pass: EncoderPass | None = None


def run_sweep(sweep: Sweep, executor: Executor, show: ShowLeaderboard) -> SearchState:
    """Run a sweep's grid or searches, then write its leaderboard and `best/`.

    Args:
        sweep: What to run.
        executor: Runs the jobs.
        show: Displays the leaderboard at the end, even if some jobs failed.

    Returns:
        The state in which any searches have ended.

    Raises:
        FailedJobsError: If a job failed, or a search was cut short and so did not replace the
            earlier result in its folder.
    """
    with ExitStack() as stack:
        claim = stack.enter_context(
            sweep_folder(sweep.job.folder, force=sweep.job.force, resume=sweep.resume)
        )
        parent_job = replace(sweep.job, folder=claim.folder, flags=[*sweep.job.flags, "-m"])
        base = replace(
            for_other_processes(sweep.job), folder=claim.folder, sweep_folder=claim.folder, name=""
        )
        worker = new_worker()
        stack.callback(worker.stop)
        if sweep.searches is not None:
            worker.start()  # its imports run while the data is read
        if sweep.shared_data:
            download_seconds = read_ahead(
                sweep.shared_data, replace(base, budget=Budget()), sweep.registry
            )
            base = replace(
                base, budget=replace(base.budget, started=base.budget.started + download_seconds)
            )
        with recording_then_ranking(parent_job, claim, sweep.swept, sweep.skipped, show) as parent:
            shared = SearchState(
                replace(base, parent_id=parent.result.run_id), worker, sweep.encoder_pass
            )
            if sweep.searches is None:
                _run_grid(sweep, executor, shared.base)
            else:
                _run_searches_and_ensemble(sweep, sweep.searches, executor, claim, parent, shared)
        # Fail, so that a script does not mistake the folder's earlier model for the new one.
        if shared.is_cut_short and not claim.published:
            raise FailedJobsError("The search ended early; the cause is above.")
    return shared


def _run_grid(sweep: Sweep, executor: Executor, base: Job) -> None:
    """Run the jobs of a sweep that is not a search, and then their ensemble if one is wanted."""
    executor.run_all(base)
    if sweep.ensemble and (
        len(job_results(base.folder, base.parent_id)) > 1 or "ensemble" in sweep.typed
    ):
        budget = replace(base.budget.for_a_new_job(), share_for_training=1)
        run_sweep_job(*ensemble_job(replace(base, budget=budget), Ensemble(), executor.config_of))


def _run_searches_and_ensemble(
    sweep: Sweep,
    searches: Sequence[SearchGrid],
    executor: Executor,
    claim: Claim,
    parent: Recording,
    shared: SearchState,
) -> None:
    """Run the searches and any ensemble, and record their messages on the parent run."""
    worker = shared.worker
    worker.say = say_once(shared.base.parent_id)
    try:
        with executor.launcher(shared.base, worker) as launcher:
            run_searches(searches, sweep.typed, launcher, shared)
        if shared.ensemble and not shared.is_interrupted:
            final_base = replace(shared.base, budget=shared.budget_to_finish().for_a_new_job())
            make_settings, job = ensemble_job(final_base, shared.ensemble, shared.config_of)
            with recording_first_interrupt() as interrupts, progress("Building the ensemble"):
                error = finish(None, job, make_settings, worker).error
            shared.is_interrupted = bool(interrupts)
            if error:
                shared.is_cut_short = True
                shared.tell(f"The ensemble could not be finished. {error}")
        if shared.is_interrupted or shared.is_cut_short:
            _keep_the_earlier_result(claim, shared)
    finally:
        worker.stop()  # any run that the worker left open is then known to be dead
        parent.update({Tag.PLAN: "\n".join(shared.lines)})


def _keep_the_earlier_result(claim: Claim, shared: SearchState) -> None:
    """Keep the folder's earlier result, since a search that ended early may have a worse model."""
    claim.keep_earlier()
    if claim.folder != claim.home:
        shared.tell(
            "This search ended early, so it does not replace the earlier result. This search's "
            "best "
            f"model is in {claim.folder / BEST}."
        )


def for_other_processes(job: Job) -> Job:
    """Return a copy of a job that can be sent to other processes.

    The copy names its MLflow store explicitly, so that no worker falls back on its own default. A
    launcher may write jobs to disk, so any password is removed from the store's URI, and the full
    URI is put in this process's environment instead.
    """
    uri = Store.of(job.tracking).uri
    if redact(uri) != uri:
        os.environ[URI] = uri
    return replace(job, tracking=replace(job.tracking, uri=redact(uri)))
