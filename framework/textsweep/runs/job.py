"""What every run does first: reuse an earlier result, or read the data and start a new record."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import NamedTuple

from textsweep.classifier.answering import show_dry_run
from textsweep.classifier.pair_embedder import PAIR_WIDTH
from textsweep.data.corpus import digest, rows_digest
from textsweep.plugin.context import (
    Context,
    reporting_to,
    seconds_by_stage,
    sharing_calls,
    silent,
    with_deadline,
)
from textsweep.plugin.registry import Registry
from textsweep.records.job import Ensemble, Finalist, Job, SearchEnsemble
from textsweep.records.layout import SHARED, check_inputs, published_path
from textsweep.records.result import RunResult, Tag, annotator_tags, target_tags
from textsweep.report.outcome import Outcome
from textsweep.runs import reuse
from textsweep.runs.active_run import ActiveRun
from textsweep.runs.cache import Cache
from textsweep.runs.cache_folder import opened_cache
from textsweep.runs.fitting import why_model_does_not_fit
from textsweep.runs.identity import input_paths, job_key, names_a_pipe
from textsweep.runs.kinds import run_by_kind
from textsweep.runs.loading import Data, DataSource
from textsweep.runs.paid_calls import quote_run
from textsweep.runs.recording import Recording, recording
from textsweep.runs.trainer import Trainer, stage
from textsweep.runs.trial import Trial
from textsweep.settings import Conditions, Settings
from textsweep.system.atomic import remove
from textsweep.system.cores import thread_count
from textsweep.system.devices import device_name
from textsweep.system.errors import MisfitError
from textsweep.system.redaction import redact
from textsweep.system.terminal import log, say, say_once


class Finished(NamedTuple):
    """What a run returns.

    Attributes:
        result: Its record.
        outcome: What its report shows. None if an earlier run was reused, or there are no test
            rows.
    """

    result: RunResult
    outcome: Outcome | None


def run_job(
    settings: Settings,
    job: Job,
    registry: Registry,
    publish: Callable[[], None] | None = None,
    trial: Trial | None = None,
) -> Finished:
    """Make one recorded run. `kinds.py` has the steps that follow reading the data.

    Args:
        settings: The plugins and every option.
        job: The kind of run, its folder and its budget.
        registry: Its plugins' life-cycle hooks are told about the run.
        publish: Called once the folder is complete, to move it to its final place.
        trial: For a search's finalist, the validation that the search has made.
    """
    with job_workspace(settings, job, registry) as (context, cache):
        source = DataSource(settings, cache, job)
        _check_conditions(settings, job, source, context)
        if result := _reused(settings, job, source, context):
            say(f"Reused the run {result.run_id}, which had the same settings and data.")
            return Finished(_published(result, publish), None)

        plugins = (settings.dataset, settings.embedder, settings.model)
        name = job.name or " ".join(plugin.name for plugin in plugins if plugin)
        record = None
        try:
            with recording(job, name) as record:
                tags = _machine_tags(context) | {Tag.TITLE: settings.title}
                record.update(tags, config=settings.flat, notes=context.notes)
                registry.hook.textsweep_run_started(folder=job.folder, config=settings.flat)
                with registry.listening(record):
                    run = _read_data(settings, job, source, cache, record, context)
                    outcome = run_by_kind(run, trial)
                    remove(run.checkpoint)
                record.update(context.tags, status="FINISHED", metrics=context.metrics)
                reuse.remember(context.cache_dir, record.result)
        finally:
            if record:
                result = _published(record.result, publish)
                registry.hook.textsweep_run_ended(result=result)
        assert result
        return Finished(result, outcome)


def _read_data(
    settings: Settings,
    job: Job,
    source: DataSource,
    cache: Cache,
    record: Recording,
    context: Context,
) -> ActiveRun:
    """Read and split the data, check that the model suits it, and record what it is."""
    with stage("read", f"Reading {settings.dataset.name}", context):
        data = source.read(context)
        for warning in data.audit.warnings:
            context.note(warning)
        context.metrics.update({f"data/{name}": n for name, n in data.audit.counts.items()})
        trains_a_model = not isinstance(job.kind, Ensemble | SearchEnsemble)
        first_to_learn = (settings.teacher or settings).model
        if trains_a_model and (cause := why_model_does_not_fit(first_to_learn, data.corpus)):
            raise MisfitError(cause)
        trainer = Trainer.for_data(settings, data, cache, context)
        key = job_key(settings, data.with_off_topic)
        tags = {Tag.KEY: key, **_data_tags(data), **target_tags(trainer.goal.target)}
        tags |= annotator_tags({"dev": data.corpus.dev, "test": data.corpus.test})
        record.update(tags, metric=trainer.goal.metric)
    checkpoint = reuse.checkpoint_path(context.cache_dir, key, settings.host.resume or job.requeued)
    return ActiveRun(job, trainer, record, context, checkpoint)


def _data_tags(data: Data) -> dict[str, str]:
    tags = {f"data.digest.{name}": digest(split) for name, split in data.corpus.splits.items()}
    tags |= {"data.digest": data.digest, Tag.TEST: rows_digest(data.corpus.test)}
    if data.corpus.source.typed_labels:
        tags[Tag.TYPED] = "true"
    if data.off_topic:
        tags[Tag.OFF_TOPIC] = data.off_topic
    return tags


def show_calls_of_job(settings: Settings, job: Job, registry: Registry) -> tuple[int, int]:
    """Print a job's paid calls, for `--dry-run`, and return their number and their limit."""
    with job_workspace(settings, job, registry, quiet=True) as (context, cache):
        data = DataSource(settings, cache, job).read(context)
        if cause := why_model_does_not_fit((settings.teacher or settings).model, data.corpus):
            raise MisfitError(cause)
        trainer = Trainer.for_data(settings, data, cache, context)
        quote = quote_run(trainer, context)
        show_dry_run(quote, trainer.meter)
        return quote.calls, trainer.meter.max_calls


def read_ahead(settings: Settings, job: Job, registry: Registry) -> float:
    """Read the data that a sweep's jobs share, so that a mistake in it is reported once.

    Returns:
        The seconds spent on downloading, if any.
    """
    with job_workspace(settings, job, registry, quiet=True) as (context, cache):
        if cache.limit or names_a_pipe(settings.dataset):
            with context.progress(f"Reading {settings.dataset.name}"):
                DataSource(settings, cache, job).read(context)
    return seconds_by_stage(context).get("time/download", 0)


@contextmanager
def job_workspace(
    settings: Settings, job: Job, registry: Registry, *, quiet: bool = False
) -> Iterator[tuple[Context, Cache]]:
    """Yield the context and the stage cache for a job's work.

    Within the block, Python's warnings go to the log. If `quiet`, the context shows no notes.
    """
    check_inputs(input_paths(settings), job)
    notes: list[str] = []
    with (
        opened_cache(settings, job.tracking.start_folder, job.sweep_folder, notes.append) as folder,
        warnings.catch_warnings(),
    ):
        context = Context(
            folder.root,
            seed=settings.host.seed,
            device=settings.device,
            threads=thread_count(),
            bounded_dir=folder.bounded_dir,
        )
        show = say_once(job.parent_id) if job.sweep_folder else say
        context = reporting_to(context, show, registry.hook.textsweep_epoch_ended)
        context = with_deadline(context, math.inf if job.has_reserved_time else job.budget.deadline)
        if job.sweep_folder:
            context = sharing_calls(context, job.sweep_folder / SHARED / "calls")
        context = silent(context) if quiet else context
        for note in notes:
            context.note(note)
        warnings.showwarning = partial(_warn, context)
        yield context, folder.stages


def _warn(
    context: Context, message: Warning | str, kind: type[Warning], *_: object, **__: object
) -> None:
    """Log a library's warning. A convergence warning concerns the model, so note it as well."""
    log.info(redact(f"{kind.__name__}: {message}"))
    note = (
        "A solver had not converged when it stopped. If the model has the option "
        "model.max_iterations, raise it."
    )
    if kind.__name__ == "ConvergenceWarning" and note not in context.notes:
        context.note(note)


def _check_conditions(settings: Settings, job: Job, source: DataSource, context: Context) -> None:
    """Raise a `MisfitError` if the data does not meet `only_if.*`, before a run is recorded."""
    conditions = settings.host.only_if
    if isinstance(job.kind, Finalist) or conditions == Conditions():
        return  # a search has checked those of its finalists
    data = source.peek(context)  # if it cannot be read, the run will fail and record why
    if data and (unmet := unmet_conditions(conditions, data)):
        raise MisfitError(unmet)


def _reused(settings: Settings, job: Job, source: DataSource, context: Context) -> RunResult | None:
    """Under `resume`, return an earlier run that had the same settings and data."""
    if not settings.host.resume or (data := source.peek(context)) is None:
        return None
    return reuse.reuse(context.cache_dir, job_key(settings, data.with_off_topic), job)


def unmet_conditions(conditions: Conditions, data: Data, subject: str = "This job") -> str | None:
    """Return why the data does not meet the `only_if.*` conditions, or None if it does.

    The sentence begins with `subject`.
    """
    texts = data.corpus.train.texts
    noun, width = ("pairs", PAIR_WIDTH) if data.corpus.source.is_pair else ("texts", 1)
    if conditions.most_rows and len(texts) > (most := conditions.most_rows // width):
        return f"{subject} takes at most {most:,} training {noun} (only_if.most_rows)."
    if len(texts) >= conditions.rows and (
        not conditions.words or fmean(text.count(" ") + 1 for text in texts) >= conditions.words
    ):
        return None
    length = f", of {conditions.words} words or more on average" if conditions.words else ""
    return (
        f"{subject} needs {conditions.rows:,} training {noun} or more{length} "
        "(only_if.rows, only_if.words)."
    )


def _machine_tags(context: Context) -> dict[str, str]:
    device = context.device
    return {"device": device, "device.name": device_name(device), "threads": str(context.threads)}


def _published(result: RunResult, publish: Callable[[], None] | None) -> RunResult:
    """Move a finished run's folder to its final place, and return the result with that path."""
    if publish is None or result.status != "FINISHED":
        return result
    publish()
    return replace(result, folder=published_path(result.folder))
