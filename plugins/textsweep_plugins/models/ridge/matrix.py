"""The training vectors as a dense block and a sparse block, with the products that solvers need.

A union of TF-IDF and an encoder arrives as one CSR matrix, in which the encoder's columns are full.
BLAS multiplies those many times faster than a sparse routine does.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]

_CHUNK_ROWS = 2_048
_MAX_FLOAT64_ROWS = 1_000  # with more rows, float32 halves the time and the memory


class Coefficients(NamedTuple):
    """A linear function of the vectors."""

    weights: Array  # (columns, outputs)
    intercepts: Array  # (outputs,)


def chunks(count: int, size: int = _CHUNK_ROWS) -> Iterator[slice]:
    """Yield consecutive slices that cover `count` positions."""
    return (slice(start, start + size) for start in range(0, count, size))


def column_counts(vectors: Any) -> NDArray[np.intp]:
    """Return how many rows store a value in each column."""
    counts = np.zeros(vectors.shape[1], np.intp)
    if not sparse.issparse(vectors):
        return counts + len(vectors)
    for part in chunks(vectors.nnz, 2**22):  # bincount would copy all the indices to 64 bits
        counts += np.bincount(vectors.indices[part], minlength=len(counts))
    return counts


@dataclass(frozen=True)
class BlockMatrix:
    """A matrix whose dense columns come first. Columns that no row uses are left out.

    Attributes:
        dense: The dense columns less `shift`. Centring them keeps float32 products accurate.
        sparse: The other columns, as CSR.
        shift: The mean of each dense column.
        columns: The position of each column in the original vectors.
        width: The number of columns in the original vectors.
    """

    dense: Array
    sparse: Any
    shift: Array
    columns: NDArray[np.intp]
    width: int

    @classmethod
    def of(cls, vectors: Any, dense_share: float = 0.5) -> Self:
        """Split dense or CSR vectors. A column is dense if `dense_share` of the rows use it."""
        rows, width = vectors.shape
        dtype = np.float64 if rows <= _MAX_FLOAT64_ROWS else np.float32
        counts = column_counts(vectors)
        is_dense = counts >= dense_share * rows
        dense_columns = np.flatnonzero(is_dense)
        sparse_columns = np.flatnonzero(~is_dense & (counts > 0))
        if sparse.issparse(vectors):
            dense: Array = np.empty((rows, len(dense_columns)), dtype)
            for part in chunks(rows):
                dense[part] = vectors[part][:, dense_columns].toarray()
            rest = sparse.csr_array(vectors[:, sparse_columns], dtype=dtype)
        else:
            dense, rest = np.array(vectors, dtype), sparse.csr_array((rows, 0), dtype=dtype)
        shift = dense.mean(axis=0, dtype=np.float64).astype(dtype)
        dense -= shift
        return cls(dense, rest, shift, np.concatenate([dense_columns, sparse_columns]), width)

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The precision of the values, and of every product."""
        return self.dense.dtype

    def take(self, rows: Array | slice) -> Self:
        """Return these rows."""
        return replace(self, dense=self.dense[rows], sparse=self.sparse[rows])

    def times(self, weights: Array) -> Array:
        """Return `X @ weights`, (rows, outputs)."""
        split = self.dense.shape[1]
        product: Array = self.sparse @ weights[split:]
        if split:
            product += self.dense @ weights[:split]
        return product

    def transposed_times(self, values: Array) -> Array:
        """Return `X.T @ values`, (columns, outputs)."""
        product: Array = self.sparse.T @ values
        return np.concatenate([(values.T @ self.dense).T, product]) if self.dense.size else product

    def means(self, row_weights: Array) -> Array:
        """Return the weighted mean of each column."""
        shares = (row_weights / row_weights.sum()).astype(self.dtype)
        return self.transposed_times(shares[:, None])[:, 0]

    def sums_of_squares(self, row_weights: Array) -> Array:
        """Return each column's weighted sum of squares about its mean."""
        split, sums = self.dense.shape[1], np.zeros(len(self.columns))
        for part in chunks(len(self), 8 * _CHUNK_ROWS):
            weights = row_weights[part].astype(self.dtype)
            sums[:split] += np.einsum("r,rc,rc->c", weights, self.dense[part], self.dense[part])
            sums[split:] += weights @ self.sparse[part].power(2)
        return np.asarray((sums - row_weights.sum() * self.means(row_weights) ** 2).clip(0))

    def gram(self) -> Array:
        """Return `X @ X.T`, (rows, rows)."""
        gram: Array = self.dense @ self.dense.T
        transposed = self.sparse.T.tocsr()
        for part in chunks(len(self), _CHUNK_ROWS // 4):
            gram[part] += (self.sparse[part] @ transposed).toarray()
        return gram

    def scatter(self, row_weights: Array, dense_only: bool = False) -> Array:
        """Return the weighted `X.T @ X` of the centred columns, (columns, columns)."""
        split = self.dense.shape[1]
        size = split if dense_only else len(self.columns)
        scatter, roots = np.zeros((size, size)), np.sqrt(row_weights).astype(self.dtype)[:, None]
        for part in chunks(len(self), 4 * _CHUNK_ROWS):
            dense = self.dense[part] * roots[part]
            scatter[:split, :split] += dense.T @ dense
            if size > split:
                rest = self.sparse[part].multiply(roots[part]).tocsr()
                scatter[split:, :split] += rest.T @ dense
                scatter[split:, split:] += (rest.T @ rest).toarray()
        scatter[:split, split:] = scatter[split:, :split].T
        means = self.means(row_weights)[:size]
        scatter -= np.outer(row_weights.sum() * means, means)
        return scatter.astype(self.dtype)

    def for_original_vectors(self, coefficients: Coefficients) -> Coefficients:
        """Return the same function, with the columns in their original places and not centred."""
        weights, intercepts = coefficients
        placed = np.zeros((self.width, weights.shape[1]), np.float32)
        placed[self.columns] = weights
        shifted = self.shift.astype(np.float64) @ weights[: len(self.shift)]
        return Coefficients(placed, intercepts - shifted)


@dataclass(frozen=True)
class Problem:
    """Minimise `sum(row_weights * (targets - X @ weights - intercepts)**2) + penalty * |weights|²`.

    Attributes:
        matrix: The vectors, X.
        targets: Numbers or booleans, (rows, outputs).
        row_weights: A weight of 0 leaves a row out, with no need to copy the others.
    """

    matrix: BlockMatrix
    targets: Array
    row_weights: Array

    def target_means(self) -> Array:
        """Return the weighted mean of each output."""
        sums = np.einsum("r,ro->o", self.row_weights, self.targets)
        return np.asarray(sums / self.row_weights.sum())

    def moments(self) -> Array:
        """Return the weighted `X.T @ targets` of the centred targets, (columns, outputs)."""
        dtype, means = self.matrix.dtype, self.target_means()
        moments = np.empty((len(self.matrix.columns), len(means)), dtype)
        for outputs in chunks(len(means), 32):
            centred = self.row_weights[:, None] * (self.targets[:, outputs] - means[outputs])
            moments[:, outputs] = self.matrix.transposed_times(centred.astype(dtype))
        return moments

    def with_intercepts(self, weights: Array) -> Coefficients:
        """Return the weights with the intercepts that are best for them."""
        at_mean = self.matrix.means(self.row_weights) @ weights
        return Coefficients(weights, self.target_means() - at_mean)
