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
    """The interface of a frozen encoder. `Graph` and `LibraryModel` implement it."""

    @property
    def tokenizer(self) -> Tokenizer:
        """The encoder's tokenizer."""

    @property
    def max_tokens(self) -> int:
        """The most tokens that the encoder can read at once, or `NO_LIMIT`."""

    @property
    def depth(self) -> int:
        """The number of layers, or 0 if their hidden states are not available."""

    @property
    def has_one_width(self) -> bool:
        """Whether the sentence vector is as wide as the hidden states, so one read gives both."""

    def read(self, texts: Sequence[str], reader: Reader, states: Sequence[int] = ()) -> Vectors:
        """Return pooled states of each text's first window, as (texts, parts, width).

        Args:
            texts: At least one text.
            reader: Gives the texts' prefix and the limit on their tokens.
            states: The hidden states to return, with one part for each. A number up to `depth` is
                the mean of that layer's token states, where 0 is the embeddings. `depth + 1` is the
                last layer's first token. If `states` is empty, the only part is the model's own
                sentence vector. With `has_one_width`, the last state may be `OWN_VECTOR`.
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
