"""The dev score of a quick model on less of the data, which shows whether more would help."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from textsweep.plugin.context import Context, silent
from textsweep.runs.fitting import fit_model
from textsweep.runs.trainer import Trained, Trainer

_DIVISORS = (27, 9, 3)
_MOST_WEIGHTS = 50_000_000  # past that, a fit on fewer rows is hardly quicker
_MOST_ROWS = 20_000  # in a fit that is made only for the curve


def learning_curve(trainer: Trainer, trained: Trained, context: Context) -> dict[int, float]:
    """By the number of training rows. The embedder stays the one fitted on all of them."""
    model, data = trainer.settings.model, trained.training
    if not (trainer.settings.host.learning_curve and "quick" in model.registration.provides):
        return {}
    if trainer.settings.teacher:  # its answers would carry every label into each smaller fit
        return {}
    if (
        data.train.vectors is not None
        and data.train.vectors.shape[1] * len(data.labels) > _MOST_WEIGHTS
    ):
        return {}
    # After a refit, dev's texts are among the training rows.
    held_out = set(trainer.data.corpus.dev.texts if trainer.settings.host.refit else ())
    usable = np.array([text not in held_out for text in data.train.documents.texts])
    target = trained.predictor.target
    classes = np.array(target.space.strata(trained.rows.labels))
    by_class = [np.flatnonzero(usable & (classes == one)) for one in np.unique(classes)]

    def score(fitted: Any) -> float:
        return data.judge(np.asarray(fitted.scores(data.dev), float)).get(
            target.rule.metric, np.nan
        )

    curve = {} if held_out else {len(usable): score(trained.predictor.scorer.model)}
    for divisor in (*_DIVISORS, 1) if held_out else _DIVISORS:
        rows = np.sort(np.concatenate([own[: math.ceil(len(own) / divisor)] for own in by_class]))
        if all(map(len, by_class)) and 2 * len(data.labels) <= len(rows) <= _MOST_ROWS:
            less = replace(data, train=data.train.take(rows), checkpoint=None, final=False)
            curve[len(rows)] = score(fit_model(model, target, less, silent(context))[0])
    return dict(sorted(curve.items()))
