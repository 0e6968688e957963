"""Turns least-squares predictions of 0/1 targets into log-odds, by Platt scaling.

The host fits one scale for all labels, and a refit reuses the scale of earlier fits, whose penalty
may differ. So each fit scales its own scores, on the predictions that validated its penalty.

The loss after scaling is also what chooses the penalty. The squared error of the labels would not
do: it punishes shrinkage that scaling undoes, and so prefers too small a penalty.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from textsweep_plugins.models.ridge.matrix import Array

# From scores, (rows, outputs), to each row's log loss and its gradient.
_Loss = Callable[[Array], tuple[Array, Array]]

_USUAL_SLOPE = 4.0  # the slope of the log-odds at a probability of one half
_SLOPE_BOUNDS = (1.0, 200.0)
# The standard deviations of normal priors, which keep the scores finite when validation makes no
# mistake, and keep a rare label near the others.
_SHARED_LOG_SLOPE_PRIOR, _LOG_SLOPE_PRIOR, _OFFSET_PRIOR = 1.0, 0.5, 2.0
_MAX_VALUES = 1_000_000  # of the predictions; with many labels, fewer rows are used


class Validation(NamedTuple):
    """Predictions for some training rows, by fits that did not see those rows."""

    predictions: Array  # (rows, outputs)
    targets: Array  # (rows, outputs)
    row_weights: Array


class Scaling(NamedTuple):
    """The scores are `slopes * predictions + offsets`, and have this mean loss in validation."""

    slopes: Array  # (outputs,)
    offsets: Array  # (outputs,)
    loss: float


def for_numbers(validation: Validation) -> Scaling:
    """Leave the predictions as they are, and measure their squared error."""
    errors = np.square(validation.predictions - validation.targets)[:, 0]
    loss = float(np.average(errors, weights=validation.row_weights))
    return Scaling(np.ones(1), np.zeros(1), loss)


def for_classes(validation: Validation) -> Scaling:
    """Fit one slope for all classes, which leaves the choice of class as least squares made it."""
    if validation.targets.shape[1] == 1:
        return _fit(validation, _sigmoid_loss, each_output=False)
    return _fit(validation, _softmax_loss, each_output=False)


def for_labels(validation: Validation) -> Scaling:
    """Fit a sigmoid for each of several labels."""
    return _fit(validation, _sigmoid_loss, each_output=True)


def for_grades(validation: Validation) -> Scaling:
    """Fit the log-odds of each grade against the one below, from "is above this grade"."""
    return _fit(validation, _grade_loss, each_output=True)


def grade_scores(steps: Array) -> Array:
    """Return each grade's score: 0 for the lowest, and then the running sum of the steps."""
    return np.insert(steps.cumsum(axis=-1), 0, 0, axis=-1)


def _fit(validation: Validation, loss_for: Callable[[Array], _Loss], each_output: bool) -> Scaling:
    """Minimise the weighted log loss of `slopes * (predictions - 0.5) + offsets`."""
    outputs = validation.targets.shape[1]
    # The training rows come shuffled, so the first ones are a random sample.
    predictions, targets, row_weights = (part[: _MAX_VALUES // outputs] for part in validation)
    centred, loss = predictions.astype(np.float64) - 0.5, loss_for(targets)
    row_weights = row_weights / row_weights.mean()
    # The parameters are the shared log slope, each output's departure from it, and the offsets.
    priors = np.repeat(
        [_SHARED_LOG_SLOPE_PRIOR, _LOG_SLOPE_PRIOR, _OFFSET_PRIOR], [1, outputs, outputs]
    )

    def line(parameters: Array) -> tuple[Array, Array]:
        log_slopes, offsets = parameters[1:].reshape(2, outputs)
        return _USUAL_SLOPE * np.exp(parameters[0] + log_slopes), offsets

    def objective(parameters: Array) -> tuple[float, Array]:
        slopes, offsets = line(parameters)
        losses, gradients = loss(slopes * centred + offsets)
        by_log_slope = slopes * (row_weights @ (gradients * centred))
        gradient = np.concatenate([[by_log_slope.sum()], by_log_slope, row_weights @ gradients])
        total = row_weights @ losses + np.square(parameters / priors).sum() / 2
        return float(total), gradient + parameters / priors**2

    shared = tuple(np.log(np.divide(_SLOPE_BOUNDS, _USUAL_SLOPE)))
    bounds = [shared, *[(-10, 10) if each_output else (0, 0)] * (2 * outputs)]
    result = minimize(
        objective, np.zeros(len(priors)), jac=True, bounds=bounds, options={"ftol": 1e-6}
    )
    slopes, offsets = line(result.x)
    losses, _ = loss(slopes * centred + offsets)
    return Scaling(slopes, offsets - slopes / 2, float(np.average(losses, weights=row_weights)))


def _sigmoid_loss(targets: Array) -> _Loss:
    def loss(scores: Array) -> tuple[Array, Array]:
        return (np.logaddexp(0, scores) - targets * scores).sum(axis=1), expit(scores) - targets

    return loss


def _softmax_loss(targets: Array) -> _Loss:
    def loss(scores: Array) -> tuple[Array, Array]:
        log_probabilities = log_softmax(scores, axis=1)
        return -(targets * log_probabilities).sum(axis=1), np.exp(log_probabilities) - targets

    return loss


def _grade_loss(is_above: Array) -> _Loss:
    softmax_loss = _softmax_loss(is_above.sum(axis=1)[:, None] == np.arange(is_above.shape[1] + 1))

    def loss(steps: Array) -> tuple[Array, Array]:
        losses, gradients = softmax_loss(grade_scores(steps))
        # A step counts in the score of every grade above it.
        return losses, gradients[:, :0:-1].cumsum(axis=1)[:, ::-1]

    return loss
