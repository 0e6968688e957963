"""`model.C=null`: chooses C within one fit, by validation on part of the training rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from textsweep import Context, Labelled, Training
from textsweep_plugins.models.hold_out import Array, validation_rows

_STEP, _MAX_STEPS = 4, 6  # each value of C is this many times the one before
_MIN_GAIN = 0.01  # a larger C must lower the validation loss by this share
_MIN_VALIDATION_ROWS = 10
_SCALE_BOUNDS = (0.1, 50)  # for the temperature scaling of the scores


def fit_with_best_c(
    fit: Callable[[float, Training], Any], lowest: float, data: Training, context: Context
) -> Any:
    """Raise C until the validation loss stops falling, and then fit on all the training rows.

    `data.dev` is never read, since the host may score the model on it. The chosen value is logged
    as `model/C`.

    Args:
        fit: Fits a model with a given C. It may start from its last solution, which is near.
        lowest: The first value to try on vectors of length 1. It is scaled to the real vectors.
        data: The training data.
        context: Gives the seed, and receives progress and the metric.
    """
    train = data.train
    values = lowest / _mean_squared_length(train) * _STEP ** np.arange(_MAX_STEPS)
    is_held_out = _held_out_rows(train, np.random.default_rng(context.seed))
    best_c = values[1]  # the usual choice, for when there are too few rows to validate on
    if is_held_out.sum() >= _MIN_VALIDATION_ROWS:
        rest = replace(data, train=train.take(np.flatnonzero(~is_held_out)))
        validation, best_loss = train.take(np.flatnonzero(is_held_out)), np.inf
        with context.progress("Choosing C") as advance:
            for c in values:
                loss = _loss(fit(c, rest).scores(validation), validation)
                advance(0)  # lets a budget stop the work
                if loss >= (1 - _MIN_GAIN) * best_loss:
                    break
                best_c, best_loss = c, loss
    context.metrics["model/C"] = float(best_c)
    return fit(best_c, data)


def _mean_squared_length(train: Labelled) -> float:
    values = train.vectors.data if sparse.issparse(train.vectors) else train.vectors
    return float(np.linalg.norm(values)) ** 2 / len(train.targets) or 1


def _held_out_rows(train: Labelled, random: np.random.Generator) -> Array:
    """Return a mask of the validation rows. It leaves every class a row to learn from."""
    is_held_out = np.zeros(len(train.targets), bool)
    is_held_out[validation_rows(train, random)] = True
    if train.targets.ndim == 1 and not train.has_numbers:
        is_held_out &= np.isin(train.targets, train.targets[~is_held_out])
    return is_held_out


def _loss(scores: Array, rows: Labelled) -> float:
    """Return the squared error of numbers, or the log loss of labels after temperature scaling.

    The host calibrates the scores afterwards, so their scale must not decide the choice.
    """
    if rows.has_numbers:
        return float(np.average((scores[:, 0] - rows.targets) ** 2, weights=rows.weights))

    def log_loss(log_scale: float) -> float:
        scaled = np.exp(log_scale) * scores
        if rows.targets.ndim == 2:
            losses = (np.logaddexp(0, scaled) - rows.targets * scaled).mean(axis=1)
        else:
            losses = -log_softmax(scaled, axis=1)[np.arange(len(scaled)), rows.targets]
        return float(np.average(losses, weights=rows.weights))

    best = minimize_scalar(log_loss, bounds=np.log(_SCALE_BOUNDS), options={"xatol": 0.02})
    return float(best.fun)
