"""The decision rules for one class a text, and for one grade."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textsweep.data.corpus import Label, Split
from textsweep.data.spelling import named_label
from textsweep.data.units import units_of
from textsweep.plugin.context import Context
from textsweep.settings import ImbalanceOptions
from textsweep.system.errors import UserError
from textsweep.targets.arrays import Matrix, Values
from textsweep.targets.decision_rule import DecisionRule, costs_of, refuse_two_class_options
from textsweep.targets.label_spaces import Prediction
from textsweep.targets.links import Link, Softmax
from textsweep.targets.precision_guarantees import NEVER, threshold_for_precision, why_no_guarantee
from textsweep.targets.thresholds import nearness_to, threshold_for_expected_f1, threshold_for_f1

_AGREEMENT_METRICS = ("kappa", "spearman")
_STRETCHES = np.arange(1, 3, 0.05)


@dataclass(frozen=True)
class ClassRule(DecisionRule):
    """Answers with the least costly class, or by a threshold, or else with the likeliest class."""

    @property
    def link(self) -> Link:
        return Softmax(fits_offset=bool(self.costs))

    def configured(self, counts: Counter[str], options: ImbalanceOptions) -> Self:
        """Choose the positive one of two classes: the named, the rarer, or the later by name."""
        labels = self.space.labels
        if self.costs and options.asks_for_a_threshold:
            raise UserError(
                "The option costs already determines the decision threshold. Leave out either "
                "costs, or imbalance.tune_threshold and imbalance.min_precision."
            )
        if len(labels) == 2:
            named = named_label("imbalance.positive", options.positive, labels)
            return replace(self, positive=named or min(labels[::-1], key=counts.__getitem__))
        refuse_two_class_options(options, f"{len(labels)} classes")
        return self

    def decide(self, outputs: Matrix) -> list[Label]:
        labels = self.space.labels
        if self.costs:
            table = np.array(
                [costs_of(self.costs, [true] * len(labels), labels) for true in labels]
            )
            return [labels[column] for column in (outputs @ table).argmin(axis=1)]
        if self.threshold is None or self.positive is None:
            return [labels[column] for column in outputs.argmax(axis=1)]
        column = labels.index(self.positive)
        is_flagged = outputs[:, column] >= self.threshold
        return [labels[column if flag else 1 - column] for flag in is_flagged]

    def tuned(
        self, rows: Split, outputs: Matrix, options: ImbalanceOptions, context: Context
    ) -> Self:
        """Tune the threshold of the positive one of two classes. By default, only F1 needs one."""
        positive, precision = self.positive, options.min_precision
        if positive is None or not (precision or self._tunes_for_f1(options)):
            return self
        is_positive = np.array([label == positive for label in rows.labels])
        probabilities, units = outputs[:, self.space.labels.index(positive)], units_of(rows)
        has_one_class = len(set(is_positive)) < 2
        if precision:
            context.metrics["model/min_precision"] = precision
            guaranteed = threshold_for_precision(probabilities, is_positive, units, precision)
            threshold = guaranteed or NEVER
        elif options.tune_threshold == "auto":
            if has_one_class:
                return self
            is_macro = self.metric == "f1_macro"
            threshold = threshold_for_expected_f1(is_positive, probabilities, is_macro)
        elif has_one_class:
            raise UserError(
                "Tuning the threshold needs both classes in the validation split. Add validation "
                "examples of the missing class."
            )
        else:
            threshold = threshold_for_f1(is_positive, probabilities)

        is_flagged = probabilities >= threshold
        if is_flagged.any():
            context.note(
                f"The model predicts '{positive}' when that class's probability is at least "
                f"{threshold:.4g}. This threshold gives precision "
                f"{is_positive[is_flagged].mean():.3f} and recall "
                f"{is_flagged[is_positive].mean():.3f} on the validation rows."
            )
        elif precision:
            cause = why_no_guarantee(units[is_positive], precision, f"'{positive}' validation rows")
            context.note(
                f"The model never predicts '{positive}', because it cannot guarantee precision "
                f"{precision}. {cause}. Set folds=5 to validate on the training rows too, lower "
                "imbalance.min_precision, or add examples."
            )
        context.metrics["model/threshold"] = threshold
        return replace(self, threshold=threshold)

    def needs_cross_fitting(self, options: ImbalanceOptions, under_folds: bool) -> bool:
        return under_folds and self._tunes_for_f1(options) and not options.min_precision

    def likelihoods(self, labels: Sequence[Prediction], outputs: Matrix) -> Matrix:
        return np.asarray((outputs * self.space.indicators(labels)).sum(axis=1, keepdims=True))

    def uncertainty(self, outputs: Matrix) -> Values:
        if self.threshold is not None and self.positive is not None:
            return nearness_to(self.threshold, outputs[:, self.space.labels.index(self.positive)])
        second, first = np.partition(outputs, -2, axis=1)[:, -2:].T
        return np.asarray(1 - (first - second))

    def mistake(self, truth: Label, predicted: Prediction, outputs: Values) -> tuple[int, float]:
        """Return the predicted class's column, and its probability as the mistake's severity."""
        column = self.space.labels.index(predicted)
        return column, float(outputs[column])

    def _tunes_for_f1(self, options: ImbalanceOptions) -> bool:
        if options.tune_threshold == "auto":
            return bool(self.positive) and self.metric in ("f1", "f1_macro") and not self.costs
        return bool(options.tune_threshold)


@dataclass(frozen=True)
class GradeRule(ClassRule):
    """Answers with the median grade for MAE, and with the expected grade for kappa and Spearman.

    Expected grades crowd around their mean, and kappa rewards answers that are as spread out as
    the truth. So they are stretched away from `centre`, by the factor `stretch`.
    """

    centre: float = 0
    stretch: float = 1

    def configured(self, counts: Counter[str], options: ImbalanceOptions) -> Self:
        refuse_two_class_options(options, "ordered grades")
        return self

    def decide(self, outputs: Matrix) -> list[Label]:
        if self.metric == "mae" and not self.costs:
            columns = (outputs.cumsum(axis=1) < 0.5).sum(axis=1)
        elif self.metric in _AGREEMENT_METRICS and not self.costs:
            columns = self._nearest_to_expected(outputs)
        else:
            return super().decide(outputs)
        return [self.space.labels[column] for column in columns]

    def tuned(
        self, rows: Split, outputs: Matrix, options: ImbalanceOptions, context: Context
    ) -> Self:
        return self.provisional(rows.labels, outputs)

    def needs_cross_fitting(self, options: ImbalanceOptions, under_folds: bool) -> bool:
        return self.metric in _AGREEMENT_METRICS

    def provisional(self, truth: Sequence[Label], outputs: Matrix) -> Self:
        if self.metric not in _AGREEMENT_METRICS or not len(truth):
            return self
        true, ranks = self.space.ranks(truth), self.space.ranks(self.space.labels)
        centre = float(np.mean(outputs @ ranks))

        def kappa(rule: Self) -> float:
            predicted = ranks[rule._nearest_to_expected(outputs)]
            by_chance = true.var() + predicted.var() + (true.mean() - predicted.mean()) ** 2
            return float(1 - np.mean((true - predicted) ** 2) / (by_chance or 1))

        rules = [replace(self, centre=centre, stretch=float(stretch)) for stretch in _STRETCHES]
        return max(rules, key=kappa)

    def mistake(self, truth: Label, predicted: Prediction, outputs: Values) -> tuple[int, float]:
        """Return the predicted grade's column, and the expected grade's distance from the truth."""
        expected = outputs @ self.space.values(self.space.labels)
        distance = abs(expected - self.space.values([truth])[0])
        return self.space.labels.index(predicted), float(distance)

    def _nearest_to_expected(self, outputs: Matrix) -> list[int]:
        ranks = self.space.ranks(self.space.labels)
        stretched = self.centre + self.stretch * (outputs @ ranks - self.centre)
        return list(np.searchsorted((ranks[1:] + ranks[:-1]) / 2, stretched))
