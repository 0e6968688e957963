"""`resume=true`: finds the run that has done a job already, or the checkpoint of one that began."""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from textsweep.atomic import atomic_path, remove
from textsweep.classifier.saved_model import MANIFEST
from textsweep.errors import UserError
from textsweep.records.result import (
    KEY_TAG,
    RUN_FILES,
    Job,
    RunResult,
    read_record,
    write_record,
)
from textsweep.tracking.upload import adopt


def checkpoint_path(cache_dir: Path, key: str, resume: bool) -> Path:
    """In the cache and not the run's folder, because each command gets a new one of those."""
    path = cache_dir / "checkpoints" / key
    if not resume:
        remove(path)
    return path


def remember(cache_dir: Path, result: RunResult) -> None:
    with atomic_path(cache_dir / "jobs" / result.tags[KEY_TAG]) as draft:
        draft.write_bytes(os.fsencode(result.folder))


def reuse(cache_dir: Path, key: str, job: Job) -> RunResult | None:
    """Make the job's folder that of a finished run with the same key, if there is one."""
    pointer = cache_dir / "jobs" / key
    places = [job.folder, *([Path(os.fsdecode(pointer.read_bytes()))] if pointer.exists() else [])]
    earlier = next(filter(None, (_finished(place, key) for place in places)), None)
    if earlier is None:
        return None
    if earlier.folder != job.folder:
        write_record(RunResult(folder=job.folder, name=job.name))  # claims it, should we be killed
        for name in ("model", *RUN_FILES):
            _copy(earlier.folder / name, job.folder / name)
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
    with suppress(UserError):
        result = read_record(folder)
        whole = all((folder / name).exists() for name in (f"model/{MANIFEST}", *RUN_FILES))
        if whole and result.status == "FINISHED" and result.tags.get(KEY_TAG) == key:
            return result
    return None


def _copy(source: Path, target: Path) -> None:
    with atomic_path(target) as draft:
        if source.is_dir():
            shutil.copytree(source, draft)
        else:
            shutil.copy(source, draft)
