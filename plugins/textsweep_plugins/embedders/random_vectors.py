"""`embedder=random`: random word vectors, to initialise a model that learns its own."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from textsweep import Context, Documents, WordVectors
from textsweep_plugins.embedders import RandomOptions


@dataclass
class RandomVectors:
    """A random vector for each training word that occurs more than once."""

    word_vectors: WordVectors

    @classmethod
    def fit(cls, options: RandomOptions, train: Documents, context: Context) -> Self:
        """Draw the vectors from a normal distribution, with the run's seed."""
        counts = Counter(chain.from_iterable(train.words))
        # A word that occurs once gets no vector. It is read as the unknown word, so the model
        # learns how to treat unknown words.
        words = sorted(word for word, count in counts.items() if count > 1)
        shape = (len(words), options.dimensions)
        vectors = np.random.default_rng(context.seed).normal(0, 0.1, shape)
        return cls(WordVectors(words, vectors.astype(np.float32)))
