"""The `resume` option: finds a finished run of the same job, or an unfinished one's checkpoint."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from textsweep.classifier.model_files import MANIFEST
from textsweep.records import layout
from textsweep.records.job import Job
from textsweep.records.result import RunResult, Tag, read_record, write_record
from textsweep.records.shared_weights import share_networks
from textsweep.runs.cache_folder import CHECKPOINTS, JOBS
from textsweep.system.atomic import atomic_path, remove
from textsweep.system.errors import UserError
from textsweep.system.linking import copy_files
from textsweep.tracking.uploading import adopt


def checkpoint_path(cache_dir: Path, key: str, resume: bool) -> Path:
    """Return the path of a job's checkpoint. Unless `resume`, delete any that is there.

    Checkpoints are in the cache, because each command usually gets a new run folder.
    """
    path = cache_dir / CHECKPOINTS / key
    path.parent.mkdir(exist_ok=True)
    if not resume:
        remove(path)
    return path


def remember(cache_dir: Path, result: RunResult) -> None:
    """Store the run's folder in the cache under its job key, so that `reuse` can find it.

    A run is complete without this pointer, so a failure to write it is ignored.
    """
    with suppress(OSError), atomic_path(cache_dir / JOBS / result.tags[Tag.KEY]) as draft:
        draft.write_bytes(os.fsencode(result.folder))


def reuse(cache_dir: Path, key: str, job: Job) -> RunResult | None:
    """Fill the job's folder from a finished run with the same key.

    Returns:
        That run's result as the result of this job, or None if there is no such run.
    """
    folders = [job.folder]
    if job.sweep_folder:
        folders.append(job.sweep_folder / layout.EARLIER / key)
    with suppress(OSError):
        folders.append(Path(os.fsdecode((cache_dir / JOBS / key).read_bytes())))
    folders += [layout.published_path(folder) for folder in folders]
    earlier = next(filter(None, (_reusable_result(folder, key) for folder in folders)), None)
    if earlier is None:
        return None
    if earlier.folder != job.folder:
        layout.clear_job_folder(job)
        # Claim the folder first, in case this process is killed while it copies.
        write_record(RunResult(folder=job.folder, name=job.name))
        with layout.RUN.ledger(job.folder).adding() as draft:
            copy_files(
                layout.RUN.ledger(earlier.folder).unchanged(layout.RUN.outputs),
                earlier.folder,
                draft,
            )
    if job.sweep_folder:
        share_networks(job.folder / layout.MODEL, job.sweep_folder / layout.SHARED)
    result = replace(
        earlier,
        folder=job.folder,
        name=job.name or earlier.name,
        overrides=job.overrides,
        parent_id=job.parent_id,
    )
    result = adopt(result, job.tracking)
    write_record(result)
    remember(cache_dir, result)
    return result


def _reusable_result(folder: Path, key: str) -> RunResult | None:
    """Return the record of the folder's run, if it has this key and is finished and unedited.

    Files that somebody has edited no longer show what the job produced.
    """
    with suppress(UserError):
        result = read_record(folder)
        is_complete = all(
            (folder / name).exists()
            for name in (f"{layout.MODEL}/{MANIFEST}", *layout.RESULT_FILES)
        )
        if is_complete and result.status == "FINISHED" and result.tags.get(Tag.KEY) == key:
            return None if layout.RUN.ledger(folder).obstacles(layout.RUN.outputs) else result
    return None
