"""Writing that leaves nothing half done."""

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

from textsweep.system.full_disk import writing_in
from textsweep.system.signals import uninterrupted

PARTIAL = ".partial-"  # begins the name of the folder that a draft is made in
_LOCK = ".writer.lock"  # in that folder; the system frees it however the writer ends
_ABANDONED_SECONDS = 3600


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Make a file or folder so that readers see the old one whole or the new one whole.

    What it replaces passes on its permissions, and a symbolic link is written through.

    Args:
        target: Where the file or folder is to be. Its parent is made if need be.

    Yields:
        A path that does not exist yet. What the block makes there replaces `target`, unless the
        block raises.

    Raises:
        UserError: If the disk is full. It is an OSError too, and names the folder.

    Example:
        >>> with atomic_path(folder / "words.json") as draft:
        ...     draft.write_text(json.dumps(words))
    """
    if target.exists() and not (target.is_file() or target.is_dir()):
        yield target  # a pipe or a device is written to, and must not be replaced
        return
    real = Path(os.path.realpath(target))
    with draft_folder(real.parent) as scratch:
        draft = scratch / target.name
        yield draft
        copy_permissions(real, draft)
        with uninterrupted():
            if real.is_dir() and draft.is_dir():
                real.rename(scratch / f"{target.name}.old")
            draft.replace(real)


def copy_permissions(old: Path, new: Path) -> None:
    """So that replacing a private file shows its content to nobody new."""
    if not old.exists() or old.is_dir() != new.is_dir():
        return
    before, now = old.stat(), new.stat()
    with suppress(OSError):  # some file systems keep none of these
        shutil.copystat(old, new)  # the mode and any access control list, but the times too
        os.utime(new)
    if (now.st_uid, now.st_gid) != (before.st_uid, before.st_gid):
        with suppress(OSError):
            os.chown(new, -1, before.st_gid)
            os.chown(new, before.st_uid, -1)  # only root may
    with suppress(OSError):
        mode = stat.S_IMODE(before.st_mode)
        if new.stat().st_gid != before.st_gid:  # the old group's rights are not another's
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

    A draft that this machine holds no lock on could be another machine's, or a user's own file.
    It goes only if the folder is `ours` and the draft is old.
    """
    for scratch in folder.glob(f"{PARTIAL}*"):
        with suppress(OSError):  # the lock is held, or the draft is another user's or has gone
            if (scratch / _marker()).exists():
                with FileLock(scratch / _LOCK, blocking=False):
                    remove(scratch)
            elif ours and time.time() - scratch.stat().st_mtime > _ABANDONED_SECONDS:
                remove(scratch)


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """A scratch folder within another, which is made if need be."""
    with writing_in(_outside_drafts(parent)):
        parent.mkdir(parents=True, exist_ok=True)
        remove_abandoned_drafts(parent)
        scratch = Path(tempfile.mkdtemp(prefix=PARTIAL, dir=parent))
    lock = FileLock(scratch / _LOCK)
    try:
        with suppress(OSError, NotImplementedError):  # without a lock, only its age can tell
            lock.acquire()
            (scratch / _marker()).touch()  # after the lock, or it would look abandoned
        with writing_in(_outside_drafts(parent)):  # which must look before the space is freed
            yield scratch
    finally:
        lock.release()
        shutil.rmtree(scratch, ignore_errors=True)


def _marker() -> str:
    return f".locked-on-{socket.gethostname()}"


def _outside_drafts(folder: Path) -> Path:
    """The folder that the user knows of, for one that may lie within a draft."""
    drafts = [place for place in (folder, *folder.parents) if place.name.startswith(PARTIAL)]
    return drafts[-1].parent if drafts else folder
