"""Writes the files of a run's folder."""

import json
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from pathlib import Path

from textsweep.classifier.predictor import Predictor
from textsweep.classifier.saved_model import save_predictor
from textsweep.data.writing import Rows, write_table
from textsweep.evaluation.label_issues import LabelIssue
from textsweep.evaluation.scoring import ClassScore, optional_class_columns
from textsweep.evaluation.slices import Slice
from textsweep.plugin.context import Context
from textsweep.plugin.explanation import Explanation, WordScore
from textsweep.records import layout
from textsweep.records.answers import write_answers
from textsweep.records.job import Job
from textsweep.records.prediction_tables import write_predictions
from textsweep.records.result import LABEL_ISSUES, RunResult, Tag
from textsweep.records.shared_weights import share_networks
from textsweep.report.agreement import as_measured
from textsweep.report.annotators import write_combined_labels
from textsweep.report.coverage import plot_coverage
from textsweep.report.outcome import Outcome
from textsweep.report.pages import write_page
from textsweep.report.run_plots import plot_learning, plot_periods, plot_words
from textsweep.report.run_report import write_run_page
from textsweep.report.score_plots import plot_scores
from textsweep.report.shaded_texts import record_lines
from textsweep.splits.audit import FINDING_COLUMNS
from textsweep.system.atomic import atomic_path
from textsweep.system.extras import extra
from textsweep.targets.predictions import Predictions
from textsweep.tracking.description import describe_model


def write_model(predictor: Predictor, job: Job, context: Context) -> None:
    """Save the model in the job's folder. In a sweep, jobs share the files of equal networks."""
    with layout.RUN.ledger(job.folder).adding() as draft:
        save_predictor(predictor, draft / layout.MODEL)
        describe_model(draft / layout.MODEL)
    if getattr(predictor.scorer.model, "stores_texts", False):
        context.tags[Tag.STORES_TEXTS] = "true"
        context.note(
            "The saved model holds your training texts and their labels, as its examples. Share "
            "it only with people who may read them."
        )
    if job.sweep_folder:
        share_networks(job.folder / layout.MODEL, job.sweep_folder / layout.SHARED)


def write_results(held_out: Predictions, outcome: Outcome, folder: Path) -> None:
    """Write the test and held-out predictions, the scores by class, the audit and label issues."""
    test, audit = outcome.abstaining.get("test", outcome.test), outcome.audit
    held_out = outcome.abstaining.get("dev", held_out)
    write_predictions(test, folder / layout.PREDICTIONS)
    write_predictions(held_out.paired, folder / layout.HELD_OUT)  # so that two runs' tables line up
    write_answers(test, folder / layout.ANSWERS)
    write_answers(held_out, folder / layout.HELD_OUT_ANSWERS)
    write_classes(outcome, folder)
    write_combined_labels(audit.combined, folder)
    unused = () if audit.has_ids else ("id", "other_id")
    _write_without(unused, folder / "audit.csv", FINDING_COLUMNS, audit.findings)
    if outcome.label_issues:
        ranked = outcome.label_issues.ranked
        _write_without(unused, folder / LABEL_ISSUES, LabelIssue._fields, ranked)


def write_classes(outcome: Outcome, folder: Path) -> None:
    """Write the scores by class, and the scores by slice if there are any."""
    unused = [
        name
        for name in ClassScore._field_defaults
        if name not in optional_class_columns(outcome.test.target)
    ]
    columns: Sequence[str] = ClassScore._fields
    rows: Sequence[Sequence[object]] = outcome.classes
    if outcome.abstention_by_class:
        added = {
            scores.label: (
                scores.answered / scores.rows if scores.rows else None,
                scores.answers,
                scores.correct / scores.answers if scores.answers else None,
            )
            for scores in outcome.abstention_by_class
        }
        columns = [*columns, "coverage", "answers", "answered_precision"]
        rows = [(*row, *added.get(row.label, (None, 0, None))) for row in outcome.classes]
    _write_without(unused, folder / "classes.csv", columns, rows)
    if outcome.slices:
        write_table(folder / layout.SLICES, Slice._fields, outcome.slices)


def note_unlabelled(test: Predictions, note: Callable[[str], None]) -> None:
    """Note how many test texts a multilabel model gave no label, if any."""
    if test.has_outputs and (without_labels := test.predicted.count(())):
        note(
            "Test texts that get no label, because no label's probability reaches its threshold: "
            f"{without_labels:,} of {len(test):,}. Test texts that truly have no label: "
            f"{test.truth.count(()):,}."
        )


def write_report_files(
    result: RunResult, outcome: Outcome, folder: Path, note: Callable[[str], None]
) -> None:
    """Write the plots, the explanations and the report. A failure in any becomes a note.

    The report comes last, so that it shows the notes of whatever else failed.
    """
    plots, explanations = folder / "plots", folder / "explanations"
    with extra("Plotting the scores", note):
        plot_scores(outcome.test, outcome.classes, plots)
    if outcome.abstaining:
        with extra("Plotting accuracy against coverage", note):
            promised = result.metrics.get("model/promised_precision")
            plot_coverage(outcome.abstaining, promised, plots / "coverage.png")
    if outcome.periods:
        with extra("Plotting the score over time", note):
            plot_periods(
                outcome.periods, as_measured(result.metric, result), plots / "over_time.png"
            )
    with extra("Plotting the learning curve", note):
        plot_learning(result, outcome, plots / "learning_curve.png")
    explanations.mkdir(exist_ok=True)
    for name, explanation in outcome.explained.by_name.items():
        with extra(f"Writing the explanation '{name}'", note):
            _write_explanation(explanations, name, explanation)
    with extra("Writing the report", note):
        write_run_page(result, outcome, folder)


def write_metrics(metrics: Mapping[str, float], folder: Path) -> None:
    """Write the metrics to `metrics.json` in the folder."""
    with atomic_path(folder / "metrics.json") as draft:
        draft.write_text(json.dumps(metrics, indent=2, sort_keys=True), encoding="utf-8")


def _write_explanation(folder: Path, name: str, explanation: Explanation) -> None:
    if explanation.words:
        _write_words(folder / f"{name}.csv", explanation.words)
    if explanation.boundary:
        _write_words(folder / f"{name}_boundary.csv", explanation.boundary)
    if explanation.texts:
        write_page(folder / f"{name}.html", "texts.html", explanation=explanation)
        with atomic_path(folder / f"{name}.jsonl") as draft:
            draft.write_text("".join(record_lines(explanation.texts)), "utf-8")
    if explanation.words:
        plot_words(explanation, folder / f"{name}.png")


def _write_words(path: Path, words: Sequence[WordScore]) -> None:
    unused = [name for name, value in words[0]._asdict().items() if value is None]
    _write_without(unused, path, WordScore._fields, words)


def _write_without(unused: Sequence[str], path: Path, columns: Sequence[str], rows: Rows) -> None:
    """Write a table without the `unused` columns."""
    select_columns = itemgetter(
        *(position for position, name in enumerate(columns) if name not in unused)
    )
    write_table(path, select_columns(columns), map(select_columns, rows))
