"""The files of a `model/` folder that its answers depend on."""

import unicodedata
from collections.abc import Mapping
from pathlib import Path

from textsweep.system.written import checksum

MANIFEST = "classifier.json"
PARTS = ("embedder", "model", "abstention")  # the folders beside it


def part_files(folder: Path) -> dict[str, Path]:
    """By their names within the folder."""
    found = (path for kind in PARTS for path in (folder / kind).rglob("*"))
    # A copy through macOS may spell an accent in a name differently.
    return {
        unicodedata.normalize("NFC", path.relative_to(folder).as_posix()): path
        for path in sorted(found)
        if path.is_file()
    }


def check_files(folder: Path, checksums: Mapping[str, str]) -> None:
    """Most readers take weights with changed bytes for good ones."""
    files = part_files(folder)
    for name, expected in checksums.items():
        if name not in files:
            raise ValueError(f"{name} is missing")
        if checksum(files[name]) != expected:
            raise ValueError(f"{name} has changed since it was saved")


def megabytes_in(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
