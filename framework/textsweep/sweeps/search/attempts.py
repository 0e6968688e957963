"""One trial of a search, or its finishing, in a worker that can be killed."""

import time
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import Any

from textsweep.data.corpus import rows_digest
from textsweep.evaluation.metrics import measure
from textsweep.evaluation.scoring import prefixed
from textsweep.plugin.context import Context, seconds_by_stage, until
from textsweep.plugin.registry import registered
from textsweep.records.job import Job
from textsweep.records.result import Tag, target_tags
from textsweep.runs.identity import job_key
from textsweep.runs.job import working
from textsweep.runs.loading import DataSource
from textsweep.runs.trainer import Trainer
from textsweep.runs.trial import Trial
from textsweep.runs.validation import try_candidate
from textsweep.sweeps.jobs import MakeSettings, gpu_for, registry_for, run_sweep_job
from textsweep.system.errors import MisfitError, UserError
from textsweep.system.memory import OutOfMemoryError
from textsweep.system.worker import Worker


class UnavailableError(MisfitError):
    """A pretrained network that cannot be had."""


@dataclass
class Attempt:
    trial: Trial | None = None
    record: dict[str, Any] = field(default_factory=dict)  # fields of its RunResult
    error: Exception | None = None
    downloading: float = 0  # seconds
    seconds: float = 0  # the others
    seconds_a_token: float = 0  # of its encoder at best, if that has timed itself


def new_worker() -> Worker:
    return Worker(
        [registered(), *(partial(import_module, name) for name in (__name__, "sklearn.svm"))]
    )


def attempt(seconds: float, job: Job, make_settings: MakeSettings, worker: Worker) -> Attempt:
    """It is killed after these seconds, not counting those of a download."""
    started, found = time.time(), Attempt()
    try:
        found.downloading, found.seconds_a_token = worker.call(
            partial(_prepare, make_settings, job)
        )
        left = seconds - (time.time() - started - found.downloading)
        found.trial, found.record = worker.call(partial(_try, make_settings, job, left), left)
    except Exception as error:
        found.error = error
        worker.start()  # if it was killed, it makes its imports again meanwhile
    found.seconds = time.time() - started - found.downloading
    return found


def finish(trial: Trial | None, job: Job, make_settings: MakeSettings, worker: Worker) -> Attempt:
    """The job's folder says how it ended."""
    started, found = time.time(), Attempt()
    try:
        worker.call(partial(run_sweep_job, make_settings, job, trial))
    except MisfitError as error:
        found.error = error
    except MemoryError:  # in this process, while the trial was being sent
        found.error = OutOfMemoryError()
    return replace(found, seconds=time.time() - started)


def finish_untried(job: Job, make_settings: MakeSettings, worker: Worker) -> Attempt:
    """A network that cannot be had is an error here, before the job's run begins."""
    try:
        worker.call(partial(_prepare, make_settings, job))
    except Exception as error:
        return Attempt(error=error)
    return finish(None, job, make_settings, worker)


def _prepare(make_settings: MakeSettings, job: Job) -> tuple[float, float]:
    settings = make_settings(registry := registry_for(job.parent_id))
    with working(settings, job, registry) as (context, _), gpu_for(job, settings):
        for plugin in settings.learners:
            try:
                plugin.prepare(context)
            except UserError as error:
                is_pretrained = plugin.is_costly or settings.host.guess.distilled
                raise (UnavailableError if is_pretrained else UserError)(str(error)) from error
    downloading = seconds_by_stage(context).get("time/download", 0)
    return downloading, context.metrics.get("time/per_million_tokens", 0) / 1e6


def _try(make_settings: MakeSettings, job: Job, seconds: float) -> tuple[Trial, dict[str, Any]]:
    settings = make_settings(registry := registry_for(job.parent_id))
    with working(settings, job, registry, quiet=True) as (context, cache), gpu_for(job, settings):
        data = DataSource(settings, cache, job).read(replace(context, notes=[]))
        trainer = Trainer.for_data(settings, data, cache, context)

        def work(own: Context) -> Trial:
            # So late that it never stops a fit, but folds that cannot end in time stop themselves.
            trial = try_candidate(
                trainer, until(own, time.time() + 1.3 * seconds + 1), keep_model=False
            )
            own.metrics.update(prefixed("dev/", measure(trial.held_out)) | seconds_by_stage(own))
            return trial

        key = job_key(settings, data.with_off_topic)
        trial = cache.get("trial", key, work, context, afresh=not settings.host.resume)
    tags = context.tags | target_tags(trial.held_out.target) | {Tag.KEY: key}
    return trial, {
        "config": settings.flat,
        "tags": tags | {Tag.HELD_OUT: rows_digest(trial.held_out.rows)},
        "metric": trainer.goal.metric,
        "metrics": context.metrics | {"time/total": trial.seconds},
        "notes": context.notes,
    }
