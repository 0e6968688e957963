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

from filelock import FileLock, Timeout

from textsweep.errors import UserError
from textsweep.records.result import RECORD, SWEEP_RECORD, read_record, write_record
from textsweep.terminal import say
from textsweep.tracking.store import Store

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
        experiments = [found.experiment_id for found in client.search_experiments()]
        for run in client.search_runs(experiments, "attributes.status = 'RUNNING'"):
            # Read again after the lock: a run that has just ended well has freed it too.
            run_id = run.info.run_id
            if _is_dead(run.data.tags) and client.get_run(run_id).info.status == "RUNNING":
                client.set_tag(run_id, "error", _CAUSE)
                client.set_terminated(run_id, "KILLED")
                _mark_folder(Path(run.data.tags["process.lock"]), run_id)
                closed += 1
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


def _mark_folder(lock: Path, run_id: str) -> None:
    for name in (RECORD, SWEEP_RECORD):
        with suppress(UserError, OSError):
            result = read_record(lock.parent, name)
            if result.run_id == run_id and result.status == "RUNNING":
                write_record(replace(result, status="KILLED", error=_CAUSE), name)
