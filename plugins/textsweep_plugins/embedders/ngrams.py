"""Counts word and character n-grams with arrays, several times faster than with strings."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, repeat
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from textsweep_plugins.hiding import Ids, as_codes, as_terms, hidden, is_hidden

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

    def hiding(self, is_rare: NDArray[np.bool_]) -> Self:
        """The same, with these terms as hashes."""
        hashes = as_terms(_codes(self.terms).astype(np.uint32))
        terms = zip(self.terms, hashes, is_rare.tolist(), strict=True)
        return replace(self, terms=[short if rare else term for term, short, rare in terms])

    def count(self, texts: Texts) -> Any:
        """(texts, terms)"""
        ids, owners = _flatten(texts, _WordCodes())
        starts, columns = self._occurrences(ids, owners)[1:]
        return _matrix(owners[starts], columns, (len(texts), len(self.terms)))

    def columns_in(self, words: Sequence[str]) -> Integers:
        """Of each occurrence in one text."""
        return self._occurrences(*_flatten([words], _WordCodes()))[2]

    def shares(self, words: Sequence[str]) -> Any:
        """(words, terms) for one text: each occurrence, divided among the words that make it."""
        sizes, starts, columns = self._occurrences(*_flatten([words], _WordCodes()))
        offsets = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
        places = (np.repeat(starts, sizes) + offsets, np.repeat(columns, sizes))
        return sparse.csr_matrix(
            (np.repeat(1 / sizes, sizes), places), (len(words), len(self.terms))
        )

    def _occurrences(self, ids: Codes, owners: Integers) -> list[Integers]:
        """The size, start and column of every known term."""
        spelt, hashed = self._tables
        found = []
        for size in range(self.sizes[0], self.sizes[1] + 1):
            starts, codes = _runs(ids, owners, size)
            columns = spelt.columns_of(codes)
            columns[columns < 0] = hashed.columns_of(codes[columns < 0].astype(np.uint32))
            hit = columns >= 0
            found.append((np.full(hit.sum(), size), starts[hit], columns[hit]))
        return [np.concatenate(column) for column in zip(*found, strict=True)]

    @cached_property
    def _tables(self) -> tuple["_Table", "_Table"]:
        """Of the terms that are spelt out, and of the hidden ones."""
        hides, terms = np.fromiter(map(is_hidden, self.terms), bool), np.array(self.terms, object)
        return (
            _Table.of(_codes(terms[~hides].tolist()), np.flatnonzero(~hides)),
            _Table.of(as_codes(terms[hides].tolist()), np.flatnonzero(hides)),
        )


class _Table(NamedTuple):
    codes: NDArray[Any]  # ascending
    columns: Integers

    @classmethod
    def of(cls, codes: NDArray[Any], columns: Integers) -> Self:
        order = np.argsort(codes, kind="stable")
        return cls(codes[order], columns[order])

    def columns_of(self, codes: NDArray[Any]) -> Integers:
        """-1 for one that it lacks."""
        if not len(self.codes):
            return np.full(len(codes), -1)
        at = np.searchsorted(self.codes, codes).clip(max=len(self.codes) - 1)
        return np.where(self.codes[at] == codes, self.columns[at], -1)


class _WordCodes(dict[str, int]):
    """Its lower half is the hash that `hidden` gives the word."""

    def __missing__(self, word: str) -> int:
        data = word.encode(errors="replace")
        code = self[word] = zlib.adler32(data) << 32 | zlib.crc32(data)
        return code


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

    def hiding(self, is_rare: NDArray[np.bool_]) -> Self:
        terms = zip(self.terms, is_rare.tolist(), strict=True)
        return replace(self, terms=[hidden(term) if rare else term for term, rare in terms])

    def count(self, texts: Texts) -> Any:
        id_of = {word: at for at, word in enumerate(dict.fromkeys(chain.from_iterable(texts)))}
        ids, owners = _flatten(texts, id_of)
        return _matrix(owners, ids, (len(texts), len(id_of))) @ self.shares(list(id_of))

    def columns_in(self, words: Sequence[str]) -> Integers:
        pieces = (piece for word in words for piece in _pieces(word, self.sizes))
        ids = np.fromiter(map(self._ids.__getitem__, pieces), np.int64)
        return ids[ids > 0] - 1

    def shares(self, words: Sequence[str]) -> Any:
        ids, owners = _flatten([_pieces(word, self.sizes) for word in words], self._ids)
        return _matrix(owners[ids > 0], ids[ids > 0] - 1, (len(words), len(self.terms)))

    @cached_property
    def _ids(self) -> Ids:
        return Ids(self.terms)


def _codes(terms: Sequence[str]) -> Codes:
    """As `_runs` gives them."""
    ids = _flatten([" ".join(terms).split(" ")], _WordCodes())[0]
    sizes = 1 + np.fromiter(map(str.count, terms, repeat(" ")), np.int64)
    starts, codes = sizes.cumsum() - sizes, np.zeros(len(terms), np.uint64)
    for offset in range(sizes.max(initial=0)):
        longer = sizes > offset
        codes[longer] = codes[longer] * _BASE + ids[starts[longer] + offset]
    return codes


def _pieces(word: str, sizes: Sequence[int]) -> list[str]:
    padded, every = f" {word} ", range(sizes[0], sizes[1] + 1)
    return [padded[at : at + size] for size in every for at in range(len(padded) - size + 1)]


def _flatten(texts: Texts, id_of: Mapping[str, int]) -> tuple[Codes, Integers]:
    """Every word's id, and the text that it is in."""
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    ids = np.fromiter(map(id_of.__getitem__, chain.from_iterable(texts)), np.uint64)
    return ids, np.repeat(np.arange(len(texts)), lengths)


def _runs(ids: Codes, owners: Integers, size: int) -> tuple[Integers, Codes]:
    """The start and code of every run of this many words within a text."""
    count = max(0, len(ids) - size + 1)
    whole, codes = owners[:count] == owners[size - 1 :], np.zeros(count, np.uint64)
    for offset in range(size):
        codes = codes * _BASE + ids[offset : offset + count]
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
