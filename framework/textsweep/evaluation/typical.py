"""How well each unlabelled text fits the class that a model gives it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


def fits(
    vectors: Any, guesses: NDArray[np.intp], names: Any, named: NDArray[np.intp]
) -> NDArray[np.float64]:
    """The mean of two cosines: to the other texts of its class, and to that class's name.

    `names` are the vectors of phrases, and `named` the class of each.
    """
    from sklearn.preprocessing import normalize

    vectors, names = (own.toarray() if sparse.issparse(own) else own for own in (vectors, names))
    texts, found = normalize(vectors), np.zeros(len(vectors))
    for guess in np.unique(guesses):
        own = texts[guesses == guess]
        sides = [own.sum(axis=0) - own] if len(own) > 1 else []
        if guess in named:
            sides.append(names[named == guess].mean(axis=0, keepdims=True))
        cosines = [(own * normalize(side)).sum(axis=1) for side in sides]
        found[guesses == guess] = np.mean(cosines, axis=0) if cosines else 0
    return found
