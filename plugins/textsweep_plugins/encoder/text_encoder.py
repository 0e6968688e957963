"""`TextEncoder`: from texts of any length to vectors, through a frozen encoder."""

import hashlib
import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from textsweep import UserError
from textsweep_plugins.encoder.backend import OWN_VECTOR, Backend, Vectors, unit_length
from textsweep_plugins.encoder.reader import Reader
from textsweep_plugins.encoder.vector_cache import Encode, cached_vectors

# Under layers=auto, as shares of the depth. The last layer's first token goes with them.
_AUTO_DEPTHS = (1 / 3, 1 / 2, 2 / 3, 5 / 6, 1)
_MAX_LENGTHS_KEPT = 300_000

# Whether a text is longer than some number of tokens. Every fold asks this of the same texts.
_IS_LONGER: dict[int, bool] = {}


@dataclass
class SharedPass:
    """Lets the members of an ensemble, or the models of several targets, read each batch only once.

    Attributes:
        states: Every state that some member needs.
        by_thread: Its `last_batch` has the texts that this thread read last, and their vectors by
            state. A server's threads would otherwise replace one another's.
    """

    states: set[int] = field(default_factory=set)
    by_thread: threading.local = field(default_factory=threading.local, repr=False)


@dataclass
class TextEncoder:
    """A frozen encoder, and the way in which one model reads texts with it.

    Attributes:
        backend: Runs the network.
        reader: Has the prefix, the limit on tokens and the number of windows.
        states: The pooled states that make up a vector, as `Backend.read` numbers them.
        cache: In training, the path prefix of the vector databases. It is unique to this encoder
            and precision.
        shared: Outside training, the forward pass shared with models that read texts the same way.
    """

    backend: Backend
    reader: Reader
    states: Sequence[int] = ()
    cache: Path | None = None
    shared: SharedPass = field(default_factory=SharedPass)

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

    def _through_cache(
        self, texts: list[str], cache: Path, encode: Encode | None = None
    ) -> Vectors:
        """Return the texts' rows from the cache. `encode` gives those that the cache lacks."""
        reader = self.reader
        way_of_reading = json.dumps([reader.prefix, list(self.states)]).encode()
        path = cache.with_name(f"{cache.name}-{hashlib.sha256(way_of_reading).hexdigest()[:16]}.db")
        # A text that fits in one window has the same vector under any limit.
        limit = f"{reader.max_tokens} {reader.windows}"
        variants = [limit if cut else "" for cut in self.are_longer(texts, reader.window_size)]
        if self.states and self.backend.has_one_width:
            encode = partial(self._encode_and_cache_own_vectors, cache=cache)
        return cached_vectors(path, texts, encode or self._encode, variants)

    def _encode_and_cache_own_vectors(self, texts: list[str], cache: Path) -> Vectors:
        """Encode texts, and cache the model's own vectors too, which the same pass computes.

        A search can then fit a head on those vectors without a second pass.
        """
        states = [*self.states, OWN_VECTOR]
        parts = replace(self, states=states)._encode(texts).reshape(len(texts), len(states), -1)
        own_vectors = dict(zip(texts, parts[:, -1], strict=True))
        replace(self, states=())._through_cache(
            texts, cache, lambda missing: np.stack([own_vectors[text] for text in missing])
        )
        return parts[:, :-1].reshape(len(texts), -1)

    def _remembering(self, texts: list[str]) -> Vectors:
        """Encode texts, or take their vectors from the pass that another model has just made."""
        wanted = self.states or [OWN_VECTOR]
        by_state: dict[int, Vectors]
        last_texts, by_state = getattr(self.shared.by_thread, "last_batch", ([], {}))
        if last_texts != texts or not by_state.keys() >= set(wanted):
            self.shared.states = needed = self.shared.states.union(wanted)
            states = sorted(needed, key=lambda state: (state == OWN_VECTOR, state))
            encoder = replace(self, states=() if states == [OWN_VECTOR] else states)
            parts = encoder._encode(texts).reshape(len(texts), len(states), -1)
            by_state = dict(zip(states, parts.swapaxes(0, 1), strict=True))
            self.shared.by_thread.last_batch = texts, by_state
        return np.hstack([by_state[state] for state in wanted])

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
    if layers is None or (layers == "auto" and not depth):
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
            f"[{max(1, depth // 2)},{depth}]. Layers are numbered from 1 to {depth}, or backwards "
            "from -1 for the last. Layer 0 is the embeddings."
        )
    return sorted({number % (depth + 1) for number in numbers})
