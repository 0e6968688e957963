"""Ensemble selection: choosing weights, and deciding whether they beat the best single model.

The comparison is cross-fitted, so that neither side is scored on the rows that chose it.
"""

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

_MIN_GAIN_IN_LOSS = 0.001
_LARGE_LEAD_IN_F1 = 0.02
# One standard error, as a two-sided p-value. An ensemble that is this far behind loses.
_ONE_STANDARD_ERROR = 0.32


class EnsembleChoice(NamedTuple):
    """The result of `select_ensemble`.

    Attributes:
        weights: Each model's weight, chosen on all the rows.
        probabilities: The ensemble's outputs under those weights.
        held_out: Cross-fitted predictions. Each row's come from weights chosen on other rows.
        ensemble_wins: Whether the ensemble beats the best single model.
    """

    weights: Values
    probabilities: Matrix
    held_out: Predictions
    ensemble_wins: bool


def select_ensemble(
    models: Sequence[Predictions], goal: Goal, options: ImbalanceOptions, context: Context
) -> EnsembleChoice:
    """Choose an ensemble's weights, and compare it with the best single model.

    Args:
        models: Each model's held-out predictions, with the same rows in the same order, and the
            same labels.
        goal: Gives the target, the metric to compare by, and the rows' weights.
        options: How decision thresholds are tuned.
        context: The run's context. No notes or metrics are added to it.
    """
    target, rows = goal.target.with_labels(models[0].target.labels), models[0].rows
    model_outputs = np.stack([model.outputs for model in models])
    if target.rule.positive and target.rule.needs_cross_fitting(options, under_folds=True):
        # A tuned threshold looks after the rare class. Class weights would only favour the model
        # that flags most texts, however badly it ranks them.
        goal = replace(goal, balanced=False, negative_weight=1)
    # A row whose class its fold never saw has probability 0 in every model, so it is ignored.
    row_weights = goal.weights(rows) * target.space.learnable(
        rows.labels, model_outputs.max(axis=0) > 0
    )
    scores, truth = target.link.scores_of(model_outputs), target.space.encode(rows.labels)
    blended, single = np.empty(model_outputs.shape[1:]), np.empty(model_outputs.shape[1:])
    by_blend: dict[int, Prediction] = {}
    by_single: dict[int, Prediction] = {}
    for part, others in cross_fitting_parts(rows):
        weights = choose_weights(target, scores[:, others], truth[others], row_weights[others])
        outputs, other_rows = (
            target.link.outputs(np.tensordot(weights, scores, 1)),
            rows.take(others),
        )
        tuned = tuned_if_possible(target, other_rows, outputs[others], options, context)
        by_blend.update(zip(part, tuned.rule.decide(outputs[part]), strict=True))
        # Choose the single model on the other parts too. Choosing it on all the rows would inflate
        # its score, while the ensemble's score is not inflated.
        best = max(models, key=lambda model: _ranking_key(model.take(others or part), goal.metric))
        by_single.update((row, best.predicted[row]) for row in part)
        blended[part], single[part] = outputs[part], best.outputs[part]
    ensemble, rival = (
        Predictions(target, [decided[row] for row in range(len(rows))], probabilities, rows)
        for decided, probabilities in ((by_blend, blended), (by_single, single))
    )
    weights = choose_weights(target, scores, truth, row_weights)
    probabilities = target.link.outputs(np.tensordot(weights, scores, 1))
    ensemble_wins = _leads(ensemble, rival, goal.metric) and not _is_beaten(
        ensemble, models, goal.metric
    )
    return EnsembleChoice(weights, probabilities, ensemble, ensemble_wins)


def _is_beaten(blend: Predictions, models: Sequence[Predictions], metric: str) -> bool:
    """Return whether the best single model is clearly better on all the held-out rows.

    The rival in `_leads` is chosen anew for each part of the rows, and may be a weaker model.
    """
    best = max(models, key=lambda model: _ranking_key(model, metric))
    lead = _ranking_key(best, metric)[0] - _ranking_key(blend, metric)[0]
    if lead <= 0:
        return False
    # A rare class has so few rows that even a large lead in its F1 is seldom significant.
    if best.target.rule.positive and metric in ("f1", "f1_macro") and lead > _LARGE_LEAD_IN_F1:
        return True
    return paired_test([blend.paired], [best.paired], metric) <= 2 * ALPHA


def _ranking_key(predictions: Predictions, metric: str) -> tuple[float, ...]:
    """Return the metric and the loss that breaks ties, both signed so that higher is better."""
    scores = measure(predictions, names := [metric, loss_metric(predictions.target)])
    return tuple(signed_score(name, scores.get(name, 0)) for name in names)


def _leads(blend: Predictions, single: Predictions, metric: str) -> bool:
    """Return whether the ensemble is ahead in the metric, or close in it and ahead in loss.

    Log loss tells two models apart on far fewer rows than a count of mistakes can.
    """
    (our_score, our_loss), (their_score, their_loss) = (
        _ranking_key(blend, metric),
        _ranking_key(single, metric),
    )
    if our_score > their_score:
        return True
    if our_loss - their_loss < _MIN_GAIN_IN_LOSS * blend.target.space.output_scale:
        return False
    return paired_test([blend.paired], [single.paired], metric) > _ONE_STANDARD_ERROR


def members_within_limits(
    models: Sequence[Predictions], runs: Sequence[RunResult], limit: LimitOptions
) -> list[int]:
    """Return the positions of the models that may be blended.

    Without limits, these are all the models. Under limits, they are the first model and one or two
    others: of the subsets that fit, the one whose equally weighted blend has the lowest loss. If
    no subset fits, the first model is returned alone.

    Args:
        models: Each model's held-out predictions, with the best model first.
        runs: The same models' records, which have their `export/*` metrics.
        limit: The limits on the members' total latency and size.
    """
    positions, target = range(len(runs)), models[0].target
    if not limit.is_asked:
        return list(positions)

    def fits(members: Sequence[int]) -> bool:
        ms, size = (
            sum(runs[i].metrics[f"export/{name}"] for i in members) for name in ("ms", "megabytes")
        )
        return limit.share_used(ms, size) <= 1

    def loss(members: Sequence[int]) -> float:
        scores = np.mean([target.link.scores_of(models[i].outputs) for i in members], axis=0)
        blend = Predictions.of(target, target.link.outputs(scores), models[0].rows)
        return measure(blend, [loss_metric(target)])[loss_metric(target)]

    subsets = ([0, *others] for size in (1, 2) for others in combinations(positions[1:], size))
    return min(filter(fits, subsets), key=loss, default=[0])
