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
from textsweep_plugins.embedders.one_row import Stretch, one_row
from textsweep_plugins.hiding import Ids, Vocabulary, is_hidden

CHARACTER_NGRAMS = (2, 5)
_UNITS: dict[str, type[WordNgrams | CharacterNgrams]] = {
    "words": WordNgrams,
    "characters": CharacterNgrams,
    "symbols": CharacterNgrams,
}
_SYMBOLS_LENGTH = 0.5  # of their block, against 1 for the others: they are few, and often idle
_BATCH = 20_000  # texts whose every n-gram is in memory at one time


@dataclass
class _Block:
    """One kind of term. Each block is normalised alone, so that none drowns another."""

    unit: str
    ngrams: WordNgrams | CharacterNgrams
    idf: NDArray[np.float64]
    column: str | None = None  # of a text that is joined from several; None reads all of it
    names: Sequence[str] = ()  # its terms, with the rare ones spelt out too. They are never saved

    @classmethod
    def fit(
        cls, unit: str, sizes: Sequence[int], texts: Texts, copies: Set[int], options: TfidfOptions
    ) -> Self:
        ngrams, counts = _UNITS[unit].fit(texts, sizes, options.min_count, options.max_features)
        idf, distinct = np.log((1 + len(texts)) / (1 + counts)) + 1, counts
        if copies and ngrams.terms:
            distinct = counts - ngrams.count([texts[row] for row in copies]).getnnz(axis=0)
        return cls(unit, ngrams.hiding(distinct < 2), idf, names=ngrams.terms)

    def words(self, documents: Documents) -> Texts:
        if self.unit == "symbols":
            return _symbols(documents)
        return documents.words if self.column is None else _words_of(self.column, documents)

    def embed(self, texts: Texts) -> Any:
        matrix = self.ngrams.count(texts)
        matrix.sort_indices()  # or the order of a sum would depend on the batch
        matrix.data = (1 + np.log(matrix.data)) * self.idf[matrix.indices]
        rows = np.repeat(np.arange(len(texts)), np.diff(matrix.indptr))
        matrix.data /= np.sqrt(np.bincount(rows, matrix.data**2))[rows]
        return _SYMBOLS_LENGTH * matrix if self.unit == "symbols" else matrix

    def embed_one(self, words: Sequence[str]) -> Stretch:
        columns, counts = np.unique(self.ngrams.columns_in(words), return_counts=True)
        length = _SYMBOLS_LENGTH if self.unit == "symbols" else 1
        return Stretch(len(self.idf), columns, (1 + np.log(counts)) * self.idf[columns], length)

    def token_vectors(self, documents: Documents, row: int, vector: Any) -> Any:
        words = documents.words[row]
        if self.unit == "symbols":
            return sparse.csr_matrix((len(words), len(self.idf)))
        if self.column is not None:  # the other columns' words become unknown ones
            place = _place(self.column, documents, row)
            words = ["\0"] * place.start + words[place] + ["\0"] * (len(words) - place.stop)
        shares = self.ngrams.shares(words)
        at = np.searchsorted(vector.indices, shares.indices)
        shares.data *= vector.data[at] / np.bincount(at, shares.data)[at]
        return shares

    def name_of(self, term: str) -> str:
        """Character n-grams are in quotes, where a space is the edge of a word."""
        if is_hidden(term):
            return "(a rare term)"
        if self.unit != "words":
            return f"“{term}”"
        return term if self.column is None else f"{self.column}: {term}"


@dataclass
class Tfidf:
    blocks: list[_Block]

    @classmethod
    def fit(cls, options: TfidfOptions, train: Documents, context: Context) -> Self:
        copies = set(range(len(train))).difference(train.distinct)
        fit = partial(_Block.fit, copies=copies, options=options)
        blocks = [fit("words", (1, options.ngrams), train.words)]
        if not blocks[0].ngrams.terms:
            raise UserError(
                f"No word is in {options.min_count} training texts. Lower embedder.min_count."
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
        pairs = [(block, block.words(documents)) for block in self.blocks]
        if len(documents) == 1:
            return one_row(block.embed_one(words) for block, (words,) in pairs)
        rows = [
            _beside([block.embed(texts[at : at + _BATCH]) for block, texts in pairs])
            for at in range(0, len(documents), _BATCH)
        ]
        return sparse.vstack(rows, format="csr") if len(rows) > 1 else rows[0]

    def vocabulary(self) -> Vocabulary:
        return Ids(term for term in self.blocks[0].ngrams.terms if " " not in term).vocabulary()

    def feature_names(self) -> list[str]:
        return [b.name_of(term) for b in self.blocks for term in b.names or b.ngrams.terms]

    def token_vectors(self, documents: Documents) -> Iterator[Any]:
        pairs = [(block, block.embed(block.words(documents))) for block in self.blocks]
        for row in range(len(documents)):
            yield _beside([b.token_vectors(documents, row, vectors[row]) for b, vectors in pairs])

    def save(self, folder: Path) -> None:
        (folder / "terms.json").write_text(self._described, encoding="utf-8")
        for at, block in enumerate(self.blocks):
            np.save(folder / _idf_file(at, block.unit, block.column), block.idf)

    @cached_property
    def _described(self) -> str:
        """Each job of a sweep saves it."""
        blocks = [
            {"unit": b.unit, "sizes": b.ngrams.sizes, "terms": b.ngrams.terms, "column": b.column}
            for b in self.blocks
        ]
        return json.dumps(blocks)

    def export(self, folder: Path, int8: bool) -> list[str]:
        self.save(folder)
        return ["scipy"]

    @classmethod
    def load(cls, folder: Path) -> Self:
        def block(
            at: int, unit: str, sizes: list[int], terms: list[str], column: str | None = None
        ) -> _Block:
            idf = np.load(folder / _idf_file(at, unit, column))
            return _Block(unit, _UNITS[unit](sizes, terms), idf, column)

        described = json.loads((folder / "terms.json").read_text(encoding="utf-8"))
        return cls([block(at, **description) for at, description in enumerate(described)])


def _symbols(documents: Documents) -> Texts:
    return list(map(documents.tokenizer.symbols, documents.texts))


def _shorter_columns(train: Documents) -> dict[str, Texts]:
    """The words of each column but the longest, which makes up most of the whole text already."""
    by_column = {name: _words_of(name, train) for name in train.tokenizer.columns}
    ranked = sorted(by_column, key=lambda name: sum(map(len, by_column[name])))
    return {name: by_column[name] for name in ranked[:-1]}


def _words_of(column: str, documents: Documents) -> Texts:
    return [words[_place(column, documents, row)] for row, words in enumerate(documents.words)]


def _place(column: str, documents: Documents, row: int) -> slice:
    """Where a column's words are among those of the whole text."""
    tokenizer = documents.tokenizer
    parts = tokenizer.parts(documents.texts[row])[: tokenizer.columns.index(column) + 1]
    *before, own = (len(tokenizer.words(part)) for part in parts)
    return slice(sum(before), sum(before) + own)


def _idf_file(at: int, unit: str, column: str | None) -> str:
    return f"{unit}_idf.npy" if column is None else f"column_{at}_idf.npy"


def _beside(matrices: list[Any]) -> Any:
    return sparse.hstack(matrices, format="csr") if len(matrices) > 1 else matrices[0]
