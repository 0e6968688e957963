"""What `TextEncoder` needs from whatever runs the network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from textsweep_plugins.encoder.reader import Reader
from textsweep_plugins.encoder.tokenizer import Tokenizer

Vectors = NDArray[np.float32]

OWN_VECTOR = -1  # the number of the model's own sentence vector among the states


class Backend(Protocol):
    """A frozen encoder. `Graph` and `LibraryModel` are the two kinds."""

    @property
    def tokenizer(self) -> Tokenizer:
        """The encoder's tokenizer."""

    @property
    def max_tokens(self) -> int:
        """The most tokens that it can read at once, or `NO_LIMIT`."""

    @property
    def depth(self) -> int:
        """Its number of layers, or 0 if their states cannot be had."""

    @property
    def has_one_width(self) -> bool:
        """Whether its own vector is as wide as its states, so that one read can return both."""

    def read(self, texts: Sequence[str], reader: Reader, states: Sequence[int] = ()) -> Vectors:
        """Return pooled states of each text's first window, as (texts, parts, width).

        Args:
            texts: At least one text.
            reader: Gives their prefix and their limit.
            states: A part for each of these. Up to `depth`, it is the mean of that layer's states,
                where 0 is the embeddings. `depth + 1` is the last layer's first token. If there
                are none, the one part is the model's own sentence vector. With `has_one_width`,
                the last state may be `OWN_VECTOR`.
        """

    def save(self, folder: Path) -> None:
        """Write the encoder to a new folder."""

    def export(self, folder: Path, int8: bool) -> None:
        """Write the encoder to a new folder as a graph, which is quantised if `int8` is set."""


def unit_length(vectors: Vectors) -> Vectors:
    """Scale vectors to an L2 norm of 1 along their last axis.

    A vector that is only rounding error stays near 0. Centring gives one for a state that is the
    same in every text, such as a decoder's first token.
    """
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-4))
