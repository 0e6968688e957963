"""The base of the word2vec and GloVe embedders: a document is the mean of its word vectors."""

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
    """Embeds a document as the mean vector of its known words.

    Args:
        word_vectors: The vocabulary and its vectors.
        train: The training texts. If given, words that fewer than two of them contain are saved as
            hashes.
    """

    def __init__(self, word_vectors: WordVectors, train: Documents | None = None) -> None:
        self.word_vectors, words = word_vectors, word_vectors.words
        self._saved_words = words if train is None else hide_unshared(words, train)
        self._ids = Ids(self._saved_words)

    @classmethod
    def from_pretrained(
        cls, source: WordVectors, keep: int, train: Documents, context: Context
    ) -> Self:
        """Build the embedder from a subset of pretrained vectors.

        It keeps the training words and the first `keep` words of `source`, which are the commonest.
        """
        train_words = set(chain.from_iterable(train.words))
        rows: dict[str, int] = {}
        for row, word in enumerate(map(train.tokenizer.normalise, source.words)):
            if row < keep or word in train_words:
                rows.setdefault(word, row)  # of "Paris" and "paris", keep the commoner
        kept = WordVectors(list(rows), np.array(source.vectors[list(rows.values())]))
        return cls(kept, train).with_coverage(train, context)

    def with_coverage(self, train: Documents, context: Context) -> Self:
        """Log how much of the training text has vectors, and return self.

        Raises:
            UserError: No training word has a vector.
        """
        counts = Counter(chain.from_iterable(train.words))
        known_counts = [count for word, count in counts.items() if self._ids[word]]
        if not known_counts:
            raise UserError(
                "No word of the training texts has a vector. Check that the vectors are for "
                "this language, or try embedder=tfidf"
            )
        uncovered_texts = sum(not any(map(self._ids.__getitem__, words)) for words in train.words)
        context.metrics["embedder/token_coverage"] = coverage = sum(known_counts) / counts.total()
        context.metrics["embedder/vocabulary_coverage"] = len(known_counts) / len(counts)
        context.metrics["embedder/document_coverage"] = 1 - uncovered_texts / len(train)
        context.note(
            f"Word vectors cover {coverage:.1%} of the training tokens. "
            f"Texts with no known word, which get a zero vector: {uncovered_texts:,}."
        )
        return self

    def embed(self, documents: Documents) -> NDArray[np.float32]:
        """Return each document's mean word vector, or zeros if none of its words is known."""
        known_ids = [
            list(filter(None, map(self._ids.__getitem__, words))) for words in documents.words
        ]
        lengths = np.array([len(ids) for ids in known_ids])
        columns = np.fromiter(chain.from_iterable(known_ids), dtype=np.int64) - 1
        weights = np.repeat(1 / lengths.clip(1), lengths).astype(np.float32)
        starts = np.concatenate([[0], lengths.cumsum()])
        averaging = sparse.csr_array(
            (weights, columns, starts), (len(known_ids), len(self._saved_words))
        )
        return np.asarray(averaging @ self.word_vectors.vectors)

    def token_vectors(self, documents: Documents) -> Iterator[NDArray[np.float64]]:
        """Yield each word's contribution to its document's vector, as (words, dimensions)."""
        for words in documents.words:
            rows = np.array([self._ids[word] - 1 for word in words], dtype=np.intp)
            weights = (rows >= 0) / max(1, (rows >= 0).sum())
            yield weights[:, None] * self.word_vectors.vectors[rows]

    def vocabulary(self) -> Vocabulary:
        """Return the words that have a vector."""
        return self._ids.vocabulary()

    def save(self, folder: Path) -> None:
        """Write the words and their vectors to `folder`."""
        (folder / "words.json").write_text(json.dumps(self._saved_words), encoding="utf-8")
        np.save(folder / "vectors.npy", self.word_vectors.vectors)

    def export(self, folder: Path, int8: bool) -> list[str]:
        """Save the embedder, and return the packages that the export requires."""
        self.save(folder)
        return ["scipy"]

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        words = json.loads((folder / "words.json").read_text(encoding="utf-8"))
        return cls(WordVectors(words, np.load(folder / "vectors.npy")))
