"""A run's learning curve, its score over time, and the words that its explainers found."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from matplotlib import dates
from matplotlib.ticker import MaxNLocator

from textsweep.evaluation.periods import Period
from textsweep.evaluation.target_metrics import LOWER_IS_BETTER
from textsweep.plugin.explanation import Explanation, WordScore
from textsweep.records.result import RunResult
from textsweep.report.agreement import as_measured
from textsweep.report.axes import AxesSpec, framed
from textsweep.report.figures import COLOURS, GREY, figure, name_in_plots, short
from textsweep.report.outcome import Outcome
from textsweep.report.tables import SPLIT_TITLES

_MAX_CLASS_PANELS = 11


def plot_learning(result: RunResult, outcome: Outcome, path: Path) -> None:
    """Plot the learning curve by epoch, or else by training rows. With neither, write nothing."""
    by_rows = outcome.curve
    if result.epochs:
        _plot_by_epoch(result, outcome.best_epoch, path)
    elif len(by_rows) > 1:
        title, score = (
            "Learning curve: would more data help?",
            as_measured(f"Validation {result.metric}", result, "dev"),
        )
        floor = math.floor(4 * min(1 - 1e-9, *by_rows.values())) / 4  # lets jobs share cached axes
        ranges = (0, 1.05 * max(by_rows)), (floor - 0.01, 1.01)
        if result.metric in LOWER_IS_BETTER:
            ranges = ranges[0], (0, 1.1 * max(by_rows.values()) or 1)
        with framed(AxesSpec(title, "Training rows", score, *ranges), path) as axes:
            axes.plot(list(by_rows), list(by_rows.values()), "o-", color=COLOURS[0])


def _plot_by_epoch(result: RunResult, best_epoch: int | None, path: Path) -> None:
    losses = [name for name in result.epochs[0] if name.endswith("loss") and "log_" not in name]
    scores = [name for name in result.epochs[0] if name == f"dev_{result.metric}"]
    panels = [names for names in (scores, losses) if names] or [[]]
    with figure(path, 5, 4.5) as drawing:
        all_axes = drawing.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        top, bottom = all_axes[0], all_axes[-1]
        for axes, names in zip(all_axes, panels, strict=True):
            for name, colour in zip(names, COLOURS, strict=False):
                points = [(epoch["epoch"], epoch[name]) for epoch in result.epochs if name in epoch]
                axes.plot(*zip(*points, strict=True), "o-", color=colour, label=name, markersize=3)
            if best_epoch:
                axes.axvline(best_epoch, linestyle=":", color=GREY, label="best epoch")
            if axes.lines:
                axes.legend()
        bottom.xaxis.set_major_locator(MaxNLocator(integer=True))
        bottom.set_xlabel("Epoch")
        top.set_title("Learning curve")


def plot_periods(periods: Sequence[Period], metric: str, path: Path) -> None:
    """Plot the dev and test score of each period of time, with 95% intervals."""
    with figure(path, 8, 3.8) as drawing:
        axes = drawing.subplots()
        for split, colour in (("dev", COLOURS[1]), ("test", COLOURS[0])):
            in_split: list[Any] = [period for period in periods if period.split == split]
            middles = [period.start + (period.end - period.start) / 2 for period in in_split]
            axes.vlines(
                middles, [p.low for p in in_split], [p.high for p in in_split], colour, alpha=0.5
            )
            axes.plot(
                middles, [p.score for p in in_split], "o-", color=colour, label=SPLIT_TITLES[split]
            )
        if isinstance(periods[0].start, datetime):
            locator = dates.AutoDateLocator()  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        axes.set(ylabel=metric, title=f"{metric} over time, with 95% intervals")
        axes.legend()


def top_words(explanation: Explanation, count: int) -> dict[str, list[WordScore]]:
    """Return each label's first `count` words, in the explanation's order."""
    by_label: dict[str, list[WordScore]] = defaultdict(list)
    for entry in explanation.words:
        if len(by_label[entry.label]) < count:
            by_label[entry.label].append(entry)
    return by_label


def plot_words(explanation: Explanation, path: Path) -> None:
    """Plot the top words: a panel for each class, and one for those nearest the boundary."""
    classes = len({entry.label for entry in explanation.words})
    count = 20 if classes <= 3 else 10
    ranked = list(top_words(explanation, count).items())[:_MAX_CLASS_PANELS]
    panels: list[tuple[str, Sequence[WordScore], str]] = [
        (name_in_plots(label, index + 1), words, COLOURS[index % len(COLOURS)])
        for index, (label, words) in enumerate(ranked)
    ]
    if explanation.boundary:
        panels.append(("most neutral", explanation.boundary[:count], GREY))
    columns = min(len(panels), 4)
    rows = math.ceil(len(panels) / columns)
    scores = [0, *(entry.score for _, words, _ in panels for entry in words)]
    with figure(path, 3.2 * columns, 0.5 + rows * (0.6 + 0.19 * count), fitted=False) as drawing:
        height = drawing.get_figheight()
        grid = drawing.add_gridspec(
            rows,
            columns,
            left=0.38 / columns,
            right=0.99,
            top=1 - 0.35 / height,
            bottom=0.65 / height,
            wspace=0.7,
            hspace=3.3 / count,
        )
        for index, (title, words, colour) in enumerate(panels):
            axes = drawing.add_subplot(grid[index])
            axes.barh(range(len(words)), [entry.score for entry in words], color=colour)
            axes.set_yticks(range(len(words)), [short(entry.word, 15) for entry in words])
            axes.set(xlim=(min(scores), max(scores) * 1.03 + 1e-9), ylim=(count - 0.4, -0.6))
            axes.locator_params("x", nbins=3)
            axes.set_title(title, loc="left", size=9, y=1)
        suffix = f" (the first {len(ranked)} classes)" if len(ranked) < classes else ""
        drawing.supxlabel(explanation.measure.capitalize() + suffix, size=10, y=0.1 / height)
