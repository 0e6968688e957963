"""Runs a search's trials and final fits in a worker process, which can be killed."""

import time
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import Any

from textsweep.data.corpus import rows_digest
from textsweep.evaluation.metrics import measure
from textsweep.evaluation.scoring import prefixed
from textsweep.plugin.context import Context, seconds_by_stage, with_deadline
from textsweep.plugin.registry import registration_replayer
from textsweep.records.job import Job
from textsweep.records.result import Tag, annotator_tags, target_tags
from textsweep.runs.identity import job_key
from textsweep.runs.job import job_workspace
from textsweep.runs.loading import DataSource
from textsweep.runs.trainer import Trainer
from textsweep.runs.trial import Trial
from textsweep.runs.validation import validate_model
from textsweep.sweeps.jobs import MakeSettings, registry_for, reserving_gpu, run_sweep_job
from textsweep.system.errors import MisfitError, UserError
from textsweep.system.memory import OutOfMemoryError
from textsweep.system.worker import Worker


class UnavailableError(MisfitError):
    """A pretrained network could not be downloaded or loaded."""


@dataclass
class Attempt:
    """The outcome of a task that a worker ran.

    Attributes:
        trial: The validation results, if the task was a trial that succeeded.
        record: Values for the fields of that trial's `RunResult`.
        error: The error that ended the task, if any.
        downloading: The seconds spent on downloads.
        seconds: The seconds spent on everything else.
        seconds_a_token: The encoder's best time per token, or 0 if it has not timed itself.
    """

    trial: Trial | None = None
    record: dict[str, Any] = field(default_factory=dict)
    error: Exception | None = None
    downloading: float = 0
    seconds: float = 0
    seconds_a_token: float = 0


def new_worker() -> Worker:
    """Return a worker that, once started, gets this process's plugins and makes slow imports."""
    return Worker(
        [
            registration_replayer(),
            *(partial(import_module, name) for name in (__name__, "sklearn.svm")),
        ]
    )


def attempt(seconds: float, job: Job, make_settings: MakeSettings, worker: Worker) -> Attempt:
    """Validate a candidate in the worker. Any error is returned in the `Attempt`, not raised.

    Args:
        seconds: The trial is killed after this long. Time spent on downloads does not count.
        job: The trial's job.
        make_settings: Builds the candidate's settings in the worker.
        worker: The process to run in.
    """
    started, outcome = time.time(), Attempt()
    try:
        outcome.downloading, outcome.seconds_a_token = worker.call(
            partial(_prepare, make_settings, job)
        )
        seconds_left = seconds - (time.time() - started - outcome.downloading)
        outcome.trial, outcome.record = worker.call(
            partial(_run_trial, make_settings, job, seconds_left), seconds_left
        )
    except Exception as error:
        outcome.error = error
        worker.start()  # if the worker was killed, its replacement starts importing now
    outcome.seconds = time.time() - started - outcome.downloading
    return outcome


def finish(trial: Trial | None, job: Job, make_settings: MakeSettings, worker: Worker) -> Attempt:
    """Run a job to its end in the worker: the final fit, the test and the report.

    The job's record says how it ended. The `Attempt` has an error only if the worker was killed or
    memory ran out.

    Args:
        trial: The job's validation results, or None if it has had no trial.
        job: The job to finish.
        make_settings: Builds the job's settings in the worker.
        worker: The process to run in.
    """
    started, outcome = time.time(), Attempt()
    try:
        worker.call(partial(run_sweep_job, make_settings, job, trial))
    except MisfitError as error:
        outcome.error = error
    except MemoryError:  # raised in this process, while the trial was being sent
        outcome.error = OutOfMemoryError()
    return replace(outcome, seconds=time.time() - started)


def finish_untried(job: Job, make_settings: MakeSettings, worker: Worker) -> Attempt:
    """Finish a candidate that has had no trial.

    Its plugins are prepared first, so that an unavailable network is returned as an error before
    the job's run begins.
    """
    try:
        downloading, _ = worker.call(partial(_prepare, make_settings, job))
    except Exception as error:
        return Attempt(error=error)
    return replace(finish(None, job, make_settings, worker), downloading=downloading)


def _prepare(make_settings: MakeSettings, job: Job) -> tuple[float, float]:
    """Prepare the job's plugins, which download and time any pretrained network.

    Returns:
        The seconds spent on downloads, and the encoder's seconds per token, or 0 if not timed.
    """
    settings = make_settings(registry := registry_for(job.parent_id))
    with job_workspace(settings, job, registry) as (context, _), reserving_gpu(job, settings):
        for plugin in settings.learners:
            try:
                plugin.prepare(context)
            except UserError as error:
                is_pretrained = plugin.is_costly or settings.host.guess.distilled
                raise (UnavailableError if is_pretrained else UserError)(str(error)) from error
    download_seconds = seconds_by_stage(context).get("time/download", 0)
    return download_seconds, context.metrics.get("time/per_million_tokens", 0) / 1e6


def _run_trial(
    make_settings: MakeSettings, job: Job, seconds: float
) -> tuple[Trial, dict[str, Any]]:
    """Validate a candidate, and return its trial with values for the fields of its `RunResult`."""
    settings = make_settings(registry := registry_for(job.parent_id))
    with (
        job_workspace(settings, job, registry, quiet=True) as (context, cache),
        reserving_gpu(job, settings),
    ):
        data = DataSource(settings, cache, job).read(replace(context, notes=[]))
        trainer = Trainer.for_data(settings, data, cache, context)

        def validate(trial_context: Context) -> Trial:
            # This deadline comes after the worker would be killed, so it never interrupts a fit.
            # It only lets cross-validation give up early if its folds cannot end in time.
            trial = validate_model(
                trainer,
                with_deadline(trial_context, time.time() + 1.3 * seconds + 1),
                keep_model=False,
            )
            trial_context.metrics.update(
                prefixed("dev/", measure(trial.held_out)) | seconds_by_stage(trial_context)
            )
            return trial

        key = job_key(settings, data.with_off_topic)
        trial = cache.get("trial", key, validate, context, afresh=not settings.host.resume)
    tags = context.tags | target_tags(trial.held_out.target)
    tags |= {Tag.KEY: key, Tag.TITLE: settings.title} | annotator_tags({"dev": trial.held_out.rows})
    return trial, {
        "config": settings.flat,
        "tags": tags | {Tag.HELD_OUT: rows_digest(trial.held_out.rows)},
        "metric": trainer.goal.metric,
        "metrics": context.metrics | {"time/total": trial.seconds},
        "notes": context.notes,
    }
