"""`resume=true`: finds the run that has done a job already, or the checkpoint of one that began."""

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
    """Checkpoints are in the cache, because each command usually gets a new run folder."""
    path = cache_dir / CHECKPOINTS / key
    path.parent.mkdir(exist_ok=True)
    if not resume:
        remove(path)
    return path


def remember(cache_dir: Path, result: RunResult) -> None:
    """A run is whole without this pointer to it, so failing to write it stops nothing."""
    with suppress(OSError), atomic_path(cache_dir / JOBS / result.tags[Tag.KEY]) as draft:
        draft.write_bytes(os.fsencode(result.folder))


def reuse(cache_dir: Path, key: str, job: Job) -> RunResult | None:
    """Make the job's folder that of a finished run with the same key, if there is one."""
    places = [job.folder]
    if job.sweep_folder:
        places.append(job.sweep_folder / layout.EARLIER / key)
    with suppress(OSError):
        places.append(Path(os.fsdecode((cache_dir / JOBS / key).read_bytes())))
    places += [layout.published_path(place) for place in places]
    earlier = next(filter(None, (_finished(place, key) for place in places)), None)
    if earlier is None:
        return None
    if earlier.folder != job.folder:
        layout.clear_job_folder(job)
        write_record(RunResult(folder=job.folder, name=job.name))  # claims it, should we be killed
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


def _finished(folder: Path, key: str) -> RunResult | None:
    """One whose files somebody has edited no longer says what the job gave."""
    with suppress(UserError):
        result = read_record(folder)
        whole = all(
            (folder / name).exists()
            for name in (f"{layout.MODEL}/{MANIFEST}", *layout.RESULT_FILES)
        )
        if whole and result.status == "FINISHED" and result.tags.get(Tag.KEY) == key:
            return None if layout.RUN.ledger(folder).obstacles(layout.RUN.outputs) else result
    return None
