"""Which trials are finished: the best, those that an ensemble would blend, and the baseline."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textsweep.evaluation.blend_weights import choose_weights
from textsweep.records.leaderboard import dev_rank
from textsweep.records.result import Job, RunResult
from textsweep.runs.goal import Goal
from textsweep.runs.trial import Trial
from textsweep.sweeps.search.candidates import Candidate
from textsweep.sweeps.search.costs import Costs

_MOST_TO_BLEND = 6


class Contender(NamedTuple):
    """A trial on all the rows."""

    candidate: Candidate
    job: Job
    result: RunResult
    trial: Trial


def best_first(contenders: Sequence[Contender]) -> list[Contender]:
    return sorted(contenders, key=lambda own: dev_rank([own.result], own.result.metric))


def choose_finalists(
    contenders: Sequence[Contender], costs: Costs, time_left: float, goal: Goal | None
) -> list[Contender]:
    """The best that there is time for comes first. Without a goal, nothing is to be blended."""
    ranked, first = best_first(contenders), contenders[0]
    baseline = [first] if first.candidate.way.is_quick else []

    def fit_in_time(*some: Contender) -> bool:
        return costs.finishing([own.candidate for own in (*baseline, *some)]) <= time_left

    best = next((own for own in ranked if fit_in_time(own)), first)
    # Models that differ gain most from blending, so only the best of each way and encoder counts.
    kinds: dict[object, Contender] = {}
    for own in (best, *ranked):
        kinds.setdefault((own.candidate.way.family, own.candidate.kind), own)
    offered = [own for own in kinds.values() if own is best or fit_in_time(best, own)]
    offered, members = _varied(offered), list[Contender]()
    while goal and len(offered) > 1 and not members:
        members = _members(offered, goal)
        if not fit_in_time(best, *members):
            slowest = max(
                (m for m in members if m is not best), key=lambda m: costs.finishing([m.candidate])
            )
            offered, members = [own for own in offered if own is not slowest], []
    return list({own.candidate: own for own in (best, *members, *baseline)}.values())


def _varied(ranked: Sequence[Contender]) -> list[Contender]:
    """The leaders, and the best that has no encoder, which may be far behind and still add most."""
    plain = [own for own in ranked[_MOST_TO_BLEND:] if not own.candidate.encoders]
    return [*ranked[:_MOST_TO_BLEND], *plain[:1]]


def _members(offered: Sequence[Contender], goal: Goal) -> list[Contender]:
    first = offered[0].trial.held_out.paired
    target, rows = first.target, first.rows
    found = (own.trial.held_out.paired.with_labels(target.labels) for own in offered)
    chances = np.stack([own.probabilities for own in found])
    row_weights = goal.weights(rows) * target.learnable(rows.labels, chances.max(axis=0) > 0)
    weights = choose_weights(
        target, target.scores_of(chances), target.encode(rows.labels), row_weights
    )
    return [own for own, weight in zip(offered, weights, strict=True) if weight]
