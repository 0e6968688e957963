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

from textsweep.records.layout import EVALUATION, SWEEP, published_path
from textsweep.records.result import RECORD, RunResult, Tag, read_record, write_record
from textsweep.system.errors import UserError
from textsweep.system.quoting import command_line
from textsweep.system.terminal import say
from textsweep.tracking.searching import find_runs
from textsweep.tracking.store import Store
from textsweep.tracking.texts import redacted_for_tracking

_KILLED_MESSAGE = (
    "The process ended without closing the run, as happens after SIGKILL or when memory runs out."
)


@contextmanager
def liveness_lock(folder: Path) -> Iterator[dict[str, str]]:
    """Hold a lock in a run's folder, and yield the tags by which other processes can test it."""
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
    client, killed_count = store.client(), 0
    with suppress(UserError), store.reporting():  # the command itself reports a failing store
        query = f"attributes.status = 'RUNNING' and tags.`process.host` = '{socket.gethostname()}'"
        for run in find_runs(client, query):
            # Read the status again after testing the lock, which a normal ending also frees.
            run_id = run.info.run_id
            if _is_dead(run.data.tags) and client.get_run(run_id).info.status == "RUNNING":
                lock, final_folder = (
                    Path(run.data.tags["process.lock"]),
                    Path(run.data.tags["folder"]),
                )
                record = _close_folder(lock.parent, run_id) or _close_folder(final_folder, run_id)
                _close_run(client, run_id, record)
                killed_count += not record or record.status == "KILLED"
    if killed_count:
        say(f"Runs whose process had died, now marked KILLED: {killed_count}.")


def _is_dead(tags: Mapping[str, str]) -> bool:
    """Return whether a run was started on this machine and its lock is no longer held."""
    lock = Path(tags.get("process.lock", ""))
    if tags.get("process.host") != socket.gethostname() or not lock.name.startswith(".running-"):
        return False
    try:
        if lock.exists():
            with FileLock(lock, blocking=False):
                lock.unlink(missing_ok=True)
    except (Timeout, OSError):  # the process is alive, or the lock is another user's
        return False
    return True


def close_dead_job(job: RunResult, store: Store) -> None:
    """Close a job that its launcher knows to have died, on whichever machine it ran."""
    record = _close_folder(job.folder, job.run_id)
    for lock in job.folder.glob(".running-*"):
        lock.unlink(missing_ok=True)
    with suppress(UserError), store.reporting():
        if job.run_id:
            _close_run(store.client(), job.run_id, record)


def _close_folder(folder: Path, run_id: str) -> RunResult | None:
    """Return the run's record in a folder, if any, after changing RUNNING to KILLED in it.

    Any other status is kept: the run may have finished while the server was unreachable.
    """
    for name in (RECORD, SWEEP.record, EVALUATION.record):
        with suppress(UserError, OSError):
            if (result := read_record(folder, name)).run_id == run_id:
                if result.status == "RUNNING":
                    write_record(
                        result := replace(result, status="KILLED", error=_KILLED_MESSAGE), name
                    )
                return result
    return None


def _close_run(client: Any, run_id: str, record: RunResult | None) -> None:
    """Terminate the MLflow run with the status in its record, or as KILLED without a record."""
    if record and record.status == "FINISHED":
        client.set_tag(
            run_id, Tag.MISSING, f"To upload the missing files: {upload_command(record)}"
        )
    else:
        client.set_tag(
            run_id, "error", (record and redacted_for_tracking(record).error) or _KILLED_MESSAGE
        )
    client.set_terminated(run_id, mlflow_status(record) if record else "KILLED")


def mlflow_status(result: RunResult) -> str:
    """Return the MLflow status with which to terminate a run that has this result."""
    statuses = {"TRIED": "FINISHED", "FINISHED": "FINISHED", "FAILED": "FAILED"}
    return statuses.get(result.status, "KILLED")


def upload_command(result: RunResult) -> str:
    """Return the shell command that uploads a run's folder to MLflow."""
    return command_line(["textsweep", "upload", str(published_path(result.folder))])
