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

Texts = Sequence[Sequence[str]]  # each text is a sequence of words
Integers = NDArray[np.int64]
Codes = NDArray[np.uint64]

_CHUNK = 20_000  # texts that are counted at a time
# An n-gram's code is a polynomial hash of its word ids in this base, modulo 2^64. Two n-grams
# collide with probability 2^-64.
_BASE = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class WordNgrams:
    """A vocabulary of word n-grams, which can be counted in texts."""

    sizes: Sequence[int]  # the smallest and the largest n
    terms: Sequence[str]  # words joined by spaces

    @classmethod
    def fit(
        cls, texts: Texts, sizes: Sequence[int], min_texts: int, max_terms: int
    ) -> tuple[Self, Integers]:
        """Build the vocabulary from the training texts.

        Args:
            texts: The words of each text.
            sizes: The smallest and the largest n.
            min_texts: The fewest texts that a term must occur in.
            max_terms: The most terms to keep. The commonest are kept.

        Returns:
            The vocabulary, and each term's document frequency.
        """
        words = sorted(set(chain.from_iterable(texts)))
        ids, text_rows = _flatten(texts, {word: index for index, word in enumerate(words, 1)})
        chunk_ngrams = [
            _distinct_ngrams(ids, text_rows, chunk, size)
            for chunk in _chunks(text_rows, len(texts))
            for size in range(sizes[0], sizes[1] + 1)
        ]
        codes, counts, starts, lengths = map(np.concatenate, zip(*chunk_ngrams, strict=True))
        _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
        counts = np.bincount(inverse, counts).astype(np.int64)
        # The sort is stable, so ties are broken by code, which does not depend on the row order.
        kept = np.argsort(-counts, kind="stable")[: min(max_terms, (counts >= min_texts).sum())]
        flat_words = np.array(["", *words], dtype=object)[ids]
        spans = zip(starts[first[kept]].tolist(), lengths[first[kept]].tolist(), strict=True)
        return cls(
            sizes, [" ".join(flat_words[index : index + size]) for index, size in spans]
        ), counts[kept]

    def with_hashed_terms(self, is_rare: NDArray[np.bool_]) -> Self:
        """Return a copy in which the rare terms are replaced by their hashes."""
        hashes = as_terms(_term_codes(self.terms).astype(np.uint32))
        terms = zip(self.terms, hashes, is_rare.tolist(), strict=True)
        return replace(self, terms=[hashed if rare else term for term, hashed, rare in terms])

    def count(self, texts: Texts) -> Any:
        """Return the sparse matrix of counts, (texts, terms)."""
        ids, text_rows = _flatten(texts, _WordCodes())
        starts, columns = self._occurrences(ids, text_rows)[1:]
        return _count_matrix(text_rows[starts], columns, (len(texts), len(self.terms)))

    def columns_in(self, words: Sequence[str]) -> Integers:
        """Return the column of each occurrence of a known term in one text."""
        return self._occurrences(*_flatten([words], _WordCodes()))[2]

    def shares(self, words: Sequence[str]) -> Any:
        """Split each occurrence in one text evenly among its words. Return (words, terms)."""
        sizes, starts, columns = self._occurrences(*_flatten([words], _WordCodes()))
        offsets = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
        coordinates = (np.repeat(starts, sizes) + offsets, np.repeat(columns, sizes))
        return sparse.csr_matrix(
            (np.repeat(1 / sizes, sizes), coordinates), (len(words), len(self.terms))
        )

    def _occurrences(self, ids: Codes, text_rows: Integers) -> list[Integers]:
        """Return the size, start and column of every occurrence of a known term."""
        plain, hashed = self._tables
        by_size = []
        for size in range(self.sizes[0], self.sizes[1] + 1):
            starts, codes = _ngram_codes(ids, text_rows, size)
            columns = plain.columns_of(codes)
            columns[columns < 0] = hashed.columns_of(codes[columns < 0].astype(np.uint32))
            is_known = columns >= 0
            by_size.append((np.full(is_known.sum(), size), starts[is_known], columns[is_known]))
        return [np.concatenate(column) for column in zip(*by_size, strict=True)]

    @cached_property
    def _tables(self) -> tuple["_Table", "_Table"]:
        """The lookup tables of the plain-text terms and of the hashed terms."""
        is_hashed, terms = (
            np.fromiter(map(is_hidden, self.terms), bool),
            np.array(self.terms, object),
        )
        return (
            _Table.of(_term_codes(terms[~is_hashed].tolist()), np.flatnonzero(~is_hashed)),
            _Table.of(as_codes(terms[is_hashed].tolist()), np.flatnonzero(is_hashed)),
        )


class _Table(NamedTuple):
    """A map from n-gram codes to columns, which is searched by bisection."""

    codes: NDArray[Any]  # ascending
    columns: Integers

    @classmethod
    def of(cls, codes: NDArray[Any], columns: Integers) -> Self:
        order = np.argsort(codes, kind="stable")
        return cls(codes[order], columns[order])

    def columns_of(self, codes: NDArray[Any]) -> Integers:
        """Return each code's column, or -1 for an unknown code."""
        if not len(self.codes):
            return np.full(len(codes), -1)
        positions = np.searchsorted(self.codes, codes).clip(max=len(self.codes) - 1)
        return np.where(self.codes[positions] == codes, self.columns[positions], -1)


class _WordCodes(dict[str, int]):
    """Gives each word a 64-bit code. The lower 32 bits are the hash that `hidden` uses."""

    def __missing__(self, word: str) -> int:
        data = word.encode(errors="replace")
        code = self[word] = zlib.adler32(data) << 32 | zlib.crc32(data)
        return code


@dataclass
class CharacterNgrams:
    """A vocabulary of character n-grams within words, each padded with a space at both ends.

    A text's counts are the sum of its words' counts.
    """

    sizes: Sequence[int]
    terms: Sequence[str]

    @classmethod
    def fit(
        cls, texts: Texts, sizes: Sequence[int], min_texts: int, max_terms: int
    ) -> tuple[Self, Integers]:
        """Return the vocabulary and its document frequencies, as `WordNgrams.fit` does."""
        words = set(chain.from_iterable(texts))
        unfiltered = cls(
            sizes, sorted({ngram for word in words for ngram in _character_ngrams(word, sizes)})
        )
        counts = np.zeros(len(unfiltered.terms), np.int64)
        for start in range(0, len(texts), _CHUNK):
            present = unfiltered.count(texts[start : start + _CHUNK]).indices
            counts += np.bincount(present, minlength=len(counts))
        kept = np.argsort(-counts, kind="stable")[: min(max_terms, (counts >= min_texts).sum())]
        return cls(sizes, [unfiltered.terms[column] for column in kept]), counts[kept]

    def with_hashed_terms(self, is_rare: NDArray[np.bool_]) -> Self:
        """Return a copy in which the rare terms are replaced by their hashes."""
        terms = zip(self.terms, is_rare.tolist(), strict=True)
        return replace(self, terms=[hidden(term) if rare else term for term, rare in terms])

    def count(self, texts: Texts) -> Any:
        """Return the sparse matrix of counts, (texts, terms)."""
        id_of = {
            word: index for index, word in enumerate(dict.fromkeys(chain.from_iterable(texts)))
        }
        ids, text_rows = _flatten(texts, id_of)
        return _count_matrix(text_rows, ids, (len(texts), len(id_of))) @ self.shares(list(id_of))

    def columns_in(self, words: Sequence[str]) -> Integers:
        """Return the column of each occurrence of a known term in one text."""
        ngrams = (ngram for word in words for ngram in _character_ngrams(word, self.sizes))
        ids = np.fromiter(map(self._ids.__getitem__, ngrams), np.int64)
        return ids[ids > 0] - 1

    def shares(self, words: Sequence[str]) -> Any:
        """Return the sparse counts of the terms in each word, (words, terms)."""
        ids, text_rows = _flatten(
            [_character_ngrams(word, self.sizes) for word in words], self._ids
        )
        return _count_matrix(text_rows[ids > 0], ids[ids > 0] - 1, (len(words), len(self.terms)))

    @cached_property
    def _ids(self) -> Ids:
        return Ids(self.terms)


def _term_codes(terms: Sequence[str]) -> Codes:
    """Return the code of each term, equal to the code that `_ngram_codes` gives it in a text."""
    ids = _flatten([" ".join(terms).split(" ")], _WordCodes())[0]
    sizes = 1 + np.fromiter(map(str.count, terms, repeat(" ")), np.int64)
    starts, codes = sizes.cumsum() - sizes, np.zeros(len(terms), np.uint64)
    for offset in range(sizes.max(initial=0)):
        longer = sizes > offset
        codes[longer] = codes[longer] * _BASE + ids[starts[longer] + offset]
    return codes


def _character_ngrams(word: str, sizes: Sequence[int]) -> list[str]:
    """Return the character n-grams of a word that is padded with a space at both ends."""
    padded, all_sizes = f" {word} ", range(sizes[0], sizes[1] + 1)
    return [padded[i : i + size] for size in all_sizes for i in range(len(padded) - size + 1)]


def _flatten(texts: Texts, id_of: Mapping[str, int]) -> tuple[Codes, Integers]:
    """Return the id of every word in the texts, and the index of the text that it is in."""
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    ids = np.fromiter(map(id_of.__getitem__, chain.from_iterable(texts)), np.uint64)
    return ids, np.repeat(np.arange(len(texts)), lengths)


def _ngram_codes(ids: Codes, text_rows: Integers, size: int) -> tuple[Integers, Codes]:
    """Return the start and code of every n-gram of `size` words that lies within one text."""
    count = max(0, len(ids) - size + 1)
    in_one_text, codes = text_rows[:count] == text_rows[size - 1 :], np.zeros(count, np.uint64)
    for offset in range(size):
        codes = codes * _BASE + ids[offset : offset + count]
    return np.flatnonzero(in_one_text), codes[in_one_text]


def _chunks(text_rows: Integers, text_count: int) -> Iterator[slice]:
    """Return slices of the flattened words, each of which covers up to `_CHUNK` texts."""
    cuts = np.searchsorted(text_rows, range(0, text_count + _CHUNK, _CHUNK)).tolist()
    return map(slice, cuts, cuts[1:])


def _distinct_ngrams(ids: Codes, text_rows: Integers, chunk: slice, size: int) -> tuple[Any, ...]:
    """Find the distinct n-grams of one size in a chunk of the flattened words.

    Returns:
        For each n-gram: its code, its document frequency, the start of one occurrence, and its
        size.
    """
    starts, codes = _ngram_codes(ids[chunk], text_rows[chunk], size)
    order = np.argsort(codes, kind="stable")
    starts, codes = chunk.start + starts[order], codes[order]
    new_code = np.diff(codes, prepend=np.uint64(0)) != 0
    new_text = new_code | (np.diff(text_rows[starts], prepend=-1) != 0)
    counts = np.bincount(new_code.cumsum()[new_text] - 1)
    return codes[new_code], counts, starts[new_code], np.full(len(counts), size, np.int16)


def _count_matrix(rows: Any, columns: Any, shape: tuple[int, int]) -> Any:
    """Return a CSR matrix that counts the (row, column) pairs."""
    coordinates = (rows.astype(np.int32), columns.astype(np.int32))
    return sparse.csr_matrix((np.ones(len(rows)), coordinates), shape)
