"""Tests whether two spellings that look like a typo, such as `MS` and `ms`, differ in meaning."""

from collections.abc import Sequence

import numpy as np

_FEWEST_ROWS, _MOST_ROWS = 5, 500  # of each spelling


def are_distinguishable(first: Sequence[Sequence[str]], second: Sequence[Sequence[str]]) -> bool:
    """Return whether a classifier can tell the rows of two spellings apart.

    If one spelling is a typo of the other, their rows look alike. A ridge classifier on TF-IDF
    scores the rows out of fold. The spellings differ if its ROC AUC is at least 0.8, and a
    Mann-Whitney U test gives p <= 0.001. With too few rows, the answer is False.

    Args:
        first: The tokens of each row that has the first spelling, such as its words or labels.
        second: The tokens of each row that has the second spelling.
    """
    samples = [sorted(map(tuple, rows))[:: 1 + len(rows) // _MOST_ROWS] for rows in (first, second)]
    if min(map(len, samples)) < _FEWEST_ROWS or not any(map(any, samples)):
        return False
    from scipy.stats import mannwhitneyu
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    vectors = TfidfVectorizer(analyzer=list).fit_transform([*samples[0], *samples[1]])
    is_second = np.arange(vectors.shape[0]) >= len(samples[0])
    model = RidgeClassifier(class_weight="balanced")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = cross_val_predict(model, vectors, is_second, cv=folds, method="decision_function")
    u_statistic, p_value = mannwhitneyu(
        scores[is_second], scores[~is_second], alternative="greater"
    )
    return bool(u_statistic / len(samples[0]) / len(samples[1]) >= 0.8 and p_value <= 0.001)
