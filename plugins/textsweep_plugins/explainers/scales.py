"""The numbers that several explainers report."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from textsweep import Labelled

Scores = NDArray[np.float64]  # (rows, classes)

COLOURS = "Blue speaks for the predicted label and orange against it."


def word_counts(train: Labelled, labels: Sequence[str]) -> tuple[Counter[str], list[Counter[str]]]:
    """How often each word occurs: in all, and in each class."""
    by_class = [Counter[str]() for _ in labels]
    targets = (train.targets <= 0) * 1 if train.has_numbers else train.targets  # as `with_sides`
    for target, words in zip(targets, train.documents.words, strict=True):
        for at in np.flatnonzero(target) if target.ndim else [target]:
            by_class[at].update(words)
    return Counter(chain.from_iterable(train.documents.words)), by_class


def with_sides(labels: Sequence[str], scores: Scores) -> tuple[Sequence[str], Scores]:
    """A number has one column, "higher". The words that lower it are worth a list too."""
    return ([*labels, "lower"], scores * [1, -1]) if len(labels) == 1 else (labels, scores)
