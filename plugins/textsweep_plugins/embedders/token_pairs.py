"""TF-IDF of a static model's tokens, and of pairs of them, counted from their ids alone."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

FILE = "pairs.npz"
_BITS = 20  # of a term's hash, which is all that is kept of it
_MIXER = np.uint32(0x9E3779B1)


class Tokens(NamedTuple):
    ids: NDArray[np.int32]  # of one text after another
    starts: NDArray[np.int64]  # of each text, and the end of the last


@dataclass
class TokenPairs:
    hashes: NDArray[np.uint32]  # of each column's term
    idf: NDArray[np.float32]

    @classmethod
    def fit(cls, tokens: Tokens) -> Self:
        texts = np.bincount(_counts(_hashes(tokens).view(np.int32), tokens, 2**_BITS).indices)
        kept = np.flatnonzero(texts[1:]) + 1  # 0 stands for no pair
        idf = 1 + np.log(len(tokens.starts) / (1 + texts[kept]))
        return cls(kept.astype(np.uint32), idf.astype(np.float32))

    def after(self, vectors: NDArray[np.float32], tokens: Tokens) -> Any:
        """Each text's vector, and then its terms, which have a length of 1 together."""
        terms = _counts(self._columns[_hashes(tokens)], tokens, len(self.idf))
        terms.data = (1 + np.log(terms.data)) * self.idf[terms.indices]
        lengths = np.sqrt(terms.power(2) @ np.ones(len(self.idf), np.float32))
        terms.data /= np.repeat(lengths, np.diff(terms.indptr))
        rows, width = vectors.shape
        places = np.tile(np.arange(width, dtype=np.int32), rows), np.arange(rows + 1) * width
        dense = sparse.csr_matrix((vectors.ravel(), *places), vectors.shape)
        return sparse.hstack([dense, terms], format="csr")

    @cached_property
    def _columns(self) -> NDArray[np.int32]:
        """Of every hash; -1 for one that is not kept."""
        columns = np.full(2**_BITS, -1, np.int32)
        columns[self.hashes] = np.arange(len(self.hashes))
        return columns

    def save(self, folder: Path) -> None:
        np.savez_compressed(folder / FILE, hashes=self.hashes, idf=self.idf)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / FILE) as stored:
            return cls(stored["hashes"], stored["idf"])


def _hashes(tokens: Tokens) -> NDArray[np.uint32]:
    """Two for each token: its own, and that of the pair which it ends, or else 0."""
    own = (tokens.ids.astype(np.uint32) + 1) * _MIXER
    pairs = (np.roll(own, 1) + 1) * _MIXER + own
    pairs[tokens.starts[tokens.starts < len(own)]] = 0
    return np.asarray(np.stack([own, pairs], axis=1).ravel() >> (32 - _BITS), np.uint32)


def _counts(columns: NDArray[np.int32], tokens: Tokens, width: int) -> Any:
    """(texts, width), from two columns for each token."""
    known = np.flatnonzero(columns >= 0)
    starts = np.searchsorted(known, 2 * tokens.starts)
    shape = len(starts) - 1, width
    counts = sparse.csr_matrix((np.ones(len(known), np.float32), columns[known], starts), shape)
    # Turning it over twice sorts each row, quicker than sorting does.
    counts = counts.tocsc().tocsr()
    counts.sum_duplicates()
    return counts
