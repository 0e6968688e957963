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
    """Update a store's artifact addresses if its artifacts have moved along with the database."""
    artifact_folder = database.parent / ARTIFACTS
    # If the store is read-only, damaged or incomplete, leave it to MLflow to report that.
    with suppress(sqlite3.Error), uninterrupted(), closing(sqlite3.connect(database)) as connection:
        query = "SELECT DISTINCT artifact_location FROM experiments WHERE artifact_location LIKE ?"
        for (address,) in connection.execute(query, [f"file:%/{ARTIFACTS}"]).fetchall():
            if address != artifact_folder.as_uri() and _artifacts_moved_too(
                connection, address, artifact_folder
            ):
                with connection:
                    _rewrite_addresses(connection, address, artifact_folder.as_uri())


def _artifacts_moved_too(
    connection: sqlite3.Connection, address: str, artifact_folder: Path
) -> bool:
    """Return whether `artifact_folder` has the files of a run that is listed under `address`."""
    query = "SELECT run_uuid FROM runs WHERE instr(artifact_uri, ?) = 1"
    runs = connection.execute(query, [f"{address}/"]).fetchall()
    return any((artifact_folder / run_id).is_dir() for (run_id,) in runs)


def _rewrite_addresses(connection: sqlite3.Connection, old: str, new: str) -> None:
    query = "UPDATE experiments SET artifact_location = ? WHERE artifact_location = ?"
    connection.execute(query, [new, old])
    for table, column in _ADDRESS_COLUMNS:
        query = (
            f"UPDATE {table} SET {column} = ? || substr({column}, ?) WHERE instr({column}, ?) = 1"
        )
        connection.execute(query, [new, len(old) + 1, f"{old}/"])
