"""Finds the texts whose topic a model does not know."""

import numpy as np
from numpy.typing import NDArray

from textsweep.analyses.discovery.clustering import SAMPLE_SIZE, Vectors, nearest_neighbours
from textsweep.classifier.predictor import Predictor

# Confidence is unusually low if it is below this quantile of the reference.
_REFERENCE_QUANTILE = 0.2


def is_unfamiliar(
    predictor: Predictor, probabilities: NDArray[np.float64], vectors: Vectors
) -> NDArray[np.bool_]:
    """Return which texts lie in a region where the model's confidence is unusually low.

    One text may have low confidence because it is ambiguous. A new topic gives low confidence to a
    whole neighbourhood, so each text is judged by the median confidence of its nearest neighbours.
    The reference is the model's confidence on its held-out rows or, if it has no record of those,
    on these texts.

    Args:
        predictor: The model.
        probabilities: Its probabilities for each text.
        vectors: Each text's embedding, in random order.
    """
    confidence = probabilities.max(axis=1)
    held_out = predictor.history.held_out if predictor.history else None
    reference = confidence if held_out is None else held_out.outputs.max(axis=1)
    neighbours = nearest_neighbours(vectors, vectors[:SAMPLE_SIZE])
    local_confidence = np.median(confidence[neighbours], axis=1)
    return np.asarray(local_confidence < np.quantile(reference, _REFERENCE_QUANTILE))
