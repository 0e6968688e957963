"""Keeps each network's weights on disk once, however many jobs of a sweep have saved them.

The copies are hard links, so each model folder is whole, and works alone when it is copied.
"""

import os
from contextlib import suppress
from pathlib import Path

from textsweep.system.atomic import atomic_path
from textsweep.system.linking import NETWORK_SUFFIX
from textsweep.system.written import checksum


def share_networks(model_folder: Path, pool: Path) -> None:
    """Link the model's networks to equal ones in the pool, or add them to it."""
    for network in model_folder.rglob(f"*{NETWORK_SUFFIX}"):
        with suppress(OSError):  # a file system without links keeps the copy
            # By its bytes and not its manifest, so that a damaged file is never passed on.
            pooled = pool / checksum(network)
            pool.mkdir(parents=True, exist_ok=True)
            try:
                os.link(network, pooled)
            except FileExistsError:
                _link_over(pooled, network)


def share_with_copy(folder: Path, copy: Path) -> None:
    """Link the networks in a fresh copy of a folder to the folder's own."""
    for network in folder.rglob(f"*{NETWORK_SUFFIX}"):
        with suppress(OSError):
            _link_over(network, copy / network.relative_to(folder))


def _link_over(source: Path, target: Path) -> None:
    if not source.samefile(target):
        with atomic_path(target) as draft:
            os.link(source, draft)
