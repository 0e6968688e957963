"""Chooses the confidence from which a model answers, and scores it with that threshold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from textsweep.data.corpus import Label, names_in
from textsweep.data.units import worth_in_rows
from textsweep.evaluation.promises import Flags, Values, answers_by_threshold
from textsweep.evaluation.resampling import binomial_interval
from textsweep.evaluation.scoring import Evaluation


def is_off_topic(label: Label, off_topic: str | None) -> bool:
    return off_topic in names_in(label)


@dataclass(frozen=True)
class Selective:
    """A model's best guesses for some rows, among them any off-topic ones, and which it gives."""

    scored: Evaluation
    nearness: Values | None  # to the training texts, if the model has sentence vectors
    label: str | None  # that marks the off-topic rows
    threshold: float = 0

    @cached_property
    def confidence(self) -> Values:
        own = self.scored.task.confidences(self.scored.predicted, self.scored.probabilities)
        return own if self.nearness is None else own * self.nearness

    @property
    def answered(self) -> Flags:
        return self.confidence >= self.threshold

    @cached_property
    def right(self) -> Flags:
        """No guess is right for an off-topic row."""
        pairs = zip(self.scored.split.labels, self.scored.predicted, strict=True)
        return np.array([truth == guess for truth, guess in pairs])

    @cached_property
    def off_topic(self) -> Flags:
        return np.array([is_off_topic(label, self.label) for label in self.scored.split.labels])

    @property
    def metrics(self) -> dict[str, float]:
        answered, off_topic, found = self.answered, self.off_topic, dict[str, float]()
        # For each share, what it counts, and among which rows.
        shares = {
            "coverage": (answered, answered | True),
            "answered_accuracy": (self.right, answered),
        }
        if off_topic.any():
            shares["off_topic_recall"] = ~answered, off_topic
            shares["off_topic_precision"] = off_topic, ~answered
        for name, (flags, among) in shares.items():
            if among.any():
                share = float(flags[among].mean())
                low, high = binomial_interval(share, worth_in_rows(self.scored.units[among]))
                found |= {name: share, f"{name}_low": low, f"{name}_high": high}
        if self.label is not None:
            found["off_topic_rows"] = int(off_topic.sum())
        if off_topic.any() and not off_topic.all():
            caught, sizes = (off_topic & ~answered).sum(), off_topic.sum() + (~answered).sum()
            above = stats.mannwhitneyu(self.confidence[~off_topic], self.confidence[off_topic])[0]
            found["off_topic_f1"] = float(2 * caught / sizes)
            found["off_topic_auc"] = float(above / (off_topic.sum() * (~off_topic).sum()))
        return found


def threshold_for_off_topic(confidence: Values, right: Flags, off_topic: Flags) -> float:
    """The one that handles the most rows rightly, by a right answer or by none if off topic."""
    cuts, _, hits = answers_by_threshold(confidence, right)
    handled = hits - answers_by_threshold(confidence, off_topic)[2]
    return float(cuts[np.flatnonzero(handled == handled.max())[-1]])
