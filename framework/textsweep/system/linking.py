"""Copies folders, using hard links for large files of network weights."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

NETWORK_SUFFIX = ".safetensors"


def copy_files(files: Iterable[Path], source: Path, target: Path) -> None:
    """Copy some files of `source` to `target`, hard-linking network weights where possible."""
    for file in files:
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        link_or_copy(str(file), str(copy))


def copy_as_links(source: Path, target: Path) -> None:
    """Copy a whole folder, with every file as a hard link where that is possible."""
    shutil.copytree(source, target, copy_function=partial(link_or_copy, suffix=""))


def link_or_copy(source: str, target: str, suffix: str = NETWORK_SUFFIX) -> None:
    """Hard-link a file whose name ends with `suffix` if possible, and otherwise copy it."""
    if source.endswith(suffix):
        with suppress(OSError):
            os.link(source, target)
            return
    shutil.copy2(source, target)
