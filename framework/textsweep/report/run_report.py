"""What a run prints when it ends, and its report.html."""

from dataclasses import replace
from pathlib import Path

from textsweep.plugin.explanation import Explanation, TextExplanation
from textsweep.records.result import RunResult, Tag
from textsweep.report import run_sheets as sheets
from textsweep.report.coverage import abstention_sheet
from textsweep.report.figures import COLOURS, name_in_plots
from textsweep.report.mistakes import find_mistakes
from textsweep.report.outcome import Outcome
from textsweep.report.pages import write_page
from textsweep.report.pool_report import print_pool
from textsweep.report.tables import number, print_line, print_places, print_sheet
from textsweep.report.word_plots import top_words
from textsweep.system.errors import listing
from textsweep.targets.predictions import Predictions

_PRINTED_CLASSES, _SHOWN_CLASSES = 15, 500
_SHOWN_ISSUES = 8
_SHADED_CHARACTERS = 3_000  # of a text


def write_run_page(result: RunResult, outcome: Outcome, folder: Path) -> None:
    explanations, issues = outcome.explained.by_name.items(), outcome.label_issues
    shaded = outcome.explained.mistakes
    write_page(
        folder / "report.html",
        "run.html",
        folder=folder,
        result=result,
        outcome=outcome,
        verdict=sheets.verdict(result),
        scores=sheets.scores_sheet(result),
        classes=sheets.classes_sheet(outcome.classes, outcome.test.target, _SHOWN_CLASSES),
        matrix=sheets.matrix_sheet(outcome.test, outcome.classes),
        mistakes=find_mistakes(outcome.test, outcome.classes),
        shaded_mistakes=replace(shaded, texts=list(map(_opening, shaded))),
        numbered=_key_to_plots(outcome.test),
        abstention=abstention_sheet(result.metrics, sheets.earlier_split(result)),
        issues_sentence=issues and sheets.label_issues_sentence(issues),
        issues=issues and sheets.label_issues_sheet(issues, _SHOWN_ISSUES),
        periods=sheets.periods_sheet(outcome.periods, result.metric),
        words=[sheets.words_sheet(n, e, _SHOWN_CLASSES) for n, e in explanations if e.words],
        features=sheets.features_sheet(outcome.explained.by_name.values()),
        faithfulness=sheets.faithfulness_sheet(result.metrics),
        notes=[note for note in result.notes if note not in outcome.audit.warnings],
    )


def _opening(explained: TextExplanation) -> TextExplanation:
    if len(explained.text) <= _SHADED_CHARACTERS:
        return explained
    tokens, sentences = (
        [span for span in spans if span.end <= _SHADED_CHARACTERS]
        for spans in (explained.tokens, explained.sentences)
    )
    text = f"{explained.text[:_SHADED_CHARACTERS]} …"
    return replace(explained, text=text, tokens=tokens, sentences=sentences)


def _key_to_plots(test: Predictions) -> str:
    """Of many classes, the page's plots name none, unless one shows each label."""
    if "each label" not in test.target.sections and len(test.target.labels) > len(COLOURS):
        return ""
    numbered = enumerate(test.target.labels, 1)
    cut = [f"#{at} is {label}" for at, label in numbered if name_in_plots(label, at) != label]
    return listing(cut, 100, 200)


def print_run(result: RunResult, outcome: Outcome | None, ui_command: str) -> None:
    """A reused run has no `outcome`."""
    if Tag.UNSCORED in result.tags:
        print_pool(result, result.folder)
        print_places(result.folder, result.folder, f"run {result.run_id}: {ui_command}")
        return
    sizes = (f"{result.metrics[f'data/{s}_rows']:,.0f} {s}" for s in ("train", "dev", "test"))
    print_line(f"\n{result.name}: {', '.join(sizes)} examples", "bold")
    _print_scores(result, outcome)
    if outcome:
        if outcome.label_issues and outcome.label_issues.estimate:
            print_line(sheets.label_issues_sentence(outcome.label_issues))
        for name, explanation in outcome.explained.by_name.items():
            _print_words(name, explanation)
        if (features := sheets.features_sheet(outcome.explained.by_name.values())).rows:
            print_sheet(features)
    if (faithfulness := sheets.faithfulness_sheet(result.metrics)).rows:
        print_sheet(faithfulness)
    print_places(result.folder, result.folder, f"run {result.run_id}: {ui_command}")


def print_evaluation(result: RunResult, outcome: Outcome, ui_command: str) -> None:
    print_line(f"\n{result.name}", "bold")
    _print_scores(result, outcome)
    print_places(result.folder, None, f"run {result.run_id}: {ui_command}")


def _print_scores(result: RunResult, outcome: Outcome | None) -> None:
    print_line(sheets.verdict(result))
    print_sheet(sheets.scores_sheet(result))
    if (abstention := abstention_sheet(result.metrics, sheets.earlier_split(result))).rows:
        print_sheet(abstention)
    if outcome:
        print_sheet(sheets.classes_sheet(outcome.classes, outcome.test.target, _PRINTED_CLASSES))


def job_line(result: RunResult) -> str:
    if Tag.UNSCORED in result.tags:
        return f"fitted, with no rows held out; {result.metrics['time/total']:.1f} s"
    scores = (f"{s} {number(result.metrics.get(f'{s}/{result.metric}'))}" for s in ("dev", "test"))
    return f"{result.metric} on {', '.join(scores)}; {result.metrics['time/total']:.1f} s"


def _print_words(name: str, explanation: Explanation) -> None:
    if not (ranked := list(top_words(explanation, 8).items())):
        return
    shown = ranked if len(ranked) <= _PRINTED_CLASSES else ranked[:5]
    print_line(f"Typical words, by {explanation.measure} (all: explanations/{name}.csv)")
    for label, words in [*shown, ("(nearest the boundary)", explanation.boundary[:8])]:
        if words:
            print_line(f"  {label}: {', '.join(entry.word for entry in words)}")
