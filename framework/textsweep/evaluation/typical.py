"""Scores how typical each unlabelled text is of its predicted class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


def typicality_scores(
    vectors: Any, guesses: NDArray[np.intp], names: Any, named: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Return the mean of each text's cosines to the rest of its class and to the class's name.

    Args:
        vectors: The embeddings of the texts.
        guesses: The predicted class of each text.
        names: The embeddings of the phrases that name the classes.
        named: The class of each phrase.
    """
    from sklearn.preprocessing import normalize

    vectors, names = (m.toarray() if sparse.issparse(m) else m for m in (vectors, names))
    unit_vectors, typicality = normalize(vectors), np.zeros(len(vectors))
    for class_index in np.unique(guesses):
        members = unit_vectors[guesses == class_index]
        centroids = [members.sum(axis=0) - members] if len(members) > 1 else []
        if class_index in named:
            centroids.append(names[named == class_index].mean(axis=0, keepdims=True))
        cosines = [(members * normalize(centroid)).sum(axis=1) for centroid in centroids]
        typicality[guesses == class_index] = np.mean(cosines, axis=0) if cosines else 0
    return typicality
