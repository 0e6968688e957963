"""The decision rule for several labels a text."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from textsweep.data.corpus import Label, Split
from textsweep.plugin.context import Context
from textsweep.settings import ImbalanceOptions
from textsweep.targets.arrays import Matrix, Values
from textsweep.targets.decision_rule import DecisionRule, refuse_two_class_options
from textsweep.targets.label_spaces import Prediction
from textsweep.targets.links import Link, Sigmoid
from textsweep.targets.thresholds import (
    nearness_to,
    shared_threshold,
    shrunken_thresholds,
    threshold_for_matches,
)


@dataclass(frozen=True)
class LabelSetRule(DecisionRule):
    """Gives a text every label whose probability reaches that label's threshold."""

    thresholds: Mapping[str, float] = field(default_factory=dict)
    default_threshold: float = 0.5  # for a label that is not in `thresholds`

    @property
    def link(self) -> Link:
        return Sigmoid()

    def with_labels(self, labels: Sequence[str]) -> Self:
        thresholds = {label: self.thresholds.get(label, self.default_threshold) for label in labels}
        return replace(self, space=replace(self.space, labels=labels), thresholds=thresholds)

    def configured(self, counts: Counter[str], options: ImbalanceOptions) -> Self:
        # Thresholds are always tuned here, so asking for that is harmless.
        refuse_two_class_options(replace(options, tune_threshold=False), "several labels per text")
        return self

    def decide(self, outputs: Matrix) -> list[Label]:
        labels, is_predicted = self.space.labels, outputs >= self._thresholds_in_order()
        return [tuple(labels[n] for n in np.flatnonzero(row).tolist()) for row in is_predicted]

    def tuned(
        self, rows: Split, outputs: Matrix, options: ImbalanceOptions, context: Context
    ) -> Self:
        has_label = self.space.indicators(rows.labels)
        if self.metric == "exact_match":
            shared = threshold_for_matches(has_label, outputs)
            context.note(
                f"All labels share the decision threshold {shared:.3g}, which is tuned for "
                "exact-match accuracy."
            )
            return replace(self, thresholds={}, default_threshold=shared)

        is_macro = self.metric == "f1_macro"
        shared, thresholds = shrunken_thresholds(has_label, outputs, is_macro)
        context.note(
            f"The decision thresholds are tuned for {'macro' if is_macro else 'micro'} F1 on "
            f"{len(rows):,} validation rows. The fewer examples a label has, the closer its "
            f"threshold stays to the shared threshold of {shared:.3g}."
        )
        by_label = dict(zip(self.space.labels, thresholds, strict=True))
        return replace(self, thresholds=by_label, default_threshold=shared)

    def needs_cross_fitting(self, options: ImbalanceOptions, under_folds: bool) -> bool:
        return True

    def provisional(self, truth: Sequence[Label], outputs: Matrix) -> Self:
        # At a threshold of 0.5, a network's first epochs would give no label at all.
        shared = shared_threshold(self.space.indicators(truth), outputs)
        return replace(self, default_threshold=shared)

    def likelihoods(self, labels: Sequence[Prediction], outputs: Matrix) -> Matrix:
        return np.where(self.space.indicators(labels), outputs, 1 - outputs)

    def uncertainty(self, outputs: Matrix) -> Values:
        return np.asarray((nearness_to(self._thresholds_in_order(), outputs) ** 2).sum(axis=1))

    def mistake(self, truth: Label, predicted: Prediction, outputs: Values) -> tuple[int, float]:
        """Return the column and confidence of the most confidently wrong yes-or-no choice."""
        has_label, is_predicted = self.space.indicators([truth, predicted])
        confidences = np.where(is_predicted, outputs, 1 - outputs) * (has_label != is_predicted)
        return int(confidences.argmax()), float(confidences.max())

    def _thresholds_in_order(self) -> list[float]:
        return [self.thresholds.get(label, self.default_threshold) for label in self.space.labels]
