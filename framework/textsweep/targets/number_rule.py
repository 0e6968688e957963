"""The decision rule for a number: the prediction itself, with a 90% prediction interval."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from textsweep.data.corpus import Label, Split
from textsweep.plugin.context import Context
from textsweep.settings import ImbalanceOptions
from textsweep.system.errors import UserError
from textsweep.targets.arrays import Flags, Matrix, Values
from textsweep.targets.decision_rule import DecisionRule, refuse_two_class_options
from textsweep.targets.label_spaces import Prediction
from textsweep.targets.links import Link, NumberLink
from textsweep.targets.number_ranges import TAIL_SHARE, interval_margins
from textsweep.targets.number_space import Numbers

_WIDTH_IN_DEVIATIONS = 3.29  # of a 90% interval, if errors are normal


@dataclass(frozen=True)
class NumberRule(DecisionRule):
    """Gives each prediction an interval. A prediction is correct if its interval holds the truth.

    Attributes:
        knots: Scores to interpolate between, in rising order.
        margins: For the low end of the interval and then for the high end, what to add to the score
            at each knot.
    """

    space: Numbers
    knots: Sequence[float] = (0,)
    margins: Sequence[Any] = (0, 0)

    @property
    def link(self) -> Link:
        return NumberLink(self.space, predicts_mean=self.metric == "rmse")

    def configured(self, counts: Counter[str], options: ImbalanceOptions) -> Self:
        refuse_two_class_options(options, "numeric labels")
        if options.balanced is True:
            raise UserError(
                "imbalance.balanced is for classes, but the data has numeric labels. Leave the "
                "option out."
            )
        return self

    def decide(self, outputs: Matrix) -> list[float]:
        digits = self.space.digits
        return [float(f"{number:.{digits}g}") for number in outputs[:, 0]]

    def tuned(
        self, rows: Split, outputs: Matrix, options: ImbalanceOptions, context: Context
    ) -> Self:
        if len(rows) + 1 < 1 / TAIL_SHARE:
            context.note(
                f"{len(rows)} validation rows are too few to fit a reliable 90% prediction "
                "interval. Try folds=5"
            )
        scores = self.space.to_scores(outputs[:, 0])
        knots, margins = interval_margins(scores, self._scores_of(rows.labels) - scores)
        return replace(self, knots=knots.tolist(), margins=margins.tolist())

    def likelihoods(self, labels: Sequence[Prediction], outputs: Matrix) -> Matrix:
        """Return the probability of an error at least this large, if errors are normal."""
        scores = self.space.to_scores(outputs[:, 0])
        deviations = np.ptp(self._margins_at(scores), axis=1) / _WIDTH_IN_DEVIATIONS
        deviations[deviations == 0] = self.space.standardisation[0]
        errors = abs(self._scores_of(labels) - scores) / (deviations * math.sqrt(2))
        return np.array(list(map(math.erfc, errors)))[:, None]

    def uncertainty(self, outputs: Matrix) -> Values:
        raise UserError(
            "A regression model cannot rank texts by uncertainty. To sample texts at random, add "
            "--random"
        )

    def are_correct(self, truth: Sequence[Prediction], predicted: Sequence[Prediction]) -> Flags:
        low, high = self.details(self.space.values(predicted)[:, None]).T
        true, rounding = self.space.values(truth), 1e-7 * self.space.spread
        return np.asarray((low - rounding <= true) & (true <= high + rounding))

    def mistake(self, truth: Label, predicted: Prediction, outputs: Values) -> tuple[int, float]:
        """Return column 0, and the absolute error as the severity of the mistake."""
        return 0, abs(float(str(truth)) - float(outputs[0]))

    @property
    def detail_columns(self) -> list[str]:
        return ["predicted_low", "predicted_high"]

    @property
    def digits(self) -> int:
        return self.space.digits

    def details(self, outputs: Matrix) -> Matrix:
        scores = self.space.to_scores(outputs)
        return self.space.to_numbers(scores + self._margins_at(scores[:, 0]))

    def outputs_in(self, table: Mapping[str, Sequence[str]]) -> Matrix:
        return np.array(table["predicted"], float)[:, None]

    def _scores_of(self, labels: Sequence[Prediction]) -> Values:
        return self.space.to_scores(self.space.values(labels))

    def _margins_at(self, scores: Values) -> Matrix:
        ends = [np.interp(scores, self.knots, np.ravel(margins)) for margins in self.margins]
        return np.stack(ends, axis=1)
