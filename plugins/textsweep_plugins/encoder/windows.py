"""Cuts a long text into windows that an encoder can read whole."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# If training cut no more than this share of its texts, the model has learned from whole texts, and
# a longer text is read whole too. Otherwise it has learned from openings, and is given openings.
ALMOST_NONE = 0.02
WINDOWS_OF_A_WHOLE_TEXT = 1_000


class Window(NamedTuple):
    """A piece of a text, and its number of tokens."""

    text: str
    tokens: int


def windows_of(text: str, offsets: Sequence[tuple[int, int]], size: int, most: int) -> list[Window]:
    """Return pieces of up to `size` tokens. If `most` cannot cover the text, spread them out."""
    if len(offsets) <= size:
        return [Window(text, max(1, len(offsets)))]
    if len(offsets) <= size * most:  # pieces of one length, so that the last is not tiny
        pieces = np.array_split(np.arange(len(offsets)), int(np.ceil(len(offsets) / size)))
        spans = [(piece[0], piece[-1]) for piece in pieces]
    else:
        starts = np.linspace(0, len(offsets) - size, most).round().astype(int)
        spans = [(start, start + size - 1) for start in starts]
    return [
        Window(text[offsets[first][0] : offsets[last][1]].strip(), int(last - first + 1))
        for first, last in spans
    ]
