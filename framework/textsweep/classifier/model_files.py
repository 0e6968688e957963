"""The files of a `model/` folder that the model's predictions depend on."""

import unicodedata
from collections.abc import Mapping
from pathlib import Path

from textsweep.system.ledger import checksum

MANIFEST = "classifier.json"
PARTS = ("embedder", "model", "abstention")  # the folders beside the manifest


def part_files(folder: Path) -> dict[str, Path]:
    """Return the files in the folders of `PARTS`, keyed by their paths relative to `folder`."""
    paths = (path for kind in PARTS for path in (folder / kind).rglob("*"))
    # A copy through macOS may spell an accent in a name differently.
    return {
        unicodedata.normalize("NFC", path.relative_to(folder).as_posix()): path
        for path in sorted(paths)
        if path.is_file()
    }


def check_files(folder: Path, checksums: Mapping[str, str]) -> None:
    """Raise a `ValueError` if a file is missing or does not match its checksum.

    Most readers would load corrupted weights without an error.
    """
    files = part_files(folder)
    for name, expected in checksums.items():
        if name not in files:
            raise ValueError(f"{name} is missing")
        if checksum(files[name]) != expected:
            raise ValueError(f"{name} has changed since it was saved")


def megabytes_in(folder: Path) -> float:
    """Return the total size of the files in a folder and its subfolders, in megabytes."""
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
