"""Shows a search's trials as they end: in a live table, or outside a terminal as plain lines."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from rich import box
from rich.table import Column, Table
from rich.text import Text

from textsweep.records.job import Budget
from textsweep.records.leaderboard import is_within_limits
from textsweep.records.result import LIMIT_USED, RunResult
from textsweep.report.agreement import as_measured
from textsweep.report.limits import speed_and_size
from textsweep.report.tables import number
from textsweep.report.titles import full_name, title_of
from textsweep.system.terminal import live_display, log, printable, say

_MAX_ROWS = 15  # the latest trials; a live table must fit on the screen


@dataclass
class TrialTable:
    """The trials of one search.

    Attributes:
        budget: Returns the search's budget, whose end moves later during a download.
    """

    budget: Callable[[], Budget]
    _rows: list[tuple[RunResult, float]] = field(default_factory=list)
    _best: RunResult | None = None
    _is_live: bool = False

    @contextmanager
    def showing(self) -> Iterator[None]:
        """Keep the table up to date on the screen while the block runs, if there is a terminal."""
        with live_display(self) as self._is_live:
            yield
        self._is_live = False

    def add(self, trial: RunResult, seconds: float, best: RunResult | None) -> None:
        """Show a trial that has ended. `best` is the best trial on all the rows so far."""
        self._rows.append((trial, seconds))
        self._best = best
        line = (
            f"Trial {trial.folder.name}, {full_name(trial)}: validation {_metric_of(trial)} "
            f"{_score(trial)}, in {seconds:.1f} s."
        )
        if LIMIT_USED in trial.metrics:
            line += f" It takes {_against_limits(trial)}."
        if best:
            line += f" Best so far: trial {best.folder.name}, {_score(best)}."
        if self._is_live:
            log.info(line)
        else:
            say(line)

    def __rich__(self) -> Table:
        """Return the table, which `rich` asks for each time that it redraws the screen."""
        metric = _metric_of(self._rows[0][0]) if self._rows else "score"
        is_limited = any(LIMIT_USED in trial.metrics for trial, _ in self._rows)
        table = Table(
            Column("trial", justify="right"),
            "model",
            Column(f"validation {metric}", justify="right"),
            Column("seconds", justify="right"),
            *(["exported"] if is_limited else []),
            box=box.SIMPLE_HEAD,
            caption=self._status(),
            caption_justify="left",
            caption_style="",
        )
        for trial, seconds in self._rows[-_MAX_ROWS:]:
            cells = [trial.folder.name, title_of(trial), _score(trial), f"{seconds:.1f}"]
            cells += [_against_limits(trial)] if is_limited else []
            style = "bold green" if trial is self._best else ""
            table.add_row(*(Text(printable(cell)) for cell in cells), style=style)
        return table

    def _status(self) -> str:
        sentences = []
        if self._best:
            sentences.append(f"Best so far: trial {self._best.folder.name}, {_score(self._best)}.")
        if (budget := self.budget()).seconds < math.inf:
            sentences.append(f"Time left: at most {max(0, budget.end - time.time()):,.0f} s.")
        return " ".join(sentences)


def _metric_of(trial: RunResult) -> str:
    return as_measured(trial.metric, trial, "dev")


def _score(trial: RunResult) -> str:
    return number(trial.metrics.get(f"dev/{trial.metric}", 0))


def _against_limits(trial: RunResult) -> str:
    return speed_and_size(trial) + ("" if is_within_limits(trial) else ", over the limit")
