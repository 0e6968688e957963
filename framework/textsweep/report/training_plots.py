"""A run's learning curve: by epoch, or by the number of training rows."""

import math
from pathlib import Path

from matplotlib.ticker import MaxNLocator

from textsweep.evaluation.target_metrics import LOWER_IS_BETTER
from textsweep.records.result import RunResult
from textsweep.report.axes import Frame, framed
from textsweep.report.figures import COLOURS, GREY, figure
from textsweep.report.outcome import Outcome


def plot_learning(result: RunResult, outcome: Outcome, path: Path) -> None:
    """Plot the learning curve by epoch, or else by training rows. With neither, write nothing."""
    by_rows = outcome.curve
    if result.epochs:
        _plot_by_epoch(result, outcome.best_epoch, path)
    elif len(by_rows) > 1:
        title, score = "Learning curve: would more data help?", f"{result.metric} on dev"
        floor = math.floor(4 * min(1 - 1e-9, *by_rows.values())) / 4  # lets jobs share cached axes
        ranges = (0, 1.05 * max(by_rows)), (floor - 0.01, 1.01)
        if result.metric in LOWER_IS_BETTER:
            ranges = ranges[0], (0, 1.1 * max(by_rows.values()) or 1)
        with framed(Frame(title, "Training examples", score, *ranges), path) as axes:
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
                axes.axvline(best_epoch, linestyle=":", color=GREY, label="the epoch kept")
            if axes.lines:
                axes.legend()
        bottom.xaxis.set_major_locator(MaxNLocator(integer=True))
        bottom.set_xlabel("Epoch")
        top.set_title("Learning curve")
