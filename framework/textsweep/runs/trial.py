"""What comes of trying a candidate: enough to rank it, and the means to finish it."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Split
from textsweep.data.units import unit_keys
from textsweep.plugin.context import Context, silent
from textsweep.runs.trainer import Trained, Trainer
from textsweep.settings import ImbalanceOptions
from textsweep.targets.arrays import Matrix
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target

_PARTS = 5  # of the held-out rows; each is scored with what was chosen on the others


@dataclass(frozen=True)
class Final:
    """The model that a run saves."""

    predictor: Predictor
    predict_test: Callable[[Split, Context], Predictions]  # from what is cached or kept
    trained: Trained | None = None  # if it was fitted here
    # By split, where another run has worked it out: the nearness to the training texts.
    known: Mapping[str, Predictions] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    held_out: Predictions
    under_folds: bool  # or else the held-out rows are dev
    seconds: float  # that it took
    final: Callable[[Trainer, Context, Path | None], Final]  # the last is for a checkpoint


def cross_fitting_parts(rows: Split) -> Iterator[tuple[list[int], list[int]]]:
    """Each part's rows, and all the others. A unit stays in one part."""
    keys = unit_keys(rows)
    parts = np.array([hashlib.sha256(key.encode()).digest()[0] % _PARTS for key in keys])
    for part in np.unique(parts):
        yield np.flatnonzero(parts == part).tolist(), np.flatnonzero(parts != part).tolist()


def tuned_if_possible(
    target: Target, rows: Split, probabilities: Matrix, options: ImbalanceOptions, context: Context
) -> Target:
    """For one of those parts, whose rows may all be alike."""
    if len(set(rows.labels)) < 2:
        return target
    return target.tuned(rows, probabilities, options, silent(context))
