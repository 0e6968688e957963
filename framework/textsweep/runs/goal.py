"""What a run is to learn: its target, the metric that it chooses by, and its examples' weights."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Corpus, Split
from textsweep.runs.log_scale import with_best_scale
from textsweep.settings import HostOptions, Metric
from textsweep.system.errors import UserError, listing
from textsweep.targets.costs import read_costs
from textsweep.targets.kinds import target_of
from textsweep.targets.number import Number
from textsweep.targets.target import Target


@dataclass(frozen=True)
class Goal:
    target: Target
    metric: str  # never "auto"
    balanced: bool  # whether every class counts the same in training
    negative_weight: float

    def weights(self, split: Split) -> NDArray[np.float64]:
        """How much each example counts in training."""
        weights = np.ones(len(split)) if split.weights is None else np.array(split.weights, float)
        if self.balanced:
            weights *= self.target.balancing_weights(split.labels)
        weights[[label != self.target.positive for label in split.labels]] *= self.negative_weight
        return weights


def define_goal(corpus: Corpus, host: HostOptions) -> Goal:
    options, target = host.imbalance, target_of(corpus)
    counts = target.counts(corpus.train, corpus.dev)
    if host.costs:
        known = sorted({*target.labels, *target.counts(corpus.dev, corpus.test)})
        target = target.with_costs(
            partial(read_costs, host.costs, known, lambda _: None, corpus.source)
        )
    target = target.configured(counts, options, str(host.metric))
    imbalanced = bool(corpus.dev) and target.needs_balancing(counts)
    metric = target.default_metric(imbalanced) if host.metric == Metric.auto else str(host.metric)
    if metric not in target.metrics:
        fitting = [name for name in target.metrics if name in Metric.__members__]
        raise UserError(
            f"metric={metric} does not suit this data. Those that do: {listing(fitting)}."
        )
    if host.abstain.is_asked:
        target.require("texts", "abstain.* is for a model that labels texts.")
        target.require_classes("abstain.*")
    balanced = imbalanced if options.balanced == "auto" else bool(options.balanced)
    target = replace(target, metric=metric)
    if isinstance(target, Number):
        target = with_best_scale(target, corpus.train)
    return Goal(target, metric, balanced, options.negative_weight)
