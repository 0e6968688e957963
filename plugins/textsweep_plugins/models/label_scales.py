"""Scales each word feature by how informative it is about one label or class, as NBSVM does.

Most words say nothing about a given label, and a linear model would fit their noise. The scale
comes from the log-count ratio of Wang and Manning (2012).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

# Smoothing: each word gets this many pseudo-texts, which have the label at its overall rate.
_PRIOR_TEXTS = 10
_BASE_SCALE = 0.5
# A column that is set in this share of the rows is not a word. It may be an encoder's dimension.
_DENSE_SHARE = 0.9


class LabelScales:
    """Rescales one set of training vectors for each label in turn."""

    def __init__(self, vectors: Any) -> None:
        self._vectors = vectors
        if sparse.issparse(vectors):
            self._vectors = sparse.csr_matrix(vectors, dtype=np.float64)
            self._document_counts = self._count(self._vectors)

    def scaled(self, has_label: NDArray[np.bool_]) -> tuple[Any, NDArray[np.float64]]:
        """Return the vectors scaled for one label, and the scales. Dense vectors are unchanged."""
        vectors = self._vectors
        if not sparse.issparse(vectors):
            return vectors, np.ones(vectors.shape[1])
        label_rate, positive_counts = has_label.mean(), self._count(vectors[has_label])
        with_label = positive_counts / label_rate + _PRIOR_TEXTS
        without_label = (self._document_counts - positive_counts) / (1 - label_rate) + _PRIOR_TEXTS
        scales = _BASE_SCALE * np.sqrt(abs(np.log(with_label / without_label)))
        scales[self._document_counts >= _DENSE_SHARE * len(has_label)] = _BASE_SCALE
        csr_arrays = vectors.data * scales[vectors.indices], vectors.indices, vectors.indptr
        return sparse.csr_matrix(csr_arrays, vectors.shape), scales

    @staticmethod
    def _count(vectors: Any) -> NDArray[np.intp]:
        """Return each column's document frequency."""
        return np.bincount(vectors.indices, minlength=vectors.shape[1])
