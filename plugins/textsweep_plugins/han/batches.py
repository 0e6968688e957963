"""Documents as flat arrays of word ids, and batches of them with no padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Layout:
    """The arrangement of sequences in rows: time-major and longest first, as in a PackedSequence.

    The rows hold every sequence's first element, then every second element, and so on. "Flat order"
    below is the input's order, with one whole sequence after another.
    """

    steps: list[int]  # how many sequences reach each step
    source: Tensor  # for each row, its element's position in flat order
    owner: Tensor  # for each row, the sequence that it belongs to
    mirror: Tensor  # for each row, its counterpart in the reversed sequence
    rows: Tensor  # for each element in flat order, its row
    starts: Tensor  # where each sequence starts in flat order

    @classmethod
    def of(cls, lengths: Integers, device: torch.device) -> Self:
        """Return the layout of sequences with these lengths, with its tensors on `device`."""
        starts = _starts(lengths)
        longest_first = np.argsort(-lengths, kind="stable")
        step, rank = np.nonzero(np.arange(lengths.max())[:, None] < lengths[longest_first])
        owner = longest_first[rank]
        source = starts[owner] + step
        rows = np.empty_like(source)
        rows[source] = np.arange(len(source))
        mirror = rows[starts[owner] + lengths[owner] - 1 - step]
        arrays = (source, owner, mirror, rows, starts)
        return cls(np.bincount(step).tolist(), *(torch.from_numpy(a).to(device) for a in arrays))


@dataclass(frozen=True)
class Batch:
    """The network's input for a batch of documents."""

    vocabulary: Tensor  # the ids of the batch's distinct words, ascending
    tokens: Tensor  # for each row of `words`, a position in `vocabulary`
    words: Layout  # words in sentences
    sentences: Layout  # sentences in documents


@dataclass(frozen=True)
class Encoded:
    """Documents as flat arrays of word ids. No document or sentence may be empty."""

    ids: Integers
    sentence_lengths: Integers
    document_lengths: Integers  # in sentences

    @classmethod
    def of(cls, documents: Sequence[Sequence[Sequence[int]]]) -> Self:
        """Flatten nested word ids: documents, then sentences, then words."""
        sentences = list(chain.from_iterable(documents))
        columns = (chain.from_iterable(sentences), map(len, sentences), map(len, documents))
        return cls(*(np.fromiter(column, np.int64) for column in columns))

    def __len__(self) -> int:
        return len(self.document_lengths)

    def take(self, documents: Integers) -> Self:
        """Return the documents at these positions."""
        sentences = _ranges(self._first_sentences[documents], self.document_lengths[documents])
        lengths = self.sentence_lengths[sentences]
        ids = self.ids[_ranges(self._first_words[sentences], lengths)]
        return type(self)(ids, lengths, self.document_lengths[documents])

    def batch(self, device: torch.device) -> Batch:
        """Return all the documents as one batch on `device`."""
        words = Layout.of(self.sentence_lengths, device)
        vocabulary, tokens = (
            torch.from_numpy(array).to(device) for array in np.unique(self.ids, return_inverse=True)
        )
        sentences = Layout.of(self.document_lengths, device)
        return Batch(vocabulary, tokens[words.source], words, sentences)

    def batch_rows(self, tokens: int) -> list[Integers]:
        """Split the documents' positions into consecutive groups of about `tokens` tokens each."""
        group = self._first_words[self._first_sentences] // tokens
        return np.split(np.arange(len(self)), np.flatnonzero(np.diff(group)) + 1)

    @cached_property
    def _first_words(self) -> Integers:
        return _starts(self.sentence_lengths)

    @cached_property
    def _first_sentences(self) -> Integers:
        return _starts(self.document_lengths)


def _starts(lengths: Integers) -> Integers:
    return np.asarray(lengths.cumsum() - lengths)


def _ranges(starts: Integers, lengths: Integers) -> Integers:
    """Concatenate range(start, start + length) for each pair."""
    return np.asarray(np.repeat(starts - _starts(lengths), lengths) + np.arange(lengths.sum()))
