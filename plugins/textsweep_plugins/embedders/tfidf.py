"""TF-IDF of word n-grams, and of the character n-grams inside words."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from textsweep import Context, Documents, UserError
from textsweep_plugins.embedders import TfidfOptions

CHARACTER_NGRAMS = (2, 5)


@dataclass
class _Block:
    """One kind of term. Each block is normalised alone, so neither drowns the other."""

    unit: str  # "words" or "characters"
    sizes: Sequence[int]  # the shortest and longest n-gram
    terms: Sequence[str] = ()
    idf: Sequence[float] = ()

    def fit(self, documents: Documents, options: TfidfOptions) -> Self:
        counts = Counter(chain.from_iterable(map(set, map(self._analyse, documents.words))))
        common = sorted(term for term, count in counts.items() if count >= options.min_count)
        if not common:
            raise UserError(
                f"No word is in {options.min_count} training texts. Lower embedder.min_count."
            )
        # The sort is stable, so ties go by spelling and not by the order of rows.
        self.terms = sorted(common, key=counts.__getitem__, reverse=True)[: options.max_features]
        frequencies = np.array([counts[term] for term in self.terms])
        self.idf = (np.log((1 + len(documents)) / (1 + frequencies)) + 1).tolist()
        return self

    def embed(self, documents: Documents) -> Any:
        matrix = self._counter.transform(documents.words)
        matrix.data = (1 + np.log(matrix.data)) * self._weights[matrix.indices]
        return normalize(matrix, copy=False)

    @cached_property
    def _analyse(self) -> Callable[[list[str]], Iterable[str]]:
        shortest, longest = self.sizes
        ngrams = _word_ngrams if self.unit == "words" else _character_ngrams
        return partial(ngrams, shortest, longest)

    @cached_property
    def _counter(self) -> Any:
        return CountVectorizer(analyzer=self._analyse, vocabulary=self.terms, dtype=np.float64)

    @cached_property
    def _weights(self) -> Any:
        return np.array(self.idf)


@dataclass
class Tfidf:
    blocks: list[_Block]

    @classmethod
    def fit(cls, options: TfidfOptions, train: Documents, context: Context) -> Self:
        blocks = [_Block("words", (1, options.ngrams))]
        if options.characters:
            blocks.append(_Block("characters", CHARACTER_NGRAMS))
        fitted = [block.fit(train, options) for block in blocks]
        context.metrics["embedder/features"] = sum(len(block.terms) for block in fitted)
        return cls(fitted)

    def embed(self, documents: Documents) -> Any:
        return sparse.hstack([block.embed(documents) for block in self.blocks], format="csr")

    def save(self, folder: Path) -> None:
        blocks = [{"unit": b.unit, "sizes": b.sizes, "terms": b.terms} for b in self.blocks]
        (folder / "terms.json").write_text(json.dumps(blocks), encoding="utf-8")
        for block in self.blocks:
            np.save(folder / f"{block.unit}_idf.npy", block.idf)

    @classmethod
    def load(cls, folder: Path) -> Self:
        blocks = json.loads((folder / "terms.json").read_text(encoding="utf-8"))
        return cls([_Block(**b, idf=np.load(folder / f"{b['unit']}_idf.npy")) for b in blocks])


def _word_ngrams(shortest: int, longest: int, words: list[str]) -> Iterable[str]:
    return chain.from_iterable(
        words
        if size == 1
        else map(" ".join, zip(*(words[at:] for at in range(size)), strict=False))
        for size in range(shortest, longest + 1)
    )


def _character_ngrams(shortest: int, longest: int, words: list[str]) -> Iterable[str]:
    return chain.from_iterable(_pieces(shortest, longest, word) for word in words)


@lru_cache(maxsize=50_000)
def _pieces(shortest: int, longest: int, word: str) -> list[str]:
    padded, sizes = f" {word} ", range(shortest, longest + 1)
    return [padded[at : at + size] for size in sizes for at in range(len(padded) - size + 1)]
