"""Plots of a sweep's scores: for each job, against each swept value, and against time."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from statistics import fmean
from typing import Any

from textsweep.evaluation.target_metrics import signed_score
from textsweep.records.leaderboard import Leaderboard, LeaderboardEntry
from textsweep.records.result import RunResult, Tag, is_ensemble
from textsweep.report.figures import COLOURS, GREY, figure, short
from textsweep.report.run_sheets import lookup_is_useful

# The jobs to plot against one swept key: by the values of the other keys, then by this key's value.
Lines = dict[str, dict[str, list[RunResult]]]

_MAX_RANKED = 30
_COST_LABELS = {
    "time/train": ("training time", "Seconds (a job that found a stage in the cache is quicker)"),
    "export/ms": ("speed", "Milliseconds for one text on one core, as exported"),
}


def plot_sweep(board: Leaderboard, swept: Sequence[str], folder: Path) -> list[Path]:
    """Plot the first table of a leaderboard.

    Args:
        board: The leaderboard, which must have a table.
        swept: The config keys that the sweep varies. Each but the seed gets a plot.
        folder: Where to save the images.

    Returns:
        The paths of the images, in the order for the page.
    """
    table, metric = board.tables[0], board.tables[0][0].metric
    paths = [folder / "leaderboard.png", folder / "time.png"]
    _plot_ranking(table[:_MAX_RANKED], metric, paths[0])
    best_runs = [replace(standing.runs[0], name=standing.name) for standing in table]
    _plot_against_cost(best_runs, metric, "time/train", paths[1])
    held_out_digest = best_runs[0].tags.get(Tag.HELD_OUT)
    tried = [run for run in board.unfinished if run.tags.get(Tag.HELD_OUT) == held_out_digest]
    if timed := [run for run in (*best_runs, *tried) if "export/ms" in run.metrics]:
        paths.insert(1, folder / "speed.png")
        _plot_against_cost(timed, metric, "export/ms", paths[1])
    results = [run for standing in table for run in standing.runs]
    results = [run for run in results if not is_ensemble(run)]  # ensembles have no swept value
    for key in (key for key in swept if key != "seed"):
        lines = _lines(results, key, swept)
        if len({value for line in lines.values() for value in line}) > 1:
            paths.insert(-1, folder / (re.sub(r"[^\w.]", "_", key) + ".png"))
            _plot_against_key(
                key, lines, "f1" if key == "imbalance.negative_weight" else metric, paths[-2]
            )
    return paths


def _plot_ranking(table: Sequence[LeaderboardEntry], metric: str, path: Path) -> None:
    def column(key: str) -> list[float]:
        return [standing.mean(key) or 0 for standing in table]

    positions, test = range(len(table)), f"test/{metric}"
    with figure(path, 8, 1.5 + 0.28 * len(table)) as drawing:
        axes = drawing.subplots()
        if table[0].mean(f"{test}_low") is not None:
            axes.hlines(positions, column(f"{test}_low"), column(f"{test}_high"), color=COLOURS[0])
        axes.plot(
            column(test), positions, "o", color=COLOURS[0], label="test, with its 95% interval"
        )
        axes.plot(column(f"dev/{metric}"), positions, "x", color=COLOURS[1], label="dev")
        axes.set_yticks(positions, [short(standing.name, 56) for standing in table])
        axes.set(xlabel=metric, ylim=(len(table) - 0.5, -0.5))
        drawing.legend(loc="outside upper right", ncols=2, frameon=False)


def _plot_against_cost(runs: Sequence[RunResult], metric: str, cost: str, path: Path) -> None:
    """Plot the dev score against a cost in time. An older run has only its total time to use."""
    points = [
        (metrics.get(cost, metrics.get("time/total", 0)), metrics.get(f"dev/{metric}", 0), run.name)
        for run in runs
        for metrics in [run.metrics]
    ]
    with figure(path, 8, 4.2) as drawing:
        axes = drawing.subplots()
        axes.plot([p[0] for p in points], [p[1] for p in points], ".", color=GREY)
        best, styles = -math.inf, zip(cycle(COLOURS), cycle("osD^vPX*"))
        for amount, score, name in sorted(points):
            signed = signed_score(metric, score)
            if signed > best:  # name only the Pareto front: jobs that no faster job beats
                best, (colour, marker) = signed, next(styles)
                axes.plot(amount, score, marker, color=colour, label=short(name, 48))
        if limit := cost == "export/ms" and runs[0].config.get("limit.ms"):
            axes.axvline(limit, linestyle=":", color=GREY, label="limit.ms")
        subject, unit = _COST_LABELS[cost]
        axes.set(xlabel=unit, xlim=(0, None))
        axes.set(ylabel=f"{metric} on dev", title=f"{metric} against {subject}")
        axes.legend(fontsize=8, title="No quicker job is better")


def _lines(results: Sequence[RunResult], key: str, swept: Sequence[str]) -> Lines:
    """Group jobs into a line for each combination of the other swept values.

    If that gives more lines than there are colours, all are merged into one.
    """
    lines: Lines = defaultdict(lambda: defaultdict(list))
    others = [other for other in swept if other not in (key, "seed")]
    for result in sorted(results, key=lambda result: result.name):
        values = dict(line.lstrip("+").partition("=")[::2] for line in result.overrides)
        if key in values:
            name = " ".join(f"{other}={values[other]}" for other in others if other in values)
            lines[name][values[key]].append(result)
    if len(lines) <= len(COLOURS):
        return lines
    merged: Lines = {"": defaultdict(list)}  # merge them, as in a search, where all jobs differ
    for value, jobs in (item for line in lines.values() for item in line.items()):
        merged[""][value] += jobs
    return merged


def _plot_against_key(key: str, lines: Lines, metric: str, path: Path) -> None:
    """Plot the score against a swept key. Jobs with the same value on one line are averaged."""
    values = sorted({value for line in lines.values() for value in line})
    try:
        position: dict[str, Any] = {value: float(value) for value in values}
        styles = {"dev": "x-", "test": "o--"}
    except ValueError:
        position, styles = {value: short(value, 24) for value in values}, {"dev": "x", "test": "o"}
    with figure(path, 8, 4.2) as drawing:
        axes = drawing.subplots()
        for (name, line), colour in zip(lines.items(), COLOURS, strict=False):
            line_values = sorted(line, key=position.__getitem__)
            for split, style in styles.items():
                score, label = f"{split}/{metric}", f"{short(name, 40)} {split}".strip()
                means = [fmean(job.metrics.get(score, 0) for job in line[x]) for x in line_values]
                axes.plot(
                    [position[x] for x in line_values], means, style, color=colour, label=label
                )
        first = next(job for line in lines.values() for jobs in line.values() for job in jobs)
        if lookup_is_useful(first) and (lookup := first.metrics.get(f"dev/lookup_{metric}")):
            axes.axhline(lookup, linestyle=":", color=GREY, label="look-up, dev")
        if "-" in styles["dev"] and 0 < 30 * min(position.values()) <= max(position.values()):
            axes.set_xscale("log")
        axes.set(xlabel=key, ylabel=metric, title=f"{metric} against {key}")
        drawing.legend(fontsize=8, loc="outside right upper")
