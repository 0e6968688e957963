"""The label space of numbers."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from textsweep.data.corpus import Corpus, Label, Split
from textsweep.data.source import Source
from textsweep.system.errors import UserError
from textsweep.targets.arrays import Encoded, Flags, Matrix, Values
from textsweep.targets.label_spaces import LabelSpace, Prediction
from textsweep.targets.label_values import read_numbers
from textsweep.targets.number_ranges import inferred_bounds

HIGHER = "higher"  # the name of a model's one output, as explanations show it
_MAX_BANDS, _ROWS_PER_BAND = 10, 30
_HEADROOM = 10  # on the log scale, predictions are capped at this multiple of the largest label


@dataclass(frozen=True)
class Numbers(LabelSpace):
    """Each text has a number, which a `Split` holds as a string, as it does every label.

    A *score* is the number, or its logarithm. A model learns the score, standardised.

    Attributes:
        centre: The mean of the training labels.
        spread: Their standard deviation.
        bounds: The lowest and the highest possible answer, each None if there is no such limit.
        logarithm: None, unless the score is log(number + shift). It is then that shift, and the
            mean and the standard deviation of the training scores.
    """

    centre: float = 0
    spread: float = 0
    bounds: Sequence[float | None] = (None, None)
    logarithm: Sequence[float] | None = None

    has_classes = False
    has_distances = True
    python_type = float

    @property
    def output_scale(self) -> float:
        return self.spread

    @property
    def digits(self) -> int:
        """The significant digits of a prediction: enough for a year, which lies far from zero."""
        return 8 + max(0, int(math.log10(abs(self.centre) / self.spread + 1)) - 2)

    @property
    def standardisation(self) -> tuple[float, float]:
        """The standard deviation and the mean of the training scores."""
        if self.logarithm:
            _, centre, spread = self.logarithm
            return spread, centre
        return self.spread, self.centre

    def fitted_to(self, corpus: Corpus) -> Self:
        if self.spread:  # every fit of a run keeps the same scale
            return self
        values = np.sort(self.values(corpus.train.labels))  # so that row order cannot show
        centre, spread = float(values.mean()), float(values.std())
        bounds = inferred_bounds(values)
        return replace(self, labels=[HIGHER], centre=centre, spread=spread, bounds=bounds)

    def on_log_scale(self, labels: Sequence[Label]) -> Self:
        """Return the space whose scores are logarithms, for these labels, none of them negative."""
        values = np.sort(self.values(labels))
        # The shift keeps zeros, and values close to zero, from becoming outliers.
        shift = float(np.quantile(values[values > 0], 0.05)) / 2
        logs, (low, high) = np.log(values + shift), self.bounds
        return replace(
            self,
            logarithm=(shift, float(logs.mean()), float(logs.std())),
            bounds=(low, _HEADROOM * float(values[-1]) if high is None else high),
        )

    def to_scores(self, numbers: Matrix) -> Matrix:
        """Convert numbers to scores."""
        if self.logarithm:
            return np.asarray(np.log(numbers.clip(0) + self.logarithm[0]))
        return numbers

    def to_numbers(self, scores: Matrix) -> Matrix:
        """Convert scores to numbers within the bounds."""
        numbers = np.exp(scores.clip(max=700)) - self.logarithm[0] if self.logarithm else scores
        low, high = self.bounds
        return numbers.clip(-np.inf if low is None else low, np.inf if high is None else high)

    def read(self, rows: Split, source: Source, note: Callable[[str], None]) -> Split:
        return read_numbers(rows, source, note)

    def check_labels(self, counts: Counter[str]) -> None:
        if not self.spread > 1e-12 * abs(self.centre):
            raise UserError(
                f"Every training row has the number {self.centre:g} as its label, so there is "
                "nothing to learn. Check the label column."
            )

    def counts(self, *splits: Split) -> Counter[str]:
        return +Counter({HIGHER: sum(map(len, splits))})

    def best_constant(self, train: Split) -> Label:
        return f"{np.median(self.values(train.labels)):.15g}"

    def values(self, labels: Sequence[Prediction]) -> Values:
        return np.array(labels, float)

    def strata(self, truth: Sequence[Label]) -> Sequence[str]:
        """Cut the numbers into bands that have about equally many rows."""
        values, bands = self.values(truth), min(_MAX_BANDS, 1 + len(truth) // _ROWS_PER_BAND)
        return list(map(str, np.searchsorted(np.sort(values), values) * bands // len(values)))

    def as_classes(self, truth: Sequence[Label]) -> Sequence[Label]:
        return self.strata(truth)

    def encode(self, truth: Sequence[Label]) -> Encoded:
        """Return the scores, standardised to mean 0 and variance 1."""
        spread, centre = self.standardisation
        return np.asarray((self.to_scores(self.values(truth)) - centre) / spread, np.float32)

    def learnable(self, truth: Sequence[Label], possible: Flags) -> Flags:
        return np.ones(len(truth), bool)

    def as_python(self, label: Prediction, came_typed: bool) -> Any:
        return label if label == HIGHER else float(str(label))

    def as_labels(self, predicted: Sequence[Prediction]) -> Sequence[Label]:
        return [f"{number:.15g}" for number in self.values(predicted)]
