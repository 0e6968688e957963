"""A sweep's score: for each job, against each value that it varies, and against time."""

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
from textsweep.records.leaderboard import Leaderboard, Standing
from textsweep.records.result import RunResult, Tag, is_made_of_runs
from textsweep.report.figures import COLOURS, GREY, figure, short
from textsweep.report.run_sheets import lookup_is_useful

Lines = dict[str, dict[str, list[RunResult]]]  # by the other swept values, then by this one

_MOST_RANKED = 30
_COSTS = {
    "time/train": ("training time", "Seconds (a job that found a stage in the cache is quicker)"),
    "export/ms": ("speed", "Milliseconds for one text on one core, as exported"),
}


def plot_sweep(board: Leaderboard, swept: Sequence[str], folder: Path) -> list[Path]:
    table, metric = board.tables[0], board.tables[0][0].metric
    paths = [folder / "leaderboard.png", folder / "time.png"]
    _ranking(table[:_MOST_RANKED], metric, paths[0])
    firsts = [replace(standing.runs[0], name=standing.name) for standing in table]
    _against_cost(firsts, metric, "time/train", paths[1])
    rows = firsts[0].tags.get(Tag.HELD_OUT)
    tried = [run for run in board.unfinished if run.tags.get(Tag.HELD_OUT) == rows]
    if timed := [run for run in (*firsts, *tried) if "export/ms" in run.metrics]:
        paths.insert(1, folder / "speed.png")
        _against_cost(timed, metric, "export/ms", paths[1])
    results = [run for standing in table for run in standing.runs]
    results = [run for run in results if not is_made_of_runs(run)]  # an ensemble has no value
    for key in (key for key in swept if key != "seed"):
        lines = _lines(results, key, swept)
        if len({value for line in lines.values() for value in line}) > 1:
            paths.insert(-1, folder / (re.sub(r"[^\w.]", "_", key) + ".png"))
            _against(key, lines, "f1" if key == "imbalance.negative_weight" else metric, paths[-2])
    return paths


def _ranking(table: Sequence[Standing], metric: str, path: Path) -> None:
    def column(key: str) -> list[float]:
        return [standing.mean(key) or 0 for standing in table]

    places, test = range(len(table)), f"test/{metric}"
    with figure(path, 8, 1.5 + 0.28 * len(table)) as drawing:
        axes = drawing.subplots()
        if table[0].mean(f"{test}_low") is not None:
            axes.hlines(places, column(f"{test}_low"), column(f"{test}_high"), color=COLOURS[0])
        axes.plot(column(test), places, "o", color=COLOURS[0], label="test, with its 95% interval")
        axes.plot(column(f"dev/{metric}"), places, "x", color=COLOURS[1], label="dev")
        axes.set_yticks(places, [short(standing.name, 56) for standing in table])
        axes.set(xlabel=metric, ylim=(len(table) - 0.5, -0.5))
        drawing.legend(loc="outside upper right", ncols=2, frameon=False)


def _against_cost(runs: Sequence[RunResult], metric: str, cost: str, path: Path) -> None:
    """An older run has only its total time."""
    points = [
        (own.get(cost, own.get("time/total", 0)), own.get(f"dev/{metric}", 0), run.name)
        for run in runs
        for own in [run.metrics]
    ]
    with figure(path, 8, 4.2) as drawing:
        axes = drawing.subplots()
        axes.plot([p[0] for p in points], [p[1] for p in points], ".", color=GREY)
        best, looks = -math.inf, zip(cycle(COLOURS), cycle("osD^vPX*"))
        for amount, score, name in sorted(points):
            good = signed_score(metric, score)
            if good > best:  # only a job that no quicker one beats is named
                best, (colour, mark) = good, next(looks)
                axes.plot(amount, score, mark, color=colour, label=short(name, 48))
        if limit := cost == "export/ms" and runs[0].config.get("limit.ms"):
            axes.axvline(limit, linestyle=":", color=GREY, label="limit.ms")
        subject, unit = _COSTS[cost]
        axes.set(xlabel=unit, xlim=(0, None))
        axes.set(ylabel=f"{metric} on dev", title=f"{metric} against {subject}")
        axes.legend(fontsize=8, title="No quicker job is better")


def _lines(results: Sequence[RunResult], key: str, swept: Sequence[str]) -> Lines:
    lines: Lines = defaultdict(lambda: defaultdict(list))
    others = [other for other in swept if other not in (key, "seed")]
    for result in sorted(results, key=lambda result: result.name):
        values = dict(line.lstrip("+").partition("=")[::2] for line in result.overrides)
        if key in values:
            name = " ".join(f"{other}={values[other]}" for other in others if other in values)
            lines[name][values[key]].append(result)
    if len(lines) <= len(COLOURS):
        return lines
    cloud: Lines = {"": defaultdict(list)}  # as from a search, where every job differs
    for value, same in (item for line in lines.values() for item in line.items()):
        cloud[""][value] += same
    return cloud


def _against(key: str, lines: Lines, metric: str, path: Path) -> None:
    """Jobs with the same value on one line are averaged."""
    values = sorted({value for line in lines.values() for value in line})
    try:
        place: dict[str, Any] = {value: float(value) for value in values}
        styles = {"dev": "x-", "test": "o--"}
    except ValueError:
        place, styles = {value: short(value, 24) for value in values}, {"dev": "x", "test": "o"}
    with figure(path, 8, 4.2) as drawing:
        axes = drawing.subplots()
        for (name, line), colour in zip(lines.items(), COLOURS, strict=False):
            own = sorted(line, key=place.__getitem__)
            for split, style in styles.items():
                score, label = f"{split}/{metric}", f"{short(name, 40)} {split}".strip()
                means = [fmean(job.metrics.get(score, 0) for job in line[x]) for x in own]
                axes.plot([place[x] for x in own], means, style, color=colour, label=label)
        first = next(job for line in lines.values() for same in line.values() for job in same)
        if lookup_is_useful(first) and (lookup := first.metrics.get(f"dev/lookup_{metric}")):
            axes.axhline(lookup, linestyle=":", color=GREY, label="look-up, dev")
        if "-" in styles["dev"] and 0 < 30 * min(place.values()) <= max(place.values()):
            axes.set_xscale("log")
        axes.set(xlabel=key, ylabel=metric, title=f"{metric} against {key}")
        drawing.legend(fontsize=8, loc="outside right upper")
