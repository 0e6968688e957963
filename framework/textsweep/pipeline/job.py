"""One run, from its settings to its folder and MLflow."""

import time
from dataclasses import replace
from pathlib import Path

import platformdirs

from textsweep.config.device import device_name
from textsweep.config.settings import Settings
from textsweep.data.corpus import Corpus
from textsweep.errors import describe
from textsweep.evaluation.baselines import Baselines
from textsweep.evaluation.scoring import Evaluation, evaluate
from textsweep.pipeline.checkpoint import prepare_checkpoint
from textsweep.pipeline.classifier import Classifier
from textsweep.pipeline.imbalance import define_task
from textsweep.pipeline.result import Job, RunResult, write_record
from textsweep.pipeline.run_folder import write_metrics, write_outputs
from textsweep.pipeline.training import load_corpus, stage, train_classifier
from textsweep.plugin.context import Context
from textsweep.plugin.explanation import Explanation
from textsweep.plugin.registration import implementation
from textsweep.plugin.registry import Registry
from textsweep.redaction import redact
from textsweep.report.summary import print_run
from textsweep.tracking.runs import TrackedRun


def run_job(settings: Settings, job: Job, registry: Registry) -> RunResult:
    """Run the pipeline inside an MLflow run, which ends FINISHED, FAILED or KILLED."""
    context = _context(settings, registry)
    parts = (settings.dataset, settings.embedder, settings.model)
    tracked, result = start(job, " ".join(part.name for part in parts if part))
    try:
        tracked.log_settings(settings.flat, context.device, device_name(context.device))
        registry.hook.textsweep_run_started(folder=job.folder, config=settings.flat)
        with registry.listening(tracked):
            metric, test, explanations = _pipeline(settings, job, tracked, context)
        result = replace(result, metric=metric, metrics=context.metrics, notes=context.notes)
        write_record(result)
        tracked.log_outputs(result)
    except BaseException as error:
        fail(tracked, replace(result, notes=context.notes), error, registry)
        raise
    tracked.end("FINISHED")
    registry.hook.textsweep_run_ended(result=result)
    print_run(result, test, explanations, tracked.store.ui_command, brief=bool(job.parent_id))
    return result


def start(job: Job, default_name: str) -> tuple[TrackedRun, RunResult]:
    name = job.name or default_name
    tracked = TrackedRun(job.tracking, name, job.overrides, job.folder, job.parent_id)
    return tracked, RunResult(
        folder=job.folder,
        name=name,
        run_id=tracked.run_id,
        parent_id=job.parent_id,
        status="FINISHED",
        overrides=job.overrides,
    )


def fail(tracked: TrackedRun, result: RunResult, error: BaseException, registry: Registry) -> None:
    cause = redact(describe(error))
    result = replace(
        result, status="FAILED" if isinstance(error, Exception) else "KILLED", error=cause
    )
    write_record(result)
    tracked.end(result.status, cause)
    registry.hook.textsweep_run_ended(result=result)


def _pipeline(
    settings: Settings, job: Job, tracked: TrackedRun, context: Context
) -> tuple[str, Evaluation, dict[str, Explanation]]:
    started = time.perf_counter()
    corpus = load_corpus(settings, context)
    task = define_task(corpus, settings.host)
    tracked.log_corpus(settings.dataset.name, corpus)
    checkpoint = prepare_checkpoint(settings, corpus, context)
    classifier = train_classifier(settings, corpus, task, checkpoint, context)
    with stage("score", "Scoring", context):
        baselines = Baselines(corpus.train)
        dev, test = (evaluate(classifier, s, baselines) for s in (corpus.dev, corpus.test))
    for name, scored in (("dev", dev), ("test", test)):
        context.metrics.update({f"{name}/{key}": value for key, value in scored.metrics.items()})
    with stage("explain", "Explaining", context):
        explanations = _explain(settings, classifier, corpus, context)
    with stage("save", "Saving", context):
        write_outputs(job.folder, classifier, test, explanations)
    context.metrics["time/total"] = time.perf_counter() - started
    write_metrics(job.folder, context.metrics)
    checkpoint.unlink(missing_ok=True)
    return task.metric, test, explanations


def _explain(
    settings: Settings, classifier: Classifier, corpus: Corpus, context: Context
) -> dict[str, Explanation]:
    explainers = {c.name: implementation(c.registration)(c.options) for c in settings.explainers}
    return {n: e.explain_model(classifier, corpus, context) for n, e in explainers.items()}


def _context(settings: Settings, registry: Registry) -> Context:
    host = settings.host
    return Context(
        cache_dir=Path(host.cache_dir or platformdirs.user_cache_dir("textsweep")).expanduser(),
        seed=host.seed,
        device=settings.device,
        on_epoch=registry.hook.textsweep_epoch_ended,
    )
