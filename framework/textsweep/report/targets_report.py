"""What a run with several targets prints when it ends, and its report.html."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from textsweep.evaluation.scoring import class_scores
from textsweep.records.layout import published_path
from textsweep.records.result import RunResult, Tag, target_in
from textsweep.records.targets import FoundHierarchy, TargetResult
from textsweep.report import run_sheets as sheets
from textsweep.report.agreement import as_measured
from textsweep.report.commands import predict_step
from textsweep.report.coverage import abstention_sheet
from textsweep.report.pages import write_page
from textsweep.report.run_verdict import run_conclusion
from textsweep.report.tables import (
    SPLIT_TITLES,
    Conclusion,
    ReportLink,
    TextTable,
    interval,
    number,
    print_attention,
    print_line,
    print_sheet,
)
from textsweep.report.target_terms import terms_for
from textsweep.report.titles import title_of
from textsweep.system.errors import counted

_SHOWN_CLASSES, _SHOWN_ISSUES = 500, 100


class _Section(NamedTuple):
    """What the page shows of one target."""

    column: str
    conclusion: Conclusion
    link: ReportLink
    sheets: list[TextTable]
    notes: Sequence[str]


def write_targets_page(
    result: RunResult,
    targets: Sequence[TargetResult],
    hierarchies: Sequence[FoundHierarchy],
    home: Path,
    draft: Path,
) -> None:
    """Write the report.html of a run or an evaluation with several targets.

    Args:
        result: The record of the whole run or evaluation.
        targets: Each target's results.
        hierarchies: The hierarchies that training has found.
        home: The folder that the page will be in, which its links are relative to.
        draft: The folder to write the page to.
    """
    is_evaluation = Tag.EVALUATED in result.tags
    write_page(
        draft / "report.html",
        "targets.html",
        title=_title(targets),
        result=result,
        conclusion=Conclusion(_headline(targets)),
        steps=[] if is_evaluation else [predict_step(result, result.folder)],
        scores=summary_sheet(targets),
        hierarchy_sentences=hierarchy_sentences(hierarchies),
        decoding=_decoding_sheet(targets),
        trees=[sheet for found in hierarchies for sheet in _tree_sheets(found)],
        inconsistent=_inconsistent_sheet(hierarchies),
        sections=[_section(each, published_path(home)) for each in targets],
        home=published_path(home).name,
    )


def print_targets(
    result: RunResult, targets: Sequence[TargetResult], hierarchies: Sequence[FoundHierarchy]
) -> None:
    """Print the summary table, the hierarchies and the warnings."""
    print_line(f"\n{_title(targets)}", "bold")
    print_sheet(summary_sheet(targets))
    for each in targets:
        if Tag.TITLE in each.run.tags:
            print_line(f"{each.column}: {title_of(each.run)}")
    if Tag.EVALUATED in result.tags:
        print_line(_headline(targets))
    for sentence in hierarchy_sentences(hierarchies):
        print_line(f"\n{sentence}")
    for each in targets:
        for note in _joint_notes(each):
            print_line(f"{each.column}: {note}")
    print_attention(result)


def summary_sheet(targets: Sequence[TargetResult]) -> TextTable:
    """Return a table with a row of scores for each target."""
    other_split = sheets.reference_split(targets[0].run)
    # In an evaluation, coverage leaves out the training rows, which the other columns include.
    is_evaluation = Tag.EVALUATED in targets[0].run.tags
    abstains = not is_evaluation and any("test/coverage" in each.run.metrics for each in targets)
    header = ["target", "kind", "metric", SPLIT_TITLES[other_split], "test", "95% interval"]
    header += ["constant", "test rows", *(["answered"] if abstains else [])]
    caption = (
        "The column 'constant' is the test score of the best answer that is the same for every "
        "text. Each target is scored on the rows that have a label for it."
    )
    sheet = TextTable(header, caption=caption)
    for each in targets:
        metric, scores = each.run.metric, each.run.metrics
        row = [
            each.column,
            "labels" if each.test.target.space.is_multilabel else terms_for(each.test.target).label,
            sheets.metric_title(each.run, metric),
            number(scores.get(f"{other_split}/{metric}")),
            number(scores.get(f"test/{metric}")),
            interval(scores, f"test/{metric}"),
            number(scores.get(f"test/majority_{metric}")),
            f"{scores['data/test_rows']:,.0f}",
        ]
        sheet.rows.append([*row, f"{scores.get('test/coverage', 1):.0%}"] if abstains else row)
    return sheet


def hierarchy_sentences(hierarchies: Sequence[FoundHierarchy]) -> list[str]:
    """Return a paragraph about each hierarchy."""
    paragraphs = []
    for hierarchy, inconsistent in hierarchies:
        sentences = [
            f"Each class of {fine} belongs to one class of {coarse}."
            for coarse, fine, _ in hierarchy.nestings
        ]
        sentences.append(
            "These targets are decoded jointly, so their answers never contradict this hierarchy."
        )
        if count := sum(map(len, inconsistent.values())):
            sentences.append(
                f"The labels of {counted(count, 'row')} contradict the hierarchy, and are probably "
                "errors (see label_issues.csv)."
            )
        paragraphs.append(" ".join(sentences))
    return paragraphs


def _joint_notes(target: TargetResult) -> list[str]:
    """Return the notes on a threshold that joint decoding has replaced."""
    if target.separate is None or target.separate is target.run:
        return []
    return [f"Joint decoding changes the threshold. {note}" for note in target.run.notes]


def _title(targets: Sequence[TargetResult]) -> str:
    verb = "Evaluation of a model" if Tag.EVALUATED in targets[0].run.tags else "One model"
    return f"{verb} for {counted(len(targets), 'target')}"


def _headline(targets: Sequence[TargetResult]) -> str:
    return "\n".join(f"{each.column}: {run_conclusion(each.run).answer}" for each in targets)


def _section(target: TargetResult, home: Path) -> _Section:
    run, on_topic = target.run, target.test.on_topic()
    report = run.folder / "report.html"
    path = Path(os.path.relpath(report, home)).as_posix() if report.exists() else None
    classes = sheets.classes_sheet(class_scores(on_topic), target_in(run), _SHOWN_CLASSES)
    tables = [
        sheets.scores_sheet(run),
        abstention_sheet(run, sheets.reference_split(run)),
        sheets.with_rows_counted(classes, run.metrics),
    ]
    return _Section(
        target.column,
        run_conclusion(run),
        ReportLink(path, run.run_id[:8]),
        [table for table in tables if table.rows],
        [f"Model: {title_of(run)}."] if Tag.TITLE in run.tags else [],
    )


def _decoding_sheet(targets: Sequence[TargetResult]) -> TextTable:
    """Return a table of each level's scores without and with joint decoding."""
    sheet = TextTable(
        ["target", "validation, alone", "validation, jointly", "test, alone", "test, jointly"],
        caption="A target's own report has its scores from before joint decoding. This page has "
        "those from after, which are the scores of the saved model.",
    )
    for each in targets:
        if each.separate:
            scores = [
                number(run.metrics.get(f"{split}/{run.metric}"))
                for split in ("dev", "test")
                for run in (each.separate, each.run)
            ]
            sheet.rows.append(
                [f"{each.column} ({as_measured(each.run.metric, each.run)})", *scores]
            )
    return sheet


def _tree_sheets(found: FoundHierarchy) -> list[TextTable]:
    """Return a table for each pair of targets that nest, with each coarse class's children."""
    tables = []
    for coarse, fine, parents in found.hierarchy.nestings:
        rows: list[Sequence[str]] = [
            [parent, ", ".join(child for child in parents if parents[child] == parent)]
            for parent in sorted(set(parents.values()))
        ]
        tables.append(TextTable([coarse, fine], rows))
    return tables


def _inconsistent_sheet(hierarchies: Sequence[FoundHierarchy]) -> TextTable:
    sheet = TextTable(["text", "target", "label", "label by the hierarchy", "row"])
    for found in hierarchies:
        for column, issues in found.inconsistent.items():
            for issue in issues[:_SHOWN_ISSUES]:
                place = f"{Path(issue.file).name}, line {issue.line}"
                sheet.rows.append(
                    [issue.text, column, str(issue.label), str(issue.suggested), place]
                )
    return sheet
