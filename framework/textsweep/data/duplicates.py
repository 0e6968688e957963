"""Finds texts that are copies or near-copies of one another, in time that grows with their size.

Two texts are near-copies if, apart from case and punctuation, they share at least 80% of their
pairs of neighbouring words (Jaccard). MinHash proposes pairs of texts, and each is then checked.
It misses about one in seventy of those at 80%, and almost none at 90%.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from textsweep.text.tokenizer import Tokenizer

SIMILARITY = 0.8
_BANDS, _ROWS = 8, 4
_CHUNK = 2_000  # texts
_words = Tokenizer(punctuation="").words


def plain(text: str) -> str:
    """The text apart from case and spacing, which is equal for exact copies."""
    return " ".join(text.casefold().split())


def find_families(texts: Iterable[str]) -> dict[str, str]:
    """For each `plain` text that has a near-copy, the first in the alphabet of all so linked."""
    distinct = sorted(set(map(plain, texts)))
    chunks = (distinct[at : at + _CHUNK] for at in range(0, len(distinct), _CHUNK))
    signatures = np.concatenate([_signatures(chunk) for chunk in chunks])
    pairs = [(a, b) for a, b in set(_candidates(signatures)) if _near(distinct[a], distinct[b])]
    first = linked(len(distinct), pairs)
    return {distinct[at]: distinct[first[at]] for at in set(chain.from_iterable(pairs))}


def linked(count: int, pairs: Sequence[tuple[int, int]]) -> NDArray[np.intp]:
    """For each of `count` items, the first item that a chain of pairs joins it to."""
    from scipy import sparse

    ends = np.array(pairs, np.intp).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(ends)), (count, count))
    component = sparse.csgraph.connected_components(graph, directed=False)[1]
    return np.asarray(np.unique(component, return_index=True)[1][component])


def _signatures(texts: Sequence[str]) -> NDArray[np.uint32]:
    # The last word stands in a pair of its own, so that a text of one word has a pair.
    split = [[*(_words(text) or [text]), ""] for text in texts]
    codes = {word: zlib.crc32(word.encode(errors="replace")) for word in set(chain(*split))}
    flat = np.fromiter(map(codes.__getitem__, chain.from_iterable(split)), np.uint64)
    lengths = np.array([len(words) - 1 for words in split])
    pairs = np.delete(flat << np.uint64(32) | np.roll(flat, -1), (lengths + 1).cumsum() - 1)
    pairs *= np.uint64(0x9E3779B97F4A7C15)
    pairs ^= pairs >> np.uint64(32)
    factors = np.random.default_rng(0).integers(2**64, size=_BANDS * _ROWS, dtype=np.uint64) | 1
    least = [np.minimum.reduceat(pairs * factor, lengths.cumsum() - lengths) for factor in factors]
    return np.stack(least, axis=1).astype(np.uint32)


def _candidates(signatures: NDArray[np.uint32]) -> Iterator[tuple[int, int]]:
    """Neighbours among the texts that agree in a whole band, if they agree in much of the rest."""
    for band in np.split(signatures, _BANDS, axis=1):
        order = np.lexsort(band.T)
        same = (band[order[:-1]] == band[order[1:]]).all(axis=1)
        first, second = order[:-1][same], order[1:][same]
        likely = (signatures[first] == signatures[second]).mean(axis=1) >= 0.55
        yield from zip(first[likely].tolist(), second[likely].tolist(), strict=True)


def _near(first: str, second: str) -> bool:
    ours, theirs = _pairs(first), _pairs(second)
    return len(ours & theirs) >= SIMILARITY * len(ours | theirs)


@lru_cache(maxsize=1_000)
def _pairs(text: str) -> frozenset[tuple[str, str]]:
    words = _words(text) or [text]
    return frozenset(pairwise(words) if len(words) > 1 else [(words[0], "")])
