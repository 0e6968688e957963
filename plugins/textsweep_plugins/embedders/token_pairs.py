"""TF-IDF of a static model's token unigrams and bigrams, computed from token ids alone."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

FILE = "pairs.npz"
_HASH_BITS = 20  # the size of a term's hash; the term itself is not stored
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)


class Tokens(NamedTuple):
    """The token ids of several texts, as flat arrays."""

    ids: NDArray[np.int32]  # the ids of all texts, concatenated
    starts: NDArray[np.int64]  # each text's offset in `ids`, then the end of the last text


@dataclass
class TokenPairs:
    """A fitted TF-IDF vectoriser of hashed token unigrams and bigrams."""

    hashes: NDArray[np.uint32]  # the hash of each column's term
    idf: NDArray[np.float32]

    @classmethod
    def fit(cls, tokens: Tokens) -> Self:
        """Collect the hashes that occur in the training texts, and compute their IDF."""
        document_counts = np.bincount(
            _counts(_hashes(tokens).view(np.int32), tokens, 2**_HASH_BITS).indices
        )
        kept = np.flatnonzero(document_counts[1:]) + 1  # hash 0 means "no bigram"
        idf = 1 + np.log(len(tokens.starts) / (1 + document_counts[kept]))
        return cls(kept.astype(np.uint32), idf.astype(np.float32))

    def append_to(self, vectors: NDArray[np.float32], tokens: Tokens) -> Any:
        """Append L2-normalised TF-IDF columns to the dense `vectors`, and return a CSR matrix."""
        terms = _counts(self._columns[_hashes(tokens)], tokens, len(self.idf))
        terms.data = (1 + np.log(terms.data)) * self.idf[terms.indices]
        norms = np.sqrt(terms.power(2) @ np.ones(len(self.idf), np.float32))
        terms.data /= np.repeat(norms, np.diff(terms.indptr))
        rows, width = vectors.shape
        csr_indices = np.tile(np.arange(width, dtype=np.int32), rows), np.arange(rows + 1) * width
        dense = sparse.csr_matrix((vectors.ravel(), *csr_indices), vectors.shape)
        return sparse.hstack([dense, terms], format="csr")

    @cached_property
    def _columns(self) -> NDArray[np.int32]:
        """The column of every possible hash, or -1 for a hash that is not in the vocabulary."""
        columns = np.full(2**_HASH_BITS, -1, np.int32)
        columns[self.hashes] = np.arange(len(self.hashes))
        return columns

    def save(self, folder: Path) -> None:
        """Write the hashes and their IDF to `folder`."""
        np.savez_compressed(folder / FILE, hashes=self.hashes, idf=self.idf)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        with np.load(folder / FILE) as stored:
            return cls(stored["hashes"], stored["idf"])


def _hashes(tokens: Tokens) -> NDArray[np.uint32]:
    """Return two hashes for each token: its unigram's, and that of the bigram which it ends.

    The first token of a text ends no bigram, and gets 0.
    """
    unigrams = (tokens.ids.astype(np.uint32) + 1) * _HASH_MULTIPLIER
    bigrams = (np.roll(unigrams, 1) + 1) * _HASH_MULTIPLIER + unigrams
    bigrams[tokens.starts[tokens.starts < len(unigrams)]] = 0
    return np.asarray(np.stack([unigrams, bigrams], axis=1).ravel() >> (32 - _HASH_BITS), np.uint32)


def _counts(columns: NDArray[np.int32], tokens: Tokens, width: int) -> Any:
    """Return sparse counts, (texts, width), from two columns for each token. -1 is skipped."""
    known = np.flatnonzero(columns >= 0)
    starts = np.searchsorted(known, 2 * tokens.starts)
    shape = len(starts) - 1, width
    counts = sparse.csr_matrix((np.ones(len(known), np.float32), columns[known], starts), shape)
    # Converting to CSC and back sorts each row's indices faster than a sort does.
    counts = counts.tocsc().tocsr()
    counts.sum_duplicates()
    return counts
