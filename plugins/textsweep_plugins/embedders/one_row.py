"""Builds the sparse vector of a single text, which is what a server usually receives.

For one row, creating SciPy's intermediate matrices takes longer than the arithmetic.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


class RowBlock(NamedTuple):
    """A block of adjacent columns in a sparse row."""

    width: int
    columns: NDArray[Any]  # positions of the stored values, within the block
    values: NDArray[Any]
    length: float  # the L2 norm that the block is scaled to


def one_row(stretches: Iterable[RowBlock]) -> Any:
    """Scale each block to its `length`, and concatenate the blocks into a one-row CSR matrix."""
    start, columns, values = 0, [], []
    for block in stretches:
        columns.append(start + block.columns)
        values.append(block.values * (block.length / (np.sqrt(block.values @ block.values) or 1)))
        start += block.width
    indices = np.concatenate(columns, dtype=np.int32)
    indptr = np.array([0, len(indices)], np.int32)
    return sparse.csr_matrix((np.concatenate(values), indices, indptr), (1, start))
