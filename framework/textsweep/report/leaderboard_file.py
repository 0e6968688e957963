"""leaderboard.csv: a row for each job."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from textsweep.data.writing import write_table
from textsweep.records.leaderboard import Leaderboard, Standing
from textsweep.records.result import RunResult, is_made_of_runs


def write_rows(board: Leaderboard, sweep: RunResult, swept: Sequence[str], path: Path) -> None:
    first = [f"{split}/{board.metric}" for split in ("dev", "test")]
    runs = [(run, standing) for standing in board.standings for run in standing.runs]
    table_of = {id(one): at for at, table in enumerate(board.tables, 1) for one in table}
    others = sorted({name for run, _ in runs for name in run.metrics} - set(first))

    def row(run: RunResult, standing: Standing | None) -> dict[str, object]:
        inside = run.folder.is_relative_to(sweep.folder)
        return {
            "overrides": shlex.join(run.overrides),
            "status": run.status,
            "run_id": run.run_id,
            **{name: run.metrics.get(name) for name in first},
            "p_value": standing and standing.p_value,
            "verdict": standing and standing.verdict,
            "seeds": standing and len(standing.runs),
            **{f"{name}_mean": standing and standing.mean(name) for name in first},
            **{f"{name}_std": standing and standing.spread(name) for name in first},
            **{name: run.metrics.get(name) for name in others},
            "folder": os.path.relpath(run.folder, sweep.folder) if inside else None,
            "error": run.error,
            "table": standing and table_of[id(standing)],
            **{key: _value(run, key) for key in swept},
        }

    rows = [*(row(*pair) for pair in runs), *(row(run, None) for run in board.unfinished)]
    write_table(path, list(rows[0]), [[*r.values()] for r in rows])


def _value(run: RunResult, key: str) -> object:
    """A group such as `candidate` is in no config, and a job that was skipped has none."""
    given = {line.partition("=")[0].lstrip("+"): line.partition("=")[2] for line in run.overrides}
    if is_made_of_runs(run):
        return "ensemble" if key in ("model", "candidate") else None
    return run.config.get(key, given.get(key))
