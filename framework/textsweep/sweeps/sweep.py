"""A sweep: a parent run, jobs that fail alone, and a closing leaderboard."""

import math
import shutil
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace

from textsweep.atomic import atomic_path
from textsweep.errors import MisfitError, OutOfTimeError, UserError
from textsweep.plugin.registry import Registry
from textsweep.records.result import (
    SWEEP_RECORD,
    Job,
    RunResult,
    check_vacant,
    jobs_of,
    write_record,
)
from textsweep.redaction import redact
from textsweep.report.sweep_report import print_leaderboard, write_leaderboard
from textsweep.report.tables import print_places
from textsweep.runs.job import run_job
from textsweep.runs.recording import Recording, recording
from textsweep.runs.resources import own_gpu
from textsweep.settings import Settings
from textsweep.sweeps.ranking import rank
from textsweep.terminal import say
from textsweep.tracking.orphans import close_orphans


@contextmanager
def sweeping(sweep: Job, swept: Sequence[str], skipped: Sequence[str]) -> Iterator[str]:
    """Yield the id of a new parent run. However the block ends, the leaderboard follows."""
    check_vacant(sweep.folder, SWEEP_RECORD)
    with recording(sweep, f"sweep {sweep.name}".strip(), SWEEP_RECORD) as parent:
        try:
            yield parent.result.run_id
        finally:
            if not parent.tracked.lost:
                close_orphans(parent.tracked.store)  # those of workers that were killed
            parent.update(notes=skipped)
            results = _conclude(parent, swept)
        if failed := sum(result.status not in ("FINISHED", "SKIPPED") for result in results):
            raise UserError(f"{failed} of {len(results)} jobs failed; the causes are above.")
        if not any(result.status == "FINISHED" for result in results):
            raise UserError("Every job was skipped; the causes are above.")
        parent.update(status="FINISHED")


def run_sweep_job(
    make_settings: Callable[[], Settings], job: Job, registry: Registry, *, share_gpus: bool
) -> float:
    """Run one job and return its dev score. A failure is recorded, and scores nothing."""
    folder = job.sweep_folder
    assert folder
    try:
        # The budget holds once there is something to show for it.
        others = jobs_of(folder, job.parent_id) if job.deadline < math.inf else []
        if not any(other.status == "FINISHED" for other in others):
            job = replace(job, deadline=math.inf)
        if time.time() > job.deadline:
            raise OutOfTimeError
        settings = make_settings()
        with own_gpu(folder) if share_gpus and settings.device == "cuda" else nullcontext():
            result = run_job(settings, job, registry)
        return result.metrics.get(f"dev/{result.metric}", 0)
    except (MisfitError, OutOfTimeError) as error:
        say(f"Skipped. {error}", "yellow")
        skipped = RunResult(folder=job.folder, name=job.name, parent_id=job.parent_id)
        write_record(replace(skipped, overrides=job.overrides, status="SKIPPED", error=str(error)))
    except Exception as error:
        say(redact(str(error) if isinstance(error, UserError) else traceback.format_exc()), "red")
        if not jobs_of(job.folder, job.parent_id):  # it failed before its run began
            with suppress(type(error)), recording(job, job.name or "job"):
                raise
    return 0  # NaN would stop Optuna's search


def _conclude(parent: Recording, swept: Sequence[str]) -> list[RunResult]:
    sweep = parent.result
    results = jobs_of(sweep.folder, sweep.run_id)
    if not results:
        return results
    board = rank(results)
    write_leaderboard(board, sweep, swept)
    print_leaderboard(board)
    if (best := board.best) is None:
        shutil.rmtree(sweep.folder / "best", ignore_errors=True)  # an earlier sweep's
        return results
    with atomic_path(sweep.folder / "best") as draft:
        shutil.copytree(best.folder, draft)
    scores = {k: v for k, v in best.metrics.items() if k.startswith(("dev/", "test/"))}
    tags = {"best.run_id": best.run_id, "best.name": best.name}
    parent.update(tags, metric=board.metric, metrics={f"best/{k}": v for k, v in scores.items()})
    ui = f"a parent run and its jobs: {parent.tracked.store.ui_command}"
    print_places(sweep.folder, sweep.folder / "best", ui)
    return results
