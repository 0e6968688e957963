"""A table as plain strings, so that the terminal and the pages show the same one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rich import box
from rich.table import Column, Table

from textsweep.records.layout import MODEL, final_place
from textsweep.records.result import RunResult
from textsweep.system.quoting import command_line
from textsweep.system.terminal import output, printable

ONE_GROUP = (
    "These rows are all of one group, or copies of one text, so there can be no interval and no "
    "verdict. Add rows of other groups."
)
_LEFT_OUT = re.compile(r"left out[:.,] |not converged")


class Place(NamedTuple):
    """Where a job's own report is."""

    report: str | None  # as a link from the sweep's
    run_id: str


@dataclass
class Sheet:
    header: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)
    caption: str = ""
    places: dict[int, Place] = field(default_factory=dict)  # of the rows that are jobs


def number(value: float | None, digits: int = 3) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value)


def interval(metrics: Mapping[str, float], key: str) -> str:
    if f"{key}_low" not in metrics:
        return ""
    return f"{metrics[f'{key}_low']:.3f} to {metrics[f'{key}_high']:.3f}"


def with_interval(metrics: Mapping[str, float], key: str) -> str:
    """Return a score, and its interval if it has one."""
    bounds = interval(metrics, key)
    return f"{metrics[key]:.3f} (95% interval {bounds})" if bounds else f"{metrics[key]:.3f}"


def print_sheet(sheet: Sheet) -> None:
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
    output().print(printable(text), style=style, soft_wrap=True)


def print_attention(result: RunResult) -> None:
    """What could make a score mislead, and what was left out. The other notes have been shown."""
    lost = [note for note in result.notes if _LEFT_OUT.search(note)]
    if lines := list(dict.fromkeys([*result.warnings, *lost])):
        print_line("\nNeeds your attention:", "yellow")
        for line in lines:
            print_line(f"- {line}", "yellow")


def predict_commands(folder: Path, run_id: str) -> dict[str, str]:
    """For a page in the run's folder, and for one inside MLflow."""
    is_here = (folder / MODEL).is_dir()
    model = str(final_place(folder.absolute()) / MODEL) if is_here else run_id
    return {
        "from_folder": command_line(["textsweep", "predict", model, "texts.csv"]),
        "from_mlflow": command_line(["textsweep", "predict", run_id or model, "texts.csv"]),
    }


def print_places(folder: Path, best: Path | None, mlflow: str) -> None:
    print_line("")
    if (folder / "report.html").exists():
        print_line(f"Report   {_near(folder / 'report.html')}")
    print_line(f"MLflow   {mlflow}")
    if best:
        print_line(
            f"Predict  textsweep predict {command_line([str(_near(best / 'model'))])} texts.csv"
        )


def _near(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
