"""Word counts, score columns and a colour legend that several explainers share."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from textsweep import Labelled

Scores = NDArray[np.float64]  # (rows, classes)

COLOURS = "Blue words support the predicted label, and orange words count against it."


def word_counts(train: Labelled, labels: Sequence[str]) -> tuple[Counter[str], list[Counter[str]]]:
    """Return how often each word occurs in train: overall, and in each class."""
    by_class = [Counter[str]() for _ in labels]
    # For a number, the two classes are "higher" and "lower", as in `with_lower_column`.
    targets = (train.targets <= 0) * 1 if train.has_numbers else train.targets
    for target, words in zip(targets, train.documents.words, strict=True):
        for column in np.flatnonzero(target) if target.ndim else [target]:
            by_class[column].update(words)
    return Counter(chain.from_iterable(train.documents.words)), by_class


def with_lower_column(labels: Sequence[str], scores: Scores) -> tuple[Sequence[str], Scores]:
    """Add a negated column, "lower", to a number's single column, "higher".

    That lets an explainer list the words that lower the number too. Labels and scores with several
    columns are returned unchanged.
    """
    return ([*labels, "lower"], scores * [1, -1]) if len(labels) == 1 else (labels, scores)
