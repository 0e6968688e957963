"""Measures the lexical overlap of two texts. Saved models depend on these measures."""

import math
import zlib
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Words = Sequence[str]

_BUCKETS = 16_384  # many words share each bucket, so the counts reveal no word


@dataclass(frozen=True, eq=False)
class LexicalOverlap:
    """Describes a pair of texts by the words, bigrams, trigrams and numbers that they share.

    Attributes:
        idf: The inverse document frequency of each bucket that words are hashed to.
    """

    idf: NDArray[np.float16]

    @classmethod
    def fit(cls, texts: Sequence[Words]) -> Self:
        """Learn from the training texts which words are rare."""
        bucket_of = {word: _bucket(word) for word in set(chain.from_iterable(texts))}
        hits = [bucket for words in texts for bucket in set(map(bucket_of.__getitem__, words))]
        counts = np.bincount(np.array(hits, np.intp), minlength=_BUCKETS)
        # A training text counts its own words, so a new word must weigh as much as one seen once.
        return cls(np.log((1 + len(texts)) / counts.clip(min=1)).astype(np.float16))

    def measures(self, first: Words, second: Words) -> list[float]:
        """Return the measures of one pair. Some of them depend on which text comes first."""
        words = set(first), set(second)
        numbers = [{word for word in of_text if word[0].isdigit()} for of_text in words]
        only_first, only_second = bool(numbers[0] - numbers[1]), bool(numbers[1] - numbers[0])
        lengths = math.log1p(len(first)), math.log1p(len(second))
        return [
            *shared_fractions(*words),
            *shared_fractions(*words, size=self._total_idf),
            *shared_fractions(set(pairwise(first)), set(pairwise(second))),
            *shared_fractions(_character_trigrams(words[0]), _character_trigrams(words[1])),
            bool(numbers[0] & numbers[1]),
            only_first,
            only_second,
            only_first and only_second,
            *lengths,
            abs(lengths[0] - lengths[1]),
        ]

    def _total_idf(self, words: Set[str]) -> float:
        # The order of a set varies between processes, and fsum does not depend on it.
        return math.fsum(self._idf_list[_bucket(word)] for word in words)

    @cached_property
    def _idf_list(self) -> list[float]:
        return list(self.idf.tolist())


def shared_fractions(
    first: Set[Any], second: Set[Any], size: Callable[[Set[Any]], float] = len
) -> tuple[float, float, float]:
    """Return two sets' Dice coefficient, and the share of each set that the other contains."""
    shared, first_size, second_size = size(first & second), size(first), size(second)
    if not shared:
        return 0, 0, 0
    return 2 * shared / (first_size + second_size), shared / first_size, shared / second_size


def _character_trigrams(words: Iterable[str]) -> set[str]:
    padded = (f" {word} " for word in words)
    return {word[start : start + 3] for word in padded for start in range(len(word) - 2)}


def _bucket(word: str) -> int:
    return zlib.crc32(word.encode(errors="replace")) % _BUCKETS
