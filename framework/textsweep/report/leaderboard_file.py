"""Writes leaderboard.csv, which has a row for each job."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from textsweep.data.writing import write_table
from textsweep.records.leaderboard import Leaderboard, LeaderboardEntry
from textsweep.records.result import RunResult, is_ensemble


def write_rows(board: Leaderboard, sweep: RunResult, swept: Sequence[str], path: Path) -> None:
    """Write a row for each finished job, in ranked order, and then for each unfinished one.

    Args:
        board: The leaderboard.
        sweep: The sweep's record. The jobs' folders are written relative to its folder.
        swept: The config keys that the sweep varies. Each gets a column.
        path: The file to write.
    """
    main_metrics = [f"{split}/{board.metric}" for split in ("dev", "test")]
    runs = [(run, standing) for standing in board.standings for run in standing.runs]
    table_of = {
        id(standing): position
        for position, table in enumerate(board.tables, 1)
        for standing in table
    }
    other_metrics = sorted({name for run, _ in runs for name in run.metrics} - set(main_metrics))

    def row(run: RunResult, standing: LeaderboardEntry | None) -> dict[str, object]:
        is_in_sweep = run.folder.is_relative_to(sweep.folder)
        return {
            "overrides": shlex.join(run.overrides),
            "status": run.status,
            "run_id": run.run_id,
            **{name: run.metrics.get(name) for name in main_metrics},
            "p_value": standing and standing.p_value,
            "verdict": standing and standing.verdict,
            "seeds": standing and len(standing.runs),
            **{f"{name}_mean": standing and standing.mean(name) for name in main_metrics},
            **{f"{name}_std": standing and standing.spread(name) for name in main_metrics},
            **{name: run.metrics.get(name) for name in other_metrics},
            "folder": os.path.relpath(run.folder, sweep.folder) if is_in_sweep else None,
            "error": run.error,
            "table": standing and table_of[id(standing)],
            **{key: _swept_value(run, key) for key in swept},
        }

    rows = [*(row(*pair) for pair in runs), *(row(run, None) for run in board.unfinished)]
    write_table(path, list(rows[0]), [[*r.values()] for r in rows])


def _swept_value(run: RunResult, key: str) -> object:
    """Return a job's value for a swept key, from its config or else from its overrides.

    The overrides are needed because a config group such as `candidate` is not a key of the config,
    and because a skipped job has no config.
    """
    overridden = {
        line.partition("=")[0].lstrip("+"): line.partition("=")[2] for line in run.overrides
    }
    if is_ensemble(run):
        return "ensemble" if key in ("model", "candidate") else None
    return run.config.get(key, overridden.get(key))
