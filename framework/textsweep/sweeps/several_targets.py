"""Closes a sweep with several targets, once their best models have been combined in `best/`."""

import csv
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from textsweep.data.writing import write_table
from textsweep.records.layout import LEADERBOARD, SWEEP, published_path
from textsweep.records.result import LABEL_ISSUES, RunResult, Tag
from textsweep.report.targets_report import write_targets_page
from textsweep.runs.combining import Combined
from textsweep.runs.recording import Recording
from textsweep.system.extras import extra
from textsweep.system.terminal import say


def conclude_targets(
    parent: Recording, best: RunResult, combined: Combined, sweep_folders: Sequence[Path]
) -> None:
    """Write the sweep's report and leaderboard, and mark the sweep as finished.

    Args:
        parent: The record of the whole sweep.
        best: The record of the combined run.
        combined: What the report shows.
        sweep_folders: The folder of each target's own sweep, in the order of `combined.targets`.
    """
    home = parent.result.folder
    rows = [
        row
        for target, folder in zip(combined.targets, sweep_folders, strict=True)
        for row in _leaderboard_rows(target.column, folder, published_path(home))
    ]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    with SWEEP.ledger(home).replacing(SWEEP.outputs) as draft:
        write_table(draft / LEADERBOARD, columns, (list(map(row.get, columns)) for row in rows))
        shutil.copy(best.folder / LABEL_ISSUES, draft)
        with extra("Writing the report", say):
            write_targets_page(best, *combined, home, draft)
    parent.tracked.mark_winner(best.run_id)
    parent.update(
        {"best.run_id": best.run_id, Tag.TARGETS: best.tags[Tag.TARGETS]},
        metrics={f"best/{name}": value for name, value in best.metrics.items()},
        status="FINISHED",
    )


def _leaderboard_rows(column: str, folder: Path, home: Path) -> list[dict[str, str]]:
    """Return the rows of a target's leaderboard, with each job's folder relative to `home`."""
    with (folder / LEADERBOARD).open(encoding="utf-8", newline="") as file:
        rows = [{"target": column, **row} for row in csv.DictReader(file)]
    for row in rows:
        row["folder"] = row["folder"] and os.path.relpath(folder / row["folder"], home)
    return rows
