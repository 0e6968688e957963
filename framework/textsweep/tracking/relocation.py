"""Keeps a local store working after its folder is moved or copied.

MLflow records where artifacts are as absolute addresses, and has no call that changes them.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from textsweep.system.signals import uninterrupted

ARTIFACTS = "mlartifacts"  # the folder beside the database

_ADDRESS_COLUMNS = (
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def follow_move(database: Path) -> None:
    """Point the store at the artifacts beside it, if they are the ones that it lists elsewhere."""
    beside = database.parent / ARTIFACTS
    # A store that is read-only, damaged or not yet whole is for MLflow to report.
    with suppress(sqlite3.Error), uninterrupted(), closing(sqlite3.connect(database)) as store:
        query = "SELECT DISTINCT artifact_location FROM experiments WHERE artifact_location LIKE ?"
        for (address,) in store.execute(query, [f"file:%/{ARTIFACTS}"]).fetchall():
            if address != beside.as_uri() and _came_along(store, address, beside):
                with store:
                    _rewrite(store, address, beside.as_uri())


def _came_along(store: sqlite3.Connection, address: str, beside: Path) -> bool:
    """Whether the folder beside the store has the files of a run that is listed at `address`."""
    query = "SELECT run_uuid FROM runs WHERE instr(artifact_uri, ?) = 1"
    runs = store.execute(query, [f"{address}/"]).fetchall()
    return any((beside / run_id).is_dir() for (run_id,) in runs)


def _rewrite(store: sqlite3.Connection, old: str, new: str) -> None:
    query = "UPDATE experiments SET artifact_location = ? WHERE artifact_location = ?"
    store.execute(query, [new, old])
    for table, column in _ADDRESS_COLUMNS:
        query = (
            f"UPDATE {table} SET {column} = ? || substr({column}, ?) WHERE instr({column}, ?) = 1"
        )
        store.execute(query, [new, len(old) + 1, f"{old}/"])
