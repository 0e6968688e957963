"""Writes files and folders atomically, so that a failure leaves nothing half written."""

import os
import shutil
import socket
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from textsweep.system.full_disk import reporting_full_disk
from textsweep.system.signals import uninterrupted

PARTIAL = ".partial-"  # the prefix of a scratch folder, in which a draft is written
_LOCK = ".writer.lock"  # in the scratch folder; released however the writer ends
_ABANDONED_SECONDS = 3600


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Write a file or folder so that readers see either the whole old one or the whole new one.

    The new file keeps the permissions of the file that it replaces. If `target` is a symbolic link,
    the file that the link points to is replaced.

    Args:
        target: The path of the file or folder. Its parent folder is created if needed.

    Yields:
        A temporary path that does not exist yet. Whatever the block writes there replaces `target`,
        unless the block raises an exception.

    Raises:
        UserError: If the disk is full. The error is also an OSError, and names the folder.

    Example:
        >>> with atomic_path(folder / "words.json") as draft:
        ...     draft.write_text(json.dumps(words))
    """
    if target.exists() and not (target.is_file() or target.is_dir()):
        yield target  # a pipe or a device is written to, and must not be replaced
        return
    resolved = Path(os.path.realpath(target))
    with draft_folder(resolved.parent) as scratch:
        draft = scratch / target.name
        yield draft
        copy_permissions(resolved, draft)
        with uninterrupted():
            if resolved.is_dir() and draft.is_dir():
                resolved.rename(scratch / f"{target.name}.old")
            draft.replace(resolved)


def copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the permissions and owner of `old`, so that a private file stays private."""
    if not old.exists() or old.is_dir() != new.is_dir():
        return
    old_stat, new_stat = old.stat(), new.stat()
    with suppress(OSError):  # some file systems do not store this metadata
        shutil.copystat(old, new)  # copies the mode and any ACL, but also the times
        os.utime(new)
    if (new_stat.st_uid, new_stat.st_gid) != (old_stat.st_uid, old_stat.st_gid):
        with suppress(OSError):
            os.chown(new, -1, old_stat.st_gid)
            os.chown(new, old_stat.st_uid, -1)  # only root may change the owner
    with suppress(OSError):
        mode = stat.S_IMODE(old_stat.st_mode)
        if new.stat().st_gid != old_stat.st_gid:  # do not grant the old group's rights to another
            mode &= ~stat.S_IRWXG
        new.chmod(mode | stat.S_IRWXU if new.is_dir() else mode)


def remove(path: Path) -> None:
    """Delete a file, a link or a whole folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_abandoned_drafts(folder: Path, *, ours: bool = False) -> None:
    """Delete the drafts that killed writers have left in a folder.

    A draft that was locked on this machine is deleted once its lock is free. Any other could be
    another machine's draft or a user's file, so it is deleted only if it is old and `ours` says
    that textsweep owns the folder.
    """
    for scratch in folder.glob(f"{PARTIAL}*"):
        with suppress(OSError):  # the lock is held, or the draft is another user's or has gone
            if (scratch / _host_marker_name()).exists():
                with FileLock(scratch / _LOCK, blocking=False):
                    remove(scratch)
            elif ours and time.time() - scratch.stat().st_mtime > _ABANDONED_SECONDS:
                remove(scratch)


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Yield a locked scratch folder inside `parent`, which is created if needed.

    The scratch folder is deleted when the block ends.
    """
    with reporting_full_disk(_outside_drafts(parent)):
        parent.mkdir(parents=True, exist_ok=True)
        remove_abandoned_drafts(parent)
        scratch = Path(tempfile.mkdtemp(prefix=PARTIAL, dir=parent))
    lock = FileLock(scratch / _LOCK)
    try:
        # Without a lock, only the draft's age can show that it is abandoned.
        with suppress(OSError, NotImplementedError):
            lock.acquire()
            # Mark the draft only after locking it, or it would look abandoned.
            (scratch / _host_marker_name()).touch()
        with reporting_full_disk(
            _outside_drafts(parent)
        ):  # checks the disk before cleanup frees space
            yield scratch
    finally:
        lock.release()
        shutil.rmtree(scratch, ignore_errors=True)


def _host_marker_name() -> str:
    """Return the name of the file which says that a process on this machine locked a draft."""
    return f".locked-on-{socket.gethostname()}"


def _outside_drafts(folder: Path) -> Path:
    """Return the folder, or the parent of the outermost draft that it lies in, for messages."""
    drafts = [path for path in (folder, *folder.parents) if path.name.startswith(PARTIAL)]
    return drafts[-1].parent if drafts else folder
