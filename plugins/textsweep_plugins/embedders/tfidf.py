"""TF-IDF of word n-grams, and of the character n-grams inside words and runs of symbols."""

import json
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from textsweep import Context, Documents, UserError
from textsweep_plugins.embedders import TfidfOptions
from textsweep_plugins.embedders.ngrams import CharacterNgrams, Texts, WordNgrams
from textsweep_plugins.embedders.one_row import RowBlock, one_row
from textsweep_plugins.hiding import Ids, Vocabulary, is_hidden

CHARACTER_NGRAMS = (2, 5)
_UNITS: dict[str, type[WordNgrams | CharacterNgrams]] = {
    "words": WordNgrams,
    "characters": CharacterNgrams,
    "symbols": CharacterNgrams,
}
# The L2 norm of the symbols block; the other blocks have 1. Symbols are few, and often
# uninformative.
_SYMBOLS_NORM = 0.5
_BATCH = 20_000  # texts whose n-grams are all in memory at a time


@dataclass
class _Block:
    """The TF-IDF of one kind of term. Blocks are normalised separately, so that none dominates."""

    unit: str
    ngrams: WordNgrams | CharacterNgrams
    idf: NDArray[np.float64]
    # the source column to read, if texts join several; None reads the whole text
    column: str | None = None
    names: Sequence[str] = ()  # the terms in plain text, even the rare ones; never saved

    @classmethod
    def fit(
        cls, unit: str, sizes: Sequence[int], texts: Texts, copies: Set[int], options: TfidfOptions
    ) -> Self:
        """Fit the vocabulary and its IDF, and hash the terms of fewer than two distinct texts.

        `copies` holds the rows that duplicate an earlier text.
        """
        ngrams, counts = _UNITS[unit].fit(texts, sizes, options.min_count, options.max_features)
        idf, distinct_counts = np.log((1 + len(texts)) / (1 + counts)) + 1, counts
        if copies and ngrams.terms:
            distinct_counts = counts - ngrams.count([texts[row] for row in copies]).getnnz(axis=0)
        return cls(unit, ngrams.with_hashed_terms(distinct_counts < 2), idf, names=ngrams.terms)

    def words(self, documents: Documents) -> Texts:
        """Return the tokens that this block reads from each document."""
        if self.unit == "symbols":
            return _symbols(documents)
        return documents.words if self.column is None else _words_of(self.column, documents)

    def embed(self, texts: Texts) -> Any:
        """Return the normalised TF-IDF matrix, with sublinear term frequencies."""
        matrix = self.ngrams.count(texts)
        matrix.sort_indices()  # otherwise the order of summation would depend on the batch
        matrix.data = (1 + np.log(matrix.data)) * self.idf[matrix.indices]
        rows = np.repeat(np.arange(len(texts)), np.diff(matrix.indptr))
        matrix.data /= np.sqrt(np.bincount(rows, matrix.data**2))[rows]
        return _SYMBOLS_NORM * matrix if self.unit == "symbols" else matrix

    def embed_one(self, words: Sequence[str]) -> RowBlock:
        """Return the TF-IDF of a single text, as a block for `one_row`."""
        columns, counts = np.unique(self.ngrams.columns_in(words), return_counts=True)
        length = _SYMBOLS_NORM if self.unit == "symbols" else 1
        return RowBlock(len(self.idf), columns, (1 + np.log(counts)) * self.idf[columns], length)

    def token_vectors(self, documents: Documents, row: int, vector: Any) -> Any:
        """Split a document's `vector` among its words, and return (words, terms)."""
        words = documents.words[row]
        if self.unit == "symbols":
            return sparse.csr_matrix((len(words), len(self.idf)))
        if self.column is not None:  # replace the other columns' words with an unknown word
            span = _column_span(self.column, documents, row)
            words = ["\0"] * span.start + words[span] + ["\0"] * (len(words) - span.stop)
        shares = self.ngrams.shares(words)
        positions = np.searchsorted(vector.indices, shares.indices)
        shares.data *= vector.data[positions] / np.bincount(positions, shares.data)[positions]
        return shares

    def name_of(self, term: str) -> str:
        """Return a term's display name. In a quoted character n-gram, a space is a word's edge."""
        if is_hidden(term):
            return "(a rare term)"
        if self.unit != "words":
            return f"“{term}”"
        return term if self.column is None else f"{self.column}: {term}"


@dataclass
class Tfidf:
    """A TF-IDF embedder, whose vectors are the concatenation of its blocks."""

    blocks: list[_Block]

    @classmethod
    def fit(cls, options: TfidfOptions, train: Documents, context: Context) -> Self:
        """Fit a block for words, optionally two for characters, and one for each short column."""
        copies = set(range(len(train))).difference(train.distinct)
        fit = partial(_Block.fit, copies=copies, options=options)
        blocks = [fit("words", (1, options.ngrams), train.words)]
        if not blocks[0].ngrams.terms:
            raise UserError(
                f"No word occurs in {options.min_count} or more training texts. Lower "
                "embedder.min_count."
            )
        if options.characters:
            blocks.append(fit("characters", CHARACTER_NGRAMS, train.words))
            blocks.append(fit("symbols", CHARACTER_NGRAMS, _symbols(train)))
        for column, texts in _shorter_columns(train).items():
            blocks.append(replace(fit("words", (1, options.ngrams), texts), column=column))
        blocks = [block for block in blocks if block.ngrams.terms]
        context.metrics["embedder/features"] = sum(len(block.idf) for block in blocks)
        return cls(blocks)

    def embed(self, documents: Documents) -> Any:
        """Return the sparse TF-IDF matrix, (documents, features)."""
        pairs = [(block, block.words(documents)) for block in self.blocks]
        if len(documents) == 1:
            return one_row(block.embed_one(words) for block, (words,) in pairs)
        batches = [
            _hstack([block.embed(texts[start : start + _BATCH]) for block, texts in pairs])
            for start in range(0, len(documents), _BATCH)
        ]
        return sparse.vstack(batches, format="csr") if len(batches) > 1 else batches[0]

    def vocabulary(self) -> Vocabulary:
        """Return the known unigrams."""
        return Ids(term for term in self.blocks[0].ngrams.terms if " " not in term).vocabulary()

    def feature_names(self) -> list[str]:
        """Return a display name for each column of the vectors."""
        return [b.name_of(term) for b in self.blocks for term in b.names or b.ngrams.terms]

    def token_vectors(self, documents: Documents) -> Iterator[Any]:
        """Yield each word's contribution to its document's vector, as (words, features)."""
        pairs = [(block, block.embed(block.words(documents))) for block in self.blocks]
        for row in range(len(documents)):
            yield _hstack([b.token_vectors(documents, row, vectors[row]) for b, vectors in pairs])

    def save(self, folder: Path) -> None:
        """Write the terms and each block's IDF to `folder`."""
        (folder / "terms.json").write_text(self._terms_json, encoding="utf-8")
        for index, block in enumerate(self.blocks):
            np.save(folder / _idf_file(index, block.unit, block.column), block.idf)

    @cached_property
    def _terms_json(self) -> str:
        """The contents of terms.json. It is cached because every job of a sweep saves it."""
        blocks = [
            {"unit": b.unit, "sizes": b.ngrams.sizes, "terms": b.ngrams.terms, "column": b.column}
            for b in self.blocks
        ]
        return json.dumps(blocks)

    def export(self, folder: Path, int8: bool) -> list[str]:
        """Save the embedder, and return the packages that the export requires."""
        self.save(folder)
        return ["scipy"]

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""

        def block(
            index: int, unit: str, sizes: list[int], terms: list[str], column: str | None = None
        ) -> _Block:
            idf = np.load(folder / _idf_file(index, unit, column))
            return _Block(unit, _UNITS[unit](sizes, terms), idf, column)

        descriptions = json.loads((folder / "terms.json").read_text(encoding="utf-8"))
        return cls([block(index, **description) for index, description in enumerate(descriptions)])


def _symbols(documents: Documents) -> Texts:
    return list(map(documents.tokenizer.symbols, documents.texts))


def _shorter_columns(train: Documents) -> dict[str, Texts]:
    """Return the words of each column except the longest, which dominates the whole text."""
    by_column = {name: _words_of(name, train) for name in train.tokenizer.columns}
    ranked = sorted(by_column, key=lambda name: sum(map(len, by_column[name])))
    return {name: by_column[name] for name in ranked[:-1]}


def _words_of(column: str, documents: Documents) -> Texts:
    return [
        words[_column_span(column, documents, row)] for row, words in enumerate(documents.words)
    ]


def _column_span(column: str, documents: Documents, row: int) -> slice:
    """Return the slice of a document's words that comes from one column."""
    tokenizer = documents.tokenizer
    parts = tokenizer.parts(documents.texts[row])[: tokenizer.columns.index(column) + 1]
    *earlier_lengths, length = (len(tokenizer.words(part)) for part in parts)
    return slice(sum(earlier_lengths), sum(earlier_lengths) + length)


def _idf_file(index: int, unit: str, column: str | None) -> str:
    return f"{unit}_idf.npy" if column is None else f"column_{index}_idf.npy"


def _hstack(matrices: list[Any]) -> Any:
    return sparse.hstack(matrices, format="csr") if len(matrices) > 1 else matrices[0]
