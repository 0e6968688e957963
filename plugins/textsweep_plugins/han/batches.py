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
    """Sequences as rows in time-major order, longest first, as in a PackedSequence.

    The rows are every sequence's first element, then every second element, and so on. "Given"
    order is one sequence after another.
    """

    steps: list[int]  # how many sequences reach each step
    source: Tensor  # a row's element, in given order
    owner: Tensor  # a row's sequence
    mirror: Tensor  # the row that is as far from its sequence's other end
    rows: Tensor  # an element's row, in given order
    starts: Tensor  # where each sequence starts, in given order

    @classmethod
    def of(cls, lengths: Integers, device: torch.device) -> Self:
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
    vocabulary: Tensor  # the ids of the batch's distinct words, ascending
    tokens: Tensor  # for each row of `words`, a position in `vocabulary`
    words: Layout  # words in sentences
    sentences: Layout  # sentences in documents


@dataclass(frozen=True)
class Encoded:
    """Documents of at least one sentence, each of at least one word."""

    ids: Integers
    sentence_lengths: Integers
    document_lengths: Integers  # in sentences

    @classmethod
    def of(cls, documents: Sequence[Sequence[Sequence[int]]]) -> Self:
        sentences = list(chain.from_iterable(documents))
        columns = (chain.from_iterable(sentences), map(len, sentences), map(len, documents))
        return cls(*(np.fromiter(column, np.int64) for column in columns))

    def __len__(self) -> int:
        return len(self.document_lengths)

    def take(self, documents: Integers) -> Self:
        sentences = _ranges(self._first_sentences[documents], self.document_lengths[documents])
        lengths = self.sentence_lengths[sentences]
        ids = self.ids[_ranges(self._first_words[sentences], lengths)]
        return type(self)(ids, lengths, self.document_lengths[documents])

    def batch(self, device: torch.device) -> Batch:
        words = Layout.of(self.sentence_lengths, device)
        vocabulary, tokens = (
            torch.from_numpy(array).to(device) for array in np.unique(self.ids, return_inverse=True)
        )
        sentences = Layout.of(self.document_lengths, device)
        return Batch(vocabulary, tokens[words.source], words, sentences)

    def runs(self, tokens: int) -> list[Integers]:
        """Consecutive documents, in groups of about this many tokens."""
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
    """range(start, start + length) for each pair, joined."""
    return np.asarray(np.repeat(starts - _starts(lengths), lengths) + np.arange(lengths.sum()))
