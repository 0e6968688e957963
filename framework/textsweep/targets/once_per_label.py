"""Several labels from a model that knows only one: a model of two classes for each label."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from textsweep.plugin.capabilities import HasLengthLimit
from textsweep.plugin.context import Context
from textsweep.plugin.protocols import Inputs, Labelled
from textsweep.targets.arrays import Matrix
from textsweep.text.documents import Documents

_CONSTANTS = "constants.json"
_SURE_SCORE = 5.0  # for a label that every training text has


def fit_each_label(train: Labelled, fit: Callable[[int], object], context: Context) -> list[float]:
    """Learn several labels one by one, with a progress bar.

    Args:
        train: Its `targets` have a column for each label.
        fit: It is called with the position of each label that some texts have and others lack.
        context: What the model's `fit` was given.

    Returns:
        A constant to add to each label's score. It is 0 for those that were learnt.
    """
    constants = [0.0] * train.targets.shape[1]
    with context.progress("Learning each label", len(constants)) as advance:
        for at, has_label in enumerate(train.targets.T):
            if has_label.all() or not has_label.any():
                constants[at] = _SURE_SCORE if has_label.all() else -_SURE_SCORE
            else:
                fit(at)
            advance(1)
    return constants


@dataclass
class OncePerLabel:
    """It passes on a linear model's weights, for the explainers that its plugin fits."""

    models: dict[int, Any]  # by the label's position; their classes are "without" and "with"
    constants: list[float]  # each label's score if it has no model, as all texts or none had it

    def scores(self, inputs: Inputs) -> Matrix:
        by_model = [model.scores(inputs) for model in self.models.values()]
        return np.asarray(self._by_label(by_model, len(inputs.documents)) + self.constants)

    @cached_property
    def weights(self) -> Matrix:
        by_model = [model.weights for model in self.models.values()]
        return self._by_label(by_model, len(by_model[0]))

    def named_weights(self, documents: Documents) -> tuple[list[str], Matrix]:
        found = [model.named_weights(documents) for model in self.models.values()]
        names = list(dict.fromkeys(name for own, _ in found for name in own))
        row_of, by_model = {name: row for row, name in enumerate(names)}, []
        for own, weights in found:
            by_model.append(np.zeros((len(names), 2)))
            by_model[-1][[row_of[name] for name in own]] = weights
        return names, self._by_label(by_model, len(names))

    def token_terms(self, documents: Documents) -> Iterator[Matrix]:
        every = [model.token_terms(documents) for model in self.models.values()]
        return (self._by_label(own, len(own[0])) for own in zip(*every, strict=True))

    def too_long(self, documents: Documents) -> Sequence[bool] | None:
        first = next(iter(self.models.values()), None)
        return first.too_long(documents) if isinstance(first, HasLengthLimit) else None

    def save(self, folder: Path, write: Callable[[Any, Path], None]) -> None:
        (folder / _CONSTANTS).write_text(json.dumps(self.constants), encoding="utf-8")
        for at, model in self.models.items():
            (folder / str(at)).mkdir()
            write(model, folder / str(at))

    @classmethod
    def load(cls, folder: Path, load_model: Callable[[Path], Any]) -> Self:
        constants = json.loads((folder / _CONSTANTS).read_bytes())
        learnt = [at for at, constant in enumerate(constants) if not constant]
        return cls({at: load_model(folder / str(at)) for at in learnt}, constants)

    def _by_label(self, by_model: Sequence[Any], rows: int) -> Matrix:
        """From each model's two columns, their difference, which is the label's log-odds."""
        together = np.zeros((rows, len(self.constants)))
        for at, pair in zip(self.models, by_model, strict=True):
            together[:, at] = np.diff(pair, axis=1)[:, 0]
        return together
