"""`TextEncoder`: from texts of any length to vectors, through a frozen encoder."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from textsweep import UserError
from textsweep_plugins.encoder.backend import Backend, Vectors, unit_length
from textsweep_plugins.encoder.reader import Reader
from textsweep_plugins.encoder.vector_cache import cached_vectors

# Under layers=auto, as shares of the depth. The last layer's first token goes with them.
_AUTO_DEPTHS = (1 / 3, 1 / 2, 2 / 3, 5 / 6, 1)
_MAX_LENGTHS_KEPT = 300_000

# Whether a text is longer than some number of tokens. Every fold asks this of the same texts.
_IS_LONGER: dict[int, bool] = {}


@dataclass
class TextEncoder:
    """A frozen encoder, and the way in which one model reads texts with it.

    Attributes:
        backend: Runs the network.
        reader: Has the prefix, the limit on tokens and the number of windows.
        states: The pooled states that make up a vector, as `Backend.read` numbers them.
        cache: In training, a path that only this encoder in this precision has. The names of its
            databases of vectors begin with it.
    """

    backend: Backend
    reader: Reader
    states: Sequence[int] = ()
    cache: Path | None = None
    _last_batch: tuple[list[str], Vectors] | None = field(default=None, repr=False)

    def vectors(self, texts: Sequence[str]) -> Vectors:
        """Return the texts' vectors as (texts, parts, width). Each part has unit length."""
        texts = [self._tidy(text) for text in texts]
        if not texts:
            return self.vectors([""])[:0]
        flat = self._through_cache(texts, self.cache) if self.cache else self._remembering(texts)
        return flat.reshape(len(texts), max(1, len(self.states)), -1)

    def are_longer(self, texts: Sequence[str], tokens: int) -> list[bool]:
        """Return whether each text has more than this many tokens."""
        texts = [self._tidy(text) for text in texts]
        if self.cache is None:
            return self.reader.are_longer(texts, tokens)
        if len(_IS_LONGER) > _MAX_LENGTHS_KEPT:
            _IS_LONGER.clear()
        keys = [hash((self.cache.name, text, tokens)) for text in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in _IS_LONGER}
        _IS_LONGER.update(zip(new, self.reader.are_longer([*new.values()], tokens), strict=True))
        return [_IS_LONGER[key] for key in keys]

    def _through_cache(self, texts: list[str], cache: Path) -> Vectors:
        reader = self.reader
        way_of_reading = json.dumps([reader.prefix, list(self.states)]).encode()
        path = cache.with_name(f"{cache.name}-{hashlib.sha256(way_of_reading).hexdigest()[:16]}.db")
        # A text that fits in one window has the same vector under any limit.
        limit = f"{reader.max_tokens} {reader.windows}"
        variants = [limit if cut else "" for cut in self.are_longer(texts, reader.window_size)]
        return cached_vectors(path, texts, self._encode, variants)

    def _remembering(self, texts: list[str]) -> Vectors:
        """Keep the last batch, so that an ensemble's members with this encoder read it once."""
        last_batch = self._last_batch  # another thread may replace it
        if last_batch is None or last_batch[0] != texts:
            last_batch = self._last_batch = texts, self._encode(texts)
        return last_batch[1].copy()

    def _encode(self, texts: Sequence[str]) -> Vectors:
        """Return a row for each text, which has its parts side by side."""

        def read(windows: Sequence[str]) -> Vectors:
            parts = unit_length(self.backend.read(windows, self.reader, self.states))
            return parts.reshape(len(windows), -1)

        means = self.reader.mean_over_windows(texts, read)
        parts = means.reshape(len(texts), max(1, len(self.states)), -1)
        return np.asarray(unit_length(parts).reshape(len(texts), -1))

    def _tidy(self, text: str) -> str:
        """Return a text with single spaces, and without a prefix that the user has put there."""
        return " ".join(text.split()).removeprefix(self.reader.prefix)


def states_for(layers: Any, depth: int) -> list[int]:
    """Return the states that a value of `embedder.layers` stands for, in an encoder of this depth.

    Raises:
        UserError: If the value is not one that the encoder has.
    """
    if layers is None:
        return []
    if not depth:
        raise UserError("This encoder has no layers that can be pooled. Set embedder.layers=null")
    if layers == "auto":
        chosen = {max(1, round(share * depth)) for share in _AUTO_DEPTHS}
        return [*sorted(chosen), depth + 1]
    if layers == "all":
        return list(range(1, depth + 1))
    numbers = layers if isinstance(layers, list) else [layers]
    if not numbers or not all(type(n) is int and -depth <= n <= depth for n in numbers):
        raise UserError(
            f"embedder.layers={layers} must be auto, all, null, or layers of this encoder, such as "
            f"[{max(1, depth // 2)},{depth}]. They go from 1 to {depth}, or from -1 for the last; "
            "0 is the embeddings."
        )
    return sorted({number % (depth + 1) for number in numbers})
