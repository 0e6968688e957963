"""A run's score over time."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from matplotlib import dates

from textsweep.evaluation.periods import Period
from textsweep.report.figures import COLOURS, figure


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
            axes.plot(middles, [p.score for p in in_split], "o-", color=colour, label=split)
        if isinstance(periods[0].start, datetime):
            locator = dates.AutoDateLocator()  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        axes.set(ylabel=metric, title=f"{metric} over time, with 95% intervals")
        axes.legend()
