"""Keeps each network's weights on disk once, however many jobs of a sweep have saved them.

The copies are hard links, so each model folder is complete, and still works when copied elsewhere.
"""

import os
from contextlib import suppress
from pathlib import Path

from textsweep.system.atomic import atomic_path
from textsweep.system.ledger import checksum
from textsweep.system.linking import network_files


def share_networks(model_folder: Path, pool: Path) -> None:
    """Replace a model's weight files with hard links to identical files in the `pool` folder.

    A file that the pool does not have yet is added to it, under its checksum.
    """
    for network in network_files(model_folder):
        with suppress(OSError):  # on a file system without hard links, the copy stays
            # Identify the file by its bytes and not by its manifest, so that a damaged file never
            # replaces a good one.
            pooled = pool / checksum(network)
            pool.mkdir(parents=True, exist_ok=True)
            try:
                os.link(network, pooled)
            except FileExistsError:
                _replace_with_link(pooled, network)


def share_with_copy(folder: Path, copy: Path) -> None:
    """Replace the weight files in a fresh copy of a folder with hard links to the originals."""
    for network in network_files(folder):
        with suppress(OSError):
            _replace_with_link(network, copy / network.relative_to(folder))


def _replace_with_link(source: Path, target: Path) -> None:
    if not source.samefile(target):
        with atomic_path(target) as draft:
            os.link(source, draft)
