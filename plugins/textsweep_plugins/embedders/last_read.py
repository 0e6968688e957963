"""Lets the members of an ensemble that hold the same encoder read a batch of texts once."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from weakref import WeakValueDictionary

from textsweep_plugins.embedders.text_cache import Vectors


class LastRead:
    _last: tuple[list[str], Vectors] | None = None

    def vectors(self, texts: Sequence[str], work: Callable[[list[str]], Vectors]) -> Vectors:
        last = self._last  # another thread may replace it
        if last is None or last[0] != list(texts):
            last = self._last = list(texts), work(list(texts))
        return last[1].copy()


_IN_USE: WeakValueDictionary[Hashable, LastRead] = WeakValueDictionary()


def shared_by(network: Path, reading: Hashable) -> LastRead:
    """One for all embedders that read in this way with these files. It goes with the last."""
    digests = []
    for path in sorted(filter(Path.is_file, network.rglob("*"))):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return _IN_USE.setdefault((reading, *digests), LastRead())
