"""The files that a run leaves."""

import json
from collections.abc import Mapping, Sequence
from operator import itemgetter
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
    split = test.split
    columns = (
        split.texts,
        split.labels,
        test.predicted,
        test.probabilities,
        *split.fields.values(),
    )
    write_table(
        folder / "predictions.csv",
        ["text", "label", *prediction_columns(classifier.labels), *split.fields],
        ([*row[:3], *rounded(row[3]), *row[4:]] for row in zip(*columns, strict=True)),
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
        _write_words(folder / f"{name}.csv", explanation.words)
        plot_words(explanation, folder / f"{name}.png")
    if explanation.boundary:
        _write_words(folder / f"{name}_boundary.csv", explanation.boundary)
    if explanation.texts:
        write_page(name, explanation, folder / f"{name}.html")
        write_records(explanation.texts, folder / f"{name}.jsonl")


def _write_words(path: Path, words: Sequence[WordScore]) -> None:
    given = [at for at, value in enumerate(words[0]) if value is not None]
    write_table(path, [WordScore._fields[at] for at in given], map(itemgetter(*given), words))
