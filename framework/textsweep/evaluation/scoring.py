"""Scores a Classifier on a split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics as sk

from textsweep.data.corpus import Split
from textsweep.evaluation.baselines import Baselines
from textsweep.evaluation.calibration import softmax
from textsweep.pipeline.classifier import Classifier

TWO_CLASS_METRICS = ("f1", "precision", "recall", "roc_auc", "average_precision", "break_even")


class ClassScore(NamedTuple):
    label: str
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Evaluation:
    split: Split
    labels: Sequence[str]  # the classifier's
    positive: str | None
    predicted: Sequence[str]
    probabilities: NDArray[np.float64]
    classes: Sequence[ClassScore]
    metrics: dict[str, float]  # one that the split leaves undefined is absent


def evaluate(classifier: Classifier, split: Split, baselines: Baselines) -> Evaluation:
    """Every example counts once: weights steer training, not scores."""
    labels, positive, truth = classifier.labels, classifier.positive, split.labels
    probabilities = classifier.predict_proba(split.texts, fields=split.fields)
    predicted = classifier.decide(probabilities)
    metrics = label_metrics(truth, predicted, positive)
    metrics |= probability_metrics(truth, probabilities, labels, positive)

    recalled = baselines.recall(split.texts)
    unseen = [row for row, label in enumerate(recalled) if label is None]
    metrics["unseen_rows"] = len(unseen)
    for prefix, (actual, answers) in {
        "majority": (truth, [baselines.majority] * len(split)),
        "lookup": (truth, [label or baselines.majority for label in recalled]),
        "unseen": ([truth[row] for row in unseen], [predicted[row] for row in unseen]),
    }.items():
        scores = label_metrics(actual, answers, positive) if actual else {}
        metrics |= {f"{prefix}_{name}": value for name, value in scores.items()}
    classes = class_scores(truth, predicted)
    return Evaluation(split, labels, positive, predicted, probabilities, classes, metrics)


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
    given = (probabilities * actual).sum(axis=1)
    metrics = {"log_loss": float(-np.log(given.clip(1e-15)).mean())}
    if positive is not None:
        column = labels.index(positive)
        is_positive, scores = actual[:, column], probabilities[:, column]
        if 0 < is_positive.sum() < len(truth):
            metrics["roc_auc"] = float(sk.roc_auc_score(is_positive, scores))
            metrics["average_precision"] = float(sk.average_precision_score(is_positive, scores))
            metrics["break_even"] = break_even(is_positive, scores)
    return metrics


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
