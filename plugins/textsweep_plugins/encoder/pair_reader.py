"""Turns a pair of texts into one sequence of token ids, for a cross-encoder."""

from collections.abc import Iterator, Sequence

import textsweep
from textsweep_plugins.encoder.reader import TEXTS_PER_CALL, Reader
from textsweep_plugins.encoder.tokenizer import Ids, Offsets

_split_pair = textsweep.Tokenizer(is_pair=True).parts


class PairReader(Reader):
    """A `Reader` of joined pairs. It reads one window, which the two texts share."""

    def encode(self, texts: Sequence[str]) -> list[Ids]:
        """Return the ids of each pair, with the encoder's special tokens around its texts."""
        before, between, after, _ = self.tokenizer.pair_template
        encoded = []
        for first, second in self._ids_of_pairs(texts):
            first_count, second_count = self._kept_counts(len(first), len(second))
            ids = [*before, *first[:first_count], *between, *second[:second_count], *after]
            encoded.append(ids or [self.unknown_id])
        return encoded

    def encode_with_offsets(self, text: str) -> tuple[Ids, Offsets]:
        """Return a pair's ids and their positions in the joined text."""
        before, between, *_ = self.tokenizer.pair_template
        (ids,), parts = self.encode([text]), _split_pair(text)
        first, second = (self.tokenizer.offsets(self.opening(part)) for part in parts)
        first_count, second_count = self._kept_counts(len(first), len(second))
        shift = len(text) - len(parts[1])
        offsets = [(0, 0)] * len(before) + first[:first_count] + [(0, 0)] * len(between)
        offsets += [(start + shift, end + shift) for start, end in second[:second_count]]
        return ids, offsets + [(0, 0)] * (len(ids) - len(offsets))

    def are_longer(self, texts: Sequence[str], tokens: int | None = None) -> list[bool]:
        """Return whether each pair has more than this many tokens, by default as many as fit."""
        limit = tokens or self._room
        return [len(first) + len(second) > limit for first, second in self._ids_of_pairs(texts)]

    @property
    def _room(self) -> int:
        """The number of tokens that the two texts may have together."""
        before, between, after, _ = self.tokenizer.pair_template
        return max(2, self.max_tokens - len(before) - len(between) - len(after))

    def _kept_counts(self, first: int, second: int) -> tuple[int, int]:
        """Return how many tokens of each text are read. The longer text is cut first."""
        first = min(first, max(self._room // 2, self._room - second))
        return first, min(second, self._room - first)

    def _ids_of_pairs(self, texts: Sequence[str]) -> Iterator[tuple[Ids, Ids]]:
        for start in range(0, len(texts), TEXTS_PER_CALL):
            pairs = map(_split_pair, texts[start : start + TEXTS_PER_CALL])
            ids = self.tokenizer.ids([self.opening(part) for pair in pairs for part in pair])
            yield from zip(ids[::2], ids[1::2], strict=True)
