"""Copies folders, using hard links for large files of network weights."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

NETWORK_SUFFIXES = (".safetensors", ".onnx", ".onnx.weights")


def network_files(folder: Path) -> list[Path]:
    """Return the files of network weights in a folder, at any depth."""
    return [file for file in folder.rglob("*") if file.name.endswith(NETWORK_SUFFIXES)]


def copy_files(files: Iterable[Path], source: Path, target: Path) -> None:
    """Copy some files of `source` to `target`, hard-linking network weights where possible."""
    for file in files:
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        link_or_copy(str(file), str(copy))


def copy_as_links(source: Path, target: Path) -> None:
    """Copy a whole folder, with every file as a hard link where that is possible."""
    shutil.copytree(source, target, copy_function=partial(link_or_copy, suffixes=("",)))


def link_or_copy(source: str, target: str, suffixes: tuple[str, ...] = NETWORK_SUFFIXES) -> None:
    """Hard-link a file whose name has one of `suffixes` if possible, and otherwise copy it."""
    if source.endswith(suffixes):
        with suppress(OSError):
            os.link(source, target)
            return
    shutil.copy2(source, target)
