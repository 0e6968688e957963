"""Scores entrants on the same rows, tests each against the first, and judges `--require`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textsweep.evaluation.cascade import cascade
from textsweep.evaluation.changes import changed_rows, class_changes
from textsweep.evaluation.metrics import measure, needs_probabilities
from textsweep.evaluation.resampling import ALPHA, gain_interval, holm, paired_test
from textsweep.evaluation.scoring import with_intervals
from textsweep.evaluation.verdict import Verdict
from textsweep.report.duel import Duel, Entrant, Pair, Requirement, Scored
from textsweep.system.errors import UserError, listing
from textsweep.targets.predictions import Predictions

REQUIREMENTS = ("better", "no-worse")
_MARGIN = 0.02  # of a share; of the numbers' deviation for an error


def judge(
    entrants: Sequence[Entrant], metric: str, require: str | None, margin: float | None
) -> Duel:
    """The pair is the first model and the last; or with one model, the first column and it."""
    first, *others = entrants
    for one in entrants:
        if metric not in first.found.target.metrics or metric not in measure(one.found, [metric]):
            common = [name for name in measure(first.found) if name in measure(one.found)]
            raise UserError(
                f"{one.name} has no score '{metric}'. Give --metric one of: {listing(common)}."
            )

    scored, best = [_scored(first)], first.found.target.goodness
    p_values = holm(
        [paired_test([first.found.paired], [one.found.paired], metric) for one in others]
    )
    for other, p_value in zip(map(_scored, others), p_values, strict=True):
        gain = best(metric, other.scores[metric] - scored[0].scores[metric])
        side = Verdict.BETTER if gain > 0 else Verdict.WORSE
        verdict = side if p_value <= ALPHA else Verdict.UNCLEAR
        scored.append(other._replace(p_value=p_value, verdict=verdict))

    models = [one for one in entrants if not one.is_column]
    columns = [one for one in entrants if one.is_column]
    duel = Duel(metric, scored)
    if others:
        old, new = (models[0], models[-1]) if models[1:] else (columns[0], models[0])
        pair = Pair(
            old, new, class_changes(old.found, new.found), changed_rows(old.found, new.found)
        )
        duel = replace(duel, pair=pair, requirement=_required(pair, metric, require, margin))
    elif require:
        raise UserError("--require needs two models, or a model and a --column.")
    if columns and "classes" in first.found.target.sections:
        duel = replace(duel, cascade=cascade(models[-1].found, columns[0].found))
    return duel


def _scored(entrant: Entrant) -> Scored:
    found = entrant.found
    names = [
        n for n in found.target.metrics if not (entrant.is_column and needs_probabilities(n, found))
    ]
    return Scored(entrant, with_intervals(measure(found, names), found), None, Verdict.REFERENCE)


def _required(
    pair: Pair, metric: str, require: str | None, margin: float | None
) -> Requirement | None:
    """On the rows that neither was trained on."""
    if require is None:
        return None
    target = pair.old.found.target
    usual = (
        _MARGIN * (target.unit if metric in target.lower_is_better else 1) * (require == "no-worse")
    )
    margin = usual if margin is None else margin
    fresh = np.flatnonzero(~pair.trained).tolist()
    needed = margin if require == "better" else -margin
    if not fresh:
        return Requirement(require, margin, 0, (np.nan, -np.inf, np.inf), needed)
    old, new = (_paired(own.found, fresh) for own in (pair.old, pair.new))
    return Requirement(require, margin, len(fresh), gain_interval(old, new, metric), needed)


def _paired(found: Predictions, rows: Sequence[int]) -> Predictions:
    return found.take(rows).paired
