"""Tables of plain strings, which the terminal and the pages share, and helpers to print them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rich import box
from rich.table import Column, Table

from textsweep.records.layout import MODEL
from textsweep.records.result import RunResult
from textsweep.report.commands import command
from textsweep.system.terminal import output, printable

ONE_GROUP = (
    "All these rows belong to one group, or are copies of one text, so no confidence interval or "
    "significance test is possible. Add rows from other groups."
)
SPLIT_TITLES = {"dev": "validation", "saved": "at training", "test": "test"}
_LEFT_OUT = re.compile(r"[Ll]eft out\b(?! of)|was skipped|not converged")


class Conclusion(NamedTuple):
    """What a report opens with.

    Attributes:
        answer: The result, in a sentence or two.
        attention: Anything that could make the answer misleading.
        context: More sentences about the result, such as how it compares with baselines.
    """

    answer: str
    attention: Sequence[str] = ()
    context: str = ""

    @property
    def text(self) -> str:
        """All of it as one paragraph, for the terminal."""
        return " ".join(filter(None, [self.answer, *self.attention, self.context]))


class ReportLink(NamedTuple):
    """Where another run's report is, for a page to link to."""

    report: str | None  # a relative link, or None if there is no page to link to
    run_id: str
    title: str = ""  # the model in words


@dataclass
class TextTable:
    """A table whose cells are already formatted as text."""

    header: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)
    caption: str = ""
    places: dict[int, ReportLink] = field(
        default_factory=dict
    )  # by index, for the rows that are jobs


def number(value: float | None, digits: int = 3) -> str:
    """Format a number with a fixed count of decimals, or return "" for None."""
    return "" if value is None else f"{value:.{digits}f}"


def p_value(value: float | None) -> str:
    """Format a p-value to three decimals or as "<0.001", or return "" for None."""
    return "<0.001" if value is not None and value < 0.001 else number(value)


def p_phrase(value: float | None) -> str:
    """Format a p-value for a sentence, as "p = 0.012" or "p < 0.001"."""
    return f"p = {p_value(value)}".replace("= <", "< ")


def interval(metrics: Mapping[str, float], key: str) -> str:
    """Format a metric's confidence interval as "low to high", or return "" if it has none."""
    if f"{key}_low" not in metrics:
        return ""
    return f"{metrics[f'{key}_low']:.3f} to {metrics[f'{key}_high']:.3f}"


def with_interval(metrics: Mapping[str, float], key: str) -> str:
    """Return a score, and its interval if it has one."""
    bounds = interval(metrics, key)
    return f"{metrics[key]:.3f} (95% interval {bounds})" if bounds else f"{metrics[key]:.3f}"


def print_sheet(sheet: TextTable) -> None:
    """Print a table and its caption. Only the first column wraps."""
    first, *others = map(printable, sheet.header)
    columns = (Column(title, justify="right", no_wrap=True) for title in others)
    table = Table(
        Column(first, overflow="fold"),
        *columns,
        box=box.SIMPLE_HEAD,
        padding=(0, 0, 0, 1),
        pad_edge=False,
    )
    for row in sheet.rows:
        table.add_row(*map(printable, row))
    output().print(table)
    if sheet.caption:
        print_line(sheet.caption, "dim")


def print_line(text: str, style: str = "") -> None:
    """Print text in a `rich` style, made safe for the terminal and with no line breaks added."""
    output().print(printable(text), style=style, soft_wrap=True)


def print_attention(result: RunResult) -> None:
    """Print a run's warnings, and its notes about what was left out or did not converge.

    These could make a score misleading. The other notes were shown during the run.
    """
    repeated_notes = [note for note in result.notes if _LEFT_OUT.search(note)]
    if lines := list(dict.fromkeys([*result.warnings, *repeated_notes])):
        print_line("\nNeeds your attention:", "yellow")
        for line in lines:
            print_line(f"- {line}", "yellow")


def print_output_locations(folder: Path, best: Path | None, mlflow: str) -> None:
    """Print where the report is, how to open MLflow, and how to predict.

    Args:
        folder: The folder that may hold a report.html.
        best: The run folder whose model to predict with, or None to leave that line out.
        mlflow: The text of the line about MLflow.
    """
    print_line("")
    if (folder / "report.html").exists():
        print_line(f"Report   {_relative_to_cwd(folder / 'report.html')}")
    print_line(f"MLflow   {mlflow}")
    if best:
        print_line(f"Predict  {command('predict', _relative_to_cwd(best / MODEL), 'texts.csv')}")


def _relative_to_cwd(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
