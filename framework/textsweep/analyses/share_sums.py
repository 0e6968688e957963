"""Streams texts through a model, and keeps only the sums that `shares` needs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from textsweep.analyses.groups import Grouping
from textsweep.classifier.new_texts import Batch
from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Origin
from textsweep.data.pool import Sample
from textsweep.data.units import numbered
from textsweep.evaluation.drift import PROFILED_TEXTS
from textsweep.evaluation.shares import label_amounts
from textsweep.system.errors import UserError
from textsweep.targets.arrays import Values
from textsweep.targets.predictions import Predictions

_MAX_GROUPS = 20_000


@dataclass
class Sums:
    """Sums over some texts: of the model's probabilities, their squares, and its answers."""

    texts: int = 0
    outputs: Any = 0
    squares: Any = 0
    answers: Any = 0
    confidence: float = 0

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*(value + vars(other)[name] for name, value in vars(self).items()))

    @property
    def means(self) -> Values:
        """The mean of each of the model's outputs."""
        return np.asarray(self.outputs / self.texts)

    @property
    def variances(self) -> Values:
        """The variance of each of the model's outputs."""
        return np.asarray(self.squares / self.texts - self.means**2).clip(0)

    @property
    def counted(self) -> Values:
        """The share of the texts that are predicted to have each label, or the mean prediction."""
        return np.asarray(self.answers / self.texts)


@dataclass
class Summary:
    """What is kept of a streamed file: sums by group, and a sample of texts to test for drift."""

    sums: dict[str, Sums] = field(default_factory=lambda: defaultdict(Sums))  # by the group's key
    origins: dict[str, Origin] = field(default_factory=dict)  # the first row of each key
    sample: Sample = field(default_factory=lambda: Sample(PROFILED_TEXTS))
    blank_texts: int = 0


def summarise(predictor: Predictor, batches: Iterable[Batch], grouping: Grouping | None) -> Summary:
    """Sum the model's outputs for each group. Blank texts are only counted."""
    summary = Summary()
    for batch in batches:
        kept = rows_with_content(predictor, batch.documents.texts)
        summary.blank_texts += len(batch.rows) - len(kept)
        if not kept:
            continue
        documents = batch.documents if len(kept) == len(batch.rows) else batch.documents.take(kept)
        answers = Predictions.of(predictor.target, predictor.probabilities(documents))
        outputs = answers.outputs
        values = outputs, outputs**2, label_amounts(answers, of_answers=True), answers.confidence
        keys = [""] * len(kept)
        if grouping:
            keys = [grouping.key(batch.rows[row].cells[grouping.position]) for row in kept]
        order = np.argsort(numbers := numbered(keys), kind="stable")
        for rows in np.split(order, np.bincount(numbers).cumsum()[:-1]):
            key = keys[rows[0]]
            summary.sums[key] += Sums(len(rows), *(column[rows].sum(axis=0) for column in values))
            summary.origins.setdefault(key, batch.origins[kept[rows[0]]])
        if len(summary.sums) > _MAX_GROUPS:
            raise UserError(
                f"--by gives over {_MAX_GROUPS:,} groups. Name a column with fewer distinct values."
            )
        for text in documents.texts:
            summary.sample.add(text)
    return summary


def rows_with_content(predictor: Predictor, texts: Iterable[str]) -> list[int]:
    """Return the rows that give the model some input: a text, or feature columns."""
    has_features = bool(predictor.feature_columns)
    return [row for row, text in enumerate(texts) if has_features or text.strip()]
