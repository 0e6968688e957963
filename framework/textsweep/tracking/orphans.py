"""Closes runs whose process died without closing them, as after SIGKILL.

A live run holds a lock on a file in its folder. The system frees that lock however the process
ends, and unlike a process id it is never reused.
"""

import socket
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from textsweep.records.layout import EVALUATION, SWEEP, final_place
from textsweep.records.result import RECORD, RunResult, Tag, read_record, write_record
from textsweep.system.errors import UserError
from textsweep.system.quoting import command_line
from textsweep.system.terminal import say
from textsweep.tracking.searching import find_runs
from textsweep.tracking.store import Store
from textsweep.tracking.texts import as_tracked

_CAUSE = "Its process ended without closing the run, as after SIGKILL or when memory runs out."


@contextmanager
def liveness_lock(folder: Path) -> Iterator[dict[str, str]]:
    """Yield the tags that let another process tell whether this one is alive."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f".running-{uuid.uuid4().hex[:12]}"
    try:
        with FileLock(path):
            yield {"process.host": socket.gethostname(), "process.lock": str(path)}
    finally:
        path.unlink(missing_ok=True)


def close_orphans(store: Store) -> None:
    """Mark this machine's dead runs KILLED. Another machine's locks cannot be trusted."""
    if store.database and not store.database.exists():
        return
    client, closed = store.client(), 0
    with suppress(UserError), store.reporting():  # the command's own use of it will say why
        query = f"attributes.status = 'RUNNING' and tags.`process.host` = '{socket.gethostname()}'"
        for run in find_runs(client, query):
            # Read again after the lock: a run that has just ended well has freed it too.
            run_id = run.info.run_id
            if _is_dead(run.data.tags) and client.get_run(run_id).info.status == "RUNNING":
                lock, final = Path(run.data.tags["process.lock"]), Path(run.data.tags["folder"])
                ended = _close_folder(lock.parent, run_id) or _close_folder(final, run_id)
                _close_run(client, run_id, ended)
                closed += not ended or ended.status == "KILLED"
    if closed:
        say(f"Runs whose process had died, now marked KILLED: {closed}.")


def _is_dead(tags: Mapping[str, str]) -> bool:
    lock = Path(tags.get("process.lock", ""))
    if tags.get("process.host") != socket.gethostname() or not lock.name.startswith(".running-"):
        return False
    try:
        if lock.exists():
            with FileLock(lock, blocking=False):
                lock.unlink(missing_ok=True)
    except (Timeout, OSError):  # alive, or another user's
        return False
    return True


def close_dead_job(job: RunResult, store: Store) -> None:
    """For one that its launcher knows to be gone, on whichever machine it ran."""
    ended = _close_folder(job.folder, job.run_id)
    for lock in job.folder.glob(".running-*"):
        lock.unlink(missing_ok=True)
    with suppress(UserError), store.reporting():
        if job.run_id:
            _close_run(store.client(), job.run_id, ended)


def _close_folder(folder: Path, run_id: str) -> RunResult | None:
    """Its record, if that is there. The run may have ended well while the server was away."""
    for name in (RECORD, SWEEP.record, EVALUATION.record):
        with suppress(UserError, OSError):
            if (result := read_record(folder, name)).run_id == run_id:
                if result.status == "RUNNING":
                    write_record(result := replace(result, status="KILLED", error=_CAUSE), name)
                return result
    return None


def _close_run(client: Any, run_id: str, ended: RunResult | None) -> None:
    if ended and ended.status == "FINISHED":
        client.set_tag(run_id, Tag.MISSING, f"To send the rest: {upload_command(ended)}")
    else:
        client.set_tag(run_id, "error", (ended and as_tracked(ended).error) or _CAUSE)
    client.set_terminated(run_id, mlflow_status(ended) if ended else "KILLED")


def mlflow_status(result: RunResult) -> str:
    statuses = {"TRIED": "FINISHED", "FINISHED": "FINISHED", "FAILED": "FAILED"}
    return statuses.get(result.status, "KILLED")


def upload_command(result: RunResult) -> str:
    return command_line(["textsweep", "upload", str(final_place(result.folder))])
