"""Runs one job of a sweep. A job that fails or is skipped does not stop the others."""

import math
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from textsweep.plugin.registry import Registry
from textsweep.records.job import Budget, Job
from textsweep.records.layout import RUN, SWEEP, clear_job_folder, job_results, published_path
from textsweep.records.leaderboard import signed_run_score
from textsweep.records.result import RunResult, write_record
from textsweep.report.run_report import job_line
from textsweep.runs.recording import recording
from textsweep.runs.resources import exclusive_gpu
from textsweep.runs.train import Output, train
from textsweep.runs.trial import Trial
from textsweep.settings import Settings
from textsweep.system.errors import MisfitError, OutOfTimeError, UserError, describe
from textsweep.system.ledger import refuse_obstacles
from textsweep.system.memory import OutOfMemoryError, is_out_of_memory
from textsweep.system.redaction import redact
from textsweep.system.terminal import progress, say
from textsweep.tracking.orphans import close_dead_job
from textsweep.tracking.store import Store

MakeSettings = Callable[[Registry], Settings]  # must be picklable, to go to another process


@lru_cache(maxsize=1)
def registry_for(sweep_id: str | None) -> Registry:
    """Return the plugin registry. It is cached by `sweep_id`, so each sweep gets a fresh one."""
    return Registry(quiet=True)


def run_sweep_job(make_settings: MakeSettings, job: Job, trial: Trial | None = None) -> float:
    """Run one job. If it fails or is skipped, record that in its folder instead of raising.

    Args:
        make_settings: Builds the job's settings from this process's plugin registry.
        job: The job to run.
        trial: The validation results, if a search has already tried this job.

    Returns:
        The dev score, signed so that higher is better, or -inf if the job failed or was skipped.

    Raises:
        OutOfMemoryError: If memory ran out for a search's finalist, which may be tried again.
    """
    registry = registry_for(job.parent_id)
    _check_folder(job)
    title = job.name if job.folder.name == job.name else f"Job {job.folder.name} {job.name}".strip()
    try:
        for earlier in job_results(job.folder, job.parent_id):
            # Such a record is of this same job, which a cluster has stopped and requeued.
            if earlier.status in ("RUNNING", "KILLED"):
                close_dead_job(earlier, Store.of(job.tracking))
                job = replace(job, requeued=True)
        if not job.has_reserved_time:
            job = _within_budget(job)
        settings = make_settings(registry)
        with reserving_gpu(job, settings), progress(title):
            result = train(settings, output=Output(job, registry), trial=trial).result
        say(f"{title}: {job_line(result)}")
        return signed_run_score(result, "dev", result.metric)
    except (MisfitError, OutOfTimeError) as error:
        say(f"{title}: Skipped. {error}", "yellow")
        clear_job_folder(job)
        skipped = RunResult(folder=job.folder, name=job.name, parent_id=job.parent_id)
        write_record(replace(skipped, overrides=job.overrides, status="SKIPPED", error=str(error)))
    except Exception as error:
        if job.has_reserved_time and is_out_of_memory(error):
            raise OutOfMemoryError from None
        say(f"{title}: {_failure_message(error)}", "red")
        if not job_results(job.folder, job.parent_id):  # the job failed before its run was recorded
            with suppress(type(error)), recording(job, job.name or "job"):
                raise
    return -math.inf  # NaN would stop Optuna's search


def _within_budget(job: Job) -> Job:
    """Return the job, with no deadline if the sweep has no finished job yet.

    This ensures that a sweep leaves a model, however small its budget is.

    Raises:
        OutOfTimeError: If another job has finished, and the deadline has passed.
    """
    assert job.sweep_folder
    if job.budget.seconds == math.inf:
        return job
    others = job_results(job.sweep_folder, job.parent_id)
    if not any(other.status == "FINISHED" for other in others):
        return replace(job, budget=Budget())
    if time.time() > job.budget.deadline:
        raise OutOfTimeError
    return job


def record_trial(
    job: Job, record: Mapping[str, Any], error: Exception | None, seconds: float = 0
) -> RunResult:
    """Record a search's trial as a run that has no test scores and no model.

    Args:
        job: The trial's job.
        record: Values for the fields of its `RunResult`. They are ignored if there is an error.
        error: The error that ended the trial, if any. It is recorded and printed, but not raised.
        seconds: How long the trial ran. It has already ended, so its run starts that long ago.
    """
    _check_folder(job)
    with (
        suppress(*([type(error)] if error else [])),
        recording(job, job.name, seconds_ago=seconds) as run,
    ):
        if error:
            raise error
        run.update(**record, status="TRIED")
    if isinstance(error, MisfitError | OutOfTimeError):
        say(f"Trial {job.folder.name} {job.name}: Skipped. {redact(str(error))}", "yellow")
    elif error:
        say(f"Trial {job.folder.name} {job.name}: {_failure_message(error)}", "red")
    return run.result


def reserving_gpu(job: Job, settings: Settings) -> AbstractContextManager[None]:
    """Return a context manager that reserves a GPU, if the job shares GPUs with other jobs."""
    if job.sweep_folder and job.shares_gpus and settings.device == "cuda":
        return exclusive_gpu(job.sweep_folder)
    return nullcontext()


def _check_folder(job: Job) -> None:
    """Raise a `UserError` if the job would replace files that textsweep did not write.

    Each job checks this, because `hydra.sweep.subdir` may name a folder that the sweep could not
    foresee.
    """
    if not job.force:
        refuse_obstacles(RUN.obstacles(folder := published_path(job.folder)), folder, SWEEP.key)


def _failure_message(error: Exception) -> str:
    """Return an expected error's message or any other error's traceback, without secrets."""
    if isinstance(error, UserError) or is_out_of_memory(error):
        return redact(describe(error))
    return redact("".join(traceback.format_exception(error)))


def close_killed_jobs(base: Job, cluster_ids: Sequence[str], all_have_records: bool) -> None:
    """Record the jobs that a cluster killed. Call this after all the launcher's jobs have ended.

    Args:
        base: What the sweep's jobs share.
        cluster_ids: The cluster's ids of the jobs that ended without a result.
        all_have_records: Whether even a job that never started has a record, as in a search. If
            not, a placeholder record is written for each such job.
    """
    assert base.sweep_folder
    if not cluster_ids:
        return
    jobs = job_results(base.sweep_folder, base.parent_id)
    stopped = [job for job in jobs if job.status in ("RUNNING", "KILLED")]
    for job in stopped:
        close_dead_job(job, Store.of(base.tracking))
    # A job that never began has no folder, and would be missing from the leaderboard.
    for number in range(0 if all_have_records else len(cluster_ids) - len(stopped)):
        folder, cause = base.sweep_folder / f"killed-{number}", "It was stopped before it began."
        never_began = RunResult(folder=folder, name="A job", parent_id=base.parent_id, error=cause)
        write_record(replace(never_began, status="KILLED"))
