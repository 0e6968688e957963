"""The steps that follow validation. `kinds.py` shows which of them each kind of run takes."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from textsweep.data.corpus import joined, rows_digest, shuffled
from textsweep.evaluation.label_issues import find_label_issues
from textsweep.evaluation.periods import score_periods
from textsweep.evaluation.scoring import prefixed, scores_on_dev, scores_on_test
from textsweep.evaluation.selective import abstention_scores, promises
from textsweep.evaluation.slices import score_slices
from textsweep.plugin.capabilities import HasSentenceVectors
from textsweep.plugin.context import with_deadline
from textsweep.plugin.protocols import Inputs, Labelled
from textsweep.records.layout import MODEL, RUN
from textsweep.records.result import LIMIT_USED, RunResult, Tag, annotator_tags
from textsweep.report.outcome import Explained, Outcome
from textsweep.runs import outputs
from textsweep.runs.abstaining import abstaining_on, report_abstention_by_class, with_abstention
from textsweep.runs.active_run import ActiveRun
from textsweep.runs.costs import (
    measure_export,
    measured_against_limits,
    megabytes,
    seconds_per_1000_texts,
    training_seconds,
)
from textsweep.runs.explaining import explain_run, unshaded_mistakes
from textsweep.runs.exporting import score_in_int8
from textsweep.runs.learning_curve import learning_curve
from textsweep.runs.paid_calls import record_calls
from textsweep.runs.trainer import stage
from textsweep.runs.training_history import write_training_history
from textsweep.runs.trial import FinalModel, Trial
from textsweep.system.extras import extra
from textsweep.targets.predictions import Predictions

_SHARE_FOR_EXPLAINING = 0.03  # of a sweep's budget, for each job that runs a large network


class SavedModel(NamedTuple):
    """The model in a run's folder.

    Attributes:
        final: The model, and the means to test it.
        abstaining_on_dev: If it may abstain, its held-out predictions with the abstentions.
    """

    final: FinalModel
    abstaining_on_dev: Predictions | None


def save_final_model(run: ActiveRun, trial: Trial) -> SavedModel:
    """Make the final fit and save it at once, so that no later failure can lose the model."""
    final = trial.final(run.trainer, run.training_context, run.checkpoint)
    context, abstaining = run.context, None
    if run.settings.host.abstain.is_asked:
        with stage("calibrate", "Choosing when to abstain", context):
            final, abstaining = with_abstention(final, trial, run.trainer, context)
    limit = run.settings.host.limit
    predictor = measured_against_limits(final.predictor, trial.held_out.rows, limit, context)
    with stage("save", "Saving the model", context):
        outputs.write_model(predictor, run.job, context)
    return SavedModel(replace(final, predictor=predictor), abstaining)


def score(
    run: ActiveRun, saved: SavedModel, trial: Trial, members: Sequence[RunResult] = ()
) -> Outcome:
    """Score the model on test, and write its predictions and its training history.

    Args:
        run: The run that is being finished.
        saved: Its model.
        trial: Its validation, which gives the scores on dev.
        members: For an ensemble, the runs that it may have blended.

    Returns:
        What the report shows. Later steps add the explanations and the learning curve.
    """
    context, held_out = run.context, trial.held_out
    with stage("score", "Scoring", context):
        outcome = _test(run, saved.final, held_out)
        record_calls(run.trainer, context)
        _score_abstention(run, saved, held_out, outcome)
        _analyse_mistakes(run, held_out, outcome)
        # Otherwise the held-out predictions were made by other models than the saved one.
        has_predicted_dev = not (run.settings.host.refit or trial.under_folds or members)
        with RUN.ledger(run.job.folder).adding() as draft:
            outputs.write_results(held_out, outcome, draft)
            dev = held_out if has_predicted_dev else None
            write_training_history(draft / MODEL, run.trainer, outcome.test, context, dev, members)
        tags = {Tag.HELD_OUT: rows_digest(held_out.rows)} | annotator_tags({"dev": held_out.rows})
        run.recording.update(tags, warnings=outcome.audit.warnings)
    return outcome


def _test(run: ActiveRun, final: FinalModel, held_out: Predictions) -> Outcome:
    """Predict the test rows, and record the metrics on dev and on test."""
    data, context = run.trainer.data, run.context
    test_context = context
    if final.predictor.scorer.costly and not run.job.has_reserved_time:
        # A large network may need longer for test than it did for training.
        test_context = with_deadline(context, run.job.budget.end)
    test = final.predict_test(data.corpus.test, test_context)
    context.metrics.update(scores_on_dev(held_out) | scores_on_test(test, data.audit.leaked))
    outputs.note_unlabelled(test, context.note)
    best_epoch = final.trained.best_epoch if final.trained else None
    return Outcome(test, data.audit, Explained(unshaded_mistakes(test)), best_epoch)


def _score_abstention(
    run: ActiveRun, saved: SavedModel, held_out: Predictions, outcome: Outcome
) -> None:
    """Add how the model abstains. If it always answers, add what abstaining could guarantee."""
    final, test, context = saved.final, outcome.test, run.context
    precision = run.settings.host.abstain.precision
    if on_dev := saved.abstaining_on_dev:
        test_rows = run.trainer.data.with_off_topic.test
        on_test = abstaining_on(final.predictor, test, test_rows, final.known.get("test"))
        outcome.abstaining = {"dev": on_dev, "test": on_test}
        for split, predictions in outcome.abstaining.items():
            context.metrics.update(prefixed(f"{split}/", abstention_scores(predictions)))
        report_abstention_by_class(outcome, on_test, precision, context)
        outcome.promises = promises(on_dev, on_test, precision)
        return

    # With sentence vectors, abstention uses its own confidence, which has not been computed here.
    pipelines = final.predictor.scorer.pipelines()
    has_sentence_vectors = any(
        p.costly and isinstance(p.embedder, HasSentenceVectors) for p in pipelines
    )
    labels_texts = test.target.has_probabilities and not test.target.labels_words
    if labels_texts and not has_sentence_vectors:
        outcome.promises = promises(held_out.paired, test, precision)


def _analyse_mistakes(run: ActiveRun, held_out: Predictions, outcome: Outcome) -> None:
    """Add the scores by period and by slice, and the labels that may be wrong."""
    metric = run.trainer.goal.metric
    outcome.periods = score_periods({"dev": held_out, "test": outcome.test}, metric)
    with extra("Scoring the slices", run.context.note):
        outcome.slices = score_slices(outcome.test, metric)
    if held_out.has_outputs:
        outcome.label_issues = find_label_issues(held_out)
        run.context.metrics["dev/wrong_labels"] = outcome.label_issues.estimate


def measure_costs(run: ActiveRun, saved: SavedModel, outcome: Outcome) -> None:
    """Record the time that training took, and the saved model's size and speed."""
    context, predictor, rows = run.context, saved.final.predictor, outcome.test.rows
    context.metrics["time/train"] = training_seconds(context.metrics)
    context.metrics["model/megabytes"] = megabytes(run.job.folder / MODEL)
    if predictor.target.rule.gives_answers:  # `calls/ms` is its latency
        return
    with extra("Timing the model's predictions", context.note):
        context.metrics["time/per_1000_texts"] = seconds_per_1000_texts(predictor, rows)
        if predictor.needs_int8 and context.metrics[LIMIT_USED] <= 1:
            score_in_int8(predictor, rows, run.trainer.goal.metric, context)


def explain(run: ActiveRun, saved: SavedModel, outcome: Outcome) -> None:
    """Run the explainers, and add what they find to the outcome."""
    settings, budget, context = run.settings, run.job.budget, run.context
    predictor, corpus, test = saved.final.predictor, run.trainer.data.corpus, outcome.test
    with stage("explain", "Explaining", context):
        splits = _splits_for_explainers(run, saved.final, test) if settings.explainers else {}
        seconds = math.inf
        if settings.automatic_explainers and predictor.scorer.costly:
            seconds = min(_SHARE_FOR_EXPLAINING * budget.seconds, budget.end - time.time())
            context = with_deadline(context, budget.end)
        outcome.explained = explain_run(settings, predictor, corpus, splits, test, seconds, context)


def _splits_for_explainers(
    run: ActiveRun, final: FinalModel, test: Predictions
) -> dict[str, Labelled]:
    """Return each split, tokenized and shuffled. `train` has all the rows of the final fit."""
    trainer, corpus = run.trainer, run.trainer.data.corpus
    learned_from = joined([corpus.train, corpus.dev]) if run.settings.host.refit else corpus.train
    splits = {}
    for name, rows in (corpus.splits | {"train": learned_from}).items():
        split = shuffled(rows, run.context.seed)
        inputs = Inputs(trainer.tokens.documents(split), None)
        splits[name] = trainer.labelled(split, inputs, test.target)
    if final.trained:  # its training rows come with their vectors
        splits["train"] = final.trained.training.train
    return splits


def add_learning_curve(run: ActiveRun, saved: SavedModel, outcome: Outcome) -> None:
    """Train on parts of the data, unless the model trains in epochs or the time is up."""
    trained, context = saved.final.trained, run.context
    if trained is None or run.result.epochs or time.time() >= run.job.budget.deadline:
        return
    with (
        stage("curve", "Computing the learning curve", context),
        extra("Computing the learning curve", context.note),
    ):
        outcome.curve = learning_curve(run.trainer, trained, context)


def measure_exported_model(run: ActiveRun, saved: SavedModel, trial: Trial) -> None:
    """Record the speed and size that the model has once it is exported."""
    predictor, rows = saved.final.predictor, trial.held_out.rows
    if predictor.target.rule.gives_answers:  # such a model cannot be exported
        return
    with extra("Measuring latency and size", run.context.note):
        measure_export(predictor, rows, run.settings, run.job, run.context)


def write_report(run: ActiveRun, outcome: Outcome, earlier_seconds: float = 0) -> None:
    """Write the report, its plots and the metrics.

    Args:
        run: The run that is being finished.
        outcome: What the report shows.
        earlier_seconds: The time of a search's trial, which counts towards the run's total.
    """
    context = run.context
    with RUN.ledger(run.job.folder).adding() as draft:
        with stage("save", "Writing the report", context):
            outputs.write_report_files(run.result, outcome, draft, context.note)
        context.metrics["time/total"] = run.recording.seconds + earlier_seconds
        outputs.write_metrics(context.metrics, draft)
