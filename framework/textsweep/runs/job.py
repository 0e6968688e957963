"""One run, from its settings to its folder and MLflow."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import platformdirs

from textsweep.atomic import remove
from textsweep.data.corpus import Corpus, rows_digest, shuffled
from textsweep.devices import device_name
from textsweep.errors import MisfitError, UserError
from textsweep.evaluation.answers import Answers
from textsweep.evaluation.resampling import intervals
from textsweep.evaluation.scoring import Evaluation
from textsweep.plugin.context import Context, silent
from textsweep.plugin.protocols import Inputs
from textsweep.plugin.registry import Registry
from textsweep.records.leaderboard import dev_rank
from textsweep.records.predictions import write_held_out
from textsweep.records.result import (
    HELD_OUT_TAG,
    KEY_TAG,
    POSITIVE_TAG,
    TEST_TAG,
    Job,
    RunResult,
    check_vacant,
    jobs_of,
)
from textsweep.report.outcome import Explained, Outcome
from textsweep.report.run_report import print_job, print_run
from textsweep.runs import reuse
from textsweep.runs.cache import Cache
from textsweep.runs.explaining import explain_run, plain_mistakes
from textsweep.runs.features import Tokens
from textsweep.runs.goal import define_goal
from textsweep.runs.identity import job_key, names_a_pipe
from textsweep.runs.learning_curve import learning_curve
from textsweep.runs.loading import Data, load_data
from textsweep.runs.outputs import write_metrics, write_outputs
from textsweep.runs.recording import Recording, recording
from textsweep.runs.resources import thread_count
from textsweep.runs.training import Trained, Trainer, stage
from textsweep.runs.validation import train_and_validate
from textsweep.settings import Settings
from textsweep.terminal import say, say_once
from textsweep.tracking.runs import split_tags
from textsweep.tracking.store import Store


def run_job(settings: Settings, job: Job, registry: Registry) -> RunResult:
    check_vacant(job.folder)
    context = _context(settings, job, registry)
    outcome = None
    if result := _done_before(settings, job, silent(context)):
        say(f"Reused: the run {result.run_id} had the same settings and data.")
    else:
        result, outcome = _recorded(settings, job, registry, context)
    if job.sweep_folder:
        print_job(result)
    else:
        print_run(result, outcome, Store(job.tracking.uri).ui_command)
    return result


def read_ahead(settings: Settings, job: Job, registry: Registry) -> None:
    """Read the data that a sweep's jobs share into the cache, so that a mistake is told once."""
    context = silent(_context(settings, job, registry))
    if (cache := _cache(settings, context)).limit and not names_a_pipe(settings.dataset):
        with context.progress(f"Reading {settings.dataset.name}"):
            load_data(settings, cache, context)


def _recorded(
    settings: Settings, job: Job, registry: Registry, context: Context
) -> tuple[RunResult, Outcome]:
    parts = (settings.dataset, settings.embedder, settings.model)
    run = None
    try:
        with recording(job, job.name or " ".join(part.name for part in parts if part)) as run:
            device = {"device": context.device, "device.name": device_name(context.device)}
            run.update(
                device | {"threads": str(context.threads)},
                config=settings.flat,
                notes=context.notes,
            )
            registry.hook.textsweep_run_started(folder=job.folder, config=settings.flat)
            with registry.listening(run):
                outcome = _pipeline(settings, job, run, context)
            run.update(status="FINISHED", metrics=context.metrics)
            reuse.remember(context.cache_dir, run.result)
    finally:
        if run:
            registry.hook.textsweep_run_ended(result=run.result)
    return run.result, outcome


def _pipeline(settings: Settings, job: Job, run: Recording, context: Context) -> Outcome:
    started, cache = time.perf_counter(), _cache(settings, context)
    with stage("read", f"Reading {settings.dataset.name}", context):
        data = load_data(settings, cache, context)
        trainer = _begin(settings, data, cache, run, context)
    key, corpus = run.result.tags[KEY_TAG], data.corpus
    checkpoint = reuse.checkpoint_path(context.cache_dir, key, settings.host.resume)
    trained, dev = train_and_validate(trainer, data, checkpoint, context)
    context = replace(context, _deadline=math.inf)  # what is left is short, and worth finishing
    with stage("score", "Scoring", context):
        test = trained.evaluate(corpus.test)
        answers = _score(dev, test, data, context)
    outcome = Outcome(test, data.audit, Explained(plain_mistakes(test)), trained.best_epoch)
    if _deserves_explaining(settings, job, replace(run.result, metrics=context.metrics)):
        with stage("explain", "Explaining", context):
            outcome.explained = _explain(trainer, trained, corpus, test, context)
        if not run.result.epochs:
            with stage("curve", "Training on less data", context):
                outcome.curve = learning_curve(trainer, trained, corpus, context)
    with stage("save", "Saving", context):
        result = replace(run.result, metrics=context.metrics)
        write_outputs(result, trained.classifier, outcome, answers)
        write_held_out(dev, job.folder)
    context.metrics["time/total"] = time.perf_counter() - started
    write_metrics(job.folder, context.metrics)
    remove(checkpoint)
    run.update({HELD_OUT_TAG: rows_digest(dev.split)})
    return outcome


def _begin(
    settings: Settings, data: Data, cache: Cache, run: Recording, context: Context
) -> Trainer:
    """Report the data, and settle what the run is to learn."""
    for warning in data.audit.warnings:
        context.note(warning)
    context.metrics.update({f"data/{name}": count for name, count in data.audit.counts.items()})
    goal = define_goal(data.corpus, settings.host)
    tags = {
        KEY_TAG: job_key(settings, data.corpus),
        TEST_TAG: rows_digest(data.corpus.test),
        POSITIVE_TAG: goal.task.positive or "",
        "data.digest": data.digest,
    }
    run.update(tags | split_tags(data.corpus), metric=goal.metric)
    return Trainer(settings, goal, Tokens(settings, data, cache, context), cache)


def _score(dev: Evaluation, test: Evaluation, data: Data, context: Context) -> Answers:
    answers, scores = test.pairable_answers, dict(test.metrics)
    for name, (low, high) in intervals(answers, test.task.metrics).items():
        if name in scores:
            scores |= {f"{name}_low": low, f"{name}_high": high}
    if leaked := data.audit.leaked:
        clean = test.on_rows([row for row in range(len(test.split)) if row not in leaked])
        scores |= {f"leak_free_{name}": value for name, value in clean.items()}
    context.metrics.update({f"dev/{name}": value for name, value in dev.metrics.items()})
    context.metrics.update({f"test/{name}": value for name, value in scores.items()})
    return answers


def _explain(
    trainer: Trainer, trained: Trained, corpus: Corpus, test: Evaluation, context: Context
) -> Explained:
    settings, task = trainer.settings, test.task
    splits = {"train": trained.training.train}
    for name in ("dev", "test") if settings.explainers else ():
        split = shuffled(corpus.splits[name], context.seed)
        splits[name] = trainer.labelled(split, Inputs(trainer.tokens.documents(split), None), task)
    return explain_run(settings, trained.classifier, corpus, splits, test, context)


def _deserves_explaining(settings: Settings, job: Job, result: RunResult) -> bool:
    if not (settings.host.explain.leaders_only and job.sweep_folder):
        return True
    rivals = [r for r in jobs_of(job.sweep_folder, job.parent_id) if r.status == "FINISHED"]
    return all(dev_rank([result], result.metric) <= dev_rank([r], result.metric) for r in rivals)


def _done_before(settings: Settings, job: Job, context: Context) -> RunResult | None:
    """What is settled before a run is started: that the data suits it, and if it is done."""
    host, data = settings.host, None
    if host.resume or host.only_if.rows or host.only_if.words:
        with suppress(UserError):  # it will recur within the run, which then records it
            data = load_data(settings, _cache(settings, context), context)
    if data is None:
        return None
    texts = data.corpus.train.texts
    if (
        len(texts) < host.only_if.rows
        or fmean(t.count(" ") + 1 for t in texts) < host.only_if.words
    ):
        raise MisfitError(
            f"It suits {host.only_if.rows:,} training texts or more, of {host.only_if.words} words "
            "or more on average (only_if.rows, only_if.words)."
        )
    key = job_key(settings, data.corpus)
    return reuse.reuse(context.cache_dir, key, job) if host.resume else None


def _context(settings: Settings, job: Job, registry: Registry) -> Context:
    host = settings.host
    return Context(
        Path(host.cache_dir or platformdirs.user_cache_dir("textsweep")).expanduser().absolute(),
        seed=host.seed,
        device=settings.device,
        threads=thread_count(),
        _on_note=say_once(job.parent_id) if job.sweep_folder else say,
        _on_epoch=registry.hook.textsweep_epoch_ended,
        _deadline=job.deadline,
    )


def _cache(settings: Settings, context: Context) -> Cache:
    kept = "transient" not in settings.dataset.registration.provides
    return Cache(context.cache_dir / "stages", kept * settings.host.cache_gb * 1e9)
