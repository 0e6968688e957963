"""`embedder=static`: the mean of static token vectors (model2vec). Prediction runs no network."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import model2vec_rs
import numpy as np
from numpy.typing import NDArray

from textsweep import Context, Documents
from textsweep_plugins.embedders import StaticOptions
from textsweep_plugins.embedders.token_pairs import FILE, TokenPairs, Tokens
from textsweep_plugins.embedders.token_table import TokenTable


@dataclass
class StaticVectors:
    """Embeds a text as the mean of its token vectors, optionally followed by TF-IDF columns."""

    table: TokenTable
    mean: NDArray[np.float32] | None = None  # the mean training vector, used for centring
    pairs: TokenPairs | None = None

    @staticmethod
    def prepare(options: StaticOptions, context: Context) -> TokenTable:
        """Return the token table, loading or distilling it first if it is not in the cache."""
        from textsweep_plugins.embedders.distilling import token_table

        return token_table(options, context)

    @classmethod
    def fit(cls, options: StaticOptions, train: Documents, context: Context) -> Self:
        """Compute the mean training vector and, if `options.pairs` is set, fit the TF-IDF."""
        uncentred = cls(cls.prepare(options, context))
        mean = uncentred.embed(train).mean(axis=0, dtype=float).astype(np.float32)
        pairs = (
            TokenPairs.fit(uncentred._tokens(_encodable_texts(train))) if options.pairs else None
        )
        return cls(uncentred.table, mean, pairs)

    def embed(self, documents: Documents) -> Any:
        """Return centred vectors of unit length. A text without tokens gets zeros.

        With `pairs`, the result is sparse and has the TF-IDF columns appended.
        """
        texts = _encodable_texts(documents)
        vectors: NDArray[np.float32] = _rust_encoder(self.table).encode(texts)
        if self.mean is not None:
            has_tokens = vectors.any(axis=1)
            vectors -= self.mean
            norms = np.sqrt(np.einsum("td,td->t", vectors, vectors))
            vectors *= (has_tokens / norms.clip(1e-6))[:, None]
        return self.pairs.append_to(vectors, self._tokens(texts)) if self.pairs else vectors

    def _tokens(self, texts: list[str]) -> Tokens:
        return Tokens(*_rust_encoder(self.table).tokenizer.tokenize(texts))

    def save(self, folder: Path) -> None:
        """Write the token table, the mean and any TF-IDF vocabulary to `folder`."""
        assert self.mean is not None
        self.table.save(folder)
        np.save(folder / "mean.npy", self.mean)
        if self.pairs:
            self.pairs.save(folder)

    def export(self, folder: Path, int8: bool) -> list[str]:
        """Save the embedder, and return the packages that the export requires."""
        self.save(folder)
        return ["model2vec-rs", "scipy"]

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        pairs = TokenPairs.load(folder) if (folder / FILE).exists() else None
        return cls(TokenTable.load(folder), np.load(folder / "mean.npy"), pairs)


def _encodable_texts(documents: Documents) -> list[str]:
    """Return the texts with lone surrogates (half an emoji) replaced. They crash the tokenizer."""
    return [t if t.isascii() else t.encode(errors="replace").decode() for t in documents.texts]


@lru_cache(maxsize=4)
def _rust_encoder(table: TokenTable) -> Any:
    """Return the Rust encoder for a table. It cannot be pickled, so the table does not hold it."""
    values, scales = table.vectors
    return model2vec_rs.StaticModel.from_arrays(
        table.tokenizer, values, normalize=True, weights=scales, max_length=None
    )
