"""The mean of a vector for each token, with no network at prediction (model2vec)."""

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
    table: TokenTable
    mean: NDArray[np.float32] | None = None  # of the training texts' vectors
    pairs: TokenPairs | None = None

    @staticmethod
    def prepare(options: StaticOptions, context: Context) -> TokenTable:
        from textsweep_plugins.embedders.distilling import token_table

        return token_table(options, context)

    @classmethod
    def fit(cls, options: StaticOptions, train: Documents, context: Context) -> Self:
        plain = cls(cls.prepare(options, context))
        mean = plain.embed(train).mean(axis=0, dtype=float).astype(np.float32)
        pairs = TokenPairs.fit(plain._tokens(_texts(train))) if options.pairs else None
        return cls(plain.table, mean, pairs)

    def embed(self, documents: Documents) -> Any:
        texts = _texts(documents)
        vectors: NDArray[np.float32] = _engine(self.table).encode(texts)
        if self.mean is not None:
            has_tokens = vectors.any(axis=1)
            vectors -= self.mean
            lengths = np.sqrt(np.einsum("td,td->t", vectors, vectors))
            vectors *= (has_tokens / lengths.clip(1e-6))[:, None]
        return self.pairs.after(vectors, self._tokens(texts)) if self.pairs else vectors

    def _tokens(self, texts: list[str]) -> Tokens:
        return Tokens(*_engine(self.table).tokenizer.tokenize(texts))

    def save(self, folder: Path) -> None:
        assert self.mean is not None
        self.table.save(folder)
        np.save(folder / "mean.npy", self.mean)
        if self.pairs:
            self.pairs.save(folder)

    def export(self, folder: Path, int8: bool) -> list[str]:
        self.save(folder)
        return ["model2vec-rs", "scipy"]

    @classmethod
    def load(cls, folder: Path) -> Self:
        pairs = TokenPairs.load(folder) if (folder / FILE).exists() else None
        return cls(TokenTable.load(folder), np.load(folder / "mean.npy"), pairs)


def _texts(documents: Documents) -> list[str]:
    """Half of an emoji would stop the tokenizer."""
    return [t if t.isascii() else t.encode(errors="replace").decode() for t in documents.texts]


@lru_cache(maxsize=4)
def _engine(table: TokenTable) -> Any:
    """It cannot be pickled, so the table does not hold it."""
    values, scales = table.vectors
    return model2vec_rs.StaticModel.from_arrays(
        table.tokenizer, values, normalize=True, weights=scales, max_length=None
    )
