"""When a model does not answer: its confidence in each text, against a threshold."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_CELLS = 20_000_000  # cosines held at one time


class Answer(NamedTuple):
    """A model's answer for one text."""

    predicted: Any  # its best guess, even where it abstains
    confidence: float
    abstained: bool


@dataclass(frozen=True)
class Abstention:
    threshold: float  # the least confidence at which it answers
    precision: float | None  # what was asked for
    label: str | None  # that marks off-topic texts in the data
    references: NDArray[np.float16] | None = None  # training texts' sentence vectors


def nearest_cosines(
    vectors: NDArray[Any],
    references: NDArray[Any],
    families: tuple[NDArray[np.intp], NDArray[np.intp]] | None = None,
) -> NDArray[np.float64]:
    """To each vector's nearest reference, from 0 to 1. All have unit length.

    With `families`, a number for each vector and each reference, none is near to its own family.
    """
    wide, nearest = references.astype(np.float32).T, np.zeros(len(vectors))
    step = max(1, _CELLS // len(references))
    for start in range(0, len(vectors), step):
        rows = slice(start, start + step)
        cosines = np.asarray(vectors[rows], np.float32) @ wide
        if families is not None:
            cosines[families[0][rows, None] == families[1]] = 0
        nearest[rows] = cosines.max(axis=1)
    return nearest.clip(0, 1)
