"""Scores models on the same rows, tests each against the first, and checks `--require`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textsweep.data.evidence import valid_evidence
from textsweep.evaluation.cascade import cascade
from textsweep.evaluation.changes import changed_rows, class_changes
from textsweep.evaluation.metrics import measure, needs_probabilities
from textsweep.evaluation.resampling import (
    ALPHA,
    gain_interval,
    has_several_units,
    holm,
    paired_test,
)
from textsweep.evaluation.scoring import with_intervals
from textsweep.evaluation.target_metrics import LOWER_IS_BETTER, metrics_of, signed_score
from textsweep.evaluation.verdict import Verdict
from textsweep.report.comparison import (
    ComparedSystem,
    Pair,
    Requirement,
    ScoredSystem,
    SystemComparison,
    cascade_sides,
)
from textsweep.system.errors import UserError, listing

REQUIREMENTS = ("better", "no-worse")
_DEFAULT_MARGIN = 0.02  # absolute for a proportion; times the target's output scale for an error


def compare_systems(
    systems: Sequence[ComparedSystem],
    metric: str,
    require: str | None,
    margin: float | None,
    assume_new: bool = False,
    pass_on: float | None = None,
) -> SystemComparison:
    """Compare models and answer columns on the rows that are valid evidence for all of them.

    The detailed comparison is between the first model and the last. With only one model, it is
    between the first answer column and that model.

    Args:
        systems: The models and answer columns. The first is the reference for the tests.
        metric: The metric to compare them by.
        require: One of `REQUIREMENTS`, or None.
        margin: The gain that "better" needs, or the loss that "no-worse" allows. None takes the
            default.
        assume_new: The user's statement that a model with no record never saw these rows.
        pass_on: The share of texts that a cascade is to pass on, or None to choose the best.
    """
    rows = systems[0].predictions.rows
    evidence = valid_evidence(rows, [system.trained for system in systems])
    has_evidence = bool(evidence.is_valid.any())
    if has_evidence and not evidence.is_valid.all():
        systems = [replace(e, predictions=e.predictions.take(evidence.rows)) for e in systems]
    _check_metric(systems, metric)
    scored = [_scored(system) for system in systems]
    if has_evidence and has_several_units(systems[0].predictions):
        scored = _tested_against_the_first(scored, metric)
    else:
        scored[1:] = [other._replace(verdict=Verdict.UNTESTED) for other in scored[1:]]

    models = [system for system in systems if not system.is_column]
    columns = [system for system in systems if system.is_column]
    comparison = SystemComparison(metric, scored, rows, evidence)
    if systems[1:]:
        old, new = (models[0], models[-1]) if models[1:] else (columns[0], models[0])
        classes = class_changes(old.predictions, new.predictions) if has_evidence else []
        pair = Pair(old, new, classes, changed_rows(old.predictions, new.predictions))
        comparison = replace(comparison, pair=pair)
        if require:
            requirement = _requirement(pair, metric, require, margin, has_evidence)
            is_unverified = new.lacks_training_record and not assume_new
            comparison = replace(
                comparison, requirement=requirement._replace(is_unverified=is_unverified)
            )
    elif require:
        raise UserError("--require needs two models, or a model and a --column.")
    sides = cascade_sides(systems)
    if sides and has_evidence and (assume_new or not sides[0].lacks_training_record):
        model, other = sides
        unanswered = [other.unanswered[row] for row in evidence.rows]
        chosen = cascade(model.predictions, other.predictions, unanswered, metric, pass_on)
        comparison = replace(comparison, cascade=chosen)
    return comparison


def _check_metric(systems: Sequence[ComparedSystem], metric: str) -> None:
    first = systems[0].predictions
    for system in systems:
        if metric not in metrics_of(first.target) or metric not in measure(
            system.predictions, [metric]
        ):
            common = [name for name in measure(first) if name in measure(system.predictions)]
            raise UserError(
                f"{system.name} has no score '{metric}'. Give --metric one of: {listing(common)}."
            )


def _tested_against_the_first(scored: Sequence[ScoredSystem], metric: str) -> list[ScoredSystem]:
    first, *others = scored
    reference, tested = first.system.predictions, [first]
    p_values = holm(
        [paired_test([reference.paired], [o.system.predictions.paired], metric) for o in others]
    )
    for other, p_value in zip(others, p_values, strict=True):
        gain = signed_score(metric, other.scores[metric] - first.scores[metric])
        direction = Verdict.BETTER if gain > 0 else Verdict.WORSE
        verdict = direction if p_value <= ALPHA else Verdict.UNCLEAR
        tested.append(other._replace(p_value=p_value, verdict=verdict))
    return tested


def _scored(system: ComparedSystem) -> ScoredSystem:
    predictions = system.predictions
    names = [
        n
        for n in metrics_of(predictions.target)
        if not (system.is_column and needs_probabilities(n))
    ]
    return ScoredSystem(
        system, with_intervals(measure(predictions, names), predictions), None, Verdict.REFERENCE
    )


def _requirement(
    pair: Pair, metric: str, require: str, margin: float | None, has_evidence: bool
) -> Requirement:
    old, new = pair.old.predictions, pair.new.predictions
    if margin is None:
        scale = old.target.space.output_scale if metric in LOWER_IS_BETTER else 1
        margin = _DEFAULT_MARGIN * scale if require == "no-worse" else 0
    needed = margin if require == "better" else -margin
    if not has_evidence:
        return Requirement(require, margin, 0, (np.nan, -np.inf, np.inf), needed)
    gain = gain_interval(old.paired, new.paired, metric)
    return Requirement(require, margin, len(new), gain, needed)
