"""Presents a leaderboard: in the terminal, in a notebook, as leaderboard.csv and as report.html."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from textsweep.evaluation.verdict import Verdict
from textsweep.records.layout import BEST, LEADERBOARD, published_path
from textsweep.records.leaderboard import Leaderboard, LeaderboardEntry, is_within_limits
from textsweep.records.result import LIMIT_USED, RunResult, Tag, is_ensemble, target_in
from textsweep.report.agreement import as_measured, validation_title
from textsweep.report.commands import predict_step
from textsweep.report.datasets import datasets_sheet, write_grids
from textsweep.report.leaderboard_file import write_rows
from textsweep.report.pages import rendered, write_page
from textsweep.report.pool_report import print_pool
from textsweep.report.run_sheets import lookup_is_useful
from textsweep.report.sweep_plots import plot_sweep
from textsweep.report.sweep_verdict import standing_interval, sweep_conclusion
from textsweep.report.tables import (
    ReportLink,
    TextTable,
    number,
    p_value,
    print_attention,
    print_line,
    print_output_locations,
    print_sheet,
)
from textsweep.report.target_terms import terms_for
from textsweep.system.extras import extra
from textsweep.system.terminal import output

_COST_COLUMNS = ("train s", "other s", "ms", "MB")
_CAPTION = (
    "Models are ranked by their validation score. {ensemble_rule}The columns p and verdict compare "
    "each model with the first on the test rows (paired permutation test, with Holm's correction)."
)
_ENSEMBLE_RULE = (
    "An ensemble comes first only if it also passes a cross-validated comparison with the best "
    "single model. "
)
_LEGEND = (
    "'train s' is the seconds spent on embedding and fitting, apart from cached work. 'other s' is "
    "the seconds spent on everything else. 'ms' is the exported model's latency for one text on "
    "one core of this machine, and 'MB' is its size. Those two are blank if the search skipped "
    "the measurement to save time."
)
_CALLS_CAPTION = (
    "The calls and tokens include those of cached replies, and 'new calls' are those that this job "
    "paid for. 'ms' is the median latency of a call. An unmapped reply gives none of the classes, "
    "and is scored as a mistake."
)
_TRIED_CAPTION = (
    "These trials were validated, but not trained on all rows, so they have no saved model and no "
    "test score. To get one of these models, run textsweep with the trial's overrides from "
    "leaderboard.csv. To get all of them, add plan.finish=all to the search."
)


def print_leaderboard(board: Leaderboard) -> None:
    """Print a leaderboard's tables, notes and verdict. If no job wins, the verdict comes first."""
    print_line("")
    if has_no_winner := any(table[0].verdict == Verdict.FIRST for table in board.tables):
        print_line(sweep_conclusion(board).text, "yellow")
    metric = as_measured(board.metric, board.best, "dev") if board.best else board.metric
    print_line(f"Leaderboard, by {metric}", "bold")
    # In a narrow terminal, drop the cost columns to make room for the names.
    job_columns = slice(-len(_COST_COLUMNS) if output().width < 120 else None)
    for sheet in _sheets(board):
        if sheet.caption == _TRIED_CAPTION:  # each trial was already printed when it ended
            continue
        columns = job_columns if sheet.places else slice(None)
        print_sheet(
            TextTable(sheet.header[columns], [row[columns] for row in sheet.rows], sheet.caption)
        )
    if board.tables and job_columns == slice(None):
        print_line(_LEGEND, "dim")
    for problem in (*board.notes, *_problems(board)):
        print_line(problem, "yellow")
    if not has_no_winner:
        print_line(f"\n{sweep_conclusion(board).text}", "bold")


def print_sweep(board: Leaderboard, folder: Path, ui_command: str) -> None:
    """Print a sweep's leaderboard, the winner's warnings, and where its files are.

    A sweep whose only usable job has no validation score prints that job's report instead.
    """
    if board.best and _is_single_unscored_job(board):
        print_pool(board.best, folder / BEST)
    else:
        print_leaderboard(board)
    if board.best:
        print_attention(board.best)
        print_output_locations(
            folder,
            folder / BEST if is_within_limits(board.best) else None,
            f"the sweep and each of its jobs: {ui_command}",
        )


def write_leaderboard(
    board: Leaderboard,
    sweep: RunResult,
    swept: Sequence[str],
    note: Callable[[str], object],
    draft: Path,
) -> None:
    """Write leaderboard.csv and any grids of datasets, and then the plots and report.html.

    Args:
        board: The leaderboard.
        sweep: The sweep's record. Links are relative to its folder.
        swept: The config keys that the sweep varies.
        note: Called with a message if the plots or the page fail, which is not an error.
        draft: The folder to write in. The caller then moves the files to the sweep's folder.
    """
    write_rows(board, sweep, swept, draft / LEADERBOARD)
    if not board.is_unscored:
        write_grids(board, draft)
    if _is_single_unscored_job(board) and (page := sweep.folder / BEST / "report.html").exists():
        shutil.copy(page, draft)
        return
    plots = []
    if board.tables and not board.is_unscored:
        with extra("Plotting the sweep", note):
            plots = plot_sweep(board, swept, draft / "plots")
    with extra("The sweep's report", note):
        _write_report(board, sweep, plots, draft / "report.html")


def _is_single_unscored_job(board: Leaderboard) -> bool:
    return board.is_unscored and sum(is_within_limits(s.runs[0]) for s in board.standings) == 1


def notebook_html(board: Leaderboard, folder: Path) -> str:
    """Return a leaderboard's verdict and tables as HTML for a notebook to display."""
    parts = {
        "verdict": sweep_conclusion(board).text,
        "sheets": _sheets(board),
        "problems": _problems(board),
    }
    return rendered("notebook.html", folder=folder, **parts)


def _write_report(board: Leaderboard, sweep: RunResult, plots: Sequence[Path], path: Path) -> None:
    is_search, warnings = Tag.PLAN in sweep.tags, board.best.warnings if board.best else ()
    left_out = (f"A combination was left out of the sweep. {reason}" for reason in sweep.notes)
    write_page(
        path,
        "sweep.html",
        sweep=sweep,
        home=published_path(sweep.folder).name,
        legend=_LEGEND,
        title="Search for the best model" if is_search else "Comparison of models",
        overrides=sweep.name.removeprefix("sweep").strip() if sweep.overrides else "",
        conclusion=sweep_conclusion(board),
        warnings=[*board.notes, *warnings, *_problems(board), *left_out],
        best=_recommended_run(board, sweep),
        sheets=list(_sheets(board, sweep.folder)),
        plan=sweep.tags.get(Tag.PLAN, "").splitlines(),
        notes=[note for note in board.best.notes if note not in warnings] if board.best else (),
        plots=plots,
    )


def _recommended_run(board: Leaderboard, sweep: RunResult) -> dict[str, object] | None:
    """Return the recommended run's link and predict command, or None if there is none."""
    has_copy = (sweep.folder / BEST).is_dir()  # a comparison has no best/ folder
    if not (best := board.best if has_copy else board.recommended_run) or not is_within_limits(
        best
    ):
        return None
    folder = sweep.folder / BEST if has_copy else best.folder
    place = _report_link(replace(best, folder=folder), sweep.folder)
    return {"place": place._replace(title="", run_id=""), "step": predict_step(best, folder)}


def _report_link(run: RunResult, page_folder: Path | None) -> ReportLink:
    report = run.folder / "report.html"
    link = (
        Path(os.path.relpath(report, page_folder)).as_posix()
        if page_folder and report.exists()
        else None
    )
    return ReportLink(link, run.run_id[:8], run.tags.get(Tag.TITLE, ""))


def _cost_cells(standing: LeaderboardEntry) -> list[str]:
    """Return the cells of the cost columns. An older run has only its total time."""
    train, total = standing.mean("time/train"), standing.mean("time/total") or 0
    own_training = (train or 0) - (standing.mean("time/members") or 0)
    return [number(train, 1), number(total - own_training, 1), *_export_cells(standing.runs[0])]


def _export_cells(run: RunResult) -> list[str]:
    """Return the cells for the exported model's latency and size, blank if not measured."""
    metrics = run.metrics
    if Tag.ANSWERS_ONLY in run.tags:
        return [number(metrics.get("calls/ms"), 0), ""]
    if "export/ms" not in metrics:
        return ["", ""]
    size = number(metrics["export/megabytes"], 1)
    return [number(metrics["export/ms"], 2), f"{size} int8" if metrics["export/int8"] else size]


def _sheets(board: Leaderboard, folder: Path | None = None) -> Iterator[TextTable]:
    """Yield the tables: any grid of datasets, each ranking, and any unfinished trials.

    Args:
        board: The leaderboard.
        folder: The folder of the page, if its rows should link to the jobs' reports.
    """
    if (grid := datasets_sheet(board)).rows:
        yield grid
    for table in board.tables:
        metric = table[0].metric
        dev, test = f"dev/{metric}", f"test/{metric}"
        title = (
            "model"
            if metric == board.metric
            else as_measured(f"model, by {metric}", table[0].runs[0], "dev")
        )
        coverage_column = (
            ["coverage"]
            if any(standing.mean("test/coverage") is not None for standing in table)
            else []
        )
        header = [
            title,
            validation_title("validation", table[0].runs[0]),
            "test",
            "95% interval",
            *coverage_column,
            "p",
            "verdict",
            *_COST_COLUMNS,
        ]
        has_ensemble = any(is_ensemble(standing.runs[0]) for standing in table)
        caption = _CAPTION.format(ensemble_rule=_ENSEMBLE_RULE if has_ensemble else "")
        sheet = TextTable(header, [], caption if len(table) > 1 and not board.is_unscored else "")
        for row, standing in enumerate(table):
            scores = [
                _score_cell(standing, dev),
                _score_cell(standing, test),
                standing_interval(standing, test),
            ]
            scores += [number(standing.mean("test/coverage"))] if coverage_column else []
            sheet.rows.append(
                [
                    standing.name,
                    *scores,
                    p_value(standing.p_value),
                    standing.verdict,
                    *_cost_cells(standing),
                ]
            )
            sheet.places[row] = _report_link(standing.runs[0], folder)
        best = table[0].runs[0]
        baselines = {"majority": f"({terms_for(target_in(best)).constant_title})"}
        if lookup_is_useful(best):
            baselines["lookup"] = "(look-up in the training data)"
        for prefix, title in baselines.items():
            baseline_scores = [best.metrics.get(f"{s}/{prefix}_{metric}") for s in ("dev", "test")]
            if None not in baseline_scores:
                sheet.rows.append([title, *map(number, baseline_scores), *[""] * (len(header) - 3)])
        sheet.caption += _seeds_caption(table)
        if coverage_column:
            sheet.caption += (
                " Scores count a model's best guess even where it would abstain. Coverage is the "
                "share of test rows that it answers."
            )
        yield replace(sheet, caption=sheet.caption.strip())
    if (calls := _calls_sheet(board)).rows:
        yield calls
    if tried := [run for run in board.unfinished if run.status == "TRIED"]:
        sheet = TextTable(["trial", "validation", "seconds"], [], _TRIED_CAPTION)
        if is_limited := any(LIMIT_USED in run.metrics for run in tried):
            sheet.header = [*sheet.header, *_COST_COLUMNS[2:], ""]
        for run in tried:
            score, seconds = run.metrics.get(f"dev/{run.metric}"), run.metrics["time/total"]
            export_cells = [*_export_cells(run), "" if is_within_limits(run) else Verdict.OVER]
            sheet.places[len(sheet.rows)] = _report_link(run, None)
            sheet.rows.append(
                [run.name, number(score), number(seconds, 1), *(export_cells if is_limited else ())]
            )
        yield sheet


def _calls_sheet(board: Leaderboard) -> TextTable:
    """Return a table of what each job with a paid model or teacher has used."""
    header = ["paid model", "calls", "new calls", "input tokens", "output tokens", "ms", "unmapped"]
    sheet = TextTable(header, [], _CALLS_CAPTION)
    for standing in board.standings:
        if "calls/total" in (metrics := standing.runs[0].metrics):
            names = ("total", "new", "input_tokens", "output_tokens", "ms", "unmapped")
            sheet.rows.append([standing.name, *(f"{metrics[f'calls/{n}']:,.0f}" for n in names)])
    return sheet


def _seeds_caption(table: Sequence[LeaderboardEntry]) -> str:
    pooled = [standing for standing in table if len(standing.runs) > 1]
    text = ""
    if not all(map(_ignores_its_seed, pooled)):
        text += " With several seeds, a score is the mean ± the standard deviation."
    if any(map(_ignores_its_seed, pooled)):
        text += " A model with several seeds and no ± gave the same score for every seed."
    return text


def _ignores_its_seed(standing: LeaderboardEntry) -> bool:
    """Return whether every seed gave the same scores.

    The log loss has a tolerance, because the order in which a solver visits the rows may still
    change the last digits of the probabilities.
    """
    scores = (standing.spread(f"{split}/{standing.metric}") for split in ("dev", "test"))
    return not any(scores) and (standing.spread("test/log_loss") or 0) < 5e-4


def _problems(board: Leaderboard) -> list[str]:
    others = (run for run in board.unfinished if run.status != "TRIED")
    return [f"{run.status} {run.name}: {run.error or 'The cause is not known.'}" for run in others]


def _score_cell(standing: LeaderboardEntry, key: str) -> str:
    spread = None if _ignores_its_seed(standing) else standing.spread(key)
    return number(standing.mean(key)) + ("" if spread is None else f"±{spread:.3f}")
