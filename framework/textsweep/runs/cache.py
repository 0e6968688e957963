"""Stores the result of a stage on disk, so that no job repeats another job's work."""

import os
import pickle
import stat
import sys
import zlib
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from textsweep.plugin.context import Context
from textsweep.runs.identity import fingerprint
from textsweep.system.atomic import atomic_path
from textsweep.system.full_disk import FullDiskError

T = TypeVar("T")

# Files with these endings belong to another file: its lock, or its SQLite journal.
_COMPANION_SUFFIXES = (".lock", "-journal")
_MAX_SHARED_BYTES = 30e6
# For each stage, the shared entry that was read last, as ((path, checksum), entry).
_LAST_READ: dict[str, Any] = {}


@dataclass(frozen=True)
class Cache:
    """A folder of stage results.

    Entries are pickles, which can run code when they are loaded. So an entry is read only if the
    current user owns it and nobody else can write to it.

    Attributes:
        folder: Where the entries are stored.
        limit: The maximum total size of the entries, in bytes. Zero turns the cache off.
    """

    folder: Path
    limit: float

    def get(
        self,
        stage: str,
        key: object,
        work: Callable[[Context], T],
        context: Context,
        *,
        shared: bool = False,
        afresh: bool = False,
    ) -> T:
        """Return the result of `work`, from the cache if it is there.

        Args:
            stage: The name of the stage, which starts the entry's file name.
            key: Everything that the result depends on. See `fingerprint`.
            work: Computes the result.
            context: Receives the notes, metrics and tags that `work` reported when it ran.
            shared: Whether the result is never modified, so that the next job in this process may
                be given the same object.
            afresh: Whether to run `work` even if there is an entry, and replace that entry.
        """
        if not self.limit:
            return work(context)
        path = self._path(stage, key)
        with ExitStack() as stack:
            # Parallel jobs wait for the first, instead of all doing the same work.
            with suppress(OSError):
                self.folder.mkdir(0o700, parents=True, exist_ok=True)
                stack.enter_context(FileLock(f"{path}.lock"))
            if afresh or (entry := _read(path, stage if shared else None)) is None:
                work_context = replace(context, notes=[], metrics={}, tags={})
                entry = (
                    work(work_context),
                    work_context.notes,
                    work_context.metrics,
                    work_context.tags,
                )
                context.notes.extend(work_context.notes)
                self._write(path, entry, context)
            else:
                for note in entry[1]:
                    context.note(note)
        context.metrics.update(entry[2])
        context.tags.update(entry[3])
        value: T = entry[0]
        return value

    def entries(self) -> Iterable[Path]:
        """Return the paths of all the entries."""
        return self.folder.glob("*.entry")

    def has(self, stage: str, key: object) -> bool:
        """Return whether an entry exists for this stage and key."""
        return self._path(stage, key).exists()

    def _path(self, stage: str, key: object) -> Path:
        return self.folder / f"{stage}-{fingerprint(key)}.entry"

    def _write(self, path: Path, entry: object, context: Context) -> None:
        """Store an entry if possible. A failure only costs time, so it never stops the run."""
        try:
            data = pickle.dumps(entry, pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, TypeError, AttributeError):  # a plugin's unpicklable object
            return
        if len(data) > self.limit:
            return
        try:
            path.unlink(missing_ok=True)  # or the new file would inherit its permissions
            with atomic_path(path) as draft, draft.open("wb") as file:
                draft.chmod(0o600)
                file.writelines([_checksum(data), data])
        except OSError as error:
            note = f"Results cannot be saved to the cache. {error}"
            if isinstance(error, FullDiskError) and note not in context.notes:
                context.note(note)
        trim(self.entries(), self.limit)


def trim(files: Iterable[Path], limit: float) -> None:
    """Delete files so that the rest fit within `limit` bytes, preferring recently used ones."""
    candidates = []
    for path in files:
        with suppress(OSError):  # another job may have just deleted it
            if (
                path.is_file()
                and not path.is_symlink()
                and not path.name.endswith(_COMPANION_SUFFIXES)
            ):
                candidates.append((path.stat().st_mtime, path.stat().st_size, path))
    total = 0
    for _, size, path in sorted(candidates, reverse=True):
        if total + size <= limit:
            total += size
        else:
            with suppress(OSError), FileLock(f"{path}.lock", blocking=False):  # unless it is in use
                path.unlink()


def _read(path: Path, shared_as: str | None) -> Any:
    """Return an entry, or None if it is absent, damaged, not private, or of changed classes.

    If `shared_as` names a stage, a small entry also stays in memory for the next call.
    """
    with suppress(Exception), path.open("rb") as file:
        if not _is_private(os.fstat(file.fileno())):
            return None
        checksum, data = file.read(4), file.read()
        with suppress(OSError):
            os.utime(path)
        if _checksum(data) != checksum:
            return None
        if shared_as is None or len(data) > _MAX_SHARED_BYTES:
            return pickle.loads(data)
        if _LAST_READ.get(shared_as, [None])[0] != (path, checksum):
            _LAST_READ[shared_as] = (path, checksum), pickle.loads(data)
        return _LAST_READ[shared_as][1]
    return None


def is_owned_by_user(status: os.stat_result) -> bool:
    """Return whether the current user owns the file. On Windows, this is assumed."""
    return sys.platform == "win32" or status.st_uid == os.geteuid()


def _is_private(status: os.stat_result) -> bool:
    """Return whether only the current user can have written the file.

    On Windows, the access list of the user's profile is trusted to ensure that.
    """
    others_may_write = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and sys.platform != "win32"
    return is_owned_by_user(status) and not others_may_write


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
