"""The vector of a lone text, as a server gets it. SciPy takes longer to set up than to compute."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


class Stretch(NamedTuple):
    """Some neighbouring columns of the row."""

    width: int
    columns: NDArray[Any]  # those that are set
    values: NDArray[Any]
    length: float  # that it is scaled to


def one_row(stretches: Iterable[Stretch]) -> Any:
    start, columns, values = 0, [], []
    for own in stretches:
        columns.append(start + own.columns)
        values.append(own.values * (own.length / (np.sqrt(own.values @ own.values) or 1)))
        start += own.width
    every = np.concatenate(columns, dtype=np.int32)
    ends = np.array([0, len(every)], np.int32)
    return sparse.csr_matrix((np.concatenate(values), every, ends), (1, start))
