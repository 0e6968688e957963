"""Abstention: a model declines to answer when its confidence in a text is below a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_MAX_COSINES_IN_MEMORY = 20_000_000


class Answer(NamedTuple):
    """A model's answer for one text."""

    predicted: Any  # the model's best guess, even if it abstains
    confidence: float
    abstained: bool


@dataclass(frozen=True)
class Abstention:
    """The rule by which a model abstains.

    Attributes:
        threshold: The lowest confidence at which the model answers.
        precision: The precision that the user asked for, if any.
        label: The label that marks off-topic texts in the data, if any.
        references: The sentence vectors of training texts, if the confidence also depends on how
            similar a text is to them.
        level_thresholds: If the labels are paths, pairs of a coarse level and the lowest confidence
            at which the model answers at that level.
    """

    threshold: float
    precision: float | None
    label: str | None
    references: NDArray[np.float16] | None = None
    level_thresholds: Sequence[tuple[int, float]] = ()


def nearest_cosines(
    vectors: NDArray[Any],
    references: NDArray[Any],
    families: tuple[NDArray[np.intp], NDArray[np.intp]] | None = None,
) -> NDArray[np.float64]:
    """Return each vector's cosine similarity to its nearest reference, clipped to [0, 1].

    Args:
        vectors: Vectors of unit length, (texts, dimensions).
        references: Vectors of unit length, (references, dimensions).
        families: A group number for each vector, and one for each reference. References in a
            vector's own group are ignored.
    """
    reference_columns, nearest = references.astype(np.float32).T, np.zeros(len(vectors))
    batch_size = max(1, _MAX_COSINES_IN_MEMORY // len(references))
    for start in range(0, len(vectors), batch_size):
        rows = slice(start, start + batch_size)
        cosines = np.asarray(vectors[rows], np.float32) @ reference_columns
        if families is not None:
            cosines[families[0][rows, None] == families[1]] = 0
        nearest[rows] = cosines.max(axis=1)
    return nearest.clip(0, 1)
