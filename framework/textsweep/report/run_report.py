"""What a run prints when it ends, and its report.html."""

from dataclasses import replace
from pathlib import Path

from textsweep.evaluation.slices import WEAKER
from textsweep.plugin.explanation import Explanation, TextExplanation
from textsweep.records.layout import SWEEP, published_path
from textsweep.records.result import RunResult, Tag, is_unscored
from textsweep.report import run_sheets as sheets
from textsweep.report.agreement import as_measured
from textsweep.report.annotators import annotators_sheet
from textsweep.report.commands import explain_step, predict_step
from textsweep.report.coverage import abstention_sheet, classes_abstention_sheet, promises_sheet
from textsweep.report.figures import COLOURS, name_in_plots
from textsweep.report.levels import levels_sheet
from textsweep.report.mistakes import find_mistakes
from textsweep.report.outcome import Outcome
from textsweep.report.pages import write_page
from textsweep.report.pool_report import print_pool
from textsweep.report.run_plots import top_words
from textsweep.report.run_verdict import has_become_worse, run_conclusion
from textsweep.report.tables import (
    SPLIT_TITLES,
    ReportLink,
    number,
    print_attention,
    print_line,
    print_output_locations,
    print_sheet,
)
from textsweep.report.titles import model_overrides, title_of
from textsweep.system.errors import listing
from textsweep.targets.predictions import Predictions

_PRINTED_CLASSES, _SHOWN_CLASSES = 15, 500
_SHADED_CHARACTERS = 3_000  # a longer text is cut to this many


def write_run_page(result: RunResult, outcome: Outcome, folder: Path) -> None:
    """Write the report.html of a run or an evaluation, embedding the plots already in `folder`."""
    explanations, issues = outcome.explained.by_name.items(), outcome.label_issues
    shaded, is_evaluation = outcome.explained.mistakes, Tag.EVALUATED in result.tags
    classes = sheets.classes_sheet(outcome.classes, outcome.test.target, _SHOWN_CLASSES)
    matrix = sheets.matrix_sheet(outcome.test, outcome.classes)
    write_page(
        folder / "report.html",
        "run.html",
        folder=folder,
        result=result,
        outcome=outcome,
        title=title_of(result),
        overrides=model_overrides(result),
        conclusion=run_conclusion(result, outcome.since),
        scores=sheets.scores_sheet(result),
        classes=sheets.with_rows_counted(classes, result.metrics),
        matrix=sheets.with_rows_counted(matrix, result.metrics),
        mistakes=find_mistakes(outcome.test, outcome.classes, outcome.abstaining.get("test")),
        shaded_mistakes=replace(shaded, texts=list(map(_truncated, shaded))),
        numbered=_key_to_plots(outcome.test),
        abstention=abstention_sheet(result, sheets.reference_split(result)),
        abstention_by_class=classes_abstention_sheet(outcome.abstention_by_class, _SHOWN_CLASSES),
        issues_sentence=issues and sheets.label_issues_sentence(issues),
        issues=issues and sheets.label_issues_sheet(issues),
        levels=levels_sheet(result, outcome.test.target, sheets.reference_split(result)),
        annotators=annotators_sheet(outcome.audit.combined),
        periods=sheets.periods_sheet(outcome.periods, as_measured(result.metric, result)),
        slices=sheets.slices_sheet(outcome.slices, as_measured(result.metric, result)),
        target=outcome.test.target,
        since=sheets.changes_sheet(outcome.since, "at training", "now"),
        promises=promises_sheet(outcome.promises, result),
        is_evaluation=is_evaluation,
        is_worse=is_evaluation and has_become_worse(result, outcome.since),
        steps=[] if is_evaluation else [predict_step(result, result.folder)],
        explain_step=None if is_evaluation else explain_step(result),
        home=published_path(result.folder).name,
        sweep=result.parent_id
        and ReportLink("../report.html" if _is_in_sweep(result) else None, result.parent_id[:8]),
        words=[sheets.words_sheet(n, e, _SHOWN_CLASSES) for n, e in explanations if e.words],
        features=sheets.features_sheet(outcome.explained.by_name.values()),
        faithfulness=sheets.faithfulness_sheet(result.metrics),
        notes=[note for note in result.notes if note not in outcome.audit.warnings],
    )


def _is_in_sweep(result: RunResult) -> bool:
    """Return whether the run's folder is directly inside its sweep's folder.

    That is so unless hydra.sweep.subdir puts it elsewhere.
    """
    return (result.folder.parent / SWEEP.record).exists()


def _truncated(explained: TextExplanation) -> TextExplanation:
    if len(explained.text) <= _SHADED_CHARACTERS:
        return explained
    tokens, sentences = (
        [span for span in spans if span.end <= _SHADED_CHARACTERS]
        for spans in (explained.tokens, explained.sentences)
    )
    text = f"{explained.text[:_SHADED_CHARACTERS]} …"
    return replace(explained, text=text, tokens=tokens, sentences=sentences)


def _key_to_plots(test: Predictions) -> str:
    """Return the key to the classes that the plots show by number, such as "#3 is billing".

    With many classes the page's plots name none, so the key is empty. A multilabel target is the
    exception, because it has a plot of each label.
    """
    if not test.target.space.is_multilabel and len(test.target.labels) > len(COLOURS):
        return ""
    numbered = enumerate(test.target.labels, 1)
    entries = [
        f"#{position} is {label}"
        for position, label in numbered
        if name_in_plots(label, position) != label
    ]
    return listing(entries, 100, 200)


def print_run(result: RunResult, outcome: Outcome | None, ui_command: str) -> None:
    """Print a finished run's scores, explanations, verdict and warnings, and where its files are.

    Args:
        result: The run's record.
        outcome: Its analyses, or None for a reused run.
        ui_command: The command that opens MLflow's UI.
    """
    if is_unscored(result):
        print_pool(result, result.folder)
        print_output_locations(result.folder, result.folder, f"run {result.run_id}: {ui_command}")
        return
    sizes = (
        f"{result.metrics[f'data/{s}_rows']:,.0f} {SPLIT_TITLES.get(s, 'training')}"
        for s in ("train", "dev", "test")
    )
    print_line(f"\n{title_of(result)}", "bold")
    print_line(f"Rows: {', '.join(sizes)}")
    _print_scores(result, outcome)
    if outcome:
        if outcome.audit.combined:
            print_sheet(annotators_sheet(outcome.audit.combined))
        if (issues := outcome.label_issues) and issues.estimate and issues.is_credible:
            print_line(sheets.label_issues_sentence(issues))
        for name, explanation in outcome.explained.by_name.items():
            _print_words(name, explanation)
        if (features := sheets.features_sheet(outcome.explained.by_name.values())).rows:
            print_sheet(features)
    if (faithfulness := sheets.faithfulness_sheet(result.metrics)).rows:
        print_sheet(faithfulness)
    print_line(f"\n{run_conclusion(result).text}", "bold")
    print_attention(result)
    print_output_locations(result.folder, result.folder, f"run {result.run_id}: {ui_command}")


def print_evaluation(result: RunResult, outcome: Outcome, ui_command: str) -> None:
    """Print an evaluation's verdict, scores and changes since training, and where its files are."""
    print_line(f"\n{result.name}", "bold")
    print_line(run_conclusion(result, outcome.since).text)
    _print_scores(result, outcome)
    if outcome.since:
        print_sheet(
            sheets.changes_sheet(outcome.since, "at training", "now", max_rows=_PRINTED_CLASSES)
        )
    print_attention(result)
    print_output_locations(result.folder, None, f"run {result.run_id}: {ui_command}")


def _print_scores(result: RunResult, outcome: Outcome | None) -> None:
    print_sheet(sheets.scores_sheet(result))
    if outcome and outcome.test.target.paths.levels:
        print_sheet(levels_sheet(result, outcome.test.target, sheets.reference_split(result)))
    if (abstention := abstention_sheet(result, sheets.reference_split(result))).rows:
        print_sheet(abstention)
    if outcome and outcome.abstention_by_class:
        print_sheet(classes_abstention_sheet(outcome.abstention_by_class, _PRINTED_CLASSES))
    if outcome and outcome.classes:
        classes = sheets.classes_sheet(outcome.classes, outcome.test.target, _PRINTED_CLASSES)
        print_sheet(sheets.with_rows_counted(classes, result.metrics))
    if (
        weaker := [data_slice for data_slice in outcome.slices if data_slice.verdict == WEAKER]
        if outcome
        else []
    ):
        print_sheet(
            replace(sheets.slices_sheet(weaker, as_measured(result.metric, result)), caption="")
        )


def job_line(result: RunResult) -> str:
    """Return a one-line summary of a sweep's job: its dev and test scores, and its seconds."""
    if is_unscored(result):
        return f"fitted without validation; {result.metrics['time/total']:.1f} s"
    dev, test = (number(result.metrics.get(f"{s}/{result.metric}")) for s in ("dev", "test"))
    seconds = result.metrics["time/total"]
    on_dev, on_test = (as_measured(result.metric, result, split) for split in ("dev", "test"))
    test = test if on_dev == on_test else f"{on_test} {test}"
    return f"{on_dev} {dev} in validation, {test} on test; {seconds:.1f} s"


def _print_words(name: str, explanation: Explanation) -> None:
    if not (ranked := list(top_words(explanation, 8).items())):
        return
    shown = ranked if len(ranked) <= _PRINTED_CLASSES else ranked[:5]
    print_line(f"Top words, by {explanation.measure} (explanations/{name}.csv has more):")
    for label, words in [*shown, ("(most neutral)", explanation.boundary[:8])]:
        if words:
            print_line(f"  {label}: {', '.join(entry.word for entry in words)}")
