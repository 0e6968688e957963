"""Keeps each text's vector on disk, so that no split, fold or job works one out again."""

import hashlib
import sqlite3
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

_STEP = 1_024  # texts between two writes, which is all that a killed run loses


def cached_vectors(
    path: Path, texts: Sequence[str], work: Callable[[list[str]], Vectors], ways: Sequence[str]
) -> Vectors:
    """`ways` says how each is read. A cache that cannot be used costs time, and not the run."""
    keys = {
        text: hashlib.blake2b(f"{way}:{text}".encode(errors="replace"), digest_size=16).digest()
        for text, way in zip(texts, ways, strict=True)
    }
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{path}.lock").acquire()
    except OSError:
        return work(list(texts))
    with lock:
        for _ in range(2):
            try:
                vector_bytes = _through(path, keys, work)
            except sqlite3.OperationalError:  # it cannot be opened
                break
            except sqlite3.DatabaseError:  # it is damaged
                path.unlink()
            else:
                with suppress(OSError):
                    path.touch()  # the files that were used longest ago are deleted first
                return np.stack([np.frombuffer(vector_bytes[text], np.float32) for text in texts])
    return work(list(texts))


def _through(
    path: Path, keys: dict[str, bytes], work: Callable[[list[str]], Vectors]
) -> dict[str, bytes]:
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector, checksum)")
        vector_bytes, query = {}, "SELECT vector, checksum FROM vectors WHERE key = ?"
        for text, key in keys.items():
            row = database.execute(query, [key]).fetchone()
            if row and zlib.crc32(row[0]) == row[1]:
                vector_bytes[text] = row[0]
        new = sorted(keys.keys() - vector_bytes.keys(), key=lambda text: (len(text), text))
        for part in (new[at : at + _STEP] for at in range(0, len(new), _STEP)):
            vector_bytes |= {
                text: vector.tobytes() for text, vector in zip(part, work(part), strict=True)
            }
            rows = (
                (keys[text], vector_bytes[text], zlib.crc32(vector_bytes[text])) for text in part
            )
            with suppress(sqlite3.OperationalError), database:  # read-only, or the disk is full
                database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
    return vector_bytes
