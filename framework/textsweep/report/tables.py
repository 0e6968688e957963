"""Tables of plain strings, which the terminal and the pages share, and helpers to print them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rich import box
from rich.table import Column, Table

from textsweep.records.layout import MODEL, published_path
from textsweep.records.result import RunResult
from textsweep.system.quoting import command_line
from textsweep.system.terminal import output, printable

ONE_GROUP = (
    "These rows are all of one group, or copies of one text, so there can be no interval and no "
    "verdict. Add rows of other groups."
)
_LEFT_OUT = re.compile(r"left out[:.,] |not converged")


class ReportLink(NamedTuple):
    """Where another run's report is, for a page to link to."""

    report: str | None  # a relative link, or None if there is no page to link to
    run_id: str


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


def predict_commands(folder: Path, run_id: str) -> dict[str, str]:
    """Return the commands that predict with a run's model, for its page to show.

    Returns:
        The command for a page that is opened in the run's folder, under "from_folder", and the one
        for a page that is opened inside MLflow, under "from_mlflow".
    """
    has_model = (folder / MODEL).is_dir()
    model = str(published_path(folder.absolute()) / MODEL) if has_model else run_id
    return {
        "from_folder": command_line(["textsweep", "predict", model, "texts.csv"]),
        "from_mlflow": command_line(["textsweep", "predict", run_id or model, "texts.csv"]),
    }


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
        print_line(
            "Predict  textsweep predict "
            f"{command_line([str(_relative_to_cwd(best / 'model'))])} texts.csv"
        )


def _relative_to_cwd(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
