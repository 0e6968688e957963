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
from textsweep.report.duel import Duel, Entrant, Pair, Requirement, Scored
from textsweep.system.errors import UserError, listing

REQUIREMENTS = ("better", "no-worse")
_DEFAULT_MARGIN = 0.02  # absolute for a proportion; times the target's output scale for an error


def judge(
    entrants: Sequence[Entrant],
    metric: str,
    require: str | None,
    margin: float | None,
    assume_new: bool = False,
) -> Duel:
    """Compare models and answer columns on the rows that are valid evidence for all of them.

    The detailed comparison is between the first model and the last. With only one model, it is
    between the first answer column and that model.

    Args:
        entrants: The models and answer columns. The first is the reference for the tests.
        metric: The metric to compare them by.
        require: One of `REQUIREMENTS`, or None.
        margin: The gain that "better" needs, or the loss that "no-worse" allows. None takes the
            default.
        assume_new: The user's statement that a model with no record never saw these rows.
    """
    rows = entrants[0].found.rows
    evidence = valid_evidence(rows, [entrant.trained for entrant in entrants])
    has_evidence = bool(evidence.is_valid.any())
    if has_evidence and not evidence.is_valid.all():
        entrants = [replace(e, found=e.found.take(evidence.rows)) for e in entrants]
    _check_metric(entrants, metric)
    scored = [_scored(entrant) for entrant in entrants]
    if has_evidence and has_several_units(entrants[0].found):
        scored = _tested_against_the_first(scored, metric)
    else:
        scored[1:] = [other._replace(verdict=Verdict.UNTESTED) for other in scored[1:]]

    models = [entrant for entrant in entrants if not entrant.is_column]
    columns = [entrant for entrant in entrants if entrant.is_column]
    comparison = Duel(metric, scored, rows, evidence)
    if entrants[1:]:
        old, new = (models[0], models[-1]) if models[1:] else (columns[0], models[0])
        classes = class_changes(old.found, new.found) if has_evidence else []
        pair = Pair(old, new, classes, changed_rows(old.found, new.found))
        comparison = replace(comparison, pair=pair)
        if require:
            requirement = _requirement(pair, metric, require, margin, has_evidence)
            is_unverified = new.cannot_tell and not assume_new
            comparison = replace(
                comparison, requirement=requirement._replace(is_unverified=is_unverified)
            )
    elif require:
        raise UserError("--require needs two models, or a model and a --column.")
    can_choose = has_evidence and (assume_new or not models[-1].cannot_tell)
    if columns and can_choose and models[-1].found.target.space.has_classes:
        comparison = replace(
            comparison, cascade=cascade(models[-1].found, columns[0].found, metric)
        )
    return comparison


def _check_metric(entrants: Sequence[Entrant], metric: str) -> None:
    first = entrants[0].found
    for entrant in entrants:
        if metric not in metrics_of(first.target) or metric not in measure(entrant.found, [metric]):
            common = [name for name in measure(first) if name in measure(entrant.found)]
            raise UserError(
                f"{entrant.name} has no score '{metric}'. Give --metric one of: {listing(common)}."
            )


def _tested_against_the_first(scored: Sequence[Scored], metric: str) -> list[Scored]:
    first, *others = scored
    reference, tested = first.entrant.found, [first]
    p_values = holm(
        [paired_test([reference.paired], [o.entrant.found.paired], metric) for o in others]
    )
    for other, p_value in zip(others, p_values, strict=True):
        gain = signed_score(metric, other.scores[metric] - first.scores[metric])
        direction = Verdict.BETTER if gain > 0 else Verdict.WORSE
        verdict = direction if p_value <= ALPHA else Verdict.UNCLEAR
        tested.append(other._replace(p_value=p_value, verdict=verdict))
    return tested


def _scored(entrant: Entrant) -> Scored:
    predictions = entrant.found
    names = [
        n
        for n in metrics_of(predictions.target)
        if not (entrant.is_column and needs_probabilities(n, predictions))
    ]
    return Scored(
        entrant, with_intervals(measure(predictions, names), predictions), None, Verdict.REFERENCE
    )


def _requirement(
    pair: Pair, metric: str, require: str, margin: float | None, has_evidence: bool
) -> Requirement:
    old, new = pair.old.found, pair.new.found
    if margin is None:
        scale = old.target.space.output_scale if metric in LOWER_IS_BETTER else 1
        margin = _DEFAULT_MARGIN * scale if require == "no-worse" else 0
    needed = margin if require == "better" else -margin
    if not has_evidence:
        return Requirement(require, margin, 0, (np.nan, -np.inf, np.inf), needed)
    gain = gain_interval(old.paired, new.paired, metric)
    return Requirement(require, margin, len(new), gain, needed)
