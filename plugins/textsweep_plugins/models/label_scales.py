"""For one label or class, scales each word by how much it tells of that label.

Most words say nothing of a given label, and a linear model would fit their noise. The scale comes
from the log-count ratio of Wang and Manning (2012).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_IMAGINED_TEXTS = 10  # with each word, and with the label in its overall share
_USUAL_SCALE = 0.5
_DENSE = 0.9  # a column that is set in this share of the rows is no word, such as an encoder's


class LabelScales:
    def __init__(self, vectors: Any) -> None:
        self._vectors = vectors
        if sparse.issparse(vectors):
            self._vectors = sparse.csr_matrix(vectors, dtype=np.float64)
            self._texts_with = self._count(self._vectors)

    def scaled(self, has_label: NDArray[np.bool_]) -> tuple[Any, NDArray[np.float64]]:
        """The vectors for this label, and each column's scale. Dense vectors stay as they are."""
        vectors = self._vectors
        if not sparse.issparse(vectors):
            return vectors, np.ones(vectors.shape[1])
        share, among = has_label.mean(), self._count(vectors[has_label])
        with_label = among / share + _IMAGINED_TEXTS
        without = (self._texts_with - among) / (1 - share) + _IMAGINED_TEXTS
        scales = _USUAL_SCALE * np.sqrt(abs(np.log(with_label / without)))
        scales[self._texts_with >= _DENSE * len(has_label)] = _USUAL_SCALE
        parts = vectors.data * scales[vectors.indices], vectors.indices, vectors.indptr
        return sparse.csr_matrix(parts, vectors.shape), scales

    @staticmethod
    def _count(vectors: Any) -> NDArray[np.intp]:
        return np.bincount(vectors.indices, minlength=vectors.shape[1])
