"""What a run is to learn: its task, the metric that it chooses by, and its examples' weights."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.one_label import TWO_CLASS_METRICS, OneLabel
from textsweep.classifier.several_labels import SeveralLabels
from textsweep.classifier.task import Task
from textsweep.data.audit import is_imbalanced
from textsweep.data.corpus import Corpus, Split, has_label_sets, label_counts, labels_to_learn
from textsweep.data.spelling import identity
from textsweep.settings import HostOptions, ImbalanceOptions, Metric
from textsweep.system.errors import UserError, listing


@dataclass(frozen=True)
class Goal:
    task: Task
    metric: str  # never "auto"
    balanced: bool  # whether every class counts the same in training
    negative_weight: float

    def weights(self, split: Split) -> NDArray[np.float64]:
        """How much each example counts in training."""
        weights = np.ones(len(split)) if split.weights is None else np.array(split.weights, float)
        if self.balanced:
            weights *= self.task.balancing_weights(split.labels)
        weights[[label != self.task.positive for label in split.labels]] *= self.negative_weight
        return weights


def define_goal(corpus: Corpus, host: HostOptions) -> Goal:
    labels, options = labels_to_learn(corpus), host.imbalance
    counts = label_counts(corpus.train, corpus.dev)
    imbalanced = is_imbalanced({label: counts[label] for label in labels})
    task: Task
    if has_label_sets(corpus.train):
        # Its thresholds are always tuned, which is what helps a rare label.
        _refuse_two_class_options(replace(options, tune_threshold=False), "several labels a text")
        task, imbalanced = SeveralLabels(labels, thresholds={}), False
    elif len(labels) == 2:
        task = OneLabel(labels, _positive(labels, counts, options.positive))
    else:
        task = OneLabel(labels)
        if host.metric in TWO_CLASS_METRICS:
            raise UserError(
                f"metric={host.metric} is for two classes, and the data has {len(labels)}. "
                "Try metric=f1_macro"
            )
        _refuse_two_class_options(options, str(len(labels)))
    metric = task.default_metric(imbalanced) if host.metric == Metric.auto else str(host.metric)
    if metric not in task.metrics:
        fitting = [name for name in task.metrics if name in Metric.__members__]
        raise UserError(
            f"metric={metric} does not suit this data. Those that do: {listing(fitting)}."
        )
    balanced = imbalanced if options.balanced == "auto" else bool(options.balanced)
    return Goal(task, metric, balanced, options.negative_weight)


def _positive(labels: list[str], counts: Counter[str], named: str | None) -> str:
    """The named class, or else the rarer, or else the later in the alphabet."""
    if named is None:
        return min(reversed(labels), key=counts.__getitem__)
    alike = [label for label in labels if identity(label) == identity(named)]
    if named not in labels and len(alike) != 1:
        raise UserError(f"imbalance.positive={named} is not one of the classes: {listing(labels)}.")
    return named if named in labels else alike[0]


def _refuse_two_class_options(options: ImbalanceOptions, classes: str) -> None:
    balance = "Leave it out; imbalance.balanced=true suits any number."
    for key, used, cure in (
        ("imbalance.positive", options.positive is not None, "Leave it out."),
        ("imbalance.negative_weight", options.negative_weight != 1, balance),
        ("imbalance.tune_threshold", options.tune_threshold, balance),
        ("imbalance.min_precision", options.min_precision is not None, balance),
    ):
        if used:
            raise UserError(f"{key} is for two classes, and the data has {classes}. {cure}")
