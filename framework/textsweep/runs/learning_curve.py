"""The learning curve: a fast model's dev score on less data, which shows if more would help."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from textsweep.plugin.context import Context, silent
from textsweep.runs.fitting import fit_model
from textsweep.runs.trainer import TrainedModel, Trainer

_DIVISORS = (27, 9, 3)
_MAX_WEIGHTS = 50_000_000  # with more weights, a fit on fewer rows is hardly faster
_MAX_ROWS = 20_000  # in a fit that is made only for the curve


def learning_curve(trainer: Trainer, trained: TrainedModel, context: Context) -> dict[int, float]:
    """Return the dev score for each of several numbers of training rows.

    Only the model is fitted again. The embedder stays the one that was fitted on all the rows. The
    result is empty if the curve is turned off, or the model is slow, very large or has a teacher.
    """
    model, data = trainer.settings.model, trained.training
    if not (trainer.settings.host.learning_curve and "quick" in model.registration.provides):
        return {}
    if trainer.settings.teacher:  # a teacher's answers would leak all the labels into each fit
        return {}
    if (
        data.train.vectors is not None
        and data.train.vectors.shape[1] * len(data.labels) > _MAX_WEIGHTS
    ):
        return {}
    # After a refit, dev's texts are among the training rows.
    dev_texts = set(trainer.data.corpus.dev.texts if trainer.settings.host.refit else ())
    is_usable = np.array([text not in dev_texts for text in data.train.documents.texts])
    target = trained.predictor.target
    strata = np.array(target.space.strata(trained.rows.labels))
    by_class = [np.flatnonzero(is_usable & (strata == stratum)) for stratum in np.unique(strata)]

    def score(fitted: Any) -> float:
        return data.judge(np.asarray(fitted.scores(data.dev), float)).get(
            target.rule.metric, np.nan
        )

    curve = {} if dev_texts else {len(is_usable): score(trained.predictor.scorer.model)}
    for divisor in (*_DIVISORS, 1) if dev_texts else _DIVISORS:
        rows = np.sort(
            np.concatenate(
                [class_rows[: math.ceil(len(class_rows) / divisor)] for class_rows in by_class]
            )
        )
        if all(map(len, by_class)) and 2 * len(data.labels) <= len(rows) <= _MAX_ROWS:
            subset = replace(data, train=data.train.take(rows), checkpoint=None, final=False)
            curve[len(rows)] = score(fit_model(model, target, subset, silent(context))[0])
    return dict(sorted(curve.items()))
