"""Concatenates the vectors of several embedders."""

import json
from collections.abc import Set
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse

from textsweep import (
    Documents,
    HasLengthLimit,
    HasSentenceVectors,
    HasVocabulary,
    export_plugin,
    load_plugin,
)
from textsweep_plugins.embedders.one_row import RowBlock, one_row
from textsweep_plugins.hiding import Vocabulary

WEIGHTS = "weights.json"


@dataclass
class SideBySide:
    """A feature union. Each part's vectors are L2-normalised, weighted and concatenated."""

    embedders: dict[str, Any]  # by plugin name; a plugin's second instance is "NAME.2"
    weights: dict[str, float]  # the L2 norm that each part's vectors are scaled to

    def embed(self, documents: Documents) -> Any:
        """Return the concatenated vectors, which are sparse if those of any part are."""
        weighted_parts = [
            (part.embed(documents), self.weights[name]) for name, part in self.embedders.items()
        ]
        if not any(sparse.issparse(vectors) for vectors, _ in weighted_parts):
            return np.hstack([weight * _unit_length(vectors) for vectors, weight in weighted_parts])
        # In double precision, a text gets the same answer alone as in a batch.
        weighted_parts = [
            (vectors.astype(np.float64, copy=False), weight) for vectors, weight in weighted_parts
        ]
        if len(documents) == 1:
            return one_row(_row_block(*pair) for pair in weighted_parts)
        blocks = [weight * _unit_length(vectors) for vectors, weight in weighted_parts]
        return sparse.hstack(list(map(sparse.csr_matrix, blocks)), format="csr")

    def sentence_vectors(self, documents: Documents) -> Any:
        """Return the sentence vectors of the first part that has them, or None."""
        parts = [part for part in self.embedders.values() if isinstance(part, HasSentenceVectors)]
        return parts[0].sentence_vectors(documents) if parts else None

    @property
    def rounds(self) -> bool:
        """Whether any part computes in reduced precision."""
        return any(getattr(part, "rounds", False) for part in self.embedders.values())

    def too_long(self, documents: Documents) -> list[bool] | None:
        """Return whether each text exceeds any part's length limit, or None if none has one."""
        parts = [part for part in self.embedders.values() if isinstance(part, HasLengthLimit)]
        flags_by_part = [flags for part in parts if (flags := part.too_long(documents)) is not None]
        return list(map(any, zip(*flags_by_part, strict=True))) if flags_by_part else None

    def vocabulary(self) -> Vocabulary | None:
        """Return the union of the parts' vocabularies, or None if any part lacks one."""
        vocabularies = [
            part.vocabulary() if isinstance(part, HasVocabulary) else None
            for part in self.embedders.values()
        ]
        word_sets = [
            words if isinstance(words, Set) else set(words)
            for words in vocabularies
            if words is not None
        ]
        if len(word_sets) < len(vocabularies):
            return None
        return Vocabulary(
            [*chain(*word_sets)], lambda word: any(word in words for words in word_sets)
        )

    def save(self, folder: Path) -> None:
        """Write the weights to `folder`, and each part to a subfolder."""
        (folder / WEIGHTS).write_text(json.dumps(self.weights), encoding="utf-8")
        for name, embedder in self.embedders.items():
            (folder / name).mkdir()
            embedder.save(folder / name)

    def export(self, folder: Path, int8: bool) -> list[str]:
        """Export every part, and return the packages that the export requires."""
        (folder / WEIGHTS).write_text(json.dumps(self.weights), encoding="utf-8")
        requirements = ["scipy"]
        for name, embedder in self.embedders.items():
            (folder / name).mkdir()
            requirements += export_plugin(name, embedder, folder / name, int8)
        return requirements

    @classmethod
    def load(cls, folder: Path, device: str = "auto") -> Self:
        """Read what `save` or `export` wrote."""
        weights = json.loads((folder / WEIGHTS).read_text(encoding="utf-8"))
        parts = {
            name: load_plugin("embedder", name.partition(".")[0], folder / name, device)
            for name in weights
        }
        return cls(parts, weights)


def _row_block(vector: Any, weight: float) -> RowBlock:
    """Convert one part's vector of a single text to a block for `one_row`."""
    width = vector.shape[1]
    if sparse.issparse(vector):
        return RowBlock(width, vector.tocsr().indices, vector.tocsr().data, weight)
    return RowBlock(width, np.arange(width), vector[0], weight)


def _unit_length(vectors: Any) -> Any:
    """Scale each row to an L2 norm of 1. A row of zeros stays as it is."""
    if not sparse.issparse(vectors):
        norms = np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors / np.where(norms > 0, norms, 1)
    matrix = sparse.csr_matrix(vectors, dtype=np.result_type(vectors.dtype, np.float32), copy=True)
    matrix.eliminate_zeros()
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    matrix.data /= np.sqrt(np.bincount(rows, matrix.data**2))[rows]
    return matrix
