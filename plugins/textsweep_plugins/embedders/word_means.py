"""A document as the mean of its known words' vectors: what word2vec and glove share."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from textsweep import Context, Documents, UserError, WordVectors
from textsweep_plugins.hiding import Ids, Vocabulary, hide_unshared


class WordMeans:
    def __init__(self, word_vectors: WordVectors, train: Documents | None = None) -> None:
        self.word_vectors, words = word_vectors, word_vectors.words
        self._saved_words = words if train is None else hide_unshared(words, train)
        self._ids = Ids(self._saved_words)

    @classmethod
    def from_pretrained(
        cls, source: WordVectors, keep: int, train: Documents, context: Context
    ) -> Self:
        """Keep the training words and the file's first `keep` words, which are its commonest."""
        seen = set(chain.from_iterable(train.words))
        rows: dict[str, int] = {}
        for row, word in enumerate(map(train.tokenizer.normalise, source.words)):
            if row < keep or word in seen:
                rows.setdefault(word, row)  # of "Paris" and "paris", the commoner
        kept = WordVectors(list(rows), np.array(source.vectors[list(rows.values())]))
        return cls(kept, train).with_coverage(train, context)

    def with_coverage(self, train: Documents, context: Context) -> Self:
        """Log how much of the training text has vectors."""
        counts = Counter(chain.from_iterable(train.words))
        known = [count for word, count in counts.items() if self._ids[word]]
        if not known:
            raise UserError(
                "No word of the training texts has a vector. Check that the vectors are for "
                "this language, or try embedder=tfidf"
            )
        blank = sum(not any(map(self._ids.__getitem__, words)) for words in train.words)
        context.metrics["embedder/token_coverage"] = coverage = sum(known) / counts.total()
        context.metrics["embedder/vocabulary_coverage"] = len(known) / len(counts)
        context.metrics["embedder/document_coverage"] = 1 - blank / len(train)
        context.note(
            f"Word vectors cover {coverage:.1%} of the training tokens. "
            f"Texts with no known word, which get a zero vector: {blank:,}."
        )
        return self

    def embed(self, documents: Documents) -> NDArray[np.float32]:
        known = [list(filter(None, map(self._ids.__getitem__, own))) for own in documents.words]
        lengths = np.array([len(rows) for rows in known])
        columns = np.fromiter(chain.from_iterable(known), dtype=np.int64) - 1
        shares = np.repeat(1 / lengths.clip(1), lengths).astype(np.float32)
        starts = np.concatenate([[0], lengths.cumsum()])
        averaging = sparse.csr_array(
            (shares, columns, starts), (len(known), len(self._saved_words))
        )
        return np.asarray(averaging @ self.word_vectors.vectors)

    def token_vectors(self, documents: Documents) -> Iterator[NDArray[np.float64]]:
        for words in documents.words:
            rows = np.array([self._ids[word] - 1 for word in words], dtype=np.intp)
            shares = (rows >= 0) / max(1, (rows >= 0).sum())
            yield shares[:, None] * self.word_vectors.vectors[rows]

    def vocabulary(self) -> Vocabulary:
        return self._ids.vocabulary()

    def save(self, folder: Path) -> None:
        (folder / "words.json").write_text(json.dumps(self._saved_words), encoding="utf-8")
        np.save(folder / "vectors.npy", self.word_vectors.vectors)

    def export(self, folder: Path, int8: bool) -> list[str]:
        self.save(folder)
        return ["scipy"]

    @classmethod
    def load(cls, folder: Path) -> Self:
        words = json.loads((folder / "words.json").read_text(encoding="utf-8"))
        return cls(WordVectors(words, np.load(folder / "vectors.npy")))
