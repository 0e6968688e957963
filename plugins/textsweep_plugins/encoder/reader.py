"""Turns texts into an encoder's token ids: with its prefix, cut to its limit, or in windows."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textsweep_plugins.encoder import NO_LIMIT
from textsweep_plugins.encoder.tokenizer import Ids, Offsets, Tokenizer
from textsweep_plugins.encoder.windows import Window, windows_of

# No token is longer on average. A very long text is cut by this before it is tokenized.
_MAX_CHARACTERS_PER_TOKEN = 50
TEXTS_PER_CALL = 2_000  # which bounds the tokenizer's memory


@dataclass
class Reader:
    """How one model reads texts.

    Attributes:
        tokenizer: The encoder's tokenizer.
        max_tokens: The length of one window, with the prefix and the special tokens.
        windows: The most windows of a long text that are read. With 1, only its start is read.
        prefix: The text that is put before each window.
        unknown_id: The token that is used for a text with no tokens.
    """

    tokenizer: Tokenizer
    max_tokens: int
    windows: int = 1
    prefix: str = ""
    unknown_id: int = 0

    @property
    def has_limit(self) -> bool:
        """False for a model that reads texts of any length."""
        return self.max_tokens < NO_LIMIT

    @cached_property
    def window_size(self) -> int:
        """The tokens of a text that fit beside the prefix and the special tokens."""
        if not self.has_limit:
            return NO_LIMIT
        (overhead,) = self.tokenizer.ids([self.prefix.rstrip()], special_tokens=True)
        return max(1, self.max_tokens - len(overhead))

    def opening(self, text: str, tokens: int | None = None) -> str:
        """Return enough of a text to hold this many tokens, by default those of one window."""
        return text[: _MAX_CHARACTERS_PER_TOKEN * (tokens or self.max_tokens)]

    def encode(self, texts: Sequence[str]) -> list[Ids]:
        """Return the ids of each text's first window. No text has an empty list."""
        before, after = self.tokenizer.special_ids
        encoded = []
        for start in range(0, len(texts), TEXTS_PER_CALL):
            openings = [self.opening(text) for text in texts[start : start + TEXTS_PER_CALL]]
            if self.prefix:
                openings = [(self.prefix + opening).strip() for opening in openings]
            for ids in self.tokenizer.ids(openings):
                encoded.append([*before, *self._cut(ids), *after] or [self.unknown_id])
        return encoded

    def encode_with_offsets(self, text: str) -> tuple[Ids, Offsets]:
        """Return a text's ids and their positions in it. A special token has an empty span."""
        assert not self.prefix
        (ids,), offsets = self.encode([text]), self._cut(self.tokenizer.offsets(self.opening(text)))
        offsets = [(0, 0)] * len(self.tokenizer.special_ids[0]) + offsets
        return ids, offsets + [(0, 0)] * (len(ids) - len(offsets))

    def are_longer(self, texts: Sequence[str], tokens: int | None = None) -> list[bool]:
        """Return whether each text has more than this many tokens, by default a window's."""
        tokens, flags = tokens or self.window_size, [False] * len(texts)
        if not self.has_limit:
            return flags
        rows = [row for row, text in enumerate(texts) if _may_exceed(text, tokens)]
        for start in range(0, len(rows), TEXTS_PER_CALL):
            part = rows[start : start + TEXTS_PER_CALL]
            openings = [self.opening(texts[row], tokens + 1) for row in part]
            for row, ids in zip(part, self.tokenizer.ids(openings), strict=True):
                flags[row] = len(ids) > tokens
        return flags

    def mean_over_windows(
        self, texts: Sequence[str], read: Callable[[Sequence[str]], NDArray[Any]]
    ) -> NDArray[Any]:
        """Return a row for each text: the mean of its windows' rows, weighted by their tokens.

        Args:
            texts: Texts of any length.
            read: Gives a row for each text, from the first window of that text.
        """
        if self.windows == 1:
            return read(texts)
        by_text = [self._windows_of(text) for text in texts]
        windows = [window for windows_of_text in by_text for window in windows_of_text]
        outputs = read([window.text for window in windows])
        if len(windows) == len(texts):
            return outputs
        starts = np.cumsum([0, *map(len, by_text)])[:-1]
        weights = np.array([[window.tokens] for window in windows], outputs.dtype)
        sums = np.add.reduceat(weights * outputs, starts)
        return np.asarray(sums / np.add.reduceat(weights, starts))

    def _windows_of(self, text: str) -> list[Window]:
        if not _may_exceed(text, self.window_size):
            return [Window(text, 1)]
        return windows_of(text, self.tokenizer.offsets(text), self.window_size, self.windows)

    def _cut(self, tokens: list[Any]) -> list[Any]:
        room = max(1, self.max_tokens - sum(map(len, self.tokenizer.special_ids)))
        return tokens[-room:] if self.tokenizer.keeps_end else tokens[:room]


def equal_length_batches(texts: Sequence[Ids], max_tokens: int) -> list[list[int]]:
    """Group the positions of texts into batches that need no padding, with the longest first.

    A batch has at most `max_tokens` tokens, or else one text.
    """
    rows_by_length = defaultdict(list)
    for row, ids in enumerate(texts):
        rows_by_length[len(ids)].append(row)
    batches = []
    for length, rows in sorted(rows_by_length.items(), reverse=True):
        size = max(1, max_tokens // length)
        batches += [rows[start : start + size] for start in range(0, len(rows), size)]
    return batches


def _may_exceed(text: str, tokens: int) -> bool:
    """Return whether a text could have more tokens than this. A token takes at least one byte."""
    return len(text.encode(errors="replace")) >= tokens
