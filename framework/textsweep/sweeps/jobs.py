"""One job of a sweep, which fails or is skipped without stopping the others."""

import math
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace

from textsweep.plugin.registry import Registry
from textsweep.records.layout import RUN, SWEEP, final_place, jobs_of, make_room
from textsweep.records.leaderboard import goodness
from textsweep.records.result import Budget, Job, RunResult, write_record
from textsweep.report.run_report import job_line
from textsweep.runs.job import run_job
from textsweep.runs.recording import recording
from textsweep.runs.resources import own_gpu
from textsweep.settings import Settings
from textsweep.system.errors import MisfitError, OutOfTimeError, UserError
from textsweep.system.redaction import redact
from textsweep.system.terminal import progress, say
from textsweep.system.written import refuse_obstacles
from textsweep.tracking.orphans import close_dead_job
from textsweep.tracking.store import Store


def run_sweep_job(
    make_settings: Callable[[], Settings], job: Job, registry: Registry, *, share_gpus: bool
) -> float:
    """Run one job and return how good it is on dev. A failure is recorded, and is the worst."""
    folder = job.sweep_folder
    assert folder
    if not job.force:  # hydra.sweep.subdir may name a folder that the sweep could not foresee
        place = final_place(job.folder)
        refuse_obstacles(RUN.obstacles(place), place, SWEEP.key)
    title = job.name if job.folder.name == job.name else f"Job {job.folder.name} {job.name}".strip()
    try:
        for earlier in jobs_of(job.folder, job.parent_id):
            if earlier.status in ("RUNNING", "KILLED"):  # this very job, which a cluster stopped
                close_dead_job(earlier, Store.of(job.tracking))
                job = replace(job, requeued=True)
        if job.may_overrun and job.budget.seconds < math.inf:
            others = jobs_of(folder, job.parent_id)
            if not any(other.status == "FINISHED" for other in others):
                job = replace(job, budget=Budget())
        if time.time() > job.budget.deadline:
            raise OutOfTimeError
        settings = make_settings()
        gpu = own_gpu(folder) if share_gpus and settings.device == "cuda" else nullcontext()
        with gpu, progress(title):
            result = run_job(settings, job, registry).result
        say(f"{title}: {job_line(result)}")
        return goodness(result, "dev", result.metric)
    except (MisfitError, OutOfTimeError) as error:
        say(f"{title}: Skipped. {error}", "yellow")
        make_room(job)
        skipped = RunResult(folder=job.folder, name=job.name, parent_id=job.parent_id)
        write_record(replace(skipped, overrides=job.overrides, status="SKIPPED", error=str(error)))
    except Exception as error:
        cause = str(error) if isinstance(error, UserError) else traceback.format_exc()
        say(f"{title}: {redact(cause)}", "red")
        if not jobs_of(job.folder, job.parent_id):  # it failed before its run began
            with suppress(type(error)), recording(job, job.name or "job"):
                raise
    return -math.inf  # NaN would stop Optuna's search


def close_killed_jobs(base: Job, cluster_ids: Sequence[str]) -> None:
    """Once a launcher has seen all its jobs end, and these without a result."""
    assert base.sweep_folder
    if not cluster_ids:
        return
    jobs = jobs_of(base.sweep_folder, base.parent_id)
    stopped = [job for job in jobs if job.status in ("RUNNING", "KILLED")]
    for job in stopped:
        close_dead_job(job, Store.of(base.tracking))
    # One that never began has no folder, and would be missing from the leaderboard.
    for number in range(len(cluster_ids) - len(stopped)):
        folder, cause = base.sweep_folder / f"killed-{number}", "It was stopped before it began."
        never_began = RunResult(folder=folder, name="A job", parent_id=base.parent_id, error=cause)
        write_record(replace(never_began, status="KILLED"))
