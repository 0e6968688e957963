"""Several embedders' vectors side by side."""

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
from textsweep_plugins.embedders.one_row import Stretch, one_row
from textsweep_plugins.hiding import Vocabulary

WEIGHTS = "weights.json"


@dataclass
class SideBySide:
    embedders: dict[str, Any]  # by the plugin's name; a second of one plugin is "NAME.2"
    weights: dict[str, float]  # the length that each part's vectors are scaled to

    def embed(self, documents: Documents) -> Any:
        found = [(own.embed(documents), self.weights[name]) for name, own in self.embedders.items()]
        if len(documents) == 1 and any(sparse.issparse(vectors) for vectors, _ in found):
            return one_row(_stretch(*pair) for pair in found)
        blocks = [weight * _unit_length(vectors) for vectors, weight in found]
        if not any(map(sparse.issparse, blocks)):
            return np.hstack(blocks)
        return sparse.hstack(list(map(sparse.csr_matrix, blocks)), format="csr")

    def sentence_vectors(self, documents: Documents) -> Any:
        parts = [part for part in self.embedders.values() if isinstance(part, HasSentenceVectors)]
        return parts[0].sentence_vectors(documents) if parts else None

    @property
    def rounds(self) -> bool:
        return any(getattr(part, "rounds", False) for part in self.embedders.values())

    def too_long(self, documents: Documents) -> list[bool] | None:
        parts = [part for part in self.embedders.values() if isinstance(part, HasLengthLimit)]
        answers = [own for part in parts if (own := part.too_long(documents)) is not None]
        return list(map(any, zip(*answers, strict=True))) if answers else None

    def vocabulary(self) -> Vocabulary | None:
        own = [
            e.vocabulary() if isinstance(e, HasVocabulary) else None
            for e in self.embedders.values()
        ]
        known = [w if isinstance(w, Set) else set(w) for w in own if w is not None]
        if len(known) < len(own):
            return None
        return Vocabulary([*chain(*known)], lambda word: any(word in words for words in known))

    def save(self, folder: Path) -> None:
        (folder / WEIGHTS).write_text(json.dumps(self.weights), encoding="utf-8")
        for name, embedder in self.embedders.items():
            (folder / name).mkdir()
            embedder.save(folder / name)

    def export(self, folder: Path, int8: bool) -> list[str]:
        (folder / WEIGHTS).write_text(json.dumps(self.weights), encoding="utf-8")
        needed = ["scipy"]
        for name, embedder in self.embedders.items():
            (folder / name).mkdir()
            needed += export_plugin(name, embedder, folder / name, int8)
        return needed

    @classmethod
    def load(cls, folder: Path, device: str = "auto") -> Self:
        weights = json.loads((folder / WEIGHTS).read_text(encoding="utf-8"))
        parts = {
            n: load_plugin("embedder", n.partition(".")[0], folder / n, device) for n in weights
        }
        return cls(parts, weights)


def _stretch(vector: Any, weight: float) -> Stretch:
    width = vector.shape[1]
    if sparse.issparse(vector):
        return Stretch(width, vector.tocsr().indices, vector.tocsr().data, weight)
    return Stretch(width, np.arange(width), _unit_length(vector)[0], weight)


def _unit_length(vectors: Any) -> Any:
    """Each row, but for one of zeros."""
    if not sparse.issparse(vectors):
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors / np.where(lengths > 0, lengths, 1)
    matrix = sparse.csr_matrix(vectors, dtype=np.result_type(vectors.dtype, np.float32), copy=True)
    matrix.eliminate_zeros()
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    matrix.data /= np.sqrt(np.bincount(rows, matrix.data**2))[rows]
    return matrix
