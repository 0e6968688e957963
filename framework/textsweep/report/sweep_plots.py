"""Plots of a sweep's scores: for each job, against each swept value, and against time."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, cycle
from pathlib import Path
from statistics import fmean
from typing import Any

from textsweep.evaluation.target_metrics import signed_score
from textsweep.records.leaderboard import Leaderboard, LeaderboardEntry
from textsweep.records.result import RunResult, Tag, is_ensemble
from textsweep.report.agreement import as_measured
from textsweep.report.figures import COLOURS, GREY, figure, short
from textsweep.report.run_sheets import lookup_is_useful
from textsweep.report.tables import SPLIT_TITLES
from textsweep.report.titles import title_of

# The jobs to plot against one swept key: by the values of the other keys, then by this key's value.
Lines = dict[str, dict[str, list[RunResult]]]

_MAX_RANKED, _MAX_LABEL_LENGTH = 30, 64
_COST_LABELS = {
    "time/train": ("training time", "Seconds, not counting work that was already in the cache"),
    "export/ms": ("latency", "Milliseconds for one text on one core, for the exported model"),
    "time/per_1000_texts": ("latency", "Milliseconds per text, when predicting in batches"),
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
    held_out_digest = best_runs[0].tags.get(Tag.HELD_OUT)
    tried = [run for run in board.unfinished if run.tags.get(Tag.HELD_OUT) == held_out_digest]
    if trials := [run for run in (*best_runs, *tried) if Tag.TRIAL_ENDED in run.tags]:
        _plot_progress(trials, metric, paths[1])
    else:
        _plot_against_cost(best_runs, metric, "time/train", paths[1])
    best_runs = list(map(_with_call_latency, best_runs))
    has_exports = all("export/ms" in run.metrics for run in best_runs)
    latency = "export/ms" if has_exports else "time/per_1000_texts"
    if timed := [run for run in (*best_runs, *tried) if latency in run.metrics]:
        paths.insert(1, folder / "speed.png")
        _plot_against_cost(timed, metric, latency, paths[1])
    results = [run for standing in table for run in standing.runs]
    results = [run for run in results if not is_ensemble(run)]  # ensembles have no swept value
    # A search's candidates are named in the ranking already.
    for key in (key for key in swept if key != "seed" and not (trials and key == "candidate")):
        lines = _lines(results, key, swept)
        if len({value for line in lines.values() for value in line}) > 1:
            paths.insert(-1, folder / (re.sub(r"[^\w.]", "_", key) + ".png"))
            _plot_against_key(
                key, lines, "f1" if key == "imbalance.negative_weight" else metric, paths[-2]
            )
    return paths


def _with_call_latency(run: RunResult) -> RunResult:
    """Give a model that is called, and is never exported, the latency of one of its calls."""
    if Tag.ANSWERS_ONLY not in run.tags or "calls/ms" not in run.metrics:
        return run
    return replace(run, metrics={**run.metrics, "export/ms": run.metrics["calls/ms"]})


def _labels(runs: Sequence[RunResult]) -> list[str]:
    """Return each run's title for a plot, with its name below if another run has that title."""
    counts = Counter(map(title_of, runs))
    return [
        short(title, _MAX_LABEL_LENGTH)
        + (f"\n{short(run.name, _MAX_LABEL_LENGTH)}" * (counts[title] > 1))
        for run in runs
        for title in [title_of(run)]
    ]


def _plot_progress(trials: Sequence[RunResult], metric: str, path: Path) -> None:
    """Plot a search's best validation score so far against time, and name each new leader."""
    trials = sorted(trials, key=lambda run: float(run.tags[Tag.TRIAL_ENDED]))
    times = [float(run.tags[Tag.TRIAL_ENDED]) for run in trials]
    scores = [run.metrics.get(f"dev/{metric}", 0) for run in trials]
    best_so_far = list(accumulate(scores, partial(max, key=partial(signed_score, metric))))
    with figure(path, 8, 4.2) as drawing:
        axes, styles = drawing.subplots(), _marker_styles()
        axes.step(times, best_so_far, where="post", color=GREY, label="best so far")
        axes.plot(times, scores, ".", color=GREY, label="other trials")
        for index, label in enumerate(_labels(trials)):
            if index == 0 or best_so_far[index] != best_so_far[index - 1]:
                colour, marker = next(styles)
                axes.plot(times[index], scores[index], marker, color=colour, label=label)
        shown = as_measured(metric, trials[0], "dev")
        axes.set(xlabel="Seconds since the search began", ylabel=f"Validation {shown}")
        axes.set(xlim=(0, None), title=f"Best validation {shown} during the search")
        drawing.legend(fontsize=8, loc="outside lower center", ncols=2, frameon=False)


def _marker_styles() -> Iterator[tuple[str, str]]:
    return zip(cycle(COLOURS), cycle("osD^vPX*"))


def _plot_ranking(table: Sequence[LeaderboardEntry], metric: str, path: Path) -> None:
    def column(key: str) -> list[float]:
        return [standing.mean(key) or 0 for standing in table]

    positions, test = range(len(table)), f"test/{metric}"
    with figure(path, 8, 1.5 + 0.34 * len(table)) as drawing:
        axes = drawing.subplots()
        if table[0].mean(f"{test}_low") is not None:
            axes.hlines(positions, column(f"{test}_low"), column(f"{test}_high"), color=COLOURS[0])
        axes.plot(
            column(test), positions, "o", color=COLOURS[0], label="test, with its 95% interval"
        )
        axes.plot(column(f"dev/{metric}"), positions, "x", color=COLOURS[1], label="validation")
        axes.set_yticks(positions, _labels([replace(e.runs[0], name=e.name) for e in table]))
        axes.set(xlabel=as_measured(metric, table[0].runs[0]), ylim=(len(table) - 0.5, -0.5))
        drawing.legend(loc="outside upper right", ncols=2, frameon=False)


def _plot_against_cost(runs: Sequence[RunResult], metric: str, cost: str, path: Path) -> None:
    """Plot the dev score against a cost in time. An older run has only its total time to use."""
    points = [
        (metrics.get(cost, metrics.get("time/total", 0)), metrics.get(f"dev/{metric}", 0), label)
        for run, label in zip(runs, _labels(runs), strict=True)
        for metrics in [run.metrics]
    ]
    with figure(path, 8, 4.2) as drawing:
        axes = drawing.subplots()
        axes.plot([p[0] for p in points], [p[1] for p in points], ".", color=GREY)
        best, styles = -math.inf, _marker_styles()
        for amount, score, name in sorted(points):
            signed = signed_score(metric, score)
            if signed > best:  # name only the Pareto front: jobs that no faster job beats
                best, (colour, marker) = signed, next(styles)
                axes.plot(amount, score, marker, color=colour, label=name)
        if limit := cost == "export/ms" and runs[0].config.get("limit.ms"):
            axes.axvline(limit, linestyle=":", color=GREY, label="limit.ms")
        subject, unit = _COST_LABELS[cost]
        axes.set(xlabel=unit, xlim=(0, None))
        shown = as_measured(metric, runs[0], "dev")
        axes.set(ylabel=f"Validation {shown}", title=f"Validation {shown} against {subject}")
        title = "Models that no faster model beats"
        drawing.legend(fontsize=8, title=title, loc="outside lower center", ncols=2, frameon=False)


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
                score, label = (
                    f"{split}/{metric}",
                    f"{short(name, 40)} {SPLIT_TITLES[split]}".strip(),
                )
                means = [fmean(job.metrics.get(score, 0) for job in line[x]) for x in line_values]
                axes.plot(
                    [position[x] for x in line_values], means, style, color=colour, label=label
                )
        first = next(job for line in lines.values() for jobs in line.values() for job in jobs)
        if lookup_is_useful(first) and (lookup := first.metrics.get(f"dev/lookup_{metric}")):
            axes.axhline(lookup, linestyle=":", color=GREY, label="look-up, validation")
        if "-" in styles["dev"] and 0 < 30 * min(position.values()) <= max(position.values()):
            axes.set_xscale("log")
        shown = as_measured(metric, first)
        axes.set(xlabel=key, ylabel=shown, title=f"{shown} against {key}")
        drawing.legend(fontsize=8, loc="outside right upper")
