"""Keeps the result of a stage on disk, so that no job repeats another's work."""

import os
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from textsweep.atomic import atomic_path
from textsweep.plugin.context import Context
from textsweep.runs.identity import fingerprint

T = TypeVar("T")


@dataclass(frozen=True)
class Cache:
    """Entries are pickles, so the folder must be one that only trusted people can write to."""

    folder: Path
    limit: float  # in bytes; at zero nothing is kept

    def get(self, stage: str, key: object, work: Callable[[Context], T], context: Context) -> T:
        """What `work` gives, with the notes and metrics that it reported when it ran."""
        if not self.limit:
            return work(context)
        path = self.folder / f"{stage}-{fingerprint(key)}.entry"
        self.folder.mkdir(parents=True, exist_ok=True)
        # Parallel jobs wait for the first, instead of all doing the same work.
        with FileLock(path.with_suffix(".lock")):
            if (entry := _read(path)) is None:
                own = replace(context, notes=[], metrics={})
                entry = work(own), own.notes, own.metrics
                context.notes.extend(own.notes)
                self._write(path, entry)
            else:
                for note in entry[1]:
                    context.note(note)
        context.metrics.update(entry[2])
        value: T = entry[0]
        return value

    def _write(self, path: Path, entry: object) -> None:
        # A plugin's object that has no pickle, or a full disk, costs time and not the run.
        with suppress(pickle.PicklingError, TypeError, AttributeError, OSError):
            data = pickle.dumps(entry, pickle.HIGHEST_PROTOCOL)
            with atomic_path(path) as draft, draft.open("wb") as file:
                file.writelines([_checksum(data), data])
            self._trim()

    def _trim(self) -> None:
        """Remove what was used longest ago, until the rest is within the limit."""
        entries = sorted(
            (-p.stat().st_mtime, p.stat().st_size, p) for p in self.folder.glob("*.entry")
        )
        total = 0
        for _, size, path in entries:
            if (total := total + size) > self.limit:
                path.unlink(missing_ok=True)


def _read(path: Path) -> Any:
    """None if it is absent, damaged, or made of classes that have changed."""
    with suppress(Exception), path.open("rb") as file:
        expected, data = file.read(4), file.read()
        os.utime(path)
        return pickle.loads(data) if _checksum(data) == expected else None
    return None


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
