"""The files that a run leaves."""

import json
from collections.abc import Mapping, Sequence
from operator import itemgetter
from pathlib import Path

from textsweep.atomic import atomic_path
from textsweep.classifier.classifier import Classifier
from textsweep.classifier.saved_model import save_classifier
from textsweep.data.audit import Finding
from textsweep.data.writing import write_table
from textsweep.evaluation.answers import Answers
from textsweep.evaluation.scoring import ClassScore
from textsweep.plugin.explanation import Explanation, WordScore
from textsweep.records.answers import write_answers
from textsweep.records.predictions import write_predictions
from textsweep.records.result import RunResult
from textsweep.report.outcome import Outcome
from textsweep.report.pages import write_page
from textsweep.report.run_report import write_run_page
from textsweep.report.score_plots import plot_scores
from textsweep.report.shaded_texts import record_lines
from textsweep.report.training_plots import plot_learning
from textsweep.report.word_plots import plot_words
from textsweep.tracking.pyfunc import describe_model


def write_outputs(
    result: RunResult, classifier: Classifier, outcome: Outcome, answers: Answers
) -> None:
    folder, test = result.folder, outcome.test
    # metrics.json is written last, so that it never stands beside a mix of two runs' files.
    (folder / "metrics.json").unlink(missing_ok=True)
    save_classifier(classifier, folder / "model")
    describe_model(folder / "model")
    write_predictions(test, folder)
    write_answers(answers, folder)
    write_table(folder / "classes.csv", ClassScore._fields, test.classes)
    write_table(folder / "audit.csv", Finding._fields, outcome.audit.findings)
    with atomic_path(folder / "plots") as plots:
        plots.mkdir()
        plot_scores(test, plots)
        plot_learning(result, outcome, plots / "learning_curve.png")
    with atomic_path(folder / "explanations") as place:
        place.mkdir()
        for name, explanation in outcome.explained.by_name.items():
            _write_explanation(place, name, explanation)
    write_run_page(result, outcome)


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
        write_page(folder / f"{name}.html", "texts.html", explanation=explanation)
        (folder / f"{name}.jsonl").write_text("".join(record_lines(explanation.texts)), "utf-8")


def _write_words(path: Path, words: Sequence[WordScore]) -> None:
    given = [at for at, value in enumerate(words[0]) if value is not None]
    write_table(path, [WordScore._fields[at] for at in given], map(itemgetter(*given), words))
