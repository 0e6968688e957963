"""What a run is to learn: its target, the metric that it chooses by, and its examples' weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from textsweep.data.corpus import Corpus, Split
from textsweep.evaluation.metrics import needs_probabilities
from textsweep.evaluation.target_metrics import TWO_CLASS_METRICS, default_metric, metrics_of
from textsweep.runs.log_scale import with_best_scale
from textsweep.settings import HostOptions, Metric, Settings
from textsweep.system.errors import MisfitError, UserError, listing
from textsweep.targets.answer_rule import AnswerRule
from textsweep.targets.arrays import Values
from textsweep.targets.costs import read_costs
from textsweep.targets.kinds import target_of
from textsweep.targets.label_spaces import is_imbalanced
from textsweep.targets.target import Target


@dataclass(frozen=True)
class Goal:
    """What a run is to learn.

    Attributes:
        target: What is predicted.
        metric: What the run chooses by. It is never "auto".
        balanced: Whether every class counts the same in training.
        negative_weight: Of two classes, how much an example of the negative one counts.
    """

    target: Target
    metric: str
    balanced: bool
    negative_weight: float

    def weights(self, split: Split) -> Values:
        """Return how much each example counts in training."""
        weights = np.ones(len(split)) if split.weights is None else np.array(split.weights, float)
        if self.balanced:
            weights *= self.target.space.balancing_weights(split.labels)
        is_negative = [label != self.target.rule.positive for label in split.labels]
        weights[is_negative] *= self.negative_weight
        return weights


def define_goal(corpus: Corpus, host: HostOptions) -> Goal:
    """Resolve the `auto` options against the data, and refuse the options that do not suit it."""
    options, target = host.imbalance, target_of(corpus)
    counts = target.space.counts(corpus.train, corpus.dev)
    if host.costs:
        target = with_costs(target, host.costs, corpus, note=lambda _: None)
    target = Target(target.rule.configured(counts, options), target.window)

    # Balancing would pull answers towards the rare grades, and distort the odds that costs need.
    can_balance = target.space.is_single_choice and not (target.space.is_ordered or host.costs)
    needs_balancing = can_balance and bool(corpus.dev) and is_imbalanced(target.labels, counts)
    metric = str(host.metric)
    if host.metric == Metric.auto:
        metric = default_metric(target, needs_balancing, corpus.source.is_pair)
    _check_metric(metric, target)
    if host.abstain.is_asked:
        target.require("texts", "The abstain.* options need a model that labels whole texts.")
        target.require_classes("abstain.*")

    target = with_best_scale(target.with_rule(metric=metric), corpus.train)
    balanced = needs_balancing if options.balanced == "auto" else bool(options.balanced)
    return Goal(target, metric, balanced, options.negative_weight)


def for_answers(goal: Goal, settings: Settings) -> Goal:
    """Return the goal of a model that gives answers and no probabilities.

    Raises:
        MisfitError: If an option needs probabilities, or a model that is trained or exported.
    """
    host, target = settings.host, goal.target
    unsuitable = {
        f"metric={goal.metric}": needs_probabilities(goal.metric),
        "abstain.*": host.abstain.is_asked,
        "imbalance.tune_threshold or imbalance.min_precision": host.imbalance.asks_for_a_threshold,
        "limit.*": host.limit.is_asked,
        "teacher": bool(settings.teacher),
    }
    for option, is_set in unsuitable.items():
        if is_set:
            raise MisfitError(
                f"The model '{settings.model.name}' gives answers and no probabilities, so it "
                f"cannot be used with {option}. Leave that option out."
            )
    return replace(goal, target=replace(target, rule=AnswerRule.replacing(target.rule)))


def with_costs(target: Target, path: str, corpus: Corpus, note: Callable[[str], None]) -> Target:
    """Return the target with the costs that a file lists."""
    if not target.space.is_single_choice:
        raise UserError(
            "The option costs needs data with one class or grade for each text. Remove the option."
        )
    labels = sorted({*target.labels, *target.space.counts(corpus.dev, corpus.test)})
    return target.with_rule(costs=read_costs(path, labels, note, corpus.source))


def _check_metric(metric: str, target: Target) -> None:
    available = metrics_of(target)
    if metric in available:
        return
    if metric in TWO_CLASS_METRICS and "balanced_accuracy" in available:
        raise UserError(
            f"metric={metric} is for two classes, and the data has {len(target.labels)}. "
            "Try metric=f1_macro"
        )
    fitting = [name for name in available if name in Metric.__members__]
    raise UserError(
        f"metric={metric} does not suit this data. Choose one of these metrics: {listing(fitting)}."
    )
