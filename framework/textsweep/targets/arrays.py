"""Names for the shapes of arrays that the host passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]  # a row for each text, and a column for each label
Values = NDArray[np.float64]  # one for each text
Flags = NDArray[np.bool_]
Encoded = NDArray[Any]  # true labels in the form that a model learns, as `Labelled.targets`
Bundles = list[list[int]]  # groups of rows that must stay in the same split
