"""Texts as an encoder's token ids, and those as padded batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

Ids = list[int]

CHARACTERS_A_TOKEN = 50  # at most, in practice: a text is cut before it is tokenised
_TEXTS_A_CALL = 2_000


@dataclass
class Reader:
    tokenizer: Any
    max_tokens: int
    windows: int = 1  # the most pieces of a long text that are read in prediction

    def encode(self, texts: Sequence[str], extra: int = 0) -> list[Ids]:
        """Up to `max_tokens + extra` ids for each text, and never none."""
        encoded = []
        for start in range(0, len(texts), _TEXTS_A_CALL):
            encoded += self._tokenise(texts[start : start + _TEXTS_A_CALL], extra)["input_ids"]
        return [ids or [self.unknown_id] for ids in encoded]

    def encode_with_offsets(self, text: str) -> tuple[Ids, list[tuple[int, int]]]:
        """The tokenizer's own marks have an empty span."""
        encoding = self._tokenise([text], return_offsets_mapping=True)
        return encoding["input_ids"][0], encoding["offset_mapping"][0]

    def share_cut(self, texts: Sequence[str]) -> float:
        return float(np.mean([len(ids) > self.max_tokens for ids in self.encode(texts, extra=1)]))

    @property
    def window_size(self) -> int:
        """The tokens of a text that fit beside the tokenizer's own marks."""
        return max(1, self.max_tokens - len(self.tokenizer("")["input_ids"]))

    @property
    def unknown_id(self) -> int:
        marks = (self.tokenizer.unk_token_id, self.tokenizer.mask_token_id, self.pad_id)
        return int(next(mark for mark in marks if mark is not None))

    @property
    def pad_id(self) -> int:
        """Padding is masked, so any id serves a tokenizer that has none for it."""
        return int(self.tokenizer.pad_token_id or 0)

    def _tokenise(self, texts: Sequence[str], extra: int = 0, **more: bool) -> Any:
        longest = CHARACTERS_A_TOKEN * self.max_tokens
        # Half of an emoji would stop the tokenizer. Its replacement keeps the offsets.
        starts = [text[:longest].encode(errors="replace").decode() for text in texts]
        return self.tokenizer(starts, truncation=True, max_length=self.max_tokens + extra, **more)


def padded(texts: Sequence[Ids], pad_id: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The ids and their mask, both (texts, tokens)."""
    lengths = torch.tensor([len(ids) for ids in texts])
    width = int(lengths.max())
    ids = torch.tensor([ids + [pad_id] * (width - len(ids)) for ids in texts])
    return ids, (torch.arange(width) < lengths[:, None]).long()


def pieces(
    rows: NDArray[np.intp], lengths: NDArray[np.intp], most_tokens: int
) -> Iterator[NDArray[np.intp]]:
    """These rows by length, in groups that hold up to `most_tokens` when padded, or one row."""
    rows, start = rows[np.argsort(lengths[rows], kind="stable")], 0
    for at, row in enumerate(rows):
        if at > start and (at - start + 1) * lengths[row] > most_tokens:
            yield rows[start:at]
            start = at
    if len(rows):
        yield rows[start:]
