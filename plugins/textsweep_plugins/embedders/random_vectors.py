"""Random word vectors: a start for a model that learns its own."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from textsweep import Context, Documents, WordVectors
from textsweep_plugins.embedders import RandomOptions


@dataclass
class RandomVectors:
    word_vectors: WordVectors

    @classmethod
    def fit(cls, options: RandomOptions, train: Documents, context: Context) -> Self:
        counts = Counter(chain.from_iterable(train.words))
        # A word seen once gets none: as an unknown word, it teaches the model about those.
        words = sorted(word for word, count in counts.items() if count > 1)
        shape = (len(words), options.dimensions)
        vectors = np.random.default_rng(context.seed).normal(0, 0.1, shape)
        return cls(WordVectors(words, vectors.astype(np.float32)))
