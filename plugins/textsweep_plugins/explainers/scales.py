"""The numbers that several explainers report."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from textsweep import Labelled

Scores = NDArray[np.float64]  # (rows, classes)

COLOURS = "Blue speaks for the predicted label and orange against it."


def log_odds(scores: Scores) -> Scores:
    """log(p / (1 - p)) of softmax(scores), exact even where p rounds to 0 or 1."""
    rows, top = np.arange(len(scores)), scores.argmax(axis=1)
    log_p = scores - logsumexp(scores, axis=1, keepdims=True)
    others = log_p.copy()
    others[rows, top] = -np.inf
    # Only the top class can be near 1; for it, 1 - p is the sum of the others.
    log_rest = np.log1p(-np.exp(others))
    log_rest[rows, top] = logsumexp(others, axis=1)
    return np.asarray(log_p - log_rest)


def lead(target: int, classes: int) -> NDArray[np.float64]:
    """Times the scores: the target's, less the mean of the others. Of two, that is the log-odds."""
    return np.where(np.arange(classes) == target, 1, -1 / (classes - 1))


def word_counts(train: Labelled, labels: Sequence[str]) -> tuple[Counter[str], list[Counter[str]]]:
    """How often each word occurs: in all, and in each class."""
    by_class = [Counter[str]() for _ in labels]
    for target, words in zip(train.targets.tolist(), train.documents.words, strict=True):
        by_class[target].update(words)
    total = Counter[str]()
    for counts in by_class:
        total.update(counts)
    return total, by_class
