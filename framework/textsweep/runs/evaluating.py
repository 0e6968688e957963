"""`evaluate`: scores a saved model on new labelled rows, beside its own scores."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from textsweep.classifier.attribution import token_explainer
from textsweep.classifier.classifier import Classifier, probabilities_of, task_of
from textsweep.classifier.given import Given
from textsweep.classifier.history import text_hashes
from textsweep.classifier.long_texts import LONG_TEXTS, find_long_texts
from textsweep.classifier.new_texts import FileFlags
from textsweep.data.audit import Audit
from textsweep.data.corpus import Split, label_counts, origin_cells
from textsweep.data.writing import write_table
from textsweep.evaluation.baselines import Baselines
from textsweep.evaluation.drift import label_drift, text_drift
from textsweep.evaluation.scoring import Evaluation
from textsweep.evaluation.selective import is_off_topic
from textsweep.plugin.context import Context
from textsweep.records.layout import EVALUATION, MODEL, TRAINED_ROWS
from textsweep.records.ownership import claimed
from textsweep.records.prediction_tables import write_predictions
from textsweep.records.result import POSITIVE_TAG, Job, RunResult, read_record
from textsweep.report.outcome import Explained, Outcome
from textsweep.runs import outputs
from textsweep.runs.abstaining import selective_on
from textsweep.runs.deciding import note_unlabelled
from textsweep.runs.explaining import explained_mistakes, plain_mistakes
from textsweep.runs.new_data import read_labelled
from textsweep.runs.recording import recording
from textsweep.runs.scores import scores_on_test
from textsweep.system.errors import UserError, listing
from textsweep.system.extras import extra
from textsweep.system.written import refuse_inputs

_SECONDS_FOR_MISTAKES = 10


def evaluate_model(
    classifier: Classifier, model: str, given: Given, flags: FileFlags, job: Job
) -> tuple[RunResult, Outcome]:
    """`model` is the user's name for it."""
    if classifier.window is not None:
        raise UserError("This model labels words. evaluate is for a model that labels texts.")
    inputs = [Path(given).expanduser()] if isinstance(given, str | os.PathLike) else []
    refuse_inputs(inputs, [job.folder / name for name in EVALUATION.names], EVALUATION.key)
    with claimed(job.folder, EVALUATION, force=job.force) as claim:
        context = Context(job.folder)
        rows = read_labelled(given, classifier, flags, context.note)
        with context.progress("Scoring"):
            outcome = _score(classifier, rows, context)
        saved = _saved_scores(classifier, model)
        context.metrics.update({f"saved/{name}": score for name, score in saved.items()})
        task = outcome.test.task
        metric = classifier._history.metric if classifier._history else task.default_metric(False)
        with recording(replace(job, folder=claim.folder), job.name, EVALUATION.record) as run:
            tags = {POSITIVE_TAG: task.positive or "", "evaluated.model": model}
            run.update(tags, metric=metric, notes=context.notes)
            with EVALUATION.ledger(claim.folder).replacing(EVALUATION.outputs) as draft:
                _write(replace(run.result, metrics=context.metrics), outcome, draft, context)
            run.update(status="FINISHED", metrics=context.metrics)
        claim.publish()
    return replace(run.result, folder=job.folder), outcome


def _score(classifier: Classifier, rows: Split, context: Context) -> Outcome:
    task, history, abstention = task_of(classifier), classifier._history, classifier._abstention
    off_topic = abstention.label if abstention else None
    split = rows.take(at for at, own in enumerate(rows.labels) if not is_off_topic(own, off_topic))
    counts = label_counts(split)
    if counts.keys().isdisjoint(task.labels):
        raise UserError(
            f"The file's labels ({listing(sorted(counts)) or 'none'}) are none of the model's "
            f"({listing(task.labels)}). Check --label-column, or spell them alike."
        )
    probabilities = probabilities_of(classifier, split)
    majority = history.majority if history else Baselines(split).majority
    test = Evaluation(
        split, task, task.decide(probabilities), probabilities, majority, [None] * len(split)
    )

    audit = _audit(classifier, rows, split, context)
    scores = scores_on_test(test, audit.leaked).items()
    # Those need the training texts, which a model does not hold.
    context.metrics.update(
        {k: v for k, v in scores if not k.startswith(("test/lookup", "test/unseen"))}
    )
    context.metrics["data/test_rows"] = len(split)
    note_unlabelled(test, context)
    outcome = Outcome(test, audit, Explained(plain_mistakes(test)))
    long = find_long_texts(classifier, list(rows.texts))
    if long is not None and long.any():
        context.metrics["data/long_texts"] = int(long.sum())
        context.note(f"{LONG_TEXTS}: {long.sum():,} of {len(rows):,}.")
        outcome.long_texts = long.tolist()
    if history and history.min_precision:
        context.metrics["model/min_precision"] = history.min_precision
    if abstention:
        outcome.selective = {"test": selective_on(classifier, test, rows, kept=False)}
        context.metrics.update(
            {f"test/{k}": v for k, v in outcome.selective["test"].metrics.items()}
        )
        if abstention.precision:
            context.metrics["model/promised_precision"] = abstention.precision
    with extra("Explaining the mistakes", context.note):
        choice = token_explainer("auto", classifier)
        outcome.explained.mistakes = explained_mistakes(
            choice, classifier, test, _SECONDS_FOR_MISTAKES
        )
    return outcome


def _audit(classifier: Classifier, rows: Split, on_topic: Split, context: Context) -> Audit:
    """Which labels are new, which rows are not, and what has drifted."""
    audit, history, counts = Audit(), classifier._history, label_counts(on_topic)
    new = [f"{name} ({counts[name]:,})" for name in sorted(counts) if name not in classifier.labels]
    audit.add("new_labels", len(new), f"New labels, which the model cannot give: {listing(new)}.")
    if history is None:
        audit.warnings.append(
            "This model was saved without a record of its data, so neither the rows that it was "
            "trained on nor drift can be told."
        )
    else:
        is_trained = np.isin(text_hashes(on_topic.texts), history.trained_rows)
        audit.leaked = set(np.flatnonzero(is_trained).tolist())
        audit.add(
            "trained_rows",
            len(audit.leaked),
            f"The model was trained on the texts of {len(audit.leaked):,} of these "
            f"{len(on_topic):,} rows, which flatters its scores. {TRAINED_ROWS} lists them.",
        )
        for name, drift in (
            ("texts", text_drift(history, rows)),
            ("labels", label_drift(history, rows)),
        ):
            context.metrics[f"drift/{name}"] = int(drift.found)
            if drift.found:
                audit.warnings.append(drift.sentence)
            else:
                context.note(drift.sentence)
    for warning in audit.warnings:
        context.note(warning)
    context.metrics.update({f"data/{name}": count for name, count in audit.counts.items()})
    return audit


def _saved_scores(classifier: Classifier, model: str) -> Mapping[str, float]:
    """An older model has them only in the run folder around it."""
    if classifier._history:
        return classifier._history.scores
    folder = Path(model).expanduser()
    with suppress(UserError):
        metrics = read_record(folder.parent if folder.name == MODEL else folder).metrics
        return {k.removeprefix("test/"): v for k, v in metrics.items() if k.startswith("test/")}
    return {}


def _write(result: RunResult, outcome: Outcome, folder: Path, context: Context) -> None:
    test = outcome.test
    write_predictions(outcome.selective.get("test", test), folder, outcome.long_texts)
    outputs.write_classes(test, folder)
    if outcome.audit.leaked:
        known = test.split.take(sorted(outcome.audit.leaked))
        ids = known.ids or [""] * len(known)
        rows = zip(known.texts, map(origin_cells, known.origins), ids, strict=True)
        write_table(
            folder / TRAINED_ROWS,
            ["text", "file", "line", "row", "id"],
            ([t, *o, i] for t, o, i in rows),
        )
    outputs.write_extras(result, outcome, folder, context.note)
    outputs.write_metrics(context.metrics, folder)
