"""Counts word and character n-grams with arrays, several times faster than with strings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Texts = Sequence[Sequence[str]]  # each as its words
Integers = NDArray[np.int64]
Codes = NDArray[np.uint64]

_CHUNK = 20_000  # texts counted at one time
# A run of words is a number in this base, modulo 2^64. Two runs share one by a chance of 2^-64.
_BASE = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class WordNgrams:
    sizes: Sequence[int]  # the shortest and the longest
    terms: Sequence[str]  # words joined by spaces

    @classmethod
    def fit(
        cls, texts: Texts, sizes: Sequence[int], least: int, most: int
    ) -> tuple[Self, Integers]:
        """The `most` commonest terms that are in `least` texts, and how many texts have each."""
        words = sorted(set(chain.from_iterable(texts)))
        ids, owners = _flatten(texts, {word: at for at, word in enumerate(words, 1)})
        found = [
            _distinct(ids, owners, part, size)
            for part in _chunks(owners, len(texts))
            for size in range(sizes[0], sizes[1] + 1)
        ]
        codes, counts, starts, lengths = map(np.concatenate, zip(*found, strict=True))
        _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
        counts = np.bincount(inverse, counts).astype(np.int64)
        # The sort is stable, so ties go by code, which the order of rows has no part in.
        kept = np.argsort(-counts, kind="stable")[: min(most, (counts >= least).sum())]
        spelt = np.array(["", *words], dtype=object)[ids]
        places = zip(starts[first[kept]].tolist(), lengths[first[kept]].tolist(), strict=True)
        return cls(sizes, [" ".join(spelt[at : at + size]) for at, size in places]), counts[kept]

    def count(self, texts: Texts) -> Any:
        """(texts, terms)"""
        ids, owners = _flatten(texts, self._table[0])
        starts, columns = self._occurrences(ids, owners)[1:]
        return _matrix(owners[starts], columns, (len(texts), len(self.terms)))

    def shares(self, words: Sequence[str]) -> Any:
        """(words, terms) for one text: each occurrence, divided among the words that make it."""
        sizes, starts, columns = self._occurrences(*_flatten([words], self._table[0]))
        offsets = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
        places = (np.repeat(starts, sizes) + offsets, np.repeat(columns, sizes))
        return sparse.csr_matrix(
            (np.repeat(1 / sizes, sizes), places), (len(words), len(self.terms))
        )

    def _occurrences(self, ids: Codes, owners: Integers) -> list[Integers]:
        """The size, start and column of every known term."""
        _, known, columns = self._table
        found = []
        for size in range(self.sizes[0], self.sizes[1] + 1):
            starts, codes = _runs(ids, owners, size)
            at = np.searchsorted(known, codes).clip(max=len(known) - 1)
            hit = known[at] == codes
            found.append((np.full(hit.sum(), size), starts[hit], columns[at[hit]]))
        return [np.concatenate(column) for column in zip(*found, strict=True)]

    @cached_property
    def _table(self) -> tuple[dict[str, int], Codes, Integers]:
        """The words' ids; the terms' codes, ascending; and their columns."""
        words = " ".join(self.terms).split(" ")
        id_of = {word: at for at, word in enumerate(dict.fromkeys(words), 1)}
        ids = np.fromiter(map(id_of.__getitem__, words), np.uint64, len(words))
        sizes = 1 + np.fromiter(map(str.count, self.terms, repeat(" ")), np.int64)
        starts, codes = sizes.cumsum() - sizes, np.zeros(len(sizes), np.uint64)
        for offset in range(sizes.max()):
            longer = sizes > offset
            codes[longer] = codes[longer] * _BASE + ids[starts[longer] + offset]
        order = np.argsort(codes)
        return id_of, codes[order], order


@dataclass
class CharacterNgrams:
    """Those inside words, with a space at each end. A text's counts are the sum of its words'."""

    sizes: Sequence[int]
    terms: Sequence[str]

    @classmethod
    def fit(
        cls, texts: Texts, sizes: Sequence[int], least: int, most: int
    ) -> tuple[Self, Integers]:
        words = set(chain.from_iterable(texts))
        every = cls(sizes, sorted({piece for word in words for piece in _pieces(word, sizes)}))
        counts = np.zeros(len(every.terms), np.int64)
        for start in range(0, len(texts), _CHUNK):
            present = every.count(texts[start : start + _CHUNK]).indices
            counts += np.bincount(present, minlength=len(counts))
        kept = np.argsort(-counts, kind="stable")[: min(most, (counts >= least).sum())]
        return cls(sizes, [every.terms[at] for at in kept]), counts[kept]

    def count(self, texts: Texts) -> Any:
        id_of = {word: at for at, word in enumerate(dict.fromkeys(chain.from_iterable(texts)))}
        ids, owners = _flatten(texts, id_of)
        return _matrix(owners, ids, (len(texts), len(id_of))) @ self.shares(list(id_of))

    def shares(self, words: Sequence[str]) -> Any:
        ids, owners = _flatten([_pieces(word, self.sizes) for word in words], self._ids)
        return _matrix(owners[ids > 0], ids[ids > 0] - 1, (len(words), len(self.terms)))

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {term: at for at, term in enumerate(self.terms, 1)}


def _pieces(word: str, sizes: Sequence[int]) -> list[str]:
    padded, every = f" {word} ", range(sizes[0], sizes[1] + 1)
    return [padded[at : at + size] for size in every for at in range(len(padded) - size + 1)]


def _flatten(texts: Texts, id_of: Mapping[str, int]) -> tuple[Codes, Integers]:
    """Every word's id, 0 if it has none, and the text that it is in."""
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    ids = np.fromiter(map(id_of.get, chain.from_iterable(texts), repeat(0)), np.int64)
    return ids.view(np.uint64), np.repeat(np.arange(len(texts)), lengths)


def _runs(ids: Codes, owners: Integers, size: int) -> tuple[Integers, Codes]:
    """The start and code of every run of this many known words within a text."""
    count = max(0, len(ids) - size + 1)
    whole, codes = owners[:count] == owners[size - 1 :], np.zeros(count, np.uint64)
    for offset in range(size):
        following = ids[offset : offset + count]
        whole &= following > 0
        codes = codes * _BASE + following
    return np.flatnonzero(whole), codes[whole]


def _chunks(owners: Integers, texts: int) -> Iterator[slice]:
    cuts = np.searchsorted(owners, range(0, texts + _CHUNK, _CHUNK)).tolist()
    return map(slice, cuts, cuts[1:])


def _distinct(ids: Codes, owners: Integers, part: slice, size: int) -> tuple[Any, ...]:
    """In a part of the words: each run's code, how many texts have it, a start, and its size."""
    starts, codes = _runs(ids[part], owners[part], size)
    order = np.argsort(codes, kind="stable")
    starts, codes = part.start + starts[order], codes[order]
    new_code = np.diff(codes, prepend=np.uint64(0)) != 0
    new_text = new_code | (np.diff(owners[starts], prepend=-1) != 0)
    counts = np.bincount(new_code.cumsum()[new_text] - 1)
    return codes[new_code], counts, starts[new_code], np.full(len(counts), size, np.int16)


def _matrix(rows: Any, columns: Any, shape: tuple[int, int]) -> Any:
    places = (rows.astype(np.int32), columns.astype(np.int32))
    return sparse.csr_matrix((np.ones(len(rows)), places), shape)
