"""Each text has one of some grades, such as one star to five."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from textsweep.data.corpus import Corpus, Label, Split, label_counts
from textsweep.data.source import Source
from textsweep.plugin.context import Context
from textsweep.settings import ImbalanceOptions
from textsweep.targets.label_values import check_grades, grade_number, order_of_grades
from textsweep.targets.one_label import OneLabel
from textsweep.targets.target import Matrix, Values

_BY_AGREEMENT = ("kappa", "spearman")
_STRETCHES = np.arange(1, 3, 0.05)


@dataclass(frozen=True)
class Ordered(OneLabel):
    """It is learnt as classes are. Its metrics and its decision know how far apart they lie."""

    order: Sequence[str] = ()  # every grade, the lowest first
    # Expected grades crowd around their mean, and kappa asks for answers as spread as the truth.
    centre: float = 0
    stretch: float = 1

    kind, noun, common_metric, is_ordered = "ordered", "grade", "mae", True
    commonest_title, commonest_phrase = "median grade", "the median grade"
    sections, mistake_title = ("classes", "confusion", "against truth"), "off by"
    imbalance_advice = "The model may seldom give a rare grade, so check each grade's recall."
    stored = (*OneLabel.stored, "order", "centre", "stretch")

    @property
    def learns_from_names(self) -> bool:
        return False

    def for_corpus(self, corpus: Corpus) -> Self:
        order = self.order or order_of_grades(corpus)
        return replace(
            self, order=order, labels=[n for n in order if n in label_counts(corpus.train)]
        )

    def read(self, rows: Split, source: Source, note: Callable[[str], None]) -> Split:
        if self.order:
            check_grades(rows, self._values)
        return rows

    def in_order(self, labels: Iterable[str]) -> list[str]:
        return sorted(labels, key=lambda label: self.values([label])[0])

    def values(self, labels: Sequence[Label]) -> Values:
        """Numbers stand for themselves, and other grades for their places, from 1."""
        known = self._values
        return np.array(
            [known[n] if n in known else grade_number(n) for n in map(str, labels)], float
        )

    def places(self, labels: Sequence[Label]) -> Values:
        return np.interp(self.values(labels), [*self._values.values()], range(len(self.order)))

    def commonest(self, train: Split) -> Label:
        median: str = train.labels[np.argsort(self.values(train.labels))[len(train) // 2]]
        return median

    def configured(self, counts: Counter[str], options: ImbalanceOptions, metric: str) -> Self:
        self.refuse_two_class_options(options, "grades")
        return self

    def needs_balancing(self, counts: Counter[str]) -> bool:
        return False  # it would pull every answer towards the rare grades

    def decide(self, probabilities: Matrix) -> list[Label]:
        if self.metric == "mae" and not self.costs:
            return [self.labels[at] for at in (probabilities.cumsum(axis=1) < 0.5).sum(axis=1)]
        if self.metric in _BY_AGREEMENT and not self.costs:
            return [self.labels[at] for at in self._nearest(probabilities)]
        return super().decide(probabilities)

    def tuned(
        self, rows: Split, probabilities: Matrix, options: ImbalanceOptions, context: Context
    ) -> Self:
        return self.while_training(rows.labels, probabilities)

    def tuning_flatters(self, options: ImbalanceOptions, under_folds: bool) -> bool:
        return self.metric in _BY_AGREEMENT

    def while_training(self, truth: Sequence[Label], probabilities: Matrix) -> Self:
        if self.metric not in _BY_AGREEMENT or not len(truth):
            return self
        true, own = self.places(truth), self.places(self.labels)
        centre = float(np.mean(probabilities @ own))

        def kappa(target: Self) -> float:
            given = own[target._nearest(probabilities)]
            by_chance = true.var() + given.var() + (true.mean() - given.mean()) ** 2
            return float(1 - np.mean((true - given) ** 2) / (by_chance or 1))

        tried = [replace(self, centre=centre, stretch=float(n)) for n in _STRETCHES]
        return max(tried, key=kappa)

    @property
    def metrics(self) -> Mapping[str, str]:
        names = (
            "mae",
            "kappa",
            "spearman",
            "accuracy",
            "log_loss",
            *(["cost"] if self.costs else []),
        )
        return {name: name for name in names}

    def default_metric(self, imbalanced: bool) -> str:
        return "cost" if self.costs else "mae"

    def mistake(self, truth: Label, predicted: Label, row: Matrix) -> tuple[int, float]:
        """How far the expected grade is from the true one."""
        distance = abs(row @ self.values(self.labels) - self.values([truth])[0])
        return self.labels.index(predicted), float(distance)

    def _nearest(self, probabilities: Matrix) -> list[int]:
        own = self.places(self.labels)
        stretched = self.centre + self.stretch * (probabilities @ own - self.centre)
        return list(np.searchsorted((own[1:] + own[:-1]) / 2, stretched))

    @cached_property
    def _values(self) -> dict[str, float]:
        numbers = [number for name in self.order if (number := grade_number(name)) is not None]
        rise = len(numbers) == len(self.order) and numbers == sorted(set(numbers))
        return dict(
            zip(self.order, numbers if rise else range(1, len(self.order) + 1), strict=True)
        )
