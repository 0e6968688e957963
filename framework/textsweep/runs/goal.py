"""What the sizes of the classes decide, for every model: the positive class, metric and weights."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from textsweep.data.audit import is_imbalanced
from textsweep.data.corpus import Corpus, Split
from textsweep.errors import UserError, listing
from textsweep.evaluation.scoring import TWO_CLASS_METRICS
from textsweep.settings import HostOptions, ImbalanceOptions, Metric


@dataclass(frozen=True)
class Goal:
    labels: list[str]
    positive: str | None  # of two classes
    metric: str  # never "auto"
    balanced: bool  # whether every class counts the same in training


def define_goal(corpus: Corpus, host: HostOptions) -> Goal:
    labels = sorted(set(corpus.train.labels))
    if len(labels) != 2:
        _refuse_two_class_options(host, len(labels))
    named = host.imbalance.positive
    if named is not None and named not in labels:
        raise UserError(f"imbalance.positive={named} is no class. The classes: {listing(labels)}.")
    counts = Counter([*corpus.train.labels, *corpus.dev.labels])
    rarest = min(reversed(labels), key=counts.__getitem__)  # of equals, the later in the alphabet
    metric, imbalanced = host.metric, is_imbalanced({label: counts[label] for label in labels})
    if metric == Metric.auto:
        f1 = Metric.f1 if len(labels) == 2 else Metric.f1_macro
        metric = f1 if imbalanced else Metric.accuracy
    balanced = imbalanced if host.imbalance.balanced == "auto" else host.imbalance.balanced
    return Goal(
        labels, (named or rarest) if len(labels) == 2 else None, str(metric), bool(balanced)
    )


def example_weights(split: Split, goal: Goal, options: ImbalanceOptions) -> NDArray[np.float64]:
    weights = np.ones(len(split)) if split.weights is None else np.array(split.weights, float)
    if goal.balanced:
        counts = Counter(split.labels)
        weights *= [len(split) / (len(counts) * counts[label]) for label in split.labels]
    weights[[label != goal.positive for label in split.labels]] *= options.negative_weight
    return weights


def _refuse_two_class_options(host: HostOptions, classes: int) -> None:
    options, balance = host.imbalance, "Leave it out; imbalance.balanced=true suits any number."
    for key, used, cure in (
        (f"metric={host.metric}", host.metric in TWO_CLASS_METRICS, "Try metric=f1_macro"),
        ("imbalance.positive", options.positive is not None, "Leave it out."),
        ("imbalance.negative_weight", options.negative_weight != 1, balance),
        ("imbalance.tune_threshold", options.tune_threshold, balance),
        ("imbalance.min_precision", options.min_precision is not None, balance),
    ):
        if used:
            raise UserError(f"{key} is for two classes, and the data has {classes}. {cure}")
