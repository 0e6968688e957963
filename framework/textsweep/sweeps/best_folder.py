"""Maintains a sweep's `best/` folder.

The folder is a copy of the winning job. Until the winner is known, it holds the first saved model.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from textsweep.classifier.model_files import MANIFEST
from textsweep.records.layout import BEST, MODEL, RUN, has_record
from textsweep.records.leaderboard import comparable_groups, dev_rank, is_within_limits
from textsweep.records.result import (
    RunResult,
    is_losing_ensemble,
    is_unscored,
    read_record,
)
from textsweep.sweeps.ranking import shared_metric
from textsweep.system.atomic import PARTIAL
from textsweep.system.linking import copy_files


def has_best(sweep_folder: Path, sweep_id: str | None) -> bool:
    """Return whether `best/` holds a model of this sweep, and not of an attempt that it resumes."""
    best = sweep_folder / BEST
    return has_record(best, RUN) and read_record(best).parent_id == sweep_id


def keep_provisional_best(job_folder: Path, sweep_folder: Path) -> None:
    """Copy a job to `best/` if it has saved a model and the sweep has none there yet.

    The job need not have finished, because its model is saved completely before it is tested or
    explained. A job that exceeds the latency or size limit is not copied.
    """
    if not (job_folder / MODEL / MANIFEST).exists():
        return
    job = read_record(job_folder)
    if is_within_limits(job) and not has_best(sweep_folder, job.parent_id):
        # Copy only files that `RUN.delete` removes, so that none is left beside the winner's.
        _replace_best(RUN.ledger(job_folder).unchanged(RUN.names), job_folder, sweep_folder)


def copy_to_best(job_folder: Path, sweep_folder: Path) -> None:
    """Make `best/` a copy of a finished job, including any files that a plugin wrote there."""
    ledger_file = RUN.ledger(job_folder).path
    files = [
        file
        for file in job_folder.rglob("*")
        if file.is_file() and file != ledger_file and not _is_draft(file.relative_to(job_folder))
    ]
    _replace_best(files, job_folder, sweep_folder)


def best_on_dev(jobs: Sequence[RunResult]) -> RunResult | None:
    """Choose a winner from the records alone, for when the leaderboard cannot be computed.

    Returns:
        The best job of the leaderboard's first table, or None if no scored job has finished or the
        best job exceeds a limit.
    """
    scored = [job for job in jobs if job.status == "FINISHED" and not is_unscored(job)]
    if not scored:
        return None
    table = comparable_groups(scored)[0]
    metric = shared_metric(table)
    contenders = [job for job in table if not is_losing_ensemble(job)] or table
    best = min(contenders, key=lambda job: dev_rank([job], metric))
    return best if is_within_limits(best) else None


def _is_draft(path: Path) -> bool:
    """Return whether a path is within a draft, which a killed attempt at the job may have left."""
    return path.parts[0].startswith(PARTIAL)


def _replace_best(files: Iterable[Path], job_folder: Path, sweep_folder: Path) -> None:
    best = sweep_folder / BEST
    with RUN.ledger(best).adding() as draft:
        copy_files(files, job_folder, draft)
        RUN.delete(best)  # after copying, so that a failed copy leaves the earlier model
