"""The result of validating a candidate: enough to rank it, and a way to make its final model."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Split
from textsweep.data.units import unit_keys
from textsweep.plugin.context import Context, silent
from textsweep.runs.trainer import TrainedModel, Trainer
from textsweep.settings import ImbalanceOptions
from textsweep.targets.arrays import Matrix
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target

# The held-out rows are cut into this many parts. Each is scored with choices made on the others.
_CROSS_FITTING_PARTS = 5


@dataclass(frozen=True)
class FinalModel:
    """The model that a run saves.

    Attributes:
        predictor: The model.
        predict_test: Predicts the test rows, from cached vectors or its members' saved predictions.
        trained: The fit behind the model. None for an ensemble, which fits nothing.
        known: A member run's predictions by split name, if that run has already computed the rows'
            similarity to the training texts.
    """

    predictor: Predictor
    predict_test: Callable[[Split, Context], Predictions]
    trained: TrainedModel | None = None
    known: Mapping[str, Predictions] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    """A candidate that has been validated.

    Attributes:
        held_out: Its predictions for the validation rows.
        under_folds: Whether those are out-of-fold predictions. Otherwise they are for dev.
        seconds: The time that validation took.
        final: Makes the model to save, given a trainer, a context and a path for checkpoints.
    """

    held_out: Predictions
    under_folds: bool
    seconds: float
    final: Callable[[Trainer, Context, Path | None], FinalModel]


def cross_fitting_parts(rows: Split) -> Iterator[tuple[list[int], list[int]]]:
    """Yield the positions of each part's rows, and of all the others. A unit stays in one part."""
    keys = unit_keys(rows)
    parts = np.array(
        [hashlib.sha256(key.encode()).digest()[0] % _CROSS_FITTING_PARTS for key in keys]
    )
    for part in np.unique(parts):
        yield np.flatnonzero(parts == part).tolist(), np.flatnonzero(parts != part).tolist()


def tuned_if_possible(
    target: Target, rows: Split, probabilities: Matrix, options: ImbalanceOptions, context: Context
) -> Target:
    """Return the target tuned on these rows, or unchanged if they all have the same label.

    This is for cross-fitting, where a subset of the rows may lack all but one class.
    """
    if len(set(rows.labels)) < 2:
        return target
    return target.tuned(rows, probabilities, options, silent(context))
