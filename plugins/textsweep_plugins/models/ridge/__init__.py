"""Ridge regression that chooses its own penalty.

`selection.py` picks a solver and a penalty, and `scaling.py` scales the result. The solvers are in
`exact.py` and `iterative.py`, and read their vectors through `matrix.py`.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from textsweep import Context, Training, fit_each_label
from textsweep_plugins.models import RidgeOptions
from textsweep_plugins.models.linear import LinearModel


class RidgeModel(LinearModel):
    """`model=ridge`: penalised least squares on a number, or on 0/1 indicators of the labels."""

    @classmethod
    def fit(cls, options: RidgeOptions, data: Training, context: Context) -> Self:
        """Fit the model, and log its penalty as `model/penalty`.

        `data.dev` is never read: the host may score the model on it, and a refit trains on it.
        """
        # imported here because they need SciPy, which an export may lack
        from textsweep_plugins.models.ridge import scaling
        from textsweep_plugins.models.ridge.selection import fit_ridge

        train, is_multilabel = data.train, data.train.targets.ndim == 2
        if train.has_numbers:
            scale = scaling.for_numbers
        elif is_multilabel:
            scale = scaling.for_labels
        else:
            scale = scaling.for_grades if data.ordered else scaling.for_classes
        fit = fit_ridge(train, _regression_targets(data), options.penalty, scale, context)
        context.metrics["model/penalty"] = fit.penalty
        weights, intercepts = fit.coefficients
        weights *= fit.scaling.slopes
        intercepts = intercepts * fit.scaling.slopes + fit.scaling.offsets

        if train.has_numbers:
            return cls(weights, intercepts)
        if is_multilabel:
            # A label that every training text has, or none has, gets the host's constant score.
            constants = np.array(fit_each_label(train, lambda _: None, context))
            weights[:, constants != 0] = 0
            return cls(weights, np.where(constants, constants, intercepts))
        if data.ordered:
            weights, intercepts = scaling.grade_scores(weights), scaling.grade_scores(intercepts)
        return cls._from_coefficients(weights, intercepts)


def _regression_targets(data: Training) -> NDArray[Any]:
    """Return the columns to regress on, (rows, outputs). Two classes need only one column."""
    targets, classes = data.train.targets, np.arange(len(data.labels))
    if targets.ndim == 2:
        return targets
    if data.train.has_numbers:
        return targets[:, None]
    if data.ordered:  # a column for each "is above this grade"
        return targets[:, None] > classes[:-1]
    return np.asarray(targets[:, None] == (classes if len(classes) > 2 else classes[1:]))
