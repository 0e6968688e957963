"""Decides whether models learn the logarithm of a skewed numeric target.

The choice is made once for the data, so that the jobs of a sweep can be blended. It is made by
cross-validating a ridge regression on train, with and without the logarithm.
"""

from typing import Any

import numpy as np

from textsweep.data.corpus import Split, shuffled
from textsweep.data.feature_columns import fit_columns, with_features
from textsweep.data.units import units_of
from textsweep.evaluation.metrics import measure
from textsweep.evaluation.resampling import ALPHA, paired_test
from textsweep.evaluation.target_metrics import signed_score
from textsweep.targets.arrays import Matrix
from textsweep.targets.number_space import Numbers
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target
from textsweep.text.tokenizer import Tokenizer

_MIN_SKEWNESS = 0.5
_MAX_ROWS, _FOLDS, _MIN_UNITS = 4_000, 4, 12


def with_best_scale(target: Target, train: Split) -> Target:
    """Return a target of numbers on the log scale if that validates better, or else as it is."""
    space, metric = target.space, target.rule.metric
    if not isinstance(space, Numbers):
        return target
    values = space.values(train.labels)
    skewness = np.mean(((values - space.centre) / space.spread) ** 3)
    if values.min() < 0 or skewness < _MIN_SKEWNESS:
        return target
    # The jobs of a sweep share the split, so the choice is cached on that object.
    choices: dict[str, Target] = vars(train).setdefault("_number_scales", {})
    if metric not in choices:
        logarithmic = target.with_rule(space=space.on_log_scale(train.labels))
        choices[metric] = _choose_by_cross_validation(target, logarithmic, train)
    return choices[metric]


def _choose_by_cross_validation(plain: Target, logarithmic: Target, train: Split) -> Target:
    """Return the target on which a ridge regression has the better out-of-fold score."""
    rows = shuffled(train, 0).take(range(min(len(train), _MAX_ROWS)))
    units = units_of(rows)
    if units.max() + 1 < _MIN_UNITS:
        return plain
    vectors = _tfidf_vectors(rows)

    on_plain, on_log = (
        Predictions.of(target, _out_of_fold(target, rows, vectors, units % _FOLDS), rows)
        for target in (plain, logarithmic)
    )

    def is_log_better(metric: str) -> bool:
        before, after = (measure(side, [metric]).get(metric, 0) for side in (on_plain, on_log))
        return signed_score(metric, after - before) > 0

    if is_log_better(plain.rule.metric):
        return logarithmic
    # Squared errors are dominated by the largest values, so the mean absolute error breaks a tie.
    is_tie = paired_test([on_plain.paired], [on_log.paired], plain.rule.metric) > ALPHA
    return logarithmic if is_tie and is_log_better("mae") else plain


def _tfidf_vectors(rows: Split) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = Tokenizer().words
    vectorizer = TfidfVectorizer(analyzer=lambda text: words(text) or [""], sublinear_tf=True)
    columns = fit_columns(rows, lambda _: None)
    return with_features(vectorizer.fit_transform(rows.texts), columns, rows.features)


def _out_of_fold(target: Target, rows: Split, vectors: Any, folds: Any) -> Matrix:
    """Return a ridge regression's calibrated out-of-fold predictions, in the labels' units."""
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    truth = target.space.encode(rows.labels)
    scores = cross_val_predict(Ridge(), vectors, truth, cv=PredefinedSplit(folds))[:, None]
    scale, offset = target.link.calibrate(scores, truth)
    return target.link.outputs(scale * scores + offset)
