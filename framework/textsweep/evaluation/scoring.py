"""Scores a Classifier on a split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics as sk

from textsweep.classifier.calibration import softmax
from textsweep.data.corpus import Split

TWO_CLASS_METRICS = ("f1", "precision", "recall", "roc_auc", "average_precision", "break_even")


class ClassScore(NamedTuple):
    label: str
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Evaluation:
    """A classifier's answers for a split. Every example counts once, whatever its weight."""

    split: Split
    labels: Sequence[str]  # of the columns of `probabilities`
    positive: str | None
    predicted: Sequence[str]
    probabilities: NDArray[np.float64]
    majority: str  # train's commonest label
    recalled: Sequence[str | None]  # the label that train gives each text

    @cached_property
    def classes(self) -> list[ClassScore]:
        return class_scores(self.split.labels, self.predicted)

    @cached_property
    def metrics(self) -> dict[str, float]:
        """One that the split leaves undefined is absent."""
        truth = self.split.labels
        unseen = [row for row, label in enumerate(self.recalled) if label is None]
        metrics = self.on_rows(range(len(truth))) | {"unseen_rows": len(unseen)}
        remembered = [label or self.majority for label in self.recalled]
        for prefix, scores in {
            "majority": label_metrics(truth, [self.majority] * len(truth), self.positive),
            "lookup": label_metrics(truth, remembered, self.positive),
            "unseen": self.on_rows(unseen),
        }.items():
            metrics |= {f"{prefix}_{name}": value for name, value in scores.items()}
        return metrics

    def on_rows(self, rows: Sequence[int]) -> dict[str, float]:
        if not rows:
            return {}
        truth = [self.split.labels[row] for row in rows]
        metrics = label_metrics(truth, [self.predicted[row] for row in rows], self.positive)
        given = self.probabilities[list(rows)]
        return metrics | probability_metrics(truth, given, self.labels, self.positive)


def judge_scores(
    truth: Sequence[str], labels: Sequence[str], positive: str | None, scores: NDArray[np.float64]
) -> dict[str, float]:
    """The metrics of a model that is still training."""
    metrics = label_metrics(truth, [labels[at] for at in scores.argmax(axis=1)], positive)
    return metrics | probability_metrics(truth, softmax(scores), labels, positive)


def class_scores(truth: Sequence[str], predicted: Sequence[str]) -> list[ClassScore]:
    """For each class that occurs or is predicted. A share of nothing is zero."""
    support, claimed = Counter(truth), Counter(predicted)
    hits = Counter(label for label, guess in zip(truth, predicted, strict=True) if label == guess)
    return [
        ClassScore(
            label,
            precision=hits[label] / max(1, claimed[label]),
            recall=hits[label] / max(1, support[label]),
            f1=2 * hits[label] / (claimed[label] + support[label]),
            support=support[label],
        )
        for label in sorted(support | claimed)
    ]


def label_metrics(
    truth: Sequence[str], predicted: Sequence[str], positive: str | None
) -> dict[str, float]:
    classes = class_scores(truth, predicted)
    metrics = {
        "accuracy": sum(map(str.__eq__, truth, predicted)) / len(truth),
        "balanced_accuracy": float(np.mean([c.recall for c in classes if c.support])),
        "f1_macro": float(np.mean([c.f1 for c in classes])),
    }
    if positive is not None:
        own = next((c for c in classes if c.label == positive), ClassScore(positive, 0, 0, 0, 0))
        metrics |= {"precision": own.precision, "recall": own.recall, "f1": own.f1}
    return metrics


def probability_metrics(
    truth: Sequence[str],
    probabilities: NDArray[np.float64],
    labels: Sequence[str],
    positive: str | None,
) -> dict[str, float]:
    actual = one_hot(truth, labels)
    metrics = {"log_loss": float(log_losses(actual, probabilities).mean())}
    if positive is not None:
        column = labels.index(positive)
        is_positive, scores = actual[:, column], probabilities[:, column]
        if 0 < is_positive.sum() < len(truth):
            metrics["roc_auc"] = float(sk.roc_auc_score(is_positive, scores))
            metrics["average_precision"] = float(sk.average_precision_score(is_positive, scores))
            metrics["break_even"] = break_even(is_positive, scores)
    return metrics


def log_losses(
    actual: NDArray[np.bool_], probabilities: NDArray[np.float64]
) -> NDArray[np.float64]:
    return np.asarray(-np.log((probabilities * actual).sum(axis=1).clip(1e-15)))


def break_even(is_positive: NDArray[np.bool_], scores: NDArray[np.float64]) -> float:
    """Precision, equal to recall, when as many are flagged as are positive. Ties share alike."""
    wanted = int(is_positive.sum())
    cut = np.sort(scores)[-wanted]
    above, tied = scores > cut, scores == cut
    hits = is_positive[above].sum() + (wanted - above.sum()) * is_positive[tied].mean()
    return float(hits / wanted)


def one_hot(truth: Sequence[str], labels: Sequence[str]) -> NDArray[np.bool_]:
    position = {label: at for at, label in enumerate(labels)}
    targets = np.array([position.get(label, -1) for label in truth])
    actual: NDArray[np.bool_] = targets[:, None] == np.arange(len(labels))
    return actual
