"""One-vs-rest: predicts several labels a text with a binary model for each label."""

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
# The log-odds of a label that all training texts have. It is negated if none has the label.
_CONSTANT_SCORE = 5.0


def fit_each_label(train: Labelled, fit: Callable[[int], object], context: Context) -> list[float]:
    """Fit one binary model per label of multi-label data (one-vs-rest), with a progress bar.

    Args:
        train: The training data, whose `targets` have a column for each label.
        fit: A function to call with the position of each label that some texts have and others
            lack.
        context: The context that the model's `fit` was given.

    Returns:
        A constant to add to each label's score. The constant is 0 for a label that was fitted,
        positive for a label that every text has, and negative for a label that no text has.
    """
    constants = [0.0] * train.targets.shape[1]
    with context.progress("Learning each label", len(constants)) as advance:
        for position, has_label in enumerate(train.targets.T):
            if has_label.all() or not has_label.any():
                constants[position] = _CONSTANT_SCORE if has_label.all() else -_CONSTANT_SCORE
            else:
                fit(position)
            advance(1)
    return constants


@dataclass
class OncePerLabel:
    """A one-vs-rest model. It exposes linear models' weights, for the explainers that use them."""

    models: dict[int, Any]  # by the label's position; their classes are "without" and "with"
    constants: list[float]  # each label's score if it has no model, as all texts or none had it

    def scores(self, inputs: Inputs) -> Matrix:
        """Return the log-odds of each label, as (texts, labels)."""
        by_model = [model.scores(inputs) for model in self.models.values()]
        return np.asarray(self._by_label(by_model, len(inputs.documents)) + self.constants)

    @cached_property
    def weights(self) -> Matrix:
        """The linear models' weights, as (features, labels)."""
        by_model = [model.weights for model in self.models.values()]
        return self._by_label(by_model, len(by_model[0]))

    def named_weights(self, documents: Documents) -> tuple[list[str], Matrix]:
        """Return the feature names of all the models, and their weights as (features, labels)."""
        named_by_model = [model.named_weights(documents) for model in self.models.values()]
        names = list(
            dict.fromkeys(name for model_names, _ in named_by_model for name in model_names)
        )
        row_of, by_model = {name: row for row, name in enumerate(names)}, []
        for model_names, weights in named_by_model:
            by_model.append(np.zeros((len(names), 2)))
            by_model[-1][[row_of[name] for name in model_names]] = weights
        return names, self._by_label(by_model, len(names))

    def token_terms(self, documents: Documents) -> Iterator[Matrix]:
        """Yield each document's token contributions to the scores, as (tokens, labels)."""
        by_model = [model.token_terms(documents) for model in self.models.values()]
        return (self._by_label(terms, len(terms[0])) for terms in zip(*by_model, strict=True))

    def too_long(self, documents: Documents) -> Sequence[bool] | None:
        """Return whether each document exceeds the models' length limit, or None without one."""
        first = next(iter(self.models.values()), None)
        return first.too_long(documents) if isinstance(first, HasLengthLimit) else None

    def save(self, folder: Path, write: Callable[[Any, Path], None]) -> None:
        """Save the constants, and call `write` to save each model in a subfolder."""
        (folder / _CONSTANTS).write_text(json.dumps(self.constants), encoding="utf-8")
        for position, model in self.models.items():
            (folder / str(position)).mkdir()
            write(model, folder / str(position))

    @classmethod
    def load(cls, folder: Path, load_model: Callable[[Path], Any]) -> Self:
        """Load what `save` wrote, calling `load_model` on each model's subfolder."""
        constants = json.loads((folder / _CONSTANTS).read_bytes())
        learnt = [position for position, constant in enumerate(constants) if not constant]
        return cls({position: load_model(folder / str(position)) for position in learnt}, constants)

    def _by_label(self, by_model: Sequence[Any], rows: int) -> Matrix:
        """Return each label's log-odds, which is the difference of its model's two columns."""
        log_odds = np.zeros((rows, len(self.constants)))
        for position, pair in zip(self.models, by_model, strict=True):
            log_odds[:, position] = np.diff(pair, axis=1)[:, 0]
        return log_odds
