"""One command owns a folder at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from textsweep.records.layout import Layout
from textsweep.system.errors import UserError
from textsweep.system.full_disk import writing_in

_LOCK = ".owner.lock"


@contextmanager
def locked(folder: Path, layout: Layout) -> Iterator[None]:
    is_new, path = not folder.exists(), folder / _LOCK
    with writing_in(folder):
        folder.mkdir(parents=True, exist_ok=True)
        opened = path.open("ab")
    lock = FileLock(path, blocking=False)
    with opened:
        try:
            lock.acquire()
            # An owner deletes the file as it leaves, and a lock on a deleted file bars nobody.
            is_ours = os.path.samestat(os.fstat(opened.fileno()), path.stat())
        except (Timeout, FileNotFoundError):
            is_ours = False
    if not is_ours:
        lock.release()
        raise UserError(
            f"Another textsweep command is running in {folder}. Wait for it to end, or change "
            f"{layout.key}."
        )
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        lock.release()
        if is_new:
            with suppress(OSError):  # unless it has been written in
                folder.rmdir()
