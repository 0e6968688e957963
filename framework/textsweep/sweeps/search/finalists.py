"""Which trials are finished: the best, those that an ensemble would blend, and the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from textsweep.plugin.context import Context
from textsweep.records.job import Job
from textsweep.records.leaderboard import dev_rank, is_within_limits
from textsweep.records.result import LIMIT_USED, RunResult
from textsweep.runs.ensemble_selection import members_within_limits, select_ensemble
from textsweep.runs.goal import Goal
from textsweep.runs.trial import Trial
from textsweep.settings import HostOptions, ImbalanceOptions
from textsweep.sweeps.search.candidates import Candidate
from textsweep.sweeps.search.costs import Costs
from textsweep.system.worker import Worker
from textsweep.targets.predictions import Predictions

_MOST_TO_BLEND = 6
_LEAST_SECONDS_TO_CHOOSE = 60  # before a contest is taken to hang


class Contender(NamedTuple):
    """A trial on all the rows."""

    candidate: Candidate
    job: Job
    result: RunResult
    trial: Trial


def best_first(contenders: Sequence[Contender]) -> list[Contender]:
    return sorted(contenders, key=lambda own: dev_rank([own.result], own.result.metric))


def choose_finalists(
    contenders: Sequence[Contender], costs: Costs, time_left: float, blending: "Blending | None"
) -> tuple[list[Contender], bool | None]:
    """With the best that there is time for first. And whether an ensemble wins, if one follows."""
    ranked, first = best_first(contenders), contenders[0]
    closest = min(contenders, key=lambda own: own.result.metrics.get(LIMIT_USED, 0))
    ranked = [own for own in ranked if is_within_limits(own.result)] or [closest]
    baseline = [first] if first.candidate.way.is_quick else []

    def fit_in_time(*some: Contender) -> bool:
        members = [own.candidate for own in some]
        finishing = costs.finishing([*(own.candidate for own in baseline), *members])
        return finishing + (costs.blending(members) if len(some) > 1 else 0) <= time_left

    def seconds(contender: Contender) -> float:
        return costs.finishing([contender.candidate])

    best = next((own for own in ranked if fit_in_time(own)), first)
    # Models that differ gain most from blending, so only the best of each way and encoder counts.
    kinds: dict[object, Contender] = {}
    for own in (best, *ranked):
        kinds.setdefault((own.candidate.way.family, own.candidate.kind), own)
    offered = [own for own in kinds.values() if own is best or fit_in_time(best, own)]
    offered, members = _varied(offered), list[Contender]()
    while blending and len(offered) > 1:
        members, is_won = blending.members(offered)
        if not members or fit_in_time(best, *members):
            break
        slowest = max((own for own in members if own is not best), key=seconds)
        offered, members = [own for own in offered if own is not slowest], []
    finalists = {own.candidate: own for own in (best, *members, *baseline)}
    return list(finalists.values()), is_won if members else None


def _varied(ranked: Sequence[Contender]) -> list[Contender]:
    """The leaders, and the best that has no encoder, which may be far behind and still add most."""
    plain = [own for own in ranked[_MOST_TO_BLEND:] if not own.candidate.encoders]
    return [*ranked[:_MOST_TO_BLEND], *plain[:1]]


@dataclass(frozen=True)
class Blending:
    """How to choose an ensemble's members."""

    goal: Goal
    host: HostOptions
    context: Context
    is_asked: bool  # the user wants one even if it does not win
    worker: Worker  # holds the contest, so that the search survives if memory runs out there

    def members(self, offered: Sequence[Contender]) -> tuple[list[Contender], bool]:
        """And whether their blend beats the best trial alone."""
        labels = offered[0].trial.held_out.target.labels
        models = [own.trial.held_out.paired.with_labels(labels) for own in offered]
        some = members_within_limits(models, [own.result for own in offered], self.host.limit)
        if len(some) < 2:
            return [], False
        offered, models = [offered[at] for at in some], [models[at] for at in some]
        # Under a limit on the address space, OpenBLAS retries a failed allocation for ever.
        seconds = _LEAST_SECONDS_TO_CHOOSE + 2 * sum(member.trial.seconds for member in offered)
        weights, is_won = self.worker.call(
            partial(_ensemble_weights, models, self.goal, self.host.imbalance, self.context),
            seconds,
        )
        chosen = [member for member, weight in zip(offered, weights, strict=True) if weight]
        return chosen if is_won or self.is_asked else [], is_won


def _ensemble_weights(
    models: Sequence[Predictions], goal: Goal, options: ImbalanceOptions, context: Context
) -> tuple[list[float], bool]:
    """Return each model's weight, and whether the ensemble beats the best single model."""
    outcome = select_ensemble(models, goal, options, context)
    return outcome.weights.tolist(), outcome.is_won
