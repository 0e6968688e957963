"""Cuts long texts into windows that an encoder can read whole."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

CHARACTERS_A_TOKEN = 20  # at most, in practice: a text is cut before it is tokenised
# If training cut no more than this share of its texts, the model has learnt from whole ones, and a
# longer text is read whole too. Otherwise it has learnt from openings, and is given openings.
ALMOST_NONE = 0.02
WINDOWS_OF_A_WHOLE_TEXT = 1_000

Offsets = Callable[[str], Sequence[tuple[int, int]]]  # gives those of all of a text's tokens


class Window(NamedTuple):
    text: str
    tokens: int


def mean_over_windows(
    texts: Sequence[str],
    offsets: Offsets,
    size: int,
    most: int,
    read: Callable[[list[str]], NDArray[Any]],
) -> NDArray[Any]:
    """What `read` gives for each text's windows, each weighed by its tokens."""
    by_text = [
        windows_of(text, offsets(text), size, most) if _may_pass(text, size) else [Window(text, 1)]
        for text in texts
    ]
    every = [window for windows in by_text for window in windows]
    outputs, starts = read([w.text for w in every]), np.cumsum([0, *map(len, by_text)])[:-1]
    if len(every) == len(texts):
        return outputs
    weights = np.array([[window.tokens] for window in every], outputs.dtype)
    return np.asarray(np.add.reduceat(weights * outputs, starts) / np.add.reduceat(weights, starts))


def longer_than(texts: Sequence[str], offsets: Offsets, tokens: int) -> list[bool]:
    starts = (text[: CHARACTERS_A_TOKEN * (tokens + 1)] for text in texts)
    return [_may_pass(text, tokens) and len(offsets(text)) > tokens for text in starts]


def offsets_from(tokenizer: Any) -> Offsets:
    """Of a tokenizer of transformers. A slow one has no offsets, and so gives only their number."""

    def offsets(text: str) -> Sequence[tuple[int, int]]:
        whole = text.encode(errors="replace").decode()  # half of an emoji would stop it
        asked = {"add_special_tokens": False, "verbose": False}
        encoding = tokenizer(whole, return_offsets_mapping=tokenizer.is_fast, **asked)
        return list(encoding.get("offset_mapping") or [(0, 0)] * len(encoding["input_ids"]))

    return offsets


def _may_pass(text: str, tokens: int) -> bool:
    """A token takes a byte at least, so short texts need no counting."""
    return len(text.encode(errors="replace")) >= tokens


def count_tokens(tokenizer: Any, texts: Sequence[str], most: int) -> list[int]:
    """Without the tokenizer's own marks. A count stops once it has passed `most`."""
    starts = [text[: CHARACTERS_A_TOKEN * (most + 1)] for text in texts]
    encodings = tokenizer(starts, add_special_tokens=False, truncation=True, max_length=most + 1)
    return list(map(len, encodings["input_ids"]))


def windows_of(text: str, offsets: Sequence[tuple[int, int]], size: int, most: int) -> list[Window]:
    """Pieces of up to `size` tokens. If there are over `most`, they are spread from end to end."""
    if len(offsets) <= size:
        return [Window(text, max(1, len(offsets)))]
    if len(offsets) <= size * most:  # pieces of one length, so that the last is no scrap
        pieces = np.array_split(np.arange(len(offsets)), int(np.ceil(len(offsets) / size)))
        spans = [(piece[0], piece[-1]) for piece in pieces]
    else:
        starts = np.linspace(0, len(offsets) - size, most).round().astype(int)
        spans = [(start, start + size - 1) for start in starts]
    return [
        Window(text[offsets[first][0] : offsets[last][1]].strip(), int(last - first + 1))
        for first, last in spans
    ]
