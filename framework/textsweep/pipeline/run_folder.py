"""The files that a run leaves."""

import json
from collections.abc import Mapping
from pathlib import Path

from textsweep.atomic import atomic_path
from textsweep.data.writing import rounded, write_table
from textsweep.evaluation.scoring import ClassScore, Evaluation
from textsweep.pipeline.classifier import Classifier, prediction_columns
from textsweep.pipeline.saved_model import save_classifier
from textsweep.plugin.explanation import Explanation, WordScore
from textsweep.report.score_plots import plot_scores
from textsweep.report.shaded_texts import write_page, write_records
from textsweep.report.word_plots import plot_words


def write_outputs(
    folder: Path, classifier: Classifier, test: Evaluation, explanations: Mapping[str, Explanation]
) -> None:
    # metrics.json is written last, so a folder that has it is whole.
    (folder / "metrics.json").unlink(missing_ok=True)
    save_classifier(classifier, folder / "model")
    rows = zip(test.split.texts, test.split.labels, test.predicted, test.probabilities, strict=True)
    write_table(
        folder / "predictions.csv",
        ["text", "label", *prediction_columns(classifier.labels)],
        ([text, label, predicted, *rounded(p)] for text, label, predicted, p in rows),
    )
    write_table(folder / "classes.csv", ClassScore._fields, test.classes)
    with atomic_path(folder / "plots") as plots:
        plots.mkdir()
        plot_scores(test, plots)
    with atomic_path(folder / "explanations") as place:
        place.mkdir()
        for name, explanation in explanations.items():
            _write_explanation(place, name, explanation)


def write_metrics(folder: Path, metrics: Mapping[str, float]) -> None:
    with atomic_path(folder / "metrics.json") as draft:
        draft.write_text(json.dumps(metrics, indent=2, sort_keys=True), encoding="utf-8")


def _write_explanation(folder: Path, name: str, explanation: Explanation) -> None:
    if explanation.words:
        write_table(folder / f"{name}.csv", WordScore._fields, explanation.words)
        plot_words(explanation, folder / f"{name}.png")
    if explanation.boundary:
        write_table(folder / f"{name}_boundary.csv", WordScore._fields, explanation.boundary)
    if explanation.texts:
        write_page(name, explanation, folder / f"{name}.html")
        write_records(explanation.texts, folder / f"{name}.jsonl")
