"""Keeps the result of a stage on disk, so that no job repeats another's work."""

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

_COMPANIONS = (".lock", "-journal")  # they belong to another file; the second is SQLite's
_MOST_BYTES_SHARED = 30e6
_LAST_READ: dict[str, Any] = {}  # by stage: which file, and its entry


@dataclass(frozen=True)
class Cache:
    """Entries are pickles, which can run code, so only the user's own private ones are read."""

    folder: Path
    limit: float  # in bytes; at zero nothing is kept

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
        """What `work` gives, with the notes, metrics and tags that it reported when it ran.

        `shared` says that nobody changes it, so the next job here may get the same object.
        Work that is done `afresh` replaces what is kept.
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
                own = replace(context, notes=[], metrics={}, tags={})
                entry = work(own), own.notes, own.metrics, own.tags
                context.notes.extend(own.notes)
                self._write(path, entry, context)
            else:
                for note in entry[1]:
                    context.note(note)
        context.metrics.update(entry[2])
        context.tags.update(entry[3])
        value: T = entry[0]
        return value

    def entries(self) -> Iterable[Path]:
        return self.folder.glob("*.entry")

    def has(self, stage: str, key: object) -> bool:
        return self._path(stage, key).exists()

    def _path(self, stage: str, key: object) -> Path:
        return self.folder / f"{stage}-{fingerprint(key)}.entry"

    def _write(self, path: Path, entry: object, context: Context) -> None:
        """An entry that cannot be kept costs time, and never the run."""
        try:
            data = pickle.dumps(entry, pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, TypeError, AttributeError):  # a plugin's own object
            return
        if len(data) > self.limit:
            return
        try:
            path.unlink(missing_ok=True)  # or it would pass on its permissions
            with atomic_path(path) as draft, draft.open("wb") as file:
                draft.chmod(0o600)
                file.writelines([_checksum(data), data])
        except OSError as error:
            note = f"The cache is not being kept. {error}"
            if isinstance(error, FullDiskError) and note not in context.notes:
                context.note(note)
        trim(self.entries(), self.limit)


def trim(files: Iterable[Path], limit: float) -> None:
    """Keep the files that were used last, as far as they fit within the limit together."""
    found = []
    for path in files:
        with suppress(OSError):  # another job may have just deleted it
            if path.is_file() and not path.is_symlink() and not path.name.endswith(_COMPANIONS):
                found.append((path.stat().st_mtime, path.stat().st_size, path))
    total = 0
    for _, size, path in sorted(found, reverse=True):
        if total + size <= limit:
            total += size
        else:
            with suppress(OSError), FileLock(f"{path}.lock", blocking=False):  # unless it is in use
                path.unlink()


def _read(path: Path, shared_as: str | None) -> Any:
    """None if it is absent, damaged, not private, or made of classes that have changed."""
    with suppress(Exception), path.open("rb") as file:
        if not _is_private(os.fstat(file.fileno())):
            return None
        expected, data = file.read(4), file.read()
        with suppress(OSError):
            os.utime(path)
        if _checksum(data) != expected:
            return None
        if shared_as is None or len(data) > _MOST_BYTES_SHARED:
            return pickle.loads(data)
        if _LAST_READ.get(shared_as, [None])[0] != (path, expected):
            _LAST_READ[shared_as] = (path, expected), pickle.loads(data)
        return _LAST_READ[shared_as][1]
    return None


def is_the_users(status: os.stat_result) -> bool:
    return sys.platform == "win32" or status.st_uid == os.geteuid()


def _is_private(status: os.stat_result) -> bool:
    """Whether only this user can have written it. On Windows, a profile's access list says so."""
    others_may_write = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and sys.platform != "win32"
    return is_the_users(status) and not others_may_write


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
