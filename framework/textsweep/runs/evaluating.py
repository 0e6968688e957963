"""The `evaluate` command: scores a saved model on new labelled rows, beside its test scores."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from textsweep.classifier.answering import call_metrics, paid_meter, report_calls
from textsweep.classifier.attribution import token_explainer
from textsweep.classifier.blind_spots import LONG_TEXTS, find_long_texts
from textsweep.classifier.new_texts import FileFlags
from textsweep.classifier.predictor import Predictor
from textsweep.data.annotators import agreement_warning, votes_warning
from textsweep.data.corpus import Place, Split, places
from textsweep.data.evidence import valid_evidence
from textsweep.data.frames import Given
from textsweep.data.writing import write_table
from textsweep.evaluation.changes import changes_since, compare_with_saved
from textsweep.evaluation.drift import label_drift, text_drift
from textsweep.evaluation.scoring import ClassScore, class_scores, prefixed, scores_on_test
from textsweep.evaluation.selective import abstention_scores
from textsweep.evaluation.slices import score_slices
from textsweep.evaluation.target_metrics import LOWER_IS_BETTER, default_metric
from textsweep.plugin.context import Context
from textsweep.records.answers import read_answers, write_answers
from textsweep.records.job import Job
from textsweep.records.layout import ANSWERS, EVALUATION, MODEL, PREDICTIONS, TRAINED_ROWS
from textsweep.records.ownership import claimed
from textsweep.records.prediction_tables import write_predictions
from textsweep.records.result import RunResult, Tag, annotator_tags, read_record, target_tags
from textsweep.report.outcome import Explained, Outcome
from textsweep.runs import outputs
from textsweep.runs.abstaining import abstaining_on, report_abstention_by_class
from textsweep.runs.explaining import explained_mistakes, unshaded_mistakes
from textsweep.runs.new_data import read_labelled
from textsweep.runs.recording import recording
from textsweep.splits.audit import Audit
from textsweep.system.errors import UserError, listing
from textsweep.system.extras import extra
from textsweep.system.ledger import refuse_inputs
from textsweep.targets.arrays import Flags
from textsweep.targets.predictions import are_off_topic

_SECONDS_FOR_MISTAKES = 10


def evaluate_model(
    predictor: Predictor, model: str, data: Given, flags: FileFlags, job: Job
) -> tuple[RunResult, Outcome]:
    """Score a saved model on labelled rows, and record the evaluation.

    Args:
        predictor: The model.
        model: The user's name for the model, such as its path.
        data: The labelled rows, in a file or in memory.
        flags: How to read them.
        job: Where to record the evaluation.

    Returns:
        The evaluation's record, and what its report shows.
    """
    predictor.target.require("texts", "evaluate needs a model that labels whole texts.")
    inputs = [Path(data).expanduser()] if isinstance(data, str | os.PathLike) else []
    refuse_inputs(inputs, [job.folder / name for name in EVALUATION.names], EVALUATION.key)
    with claimed(job.folder, EVALUATION, force=job.force) as claim:
        context = Context(job.folder)
        rows = read_labelled(data, predictor, flags, context.note)
        with context.progress("Scoring"):
            rows, is_seen = _without_selected_rows(predictor, rows, context)
            outcome = _score_rows(predictor, rows, is_seen, context)
        saved = _saved_scores(predictor, model)
        context.metrics.update({f"saved/{name}": score for name, score in saved.items()})
        target = predictor.target
        metric = metric_of(predictor)
        history, leaked = predictor.history, outcome.audit.leaked
        unseen = outcome.test.take(row for row in range(len(outcome.test)) if row not in leaked)
        with extra("Scoring the slices", context.note):
            outcome.slices = score_slices(unseen, metric) if unseen else []
        if (classes := _saved_classes(predictor, model)) and unseen:
            outcome.since = changes_since(classes, unseen, history.independence if history else 1)
        if comparison := compare_with_saved(context.metrics, metric, metric in LOWER_IS_BETTER):
            context.metrics["saved/p_value"] = comparison[1]
        with recording(replace(job, folder=claim.folder), job.name, EVALUATION.record) as run:
            tags = target_tags(target) | annotator_tags({"test": rows}) | {Tag.EVALUATED: model}
            tags |= (
                {Tag.OFF_TOPIC: label}
                if (label := predictor.abstention and predictor.abstention.label)
                else {}
            )
            run.update(tags, metric=metric, notes=context.notes, warnings=outcome.audit.warnings)
            with EVALUATION.ledger(claim.folder).replacing(EVALUATION.outputs) as draft:
                _write_outputs(
                    replace(run.result, metrics=context.metrics), outcome, draft, context
                )
            run.update(status="FINISHED", metrics=context.metrics)
        claim.publish()
    return replace(run.result, folder=job.folder), outcome


def metric_of(predictor: Predictor) -> str:
    """Return the metric that the model was chosen by, or else its target's default metric."""
    recorded = predictor.history.metric if predictor.history else predictor.target.rule.metric
    return recorded or default_metric(predictor.target)


def _without_selected_rows(
    predictor: Predictor, rows: Split, context: Context
) -> tuple[Split, Flags]:
    """Return the rows to score, and whether the model learned from each.

    Rows that were selected for their content are no fair sample, so they are dropped if there are
    other unseen rows. The model's training rows stay, since the scores are given both with and
    without them.
    """
    evidence = valid_evidence(rows, [predictor.learned_from(rows)])
    if not evidence.is_valid.any():
        return rows, evidence.is_seen
    kept = np.flatnonzero(evidence.is_valid | ~evidence.is_selected)
    if evidence.rests_on_selected_rows:
        context.metrics["data/selected_test_rows"] = int(evidence.is_valid.sum())
    if left_out := len(rows) - len(kept):
        context.note(
            "Rows left out because they were selected for labelling, and so are not a random "
            f"sample: {left_out:,}."
        )
    return rows.take(kept.tolist()), evidence.is_seen[kept]


def _score_rows(predictor: Predictor, rows: Split, is_seen: Flags, context: Context) -> Outcome:
    """Predict the rows, record their metrics, and explain the worst mistakes."""
    target, history, abstention = predictor.target, predictor.history, predictor.abstention
    off_topic = abstention.label if abstention else None
    is_on_topic = ~are_off_topic(rows, off_topic)
    split = rows.take(np.flatnonzero(is_on_topic).tolist())
    counts = target.space.counts(split)
    if counts.keys().isdisjoint(target.labels):
        raise UserError(
            f"The file's labels ({listing(sorted(counts)) or 'none'}) match none of the model's "
            f"labels ({listing(target.labels)}). Check --label-column, or spell the file's labels "
            "as they were in training."
        )
    majority = history.majority if history else None
    majority = target.space.best_constant(split) if majority is None else majority
    test = replace(predictor.best_guesses(split), majority=majority)
    audit = _audit(predictor, rows, split, is_seen[is_on_topic], context)
    context.metrics.update(scores_on_test(test, audit.leaked))
    context.metrics["data/test_rows"] = len(split)
    outputs.note_unlabelled(test, context.note)
    outcome = Outcome(test, audit, Explained(unshaded_mistakes(test)))
    is_long = find_long_texts(predictor, predictor.documents_of(rows))
    if is_long is not None and is_long.any():
        context.metrics["data/long_texts"] = int(is_long.sum())
        context.note(f"{LONG_TEXTS}: {is_long.sum():,} of {len(rows):,}.")
        outcome.long_texts = is_long.tolist()
    if history and history.min_precision:
        context.metrics["model/min_precision"] = history.min_precision
    if abstention:
        answers = outcome.abstaining["test"] = abstaining_on(predictor, test, rows)
        if not is_seen.all():
            answers = answers.take(np.flatnonzero(~is_seen).tolist())
        context.metrics.update(prefixed("test/", abstention_scores(answers)))
        report_abstention_by_class(outcome, answers, abstention.precision, context)
        if abstention.precision:
            context.metrics["model/promised_precision"] = abstention.precision
    if meter := paid_meter(predictor.scorer):
        context.metrics.update(call_metrics(meter))
        report_calls(meter, context.note)
    if target.rule.gives_answers:
        return outcome
    with extra("Explaining the mistakes", context.note):
        choice = token_explainer("auto", predictor)
        outcome.explained.mistakes = explained_mistakes(
            choice, predictor, test, _SECONDS_FOR_MISTAKES
        )
    return outcome


def _audit(
    predictor: Predictor, rows: Split, on_topic: Split, is_seen: Flags, context: Context
) -> Audit:
    """Check for new labels, for rows that the model was trained on, and for drift."""
    audit, history, counts = Audit(), predictor.history, predictor.target.space.counts(on_topic)
    new_labels = [
        f"{name} ({counts[name]:,})" for name in sorted({*counts} - {*predictor.target.labels})
    ]
    audit.add(
        "new_labels",
        len(new_labels),
        f"The file has new labels, which the model cannot predict: {listing(new_labels)}.",
    )
    if warning := agreement_warning(on_topic, "rows"):
        audit.warnings.append(warning)
    if history is None:
        audit.warnings.append(
            "This model was saved without a record of its training data, so textsweep cannot "
            "check for drift, or for rows that the model was trained on."
        )
    else:
        audit.leaked = set(np.flatnonzero(is_seen).tolist())
        audit.add(
            "trained_rows",
            len(audit.leaked),
            f"The model was trained on the texts of {len(audit.leaked):,} of these "
            f"{len(on_topic):,} rows, or on near-duplicates of them, which inflates its scores. "
            f"{TRAINED_ROWS} lists them.",
        )
        drifts = {"texts": text_drift(history, rows)}
        drifts |= (
            {"labels": label_drift(history, rows, predictor.target)}
            if len(history.label_counts) > 1
            else {}
        )
        for name, drift in drifts.items():
            context.metrics[f"drift/{name}"] = int(drift.has_drifted)
            if drift.has_drifted:
                audit.warnings.append(drift.sentence)
            else:
                context.note(drift.sentence)
    for warning in audit.warnings:
        context.note(warning)
    if rows.votes:  # reading the rows has noted this already
        audit.warnings.append(votes_warning(rows, "rows"))
    context.metrics.update({f"data/{name}": count for name, count in audit.counts.items()})
    return audit


def _saved_scores(predictor: Predictor, model: str) -> Mapping[str, float]:
    """Return the model's test scores. An older model has them only in its run's folder."""
    if predictor.history:
        return predictor.history.scores
    folder = Path(model).expanduser()
    with suppress(UserError):
        metrics = read_record(folder.parent if folder.name == MODEL else folder).metrics
        return {k.removeprefix("test/"): v for k, v in metrics.items() if k.startswith("test/")}
    return {}


def _saved_classes(predictor: Predictor, model: str) -> list[ClassScore]:
    """Return the model's test scores by class. An older model has them only in its run's folder."""
    if predictor.history and predictor.history.classes:
        return [ClassScore(*row) for row in predictor.history.classes]
    folder = Path(model).expanduser()
    with suppress(UserError):
        return class_scores(
            read_answers((folder.parent if folder.name == MODEL else folder) / ANSWERS).on_topic()
        )
    return []


def _write_outputs(result: RunResult, outcome: Outcome, folder: Path, context: Context) -> None:
    test = outcome.test
    answers = outcome.abstaining.get("test", test)
    write_predictions(answers, folder / PREDICTIONS, outcome.long_texts)
    write_answers(answers, folder / ANSWERS)
    outputs.write_classes(outcome, folder)
    if outcome.audit.leaked:
        trained_rows = test.rows.take(sorted(outcome.audit.leaked))
        rows = (
            [text, *place]
            for text, place in zip(trained_rows.texts, places(trained_rows), strict=True)
        )
        write_table(folder / TRAINED_ROWS, ["text", *Place._fields], rows)
    outputs.write_report_files(result, outcome, folder, context.note)
    outputs.write_metrics(context.metrics, folder)
