"""Moves a whole rerun into the place of the earlier result.

The folder itself cannot be swapped, since it may hold the user's files, or be the current one. So
the old record goes first and the new one comes last, and a journal lets the next command finish
a move that was cut short.
"""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from textsweep.atomic import atomic_path, copy_permissions, remove
from textsweep.records.layout import RERUN
from textsweep.records.result import RECORD, SWEEP_RECORD
from textsweep.signals import stopping_on_sigterm, uninterrupted

_JOURNAL = ".replaces.json"  # in the rerun's folder: the paths that are still to be deleted


def replace_result(home: Path, old: Sequence[Path]) -> None:
    """Delete these paths of `home`, and move in everything from its rerun."""
    for path in old:
        if (home / RERUN / path).exists():
            copy_permissions(home / path, home / RERUN / path)
    with stopping_on_sigterm(), uninterrupted():
        _write_journal(home, old)
        finish_replacing(home)


def is_under_way(home: Path) -> bool:
    return (home / RERUN / _JOURNAL).exists()


def finish_replacing(home: Path) -> None:
    if not is_under_way(home):
        return
    journal = home / RERUN / _JOURNAL
    if old := json.loads(journal.read_bytes()):
        delete(home, map(Path, old))
        _write_journal(home, [])
    move_into(home / RERUN, home)
    journal.unlink()


def delete(folder: Path, paths: Iterable[Path]) -> None:
    """Delete these paths within a folder, and the job folders that are then empty."""
    for path in paths:
        if path.is_absolute() or ".." in path.parts:  # a journal may come from anywhere
            continue
        remove(folder / path)
        if path.parent != Path():
            with suppress(OSError):
                (folder / path.parent).rmdir()


def move_into(source: Path, target: Path) -> None:
    """Move every entry of a folder into another, merging the folders that both have."""
    names = [path.name for path in source.iterdir()]
    for name in sorted(names, key=lambda name: name in (RECORD, SWEEP_RECORD)):
        if name == _JOURNAL:
            continue
        if (source / name).is_dir() and (target / name).is_dir():
            move_into(source / name, target / name)
            (source / name).rmdir()
        else:
            (source / name).replace(target / name)


def _write_journal(home: Path, paths: Sequence[Path]) -> None:
    with atomic_path(home / RERUN / _JOURNAL) as draft:
        draft.write_text(json.dumps(list(map(str, paths))), encoding="utf-8")
