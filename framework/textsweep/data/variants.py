"""Whether two spellings that look like a slip, such as `MS` and `ms`, mean different things."""

from collections.abc import Sequence

import numpy as np

_FEWEST_ROWS, _MOST_ROWS = 5, 500  # of each spelling


def are_told_apart(one: Sequence[Sequence[str]], other: Sequence[Sequence[str]]) -> bool:
    """Each has what the rows of one spelling say, such as their words. Slips say the same."""
    sides = [sorted(map(tuple, rows))[:: 1 + len(rows) // _MOST_ROWS] for rows in (one, other)]
    if min(map(len, sides)) < _FEWEST_ROWS or not any(map(any, sides)):
        return False
    from scipy.stats import mannwhitneyu
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    vectors = TfidfVectorizer(analyzer=list).fit_transform([*sides[0], *sides[1]])
    is_other = np.arange(vectors.shape[0]) >= len(sides[0])
    model = RidgeClassifier(class_weight="balanced")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = cross_val_predict(model, vectors, is_other, cv=folds, method="decision_function")
    above, chance = mannwhitneyu(scores[is_other], scores[~is_other], alternative="greater")
    return bool(above / len(sides[0]) / len(sides[1]) >= 0.8 and chance <= 0.001)
