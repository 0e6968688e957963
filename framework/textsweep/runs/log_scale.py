"""Decides whether the models of a skewed number learn its logarithm.

The choice is made once for the data, so that the jobs of a sweep can be blended. It is made by
cross-validating a ridge regression on train, both ways.
"""

from typing import Any

import numpy as np

from textsweep.data.corpus import Split, shuffled
from textsweep.data.feature_columns import fit_columns, with_features
from textsweep.data.units import units_of
from textsweep.evaluation.metrics import measure
from textsweep.evaluation.resampling import ALPHA, paired_test
from textsweep.targets.number import Number
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Matrix
from textsweep.text.tokenizer import Tokenizer

_LEAST_SKEWNESS = 0.5
_MOST_ROWS, _FOLDS, _FEWEST_UNITS = 4_000, 4, 12


def with_best_scale(target: Number, train: Split) -> Number:
    """Return the target on the log scale if that validates better, and otherwise as it is."""
    values = target.values(train.labels)
    skewness = np.mean(((values - target.centre) / target.spread) ** 3)
    if values.min() < 0 or skewness < _LEAST_SKEWNESS:
        return target
    # The jobs of a sweep share the split, so the choice is kept with it.
    choices: dict[str, Number] = vars(train).setdefault("_number_scales", {})
    if target.metric not in choices:
        choices[target.metric] = _validated(target, target.on_log_scale(train.labels), train)
    return choices[target.metric]


def _validated(plain: Number, logarithmic: Number, train: Split) -> Number:
    rows = shuffled(train, 0).take(range(min(len(train), _MOST_ROWS)))
    units = units_of(rows)
    if units.max() + 1 < _FEWEST_UNITS:
        return plain
    vectors = _vectors(rows)

    on_plain, on_log = (
        Predictions.of(target, _out_of_fold(target, rows, vectors, units % _FOLDS), rows)
        for target in (plain, logarithmic)
    )

    def is_log_better(metric: str) -> bool:
        before, after = (measure(side, [metric]).get(metric, 0) for side in (on_plain, on_log))
        return plain.goodness(metric, after - before) > 0

    if is_log_better(plain.metric):
        return logarithmic
    # Squared errors see only the largest values, so a tie in those goes to the typical error.
    is_tie = paired_test([on_plain.paired], [on_log.paired], plain.metric) > ALPHA
    return logarithmic if is_tie and is_log_better("mae") else plain


def _vectors(rows: Split) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = Tokenizer().words
    vectorizer = TfidfVectorizer(analyzer=lambda text: words(text) or [""], sublinear_tf=True)
    columns = fit_columns(rows, lambda _: None)
    return with_features(vectorizer.fit_transform(rows.texts), columns, rows.features)


def _out_of_fold(target: Number, rows: Split, vectors: Any, folds: Any) -> Matrix:
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    truth = target.encode(rows.labels)
    scores = cross_val_predict(Ridge(), vectors, truth, cv=PredefinedSplit(folds))[:, None]
    scale, offset = target.calibrate(scores, truth)
    return target.probabilities(scale * scores + offset)
