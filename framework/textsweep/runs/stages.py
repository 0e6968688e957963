"""The stages of a run, in order. The model is saved as soon as there is one."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from textsweep.classifier.classifier import Classifier
from textsweep.data.corpus import Corpus, joined, rows_digest, shuffled
from textsweep.evaluation.label_issues import find_label_issues
from textsweep.evaluation.periods import score_periods
from textsweep.evaluation.scoring import Evaluation
from textsweep.evaluation.selective import Selective
from textsweep.plugin.context import Context
from textsweep.plugin.protocols import Inputs
from textsweep.records.layout import MODEL, RUN, jobs_of
from textsweep.records.leaderboard import comparable_groups, dev_rank
from textsweep.records.result import (
    EARNS_TAG,
    HELD_OUT_TAG,
    KEY_TAG,
    OFF_TOPIC_TAG,
    POSITIVE_TAG,
    RIVAL_TAG,
    TEST_TAG,
    TYPED_TAG,
    Budget,
    Job,
    RunResult,
)
from textsweep.report.outcome import Explained, Outcome
from textsweep.runs import outputs, reuse
from textsweep.runs.abstaining import selective_on, with_abstention
from textsweep.runs.blending import blend_runs
from textsweep.runs.cache import Cache
from textsweep.runs.costs import megabytes, seconds_a_thousand, training_seconds
from textsweep.runs.deciding import note_unlabelled
from textsweep.runs.explaining import explain_run, plain_mistakes
from textsweep.runs.features import Tokens
from textsweep.runs.fitting import check_several_labels
from textsweep.runs.goal import define_goal
from textsweep.runs.identity import job_key
from textsweep.runs.learning_curve import learning_curve
from textsweep.runs.loading import Data, DataSource
from textsweep.runs.recording import Recording
from textsweep.runs.remembering import remember_run
from textsweep.runs.scores import scores_on_dev, scores_on_test
from textsweep.runs.trainer import Trained, Trainer, stage
from textsweep.runs.validation import train_and_validate
from textsweep.settings import Settings
from textsweep.system.atomic import remove
from textsweep.system.errors import UserError
from textsweep.system.extras import extra
from textsweep.tracking.runs import split_tags

_SHARE_FOR_EXPLAINING = 0.03  # of a sweep's budget, for each job that runs a large network


class _Model(NamedTuple):
    classifier: Classifier
    held_out: Evaluation
    score_test: Callable[[Context], Evaluation]
    best_epoch: int | None = None
    trained: Trained | None = None  # None for an ensemble
    selective: Selective | None = None  # the held-out rows of a model that abstains


def run_stages(
    settings: Settings, job: Job, source: DataSource, cache: Cache, run: Recording, context: Context
) -> Outcome:
    started = time.perf_counter()
    with stage("read", f"Reading {settings.dataset.name}", context):
        data = source.read(context)
        trainer = _begin(settings, data, cache, run, context)

    key = run.result.tags[KEY_TAG]
    checkpoint = reuse.checkpoint_path(context.cache_dir, key, settings.host.resume or job.requeued)
    if job.to_blend:
        model = _blend(job, trainer, data, run, context)
    else:
        model = _train(trainer, data, checkpoint, context)
    context = replace(context, _deadline=math.inf)  # what is left is short, and worth finishing
    if settings.host.abstain.is_asked:
        with stage("calibrate", "Choosing when to abstain", context):
            classifier, selective = with_abstention(
                model.classifier, model.held_out, data, settings.host, context
            )
        model = model._replace(classifier=classifier, selective=selective)
    with stage("save", "Saving the model", context):
        outputs.write_model(model.classifier, job)

    with stage("score", "Scoring", context):
        outcome = _score(model, trainer, data, job, context)
        run.tag({HELD_OUT_TAG: rows_digest(model.held_out.split)})

    context.metrics["time/train"] = training_seconds(context.metrics)
    context.metrics["model/megabytes"] = megabytes(job.folder / MODEL)
    with extra("Timing its predictions", context.note):
        context.metrics["time/per_1000_texts"] = seconds_a_thousand(
            model.classifier, data.corpus.test
        )

    result = replace(run.result, metrics=context.metrics)
    if _deserves_explaining(settings, job, result):
        with stage("explain", "Explaining", context):
            outcome.explained = _explain(
                trainer, model, data.corpus, outcome.test, job.budget, context
            )
        if model.trained and not result.epochs and time.time() < job.budget.deadline:
            doing = "Training on less data"
            with stage("curve", doing, context), extra("The learning curve", context.note):
                outcome.curve = learning_curve(trainer, model.trained, data.corpus, context)
    with RUN.ledger(job.folder).adding() as draft:
        with stage("save", "Writing the report", context):
            outputs.write_extras(result, outcome, draft, context.note)
        context.metrics["time/total"] = time.perf_counter() - started
        outputs.write_metrics(context.metrics, draft)
    remove(checkpoint)
    return outcome


def _begin(
    settings: Settings, data: Data, cache: Cache, run: Recording, context: Context
) -> Trainer:
    """Report the data, and settle what the run is to learn."""
    for warning in data.audit.warnings:
        context.note(warning)
    context.metrics.update({f"data/{name}": count for name, count in data.audit.counts.items()})
    goal = define_goal(data.corpus, settings.host)
    if goal.task.thresholds is not None:
        check_several_labels(settings.model)
    tags = {
        KEY_TAG: job_key(settings, data.with_off_topic),
        TEST_TAG: rows_digest(data.corpus.test),
        POSITIVE_TAG: goal.task.positive or "",
        "data.digest": data.digest,
    }
    if data.corpus._source.typed_labels:
        tags[TYPED_TAG] = "true"
    if data.off_topic:
        tags[OFF_TOPIC_TAG] = data.off_topic
    if settings.host.abstain.is_asked and data.corpus.window is not None:
        raise UserError("abstain.* is for a model that labels texts, and this data labels words.")
    run.update(tags | split_tags(data.corpus), metric=goal.metric)
    settings.model.implementation()  # a model that lacks a method fails before anything is embedded
    return Trainer(settings, goal, Tokens(settings, data, cache, context), cache)


def _train(trainer: Trainer, data: Data, checkpoint: Path, context: Context) -> _Model:
    trained, held_out = train_and_validate(trainer, data, checkpoint, context)
    score_test = partial(trained.evaluate, data.corpus.test)
    return _Model(trained.classifier, held_out, score_test, trained.best_epoch, trained)


def _blend(job: Job, trainer: Trainer, data: Data, run: Recording, context: Context) -> _Model:
    with stage("fit", "Blending", context):
        blended = blend_runs(job.to_blend, trainer, data, context)
    earns, rival = str(blended.earns_its_cost).lower(), job.to_blend[0].tags[KEY_TAG]
    run.update({EARNS_TAG: earns, RIVAL_TAG: rival})
    return _Model(blended.classifier, blended.held_out, lambda _: blended.test)


def _score(model: _Model, trainer: Trainer, data: Data, job: Job, context: Context) -> Outcome:
    # A large network may need longer for test than it did for training.
    end = job.budget.end if model.classifier.costly else math.inf
    held_out, test = model.held_out, model.score_test(replace(context, _deadline=end))
    context.metrics.update(scores_on_dev(held_out) | scores_on_test(test, data.audit.leaked))
    note_unlabelled(test, context)
    outcome = Outcome(test, data.audit, Explained(plain_mistakes(test)), model.best_epoch)
    if model.selective:
        on_test = selective_on(model.classifier, test, data.with_off_topic.test, kept=True)
        outcome.selective = {"dev": model.selective, "test": on_test}
        for split, own in outcome.selective.items():
            context.metrics.update({f"{split}/{k}": v for k, v in own.metrics.items()})
    outcome.periods = score_periods({"dev": held_out, "test": test}, trainer.goal.metric)
    outcome.label_issues = find_label_issues(held_out)
    context.metrics["dev/wrong_labels"] = outcome.label_issues.estimate
    with RUN.ledger(job.folder).adding() as draft:
        outputs.write_results(held_out, outcome, draft)
        remember_run(draft / MODEL, data, trainer, test.majority, context)
    return outcome


def _explain(
    trainer: Trainer,
    model: _Model,
    corpus: Corpus,
    test: Evaluation,
    budget: Budget,
    context: Context,
) -> Explained:
    settings, splits = trainer.settings, {}
    if settings.explainers:
        learnt = joined([corpus.train, corpus.dev]) if settings.host.refit else corpus.train
        for name, rows in (corpus.splits | {"train": learnt}).items():
            split = shuffled(rows, context.seed)
            inputs = Inputs(trainer.tokens.documents(split), None)
            splits[name] = trainer.labelled(split, inputs, test.task)
        if model.trained:  # whose training rows come with their vectors
            splits["train"] = model.trained.training.train
    seconds = math.inf
    if settings.automatic_explainers and model.classifier.costly:
        seconds = min(_SHARE_FOR_EXPLAINING * budget.seconds, budget.end - time.time())
        context = replace(context, _deadline=budget.end)
    return explain_run(settings, model.classifier, corpus, splits, test, seconds, context)


def _deserves_explaining(settings: Settings, job: Job, result: RunResult) -> bool:
    if not (settings.host.explain.leaders_only and job.sweep_folder):
        return True
    finished = [r for r in jobs_of(job.sweep_folder, job.parent_id) if r.status == "FINISHED"]
    rivals = comparable_groups([result, *finished])[0]
    return all(dev_rank([result], result.metric) <= dev_rank([r], result.metric) for r in rivals)
