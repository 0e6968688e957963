"""TF-IDF of word n-grams, and of the character n-grams inside words."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from textsweep import Context, Documents, UserError
from textsweep_plugins.embedders import TfidfOptions
from textsweep_plugins.embedders.ngrams import CharacterNgrams, Texts, WordNgrams

CHARACTER_NGRAMS = (2, 5)
_UNITS: dict[str, type[WordNgrams | CharacterNgrams]] = {
    "words": WordNgrams,
    "characters": CharacterNgrams,
}
_BATCH = 20_000  # texts whose every n-gram is in memory at one time


@dataclass
class _Block:
    """One kind of term. Each block is normalised alone, so neither drowns the other."""

    unit: str
    ngrams: WordNgrams | CharacterNgrams
    idf: NDArray[np.float64]

    @classmethod
    def fit(cls, unit: str, sizes: Sequence[int], texts: Texts, options: TfidfOptions) -> Self:
        ngrams, counts = _UNITS[unit].fit(texts, sizes, options.min_count, options.max_features)
        if not ngrams.terms:
            raise UserError(
                f"No word is in {options.min_count} training texts. Lower embedder.min_count."
            )
        return cls(unit, ngrams, np.log((1 + len(texts)) / (1 + counts)) + 1)

    def embed(self, texts: Texts) -> Any:
        matrix = self.ngrams.count(texts)
        matrix.sort_indices()  # or the order of a sum would depend on the batch
        matrix.data = (1 + np.log(matrix.data)) * self.idf[matrix.indices]
        rows = np.repeat(np.arange(len(texts)), np.diff(matrix.indptr))
        matrix.data /= np.sqrt(np.bincount(rows, matrix.data**2))[rows]
        return matrix

    def token_vectors(self, words: Sequence[str], vector: Any) -> Any:
        shares = self.ngrams.shares(words)
        at = np.searchsorted(vector.indices, shares.indices)
        shares.data *= vector.data[at] / np.bincount(at, shares.data)[at]
        return shares


@dataclass
class Tfidf:
    blocks: list[_Block]

    @classmethod
    def fit(cls, options: TfidfOptions, train: Documents, context: Context) -> Self:
        blocks = [_Block.fit("words", (1, options.ngrams), train.words, options)]
        if options.characters:
            blocks.append(_Block.fit("characters", CHARACTER_NGRAMS, train.words, options))
        context.metrics["embedder/features"] = sum(len(block.idf) for block in blocks)
        return cls(blocks)

    def embed(self, documents: Documents) -> Any:
        batches = (documents.words[at : at + _BATCH] for at in range(0, len(documents), _BATCH))
        rows = [_beside([block.embed(texts) for block in self.blocks]) for texts in batches]
        return sparse.vstack(rows, format="csr") if len(rows) > 1 else rows[0]

    def feature_names(self) -> list[str]:
        """Character n-grams are in quotes, where a space is the edge of a word."""
        return [
            term if block.unit == "words" else f"“{term}”"
            for block in self.blocks
            for term in block.ngrams.terms
        ]

    def token_vectors(self, documents: Documents) -> Iterator[Any]:
        pairs = [(block, block.embed(documents.words)) for block in self.blocks]
        for row, words in enumerate(documents.words):
            yield _beside([block.token_vectors(words, vectors[row]) for block, vectors in pairs])

    def save(self, folder: Path) -> None:
        blocks = [
            {"unit": b.unit, "sizes": b.ngrams.sizes, "terms": b.ngrams.terms} for b in self.blocks
        ]
        (folder / "terms.json").write_text(json.dumps(blocks), encoding="utf-8")
        for block in self.blocks:
            np.save(folder / f"{block.unit}_idf.npy", block.idf)

    @classmethod
    def load(cls, folder: Path) -> Self:
        def block(unit: str, sizes: list[int], terms: list[str]) -> _Block:
            return _Block(unit, _UNITS[unit](sizes, terms), np.load(folder / f"{unit}_idf.npy"))

        described = json.loads((folder / "terms.json").read_text(encoding="utf-8"))
        return cls([block(**description) for description in described])


def _beside(matrices: list[Any]) -> Any:
    return sparse.hstack(matrices, format="csr") if len(matrices) > 1 else matrices[0]
