"""A run with too few labels to hold any out. It shows its predictions, but has no dev scores."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from textsweep.data.corpus import Corpus, unlabelled
from textsweep.data.writing import write_table
from textsweep.evaluation.scoring import scores_on_test
from textsweep.evaluation.softening import agreement_with_names, softening_factor
from textsweep.evaluation.typical import typicality_scores
from textsweep.plugin.context import Context
from textsweep.records import layout
from textsweep.records.answers import write_answers
from textsweep.records.prediction_tables import write_predictions
from textsweep.records.result import Tag
from textsweep.report.annotators import write_combined_labels
from textsweep.report.outcome import Explained, Outcome
from textsweep.report.pool_report import write_pool_page
from textsweep.runs import outputs
from textsweep.runs.active_run import ActiveRun
from textsweep.runs.costs import measured_against_limits, megabytes, training_seconds
from textsweep.runs.explaining import unshaded_mistakes
from textsweep.runs.paid_calls import announce_calls, record_calls
from textsweep.runs.trainer import TrainedModel, Trainer, stage
from textsweep.runs.training_history import write_training_history
from textsweep.settings import HostOptions
from textsweep.splits.unlabelled import FEWEST_TO_HOLD_OUT
from textsweep.system.errors import UserError
from textsweep.system.extras import extra


def run_unscored(run: ActiveRun) -> Outcome | None:
    """Fit on all the labels or on the class names alone, save the model, and label the pool.

    Returns:
        What the report shows of test, or None if the user has given no test rows.
    """
    trainer, context, folder = run.trainer, run.training_context, run.job.folder
    corpus = trainer.data.corpus
    _refuse_threshold_options(run.settings.host)
    run.recording.update({Tag.UNSCORED: "true"})

    trainer.prepare(context)
    announce_calls(trainer, context)
    trained = trainer.fit(corpus, context, final=True)
    # A model without scores may charge for each text, so it labels the pool only when asked to.
    has_scores = not trained.predictor.target.rule.gives_answers
    if has_scores:
        trained = _softened(trained, corpus, context)
    texts = unlabelled(corpus.pool or corpus.train.texts or list(corpus.classes))
    limited = measured_against_limits(trained.predictor, texts, run.settings.host.limit, context)
    trained = replace(trained, predictor=limited)
    with stage("save", "Saving the model", context):
        outputs.write_model(trained.predictor, run.job, context)

    with layout.RUN.ledger(folder).adding() as draft:
        with stage("score", "Labelling the texts", context):
            if has_scores:
                _write_pool(trained, corpus.pool, draft / layout.POOL, context)
            write_combined_labels(trainer.data.audit.combined, draft)
            outcome = _score_on_test(trained, trainer, draft, context) if corpus.test else None
        record_calls(trainer, context)
        write_training_history(
            draft / layout.MODEL, trainer, outcome.test if outcome else None, context
        )
        context.metrics["time/train"] = training_seconds(context.metrics)
        context.metrics["model/megabytes"] = megabytes(folder / layout.MODEL)
        with extra("Writing the report", context.note):
            write_pool_page(run.result, outcome, trained.predictor.target.labels, draft)
        context.metrics["time/total"] = run.recording.seconds
        outputs.write_metrics(context.metrics, draft)
    return outcome


def _refuse_threshold_options(host: HostOptions) -> None:
    if host.abstain.is_asked or host.imbalance.asks_for_a_threshold:
        raise UserError(
            f"Choosing a threshold for abstention or for decisions needs {FEWEST_TO_HOLD_OUT} "
            "labelled rows or more. Label more rows, or remove the abstain.* options, "
            "imbalance.tune_threshold=true and imbalance.min_precision."
        )


def _softened(trained: TrainedModel, corpus: Corpus, context: Context) -> TrainedModel:
    """Scale the scores by a fixed rule, since there are no labels to calibrate on."""
    trained = replace(trained, predictor=replace(trained.predictor, is_calibrated=False))
    if not (texts := corpus.pool or corpus.train.texts):
        return trained
    inputs = trained.features.inputs(unlabelled(texts), context)
    scores, data, agreement = trained.predictor.scorer.scores(inputs), trained.training, None
    # Without a pool, a model agrees with the names whether or not they are right.
    if data.names and inputs.vectors is not None and corpus.pool:
        agreement = agreement_with_names(scores, inputs.vectors, data.names)
    return trained.calibrated(softening_factor(scores, agreement), 0.0)


def _write_pool(trained: TrainedModel, texts: Sequence[str], path: Path, context: Context) -> None:
    """Write the pool's texts with their predicted classes, the best-fitting texts first."""
    data, rows = trained.training, []
    if texts:
        pool = trained.features.inputs(unlabelled(texts), context)
        guesses, fit_scores = (
            trained.predictor.scorer.scores(pool).argmax(axis=1),
            np.zeros(len(texts)),
        )
        if data.names and pool.vectors is not None:
            fit_scores = typicality_scores(
                pool.vectors, guesses, data.names.vectors, data.names.targets
            )
        elif not data.names:  # a student has no class names, so use its confidence
            fit_scores = trained.predict(unlabelled(texts), context).confidence
        order = np.argsort(-fit_scores, kind="stable")
        rows = [
            (texts[row], "", data.labels[guesses[row]], round(fit_scores[row], 4)) for row in order
        ]
    write_table(path, ["text", "label", "predicted", "fit"], rows)


def _score_on_test(
    trained: TrainedModel, trainer: Trainer, folder: Path, context: Context
) -> Outcome:
    """Score the model on the test rows that the user gave, and write its predictions."""
    rows, audit = trainer.data.corpus.test, trainer.data.audit
    test = trained.predict(rows, context)
    test = replace(test, majority=test.target.space.best_constant(rows), looked_up=())
    context.metrics.update(scores_on_test(test, audit.leaked))
    outcome = Outcome(test, audit, Explained(unshaded_mistakes(test)))
    write_predictions(test, folder / layout.PREDICTIONS)
    write_answers(test, folder / layout.ANSWERS)
    outputs.write_classes(outcome, folder)
    return outcome
