"""A file lock, so that only one command at a time writes to a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from textsweep.records.layout import Layout
from textsweep.system.errors import UserError
from textsweep.system.full_disk import reporting_full_disk

_LOCK_FILE = ".owner.lock"


@contextmanager
def locked(folder: Path, layout: Layout) -> Iterator[None]:
    """Hold the folder's lock while the block runs, and create the folder if it does not exist.

    A folder that was created here is removed afterwards if it is still empty.

    Args:
        folder: The folder to lock.
        layout: Its kind, which gives the option that the error message tells the user to change.

    Raises:
        UserError: Another command holds the lock.
    """
    is_new, path = not folder.exists(), folder / _LOCK_FILE
    with reporting_full_disk(folder):
        folder.mkdir(parents=True, exist_ok=True)
        lock_file = path.open("ab")
    lock = FileLock(path, blocking=False)
    with lock_file:
        try:
            lock.acquire()
            # The previous owner deletes the lock file when it exits, and a lock on a deleted file
            # excludes nobody. So check that the file we opened is still the one at this path.
            holds_lock = os.path.samestat(os.fstat(lock_file.fileno()), path.stat())
        except (Timeout, FileNotFoundError):
            holds_lock = False
    if not holds_lock:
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
            with suppress(OSError):  # fails, as it should, if the folder is not empty
                folder.rmdir()
