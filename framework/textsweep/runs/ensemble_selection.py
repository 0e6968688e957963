"""Whether a blend beats the best single model. Each is chosen without the rows that score it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from textsweep.evaluation.ensemble_weights import choose_weights
from textsweep.evaluation.metrics import measure
from textsweep.evaluation.resampling import ALPHA, paired_test
from textsweep.evaluation.target_metrics import loss_metric, signed_score
from textsweep.plugin.context import Context
from textsweep.records.result import RunResult
from textsweep.runs.goal import Goal
from textsweep.runs.trial import cross_fitting_parts, tuned_if_possible
from textsweep.settings import ImbalanceOptions, LimitOptions
from textsweep.targets.arrays import Matrix, Values
from textsweep.targets.label_spaces import Prediction
from textsweep.targets.predictions import Predictions

_LEAST_GAIN_IN_LOSS = 0.001
_LARGE_LEAD_IN_F1 = 0.02
_ONE_STANDARD_ERROR = 0.32  # as a two-sided p-value; a blend that is so far behind loses


class EnsembleChoice(NamedTuple):
    weights: Values  # of each model, chosen on all the rows
    probabilities: Matrix  # that those weights give
    held_out: Predictions  # of blends that were chosen on other rows
    is_won: bool  # by the blend


def select_ensemble(
    models: Sequence[Predictions], goal: Goal, options: ImbalanceOptions, context: Context
) -> EnsembleChoice:
    """`models` are held-out predictions, with the same rows in one order and the same labels."""
    target, rows = goal.target.with_labels(models[0].target.labels), models[0].rows
    chances = np.stack([model.outputs for model in models])
    if target.rule.positive and target.rule.needs_cross_fitting(options, under_folds=True):
        # A tuned threshold looks after the rare class. Class weights would only favour the model
        # that flags most texts, however badly it ranks them.
        goal = replace(goal, balanced=False, negative_weight=1)
    # A row whose class its fold never saw has probability 0 in every model, and says nothing.
    row_weights = goal.weights(rows) * target.space.learnable(rows.labels, chances.max(axis=0) > 0)
    scores, truth = target.link.scores_of(chances), target.space.encode(rows.labels)
    blended, single = np.empty(chances.shape[1:]), np.empty(chances.shape[1:])
    by_blend: dict[int, Prediction] = {}
    by_single: dict[int, Prediction] = {}
    for own, others in cross_fitting_parts(rows):
        weights = choose_weights(target, scores[:, others], truth[others], row_weights[others])
        found, rest = target.link.outputs(np.tensordot(weights, scores, 1)), rows.take(others)
        tuned = tuned_if_possible(target, rest, found[others], options, context)
        by_blend.update(zip(own, tuned.rule.decide(found[own]), strict=True))
        # The best of many on all the rows would be flattered, and the blend is not.
        best = max(models, key=lambda model: _standing(model.take(others or own), goal.metric))
        by_single.update((row, best.predicted[row]) for row in own)
        blended[own], single[own] = found[own], best.outputs[own]
    ours, theirs = (
        Predictions(target, [decided[row] for row in range(len(rows))], probabilities, rows)
        for decided, probabilities in ((by_blend, blended), (by_single, single))
    )
    weights = choose_weights(target, scores, truth, row_weights)
    probabilities = target.link.outputs(np.tensordot(weights, scores, 1))
    is_won = _leads(ours, theirs, goal.metric) and not _is_beaten(ours, models, goal.metric)
    return EnsembleChoice(weights, probabilities, ours, is_won)


def _is_beaten(blend: Predictions, models: Sequence[Predictions], metric: str) -> bool:
    """Whether the best single model is clearly better on all the held-out rows.

    The rival in `_leads` is chosen anew for each part of the rows, and may be a weaker model.
    """
    best = max(models, key=lambda model: _standing(model, metric))
    lead = _standing(best, metric)[0] - _standing(blend, metric)[0]
    if lead <= 0:
        return False
    # A rare class has so few rows that even a large lead in its F1 is seldom significant.
    if best.target.rule.positive and metric in ("f1", "f1_macro") and lead > _LARGE_LEAD_IN_F1:
        return True
    return paired_test([blend.paired], [best.paired], metric) <= 2 * ALPHA


def _standing(found: Predictions, metric: str) -> tuple[float, ...]:
    """Higher is better."""
    scores = measure(found, names := [metric, loss_metric(found.target)])
    return tuple(signed_score(name, scores.get(name, 0)) for name in names)


def _leads(blend: Predictions, single: Predictions, metric: str) -> bool:
    """Log loss tells two models apart on far fewer rows than a count of mistakes can."""
    (ours, our_loss), (theirs, their_loss) = _standing(blend, metric), _standing(single, metric)
    if ours > theirs:
        return True
    if our_loss - their_loss < _LEAST_GAIN_IN_LOSS * blend.target.space.output_scale:
        return False
    return paired_test([blend.paired], [single.paired], metric) > _ONE_STANDARD_ERROR


def members_within_limits(
    models: Sequence[Predictions], runs: Sequence[RunResult], limit: LimitOptions
) -> list[int]:
    """The positions of those to blend. Under limits, the first and its best company within them."""
    every, target = range(len(runs)), models[0].target
    if not limit.is_asked:
        return list(every)

    def fits(some: Sequence[int]) -> bool:
        ms, size = (
            sum(runs[at].metrics[f"export/{n}"] for at in some) for n in ("ms", "megabytes")
        )
        return limit.share_used(ms, size) <= 1

    def loss(some: Sequence[int]) -> float:
        scores = np.mean([target.link.scores_of(models[at].outputs) for at in some], axis=0)
        blend = Predictions.of(target, target.link.outputs(scores), models[0].rows)
        return measure(blend, [loss_metric(target)])[loss_metric(target)]

    teams = ([0, *others] for size in (1, 2) for others in combinations(every[1:], size))
    return min(filter(fits, teams), key=loss, default=[0])
