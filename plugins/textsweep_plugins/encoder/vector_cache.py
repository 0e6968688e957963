"""Keeps each text's vector on disk, so that no split, fold or job computes one again."""

import hashlib
import sqlite3
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from textsweep_plugins.encoder.backend import Vectors

_TEXTS_PER_WRITE = 1_024  # a killed run loses at most this many vectors

Encode = Callable[[list[str]], Vectors]


def cached_vectors(
    path: Path, texts: Sequence[str], encode: Encode, variants: Sequence[str]
) -> Vectors:
    """Return the texts' vectors. A cache that cannot be used costs time, but does not stop a run.

    Args:
        path: The database.
        texts: The texts, which may repeat.
        encode: Computes the vectors of those that the database lacks.
        variants: For each text, whatever else its vector depends on.
    """
    keys = {
        text: hashlib.blake2b(f"{variant}:{text}".encode(errors="replace"), digest_size=16).digest()
        for text, variant in zip(texts, variants, strict=True)
    }
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{path}.lock").acquire()
    except OSError:
        return encode(list(texts))
    with lock:
        for _ in range(2):
            try:
                vectors = _read_and_fill(path, keys, encode)
            except sqlite3.OperationalError:  # it cannot be opened
                break
            except sqlite3.DatabaseError:  # it is damaged
                path.unlink()
            else:
                with suppress(OSError):
                    path.touch()  # the files that were used longest ago are deleted first
                return np.stack([np.frombuffer(vectors[text], np.float32) for text in texts])
    return encode(list(texts))


def _read_and_fill(path: Path, keys: dict[str, bytes], encode: Encode) -> dict[str, bytes]:
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector, checksum)")
        vectors, query = {}, "SELECT vector, checksum FROM vectors WHERE key = ?"
        for text, key in keys.items():
            row = database.execute(query, [key]).fetchone()
            if row and zlib.crc32(row[0]) == row[1]:
                vectors[text] = row[0]

        new = sorted(keys.keys() - vectors.keys(), key=lambda text: (len(text), text))
        for start in range(0, len(new), _TEXTS_PER_WRITE):
            part = new[start : start + _TEXTS_PER_WRITE]
            for text, vector in zip(part, encode(part), strict=True):
                vectors[text] = vector.tobytes()
            rows = ((keys[text], vectors[text], zlib.crc32(vectors[text])) for text in part)
            with suppress(sqlite3.OperationalError), database:  # read-only, or the disk is full
                database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
    return vectors
