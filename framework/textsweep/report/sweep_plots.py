"""A sweep's score against each number that it varies."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from statistics import fmean
from typing import Any

from textsweep.pipeline.result import RunResult
from textsweep.report.figures import COLOURS, GREY, figure, short

Lines = dict[str, dict[float, list[RunResult]]]  # by the other swept values, then by this one


def plot_sweep(
    results: Sequence[RunResult], swept: Sequence[str], metric: str, folder: Path
) -> bool:
    """Write <key>.png for each swept number but the seed. Says whether there was one."""
    finished = [result for result in results if result.status == "FINISHED"]
    by_key = {key: _lines(finished, key, swept) for key in swept if key != "seed"}
    plotted = {
        key: lines for key, lines in by_key.items() if any(len(x) > 1 for x in lines.values())
    }
    for key, lines in plotted.items():
        folder.mkdir(exist_ok=True)
        _plot(key, lines, "f1" if key == "imbalance.negative_weight" else metric, folder)
    return bool(plotted)


def _lines(results: Sequence[RunResult], key: str, swept: Sequence[str]) -> Lines:
    lines: Lines = defaultdict(lambda: defaultdict(list))
    others = [other for other in swept if other not in (key, "seed")]
    for result in results:
        values = dict(line.lstrip("+").partition("=")[::2] for line in result.overrides)
        try:
            value = float(values[key])
        except (KeyError, ValueError):  # not this plugin's option, or not a number
            continue
        lines[" ".join(f"{k}={values[k]}" for k in others if k in values)][value].append(result)
    return lines


def _plot(key: str, lines: Lines, metric: str, folder: Path) -> None:
    values = sorted({value for line in lines.values() for value in line})
    with figure(folder / f"{key}.png", 6.5, 4.2) as drawing:
        axes = drawing.subplots()
        for (name, line), colour in zip(sorted(lines.items()), cycle(COLOURS)):
            label = f"{short(name, 48)}, " if name else ""
            _draw(axes, line, f"dev/{metric}", "o-", color=colour, label=f"{label}dev")
            _draw(axes, line, f"test/{metric}", ".--", color=colour, label=f"{label}test")
        jobs = [job for line in lines.values() for same in line.values() for job in same]
        lookup = {job.metrics.get(f"dev/lookup_{metric}") for job in jobs}
        if len(lookup) == 1 and lookup != {jobs[0].metrics.get(f"dev/majority_{metric}")}:
            axes.axhline(lookup.pop() or 0, linestyle=":", color=GREY, label="look-up, dev")
        if values[0] > 0 and values[-1] >= 30 * values[0]:
            axes.set_xscale("log")
        axes.set(xlabel=key, ylabel=metric, title=f"{metric} against {key}")
        axes.legend(fontsize=8)


def _draw(
    axes: Any, line: dict[float, list[RunResult]], score: str, *style: str, **look: str
) -> None:
    """Jobs that differ only in their seed are averaged."""
    values = sorted(line)
    means = [fmean(job.metrics.get(score, float("nan")) for job in line[x]) for x in values]
    axes.plot(values, means, *style, **look)
