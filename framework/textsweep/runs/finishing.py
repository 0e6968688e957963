"""Finishes a trial: the final fit, saving, test, explanations and the report, in that order."""

import math
import time
from dataclasses import replace
from pathlib import Path

from textsweep.data.corpus import joined, rows_digest, shuffled
from textsweep.evaluation.label_issues import find_label_issues
from textsweep.evaluation.periods import score_periods
from textsweep.evaluation.scoring import prefixed, scores_on_dev, scores_on_test
from textsweep.evaluation.selective import abstention_scores, promises
from textsweep.evaluation.slices import score_slices
from textsweep.plugin.context import Context, until
from textsweep.plugin.protocols import Inputs
from textsweep.records.layout import MODEL, RUN, jobs_of
from textsweep.records.leaderboard import comparable_groups, dev_rank
from textsweep.records.result import LIMIT_USED, Budget, Job, RunResult, Tag, is_made_of_runs
from textsweep.report.outcome import Explained, Outcome
from textsweep.runs import outputs
from textsweep.runs.abstaining import abstaining_on, report_abstention_by_class, with_abstention
from textsweep.runs.costs import (
    measure_export,
    megabytes,
    seconds_a_thousand,
    training_seconds,
    within_limits,
)
from textsweep.runs.explaining import explain_run, plain_mistakes
from textsweep.runs.exporting import score_in_int8
from textsweep.runs.learning_curve import learning_curve
from textsweep.runs.recording import Recording
from textsweep.runs.remembering import remember_run
from textsweep.runs.trainer import Trainer, stage
from textsweep.runs.trial import Final, Trial
from textsweep.settings import Settings
from textsweep.system.extras import extra
from textsweep.targets.predictions import Predictions

_SHARE_FOR_EXPLAINING = 0.03  # of a sweep's budget, for each job that runs a large network


def finish(
    trial: Trial, trainer: Trainer, job: Job, run: Recording, context: Context, checkpoint: Path
) -> Outcome:
    """The model is saved as soon as there is one."""
    final, abstaining = trial.final(trainer, context, checkpoint), None
    context = until(context, math.inf)  # what is left is short, and worth finishing
    if trainer.settings.host.abstain.is_asked:
        with stage("calibrate", "Choosing when to abstain", context):
            final, abstaining = with_abstention(final, trial, trainer, context)
    rows, limit = trial.held_out.rows, trainer.settings.host.limit
    final = replace(final, predictor=within_limits(final.predictor, rows, limit, context))
    with stage("save", "Saving the model", context):
        outputs.write_model(final.predictor, job)
    with stage("score", "Scoring", context):
        outcome = _score(final, trial.held_out, abstaining, trainer, job, context)
        run.update(
            {Tag.HELD_OUT: rows_digest(trial.held_out.rows)}, warnings=outcome.audit.warnings
        )
    context.metrics["time/train"] = training_seconds(context.metrics)
    context.metrics["model/megabytes"] = megabytes(job.folder / MODEL)
    with extra("Timing its predictions", context.note):
        seconds = seconds_a_thousand(final.predictor, outcome.test.rows)
        context.metrics["time/per_1000_texts"] = seconds
        if final.predictor.needs_int8 and context.metrics[LIMIT_USED] <= 1:
            score_in_int8(final.predictor, outcome.test.rows, trainer.goal.metric, context)

    result = replace(run.result, metrics=context.metrics, tags={**run.result.tags, **context.tags})
    if _deserves_explaining(trainer.settings, job, result):
        with stage("explain", "Explaining", context):
            outcome.explained = _explain(trainer, final, outcome.test, job.budget, context)
        if final.trained and not result.epochs and time.time() < job.budget.deadline:
            doing = "Training on less data"
            with stage("curve", doing, context), extra("The learning curve", context.note):
                outcome.curve = learning_curve(trainer, final.trained, context)
    with extra("Measuring its export", context.note):
        measure_export(final.predictor, rows, trainer.settings, job, context)
    with RUN.ledger(job.folder).adding() as draft:
        with stage("save", "Writing the report", context):
            outputs.write_extras(result, outcome, draft, context.note)
        context.metrics["time/total"] = run.seconds + (trial.seconds if job.tried else 0)
        outputs.write_metrics(context.metrics, draft)
    return outcome


def _score(
    final: Final,
    held_out: Predictions,
    abstaining: Predictions | None,
    trainer: Trainer,
    job: Job,
    context: Context,
) -> Outcome:
    data, predictor = trainer.data, final.predictor
    # A large network may need longer for test than it did for training.
    end = job.budget.end if predictor.scorer.costly and job.leads is None else math.inf
    test = final.predict_test(data.corpus.test, until(context, end))
    context.metrics.update(scores_on_dev(held_out) | scores_on_test(test, data.audit.leaked))
    outputs.note_unlabelled(test, context.note)
    best_epoch = final.trained.best_epoch if final.trained else None
    outcome = Outcome(test, data.audit, Explained(plain_mistakes(test)), best_epoch)
    if abstaining:
        on_test = abstaining_on(predictor, test, data.with_off_topic.test, final.known.get("test"))
        outcome.abstaining = {"dev": abstaining, "test": on_test}
        for split, own in outcome.abstaining.items():
            context.metrics.update(prefixed(f"{split}/", abstention_scores(own)))
        precision = trainer.settings.host.abstain.precision
        report_abstention_by_class(outcome, on_test, precision, context)
    # With sentence vectors, abstaining has a confidence of its own, which only it works out.
    is_plain = not any(own.costly and own.embedder for own in predictor.scorer.pipelines())
    if abstaining or (is_plain and test.target.space.has_classes and not test.target.labels_words):
        on_dev, on_test = outcome.abstaining.values() or (held_out.paired, test)
        outcome.promises = promises(on_dev, on_test, trainer.settings.host.abstain.precision)
    outcome.periods = score_periods({"dev": held_out, "test": test}, trainer.goal.metric)
    with extra("Scoring the slices", context.note):
        outcome.slices = score_slices(test, trainer.goal.metric)
    outcome.label_issues = find_label_issues(held_out)
    context.metrics["dev/wrong_labels"] = outcome.label_issues.estimate
    with RUN.ledger(job.folder).adding() as draft:
        outputs.write_results(held_out, outcome, draft)
        is_own = not (trainer.settings.host.refit or "cv/folds" in context.metrics or job.to_blend)
        dev = held_out if is_own else None
        remember_run(draft / MODEL, trainer, test, context, dev, job.to_blend)
    return outcome


def _explain(
    trainer: Trainer, final: Final, test: Predictions, budget: Budget, context: Context
) -> Explained:
    settings, corpus, splits = trainer.settings, trainer.data.corpus, {}
    if settings.explainers:
        learnt = joined([corpus.train, corpus.dev]) if settings.host.refit else corpus.train
        for name, rows in (corpus.splits | {"train": learnt}).items():
            split = shuffled(rows, context.seed)
            inputs = Inputs(trainer.tokens.documents(split), None)
            splits[name] = trainer.labelled(split, inputs, test.target)
        if final.trained:  # whose training rows come with their vectors
            splits["train"] = final.trained.training.train
    seconds = math.inf
    if settings.automatic_explainers and final.predictor.scorer.costly:
        seconds = min(_SHARE_FOR_EXPLAINING * budget.seconds, budget.end - time.time())
        context = until(context, budget.end)
    return explain_run(settings, final.predictor, corpus, splits, test, seconds, context)


def _deserves_explaining(settings: Settings, job: Job, result: RunResult) -> bool:
    if not (settings.host.explain.leaders_only and job.sweep_folder):
        return True
    if job.leads is not None:
        return job.leads
    if is_made_of_runs(result):
        return result.tags[Tag.EARNS] == "true"
    finished = [r for r in jobs_of(job.sweep_folder, job.parent_id) if r.status == "FINISHED"]
    rivals = comparable_groups([result, *finished])[0]
    return all(dev_rank([result], result.metric) <= dev_rank([r], result.metric) for r in rivals)
