"""Label spaces: which values a label can take, how they are encoded, and how they are stratified.

This file has the base class and the spaces of classes. `number_space.py` has that of numbers.
"""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from statistics import fmean
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Corpus, Label, Split, label_counts, names_in
from textsweep.data.source import Source
from textsweep.system.errors import UserError, listing
from textsweep.targets.arrays import Bundles, Encoded, Flags, Values
from textsweep.targets.label_paths import find_coarse_levels
from textsweep.targets.label_spread import spread_labels
from textsweep.targets.label_values import check_grades, grade_number, order_of_grades
from textsweep.targets.strata import draw_by_class, parts_by_class, separate_oversized

Prediction = Label | float  # a class, a grade, a tuple of labels, or a number
NO_ANSWER = ""  # the prediction for a text to which a model gave none of the classes


@dataclass(frozen=True)
class LabelSpace(ABC):
    """The values that a label can take.

    Attributes:
        labels: The names of a model's output columns, in order.
    """

    labels: Sequence[str] = ()

    has_classes: ClassVar[bool] = True  # a model gives a probability for each of `labels`
    is_single_choice: ClassVar[bool] = False  # each text has exactly one of `labels`
    is_multilabel: ClassVar[bool] = False  # each text has any number of them
    is_ordered: ClassVar[bool] = False  # a model may rely on the order of `labels`
    has_distances: ClassVar[bool] = False  # a mistake can be large or small, by `values`
    python_type: ClassVar[type] = str  # of one prediction, as a user gets it

    @property
    def output_scale(self) -> float:
        """What a change in one of a model's outputs is measured against."""
        return 1

    def fitted_to(self, corpus: Corpus) -> Self:
        """Return the space with the labels that a corpus teaches."""
        return replace(self, labels=sorted({*label_counts(corpus.train), *corpus.classes}))

    def read(self, rows: Split, source: Source, note: Callable[[str], None]) -> Split:
        """Return the rows with their labels checked, and spelled as this space needs them."""
        return rows

    @abstractmethod
    def check_labels(self, counts: Counter[str]) -> None:
        """Raise a `UserError` if the training labels are too few to learn from."""

    def counts(self, *splits: Split) -> Counter[str]:
        """Count the examples of each label, whether or not it is among `labels`."""
        return label_counts(*splits)

    def in_order(self, labels: Iterable[str]) -> list[str]:
        """Sort labels as a report lists them."""
        return sorted(labels)

    @abstractmethod
    def best_constant(self, train: Split) -> Label:
        """Return the best answer that is the same for every text."""

    def values(self, labels: Sequence[Prediction]) -> Values:
        """Return each label's position on a scale. Only a space that `has_distances` has one."""
        raise NotImplementedError

    def ranks(self, labels: Sequence[Prediction]) -> Values:
        """Return the `values`, but with grades evenly spaced."""
        return self.values(labels)

    # Stratifying.

    def strata(self, truth: Sequence[Label]) -> Sequence[str]:
        """Return each row's stratum, of which any split or sample should take its share."""
        return [""] * len(truth)

    def as_classes(self, truth: Sequence[Label]) -> Sequence[Label]:
        """Return labels that recur, for counting. Numbers are replaced by their bands."""
        return truth

    def draw(
        self, truth: Sequence[Label], bundles: Bundles, shares: Mapping[str, float]
    ) -> dict[str, list[int]]:
        """Return the rows of each named split, and of "train", so that each has every label."""
        return draw_by_class(self.strata(truth), bundles, shares)

    def even_parts(self, truth: Sequence[Label], bundles: Bundles, count: int) -> Bundles:
        """Return the rows of each of `count` folds, so that each has every label."""
        return parts_by_class(self.strata(truth), bundles, count)

    # Encoding.

    def encode(self, truth: Sequence[Label]) -> Encoded:
        """Return the true labels in the form that a model learns."""
        return self.indicators(truth)

    def indicators(self, truth: Sequence[Prediction]) -> Flags:
        """Return whether each text has each of `labels`. Only a space that `has_classes` can."""
        raise NotImplementedError

    @abstractmethod
    def learnable(self, truth: Sequence[Label], possible: Flags) -> Flags:
        """Return whether each text can be learned from, given the labels that it could get."""

    def balancing_weights(self, truth: Sequence[Label]) -> Values:
        """Return a weight for each text, under which every class counts the same."""
        counts = Counter(truth)
        return np.array([len(truth) / (len(counts) * counts[label]) for label in truth])

    # Converting single labels.

    def as_python(self, label: Prediction, came_typed: bool) -> Any:
        """Return a label as a user gets it: a number or a boolean if it was read as one."""
        if isinstance(label, tuple):
            return [self.as_python(name, came_typed) for name in label]
        if label == NO_ANSWER:
            return None
        return json.loads(str(label)) if came_typed else label

    def as_labels(self, predicted: Sequence[Prediction]) -> Sequence[Label]:
        """Return predictions as a `Split` and a run's tables spell them."""
        return cast(Sequence[Label], predicted)

    def from_run_cell(self, cell: str) -> Label:
        """Read a label from a table that a run wrote."""
        return cell

    def from_user_cell(self, names: tuple[str, ...], cell: str) -> Label:
        """Read a label from a user's cell, in which these names were found."""
        return names[0] if len(names) == 1 else cell


@dataclass(frozen=True)
class Classes(LabelSpace):
    """Each text has exactly one label. A model learns its position in `labels`.

    Attributes:
        coarse_levels: If the labels are paths such as `Billing > Refund`, the levels that group
            them, counted from 1. A model that was saved without these treats its labels as flat.
    """

    coarse_levels: Sequence[int] | None = field(default=None, kw_only=True)

    is_single_choice = True

    def fitted_to(self, corpus: Corpus) -> Self:
        space = super().fitted_to(corpus)
        return replace(space, coarse_levels=find_coarse_levels(space.labels))

    def check_labels(self, counts: Counter[str]) -> None:
        if len(counts) == 1:
            raise UserError(
                f"Every training example has the label '{next(iter(counts))}', and a classifier "
                "needs two classes or more. Check the label column, or add examples of another "
                "class."
            )

    def best_constant(self, train: Split) -> Label:
        counts = label_counts(train)
        return max(sorted(counts), key=counts.__getitem__)

    def strata(self, truth: Sequence[Label]) -> Sequence[str]:
        return list(map(str, truth))

    def encode(self, truth: Sequence[Prediction]) -> NDArray[np.intp]:
        """Return each label's position in `labels`, or -1 for a label that is not among them."""
        positions: dict[Prediction, int] = {name: index for index, name in enumerate(self.labels)}
        return np.array([positions.get(label, -1) for label in truth], dtype=np.intp)

    def indicators(self, truth: Sequence[Prediction]) -> Flags:
        return np.asarray(self.encode(truth)[:, None] == np.arange(len(self.labels)))

    def learnable(self, truth: Sequence[Label], possible: Flags) -> Flags:
        return np.asarray((self.indicators(truth) & possible).any(axis=1))


@dataclass(frozen=True)
class Grades(Classes):
    """Each text has one of some ordered classes, such as one star to five.

    Attributes:
        order: Every grade, the lowest first. `labels` has only those that train has.
    """

    order: Sequence[str] = ()

    is_ordered = True
    has_distances = True

    def fitted_to(self, corpus: Corpus) -> Self:
        order, counts = self.order or order_of_grades(corpus), label_counts(corpus.train)
        return replace(self, order=order, labels=[grade for grade in order if grade in counts])

    def read(self, rows: Split, source: Source, note: Callable[[str], None]) -> Split:
        if self.order:
            check_grades(rows, self._value_of_grade)
        return rows

    def in_order(self, labels: Iterable[str]) -> list[str]:
        return sorted(labels, key=lambda label: self.values([label])[0])

    def best_constant(self, train: Split) -> Label:
        median: str = train.labels[np.argsort(self.values(train.labels))[len(train) // 2]]
        return median

    def values(self, labels: Sequence[Prediction]) -> Values:
        """Numbers stand for themselves, and other grades for their place in the order, from 1."""
        known = self._value_of_grade
        names = map(str, labels)
        return np.array([known[n] if n in known else grade_number(n) for n in names], float)

    def ranks(self, labels: Sequence[Prediction]) -> Values:
        known_values = list(self._value_of_grade.values())
        return np.interp(self.values(labels), known_values, range(len(self.order)))

    @cached_property
    def _value_of_grade(self) -> dict[str, float]:
        numbers = [number for name in self.order if (number := grade_number(name)) is not None]
        are_rising_numbers = len(numbers) == len(self.order) and numbers == sorted(set(numbers))
        values = numbers if are_rising_numbers else range(1, len(self.order) + 1)
        return dict(zip(self.order, values, strict=True))


@dataclass(frozen=True)
class LabelSets(LabelSpace):
    """Each text has any number of labels. A model learns a yes or no for each of `labels`."""

    is_multilabel = True
    python_type = list

    def fitted_to(self, corpus: Corpus) -> Self:
        # A column of 0 and 1 is a label even if no row has it.
        declared = corpus.source.label_columns if corpus.source.has_tick_columns else ()
        return replace(self, labels=sorted({*label_counts(corpus.train), *declared}))

    def check_labels(self, counts: Counter[str]) -> None:
        if len(counts) < 2:
            raise UserError(
                f"The training examples have fewer than two labels ({listing(counts) or 'none'}). "
                "To predict whether a single label applies, give the other rows a label such as "
                "'other'."
            )

    def best_constant(self, train: Split) -> Label:
        """Return as many of the commonest labels as give the best micro F1."""
        counts = label_counts(train)
        ranked = sorted(counts, key=lambda name: (-counts[name], name))
        running_hits = accumulate(counts[name] for name in ranked)
        f1s = [
            2 * hits / (taken * len(train) + counts.total())
            for taken, hits in enumerate(running_hits, 1)
        ]
        return tuple(sorted(ranked[: f1s.index(max(f1s)) + 1])) if f1s else ()

    def draw(
        self, truth: Sequence[Label], bundles: Bundles, shares: Mapping[str, float]
    ) -> dict[str, list[int]]:
        oversized, bundles = separate_oversized(bundles, shares)
        train, *others = spread_labels(truth, bundles, [1 - sum(shares.values()), *shares.values()])
        return {"train": oversized + train, **dict(zip(shares, others, strict=True))}

    def even_parts(self, truth: Sequence[Label], bundles: Bundles, count: int) -> Bundles:
        return spread_labels(truth, bundles, [1 / count] * count)

    def indicators(self, truth: Sequence[Prediction]) -> Flags:
        columns = {label: column for column, label in enumerate(self.labels)}
        has_label = np.zeros((len(truth), len(self.labels)), bool)
        for row, names in enumerate(self.as_labels(truth)):
            has_label[row, [columns[name] for name in names_in(names) if name in columns]] = True
        return has_label

    def learnable(self, truth: Sequence[Label], possible: Flags) -> Flags:
        # A text with a label that is not among `labels` still teaches the other labels.
        return np.asarray(~(self.indicators(truth) & ~possible).any(axis=1))

    def balancing_weights(self, truth: Sequence[Label]) -> Values:
        """Weigh each text by the mean rarity of its labels. Texts with none count as a class."""
        rows = [names_in(names) or ("",) for names in truth]
        counts = Counter(name for names in rows for name in names)
        weights = np.array([fmean(1 / counts[name] for name in names) for names in rows])
        return np.asarray(weights / weights.mean())

    def from_run_cell(self, cell: str) -> Label:
        return tuple(json.loads(cell))

    def from_user_cell(self, names: tuple[str, ...], cell: str) -> Label:
        return names


def is_imbalanced(labels: Sequence[str], counts: Counter[str]) -> bool:
    """Return whether the rarest of these classes has under half of an even share."""
    sizes = [counts[label] for label in labels]
    return min(sizes) < sum(sizes) / len(sizes) / 2
