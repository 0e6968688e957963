"""Gives any embedder vectors for pairs of texts, which describe how the two texts relate.

With u and v the unit-length vectors of the two texts, a pair's vector has these blocks:

- The cosine of u and v, and the texts' lexical overlap. These need the fewest labels to learn from.
- |u - v| and u * v, which show in what way the texts differ and agree (Conneau et al. 2017).
- u and v themselves, which let a model depend on the order of the texts, as entailment does.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from textsweep.plugin.capabilities import HasLengthLimit
from textsweep.plugin.protocols import Embedder
from textsweep.text.documents import Documents
from textsweep.text.overlap import LexicalOverlap, Words

Array = NDArray[np.float64]

PAIR_WIDTH = 4  # about how many times as long a pair's vector is as one text's
_STATISTICS_FILE, _EMBEDDER_FOLDER = "pairs.npz", "texts"
_SAMPLE_PAIRS = 1_000  # from which the scale of the features is estimated
_PAIRS_PER_CHUNK = 1_000  # limits the memory of the intermediate results
# A linear model bends its response to the cosine at these quantiles of the training cosines.
_KNOT_QUANTILES = (0.25, 0.5, 0.75)
# A model's penalty is the same for all features, so these sizes decide how much each is trusted.
_MEASURE_DEVIATION = 0.15  # the standard deviation of the cosine, and of each measure of overlap
_BLOCK_NORM = 0.2  # the root mean square length of |u - v|, of u * v, and of u and v together
_MIN_DEVIATION = 0.05  # so that a measure that hardly varies in training is not magnified


@dataclass(frozen=True, eq=False)
class PairEmbedder:
    """Wraps a fitted embedder of single texts, and embeds pairs.

    Attributes:
        embedder: The embedder plugin, which never learns that its texts belong to pairs.
        overlap: Measures the texts' lexical overlap.
        centre: The mean vector of the training texts, or no values if the vectors are sparse.
        knots: The cosines at which a hinge feature starts to rise.
        means: The training mean of each measure.
        scales: The factor for each measure, after its mean is subtracted.
        block_scales: The factor for each block of `_blocks`.
    """

    embedder: Embedder
    overlap: LexicalOverlap
    centre: Array
    knots: Array
    means: Array
    scales: Array
    block_scales: Array

    @classmethod
    def fit(cls, fit_embedder: Callable[[Documents], Embedder], train: Documents) -> Self:
        """Fit an embedder on the single texts of the training pairs, which come shuffled."""
        texts = train.unpaired()
        embedder, overlap = fit_embedder(texts), LexicalOverlap.fit(texts.words)
        sample = texts.take(range(min(len(texts), 2 * _SAMPLE_PAIRS)))
        vectors = _embed_each_once(embedder, sample)
        centre = (
            vectors.mean(axis=0, dtype=np.float64)
            if isinstance(vectors, np.ndarray)
            else np.empty(0)
        )
        blocks = _blocks(vectors, centre)
        knots = np.quantile(_cosines(blocks), _KNOT_QUANTILES)
        measures = _measures(_cosines(blocks), knots, overlap, texts.words[: len(sample)])
        scales = _MEASURE_DEVIATION / measures.std(axis=0).clip(_MIN_DEVIATION)
        norms = np.sqrt([_squared_lengths(block).mean() for block in blocks])
        block_scales = _BLOCK_NORM / np.where(norms > 1e-3, norms, 1)
        return cls(embedder, overlap, centre, knots, measures.mean(axis=0), scales, block_scales)

    def embed(self, documents: Documents) -> Any:
        """Return a row for each pair, which is sparse if the embedder's vectors are."""
        texts = documents.unpaired()
        vectors, words = _embed_each_once(self.embedder, texts), texts.words
        if not isinstance(vectors, np.ndarray):
            return self._of_pairs(vectors, words)
        step = 2 * _PAIRS_PER_CHUNK
        chunks = (slice(start, start + step) for start in range(0, max(1, len(texts)), step))
        return np.vstack(
            [self._of_pairs(vectors[rows], words[rows]).astype(np.float32) for rows in chunks]
        )

    def _of_pairs(self, vectors: Any, words: Sequence[Words]) -> Any:
        """Return the pairs' vectors, from the vectors and the words of their single texts."""
        blocks = _blocks(vectors, self.centre)
        measures = _measures(_cosines(blocks), self.knots, self.overlap, words)
        scaled = [block * scale for block, scale in zip(blocks, self.block_scales, strict=True)]
        return _side_by_side([*scaled, (measures - self.means) * self.scales])

    def too_long(self, documents: Documents) -> list[bool] | None:
        """Return whether either text of each pair exceeds the embedder's limit, if it has one."""
        if not isinstance(self.embedder, HasLengthLimit):
            return None
        flags = self.embedder.too_long(documents.unpaired())
        return None if flags is None else list(map(any, zip(flags[::2], flags[1::2], strict=True)))

    @property
    def rounds(self) -> bool:
        """Whether the embedder computes in reduced precision."""
        return bool(getattr(self.embedder, "rounds", False))

    def save(self, folder: Path, save_embedder: Callable[[Any, Path], None]) -> None:
        """Write the statistics, and the embedder by calling `save_embedder` with a new folder."""
        arrays: dict[str, Any] = {
            name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        np.savez_compressed(folder / _STATISTICS_FILE, idf=self.overlap.idf, **arrays)
        (folder / _EMBEDDER_FOLDER).mkdir()
        save_embedder(self.embedder, folder / _EMBEDDER_FOLDER)

    @classmethod
    def load(cls, folder: Path, load_embedder: Callable[[Path], Embedder]) -> Self:
        """Read what `save` wrote."""
        with np.load(folder / _STATISTICS_FILE) as stored:
            arrays = dict(stored)
        overlap = LexicalOverlap(arrays.pop("idf"))
        return cls(load_embedder(folder / _EMBEDDER_FOLDER), overlap, **arrays)


def _embed_each_once(embedder: Embedder, texts: Documents) -> Any:
    """Return a row for each text. A text that is in many pairs, as a query is, is embedded once."""
    row_of = {text: row for row, text in enumerate(texts.texts)}
    if len(row_of) == len(texts):
        return embedder.embed(texts)
    vectors = embedder.embed(texts.take(row_of.values()))
    position_of = {text: position for position, text in enumerate(row_of)}
    return vectors[[position_of[text] for text in texts.texts]]


def _blocks(vectors: Any, centre: Array) -> list[Any]:
    """Return u * v, |u - v|, and u beside v, from the vectors of `Documents.unpaired`."""
    vectors = vectors.astype(np.float64)
    if len(centre):  # a text with no known word has a vector of zeros, which must stay so
        vectors = (vectors - centre) * vectors.any(axis=1, keepdims=True)
    lengths = np.sqrt(_squared_lengths(vectors))
    unit_vectors = _product(vectors, 1 / lengths.clip(1e-6)[:, None])
    first, second = unit_vectors[::2], unit_vectors[1::2]
    return [_product(first, second), abs(first - second), _side_by_side([first, second])]


def _cosines(blocks: Sequence[Any]) -> Array:
    return _row_sums(blocks[0])


def _measures(
    cosines: Array, knots: Array, overlap: LexicalOverlap, words: Sequence[Words]
) -> Array:
    """Return each pair's cosine, the hinge functions of the cosine, and the lexical overlap."""
    lexical = np.array(list(map(overlap.measures, words[::2], words[1::2])), float)
    if not words:
        lexical = np.empty((0, len(overlap.measures([], []))))
    return np.column_stack([cosines, (cosines[:, None] - knots).clip(min=0), lexical])


# These work on dense and sparse matrices alike. An export with dense vectors may lack SciPy.


def _product(left: Any, right: Any) -> Any:
    return left * right if isinstance(left, np.ndarray) else left.multiply(right).tocsr()


def _row_sums(matrix: Any) -> Array:
    return np.asarray(matrix.sum(axis=1)).ravel()


def _squared_lengths(matrix: Any) -> Array:
    return _row_sums(_product(matrix, matrix))


def _side_by_side(matrices: Sequence[Any]) -> Any:
    if isinstance(matrices[0], np.ndarray):
        return np.hstack(matrices)
    from scipy import sparse

    return sparse.hstack(list(map(sparse.csr_matrix, matrices)), format="csr")
