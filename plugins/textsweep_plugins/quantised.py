"""Int8 quantisation, which stores a float32 matrix in a quarter of its size."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Quantised(NamedTuple):
    """A matrix as int8 values, with a scale for each row."""

    values: NDArray[np.int8]
    scales: NDArray[np.float32]  # one for each row

    @classmethod
    def of(cls, matrix: NDArray[Any]) -> Self:
        """Quantise a matrix symmetrically, so that each row's largest magnitude becomes 127."""
        scales = (abs(matrix).max(axis=1) / 127).clip(1e-30).astype(np.float32)
        return cls(np.ascontiguousarray(np.rint(matrix / scales[:, None]), np.int8), scales)

    def restored(self) -> NDArray[np.float32]:
        """Return the dequantised float32 matrix."""
        return np.asarray(self.values * self.scales[:, None])

    def save(self, path: Path) -> None:
        """Write the values and scales to an .npz file."""
        np.savez_compressed(path, values=self.values, scales=self.scales)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        with np.load(path) as stored:
            return cls(stored["values"], stored["scales"])
