"""Chooses the trials to finish: the best, the members of an ensemble, and the baseline."""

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

_MAX_ENSEMBLE_LEADERS = 6
_MIN_SELECTION_TIMEOUT = 60  # seconds before ensemble selection is assumed to have hung


class Contender(NamedTuple):
    """A successful trial on all the rows, which may be chosen as a finalist."""

    candidate: Candidate
    job: Job
    result: RunResult
    trial: Trial


def best_first(contenders: Sequence[Contender]) -> list[Contender]:
    """Sort contenders by their dev score, with any that exceed a limit last."""
    return sorted(
        contenders, key=lambda contender: dev_rank([contender.result], contender.result.metric)
    )


def with_heads_in_trial_order(
    finalists: Sequence[Contender], contenders: Sequence[Contender]
) -> list[Contender]:
    """Reorder the heads on frozen encoders among themselves, to the order of their trials.

    The first head pools the most layers, so its pass over the test rows serves the others too.
    """
    heads = {f.candidate for f in finalists if f.candidate.template.is_frozen_head}
    in_order = (contender for contender in contenders if contender.candidate in heads)
    return [next(in_order) if f.candidate in heads else f for f in finalists]


def choose_finalists(
    contenders: Sequence[Contender],
    costs: Costs,
    time_left: float,
    blending: "EnsembleSelector | None",
) -> tuple[list[Contender], bool | None]:
    """Choose the contenders to finish in the time that is left.

    Args:
        contenders: The contenders in the order that they were tried, so any baseline is first.
        costs: Estimates how long finishing takes.
        time_left: The seconds available for finishing.
        blending: Selects an ensemble's members, or None if no ensemble is wanted.

    Returns:
        The finalists, starting with the best that there is time for; and whether their ensemble
        beats that finalist, or None if no ensemble is to be built.
    """
    ranked, first = best_first(contenders), contenders[0]
    closest = min(contenders, key=lambda contender: contender.result.metrics.get(LIMIT_USED, 0))
    ranked = [contender for contender in ranked if is_within_limits(contender.result)] or [closest]
    baseline = [first] if first.candidate.template.is_quick else []

    def fit_in_time(*group: Contender) -> bool:
        candidates = [member.candidate for member in group]
        finishing = costs.finishing([*(member.candidate for member in baseline), *candidates])
        return finishing + (costs.blending(candidates) if len(group) > 1 else 0) <= time_left

    def finishing_seconds(contender: Contender) -> float:
        return costs.finishing([contender.candidate])

    best = next((contender for contender in ranked if fit_in_time(contender)), first)
    # Models that differ gain most from an ensemble, so keep only the best contender for each
    # family and set of encoders.
    best_of_kind: dict[object, Contender] = {}
    for contender in (best, *ranked):
        best_of_kind.setdefault(
            (contender.candidate.template.family, contender.candidate.kind), contender
        )
    shortlist = [
        contender
        for contender in best_of_kind.values()
        if contender is best or fit_in_time(best, contender)
    ]
    shortlist, members = _shortlist(shortlist), list[Contender]()
    while blending and len(shortlist) > 1:
        members, ensemble_wins = blending.members(shortlist)
        if not members or fit_in_time(best, *members):
            break
        slowest = max(
            (contender for contender in members if contender is not best), key=finishing_seconds
        )
        shortlist, members = [contender for contender in shortlist if contender is not slowest], []
    finalists = {contender.candidate: contender for contender in (best, *members, *baseline)}
    return list(finalists.values()), ensemble_wins if members else None


def _shortlist(ranked: Sequence[Contender]) -> list[Contender]:
    """Return the leading contenders, and the best of the rest that has no encoder.

    A model without an encoder may be far behind the leaders, and still add most to an ensemble.
    """
    without_encoder = [
        contender
        for contender in ranked[_MAX_ENSEMBLE_LEADERS:]
        if not contender.candidate.encoders
    ]
    return [*ranked[:_MAX_ENSEMBLE_LEADERS], *without_encoder[:1]]


@dataclass(frozen=True)
class EnsembleSelector:
    """Selects the members of a search's ensemble.

    Attributes:
        goal: What the ensemble is scored by.
        host: The run's options, of which the limits and the handling of imbalance are used.
        context: The context that the selection runs in.
        is_asked: Whether the user wants an ensemble even if it does not win.
        worker: Runs the selection, so that the search survives if memory runs out there.
    """

    goal: Goal
    host: HostOptions
    context: Context
    is_asked: bool
    worker: Worker

    def members(self, shortlist: Sequence[Contender]) -> tuple[list[Contender], bool]:
        """Select an ensemble from a shortlist of contenders, which starts with the best.

        Returns:
            The members, and whether their ensemble beats the best single trial. There are no
            members if no ensemble fits the limits, or if it loses and was not asked for.
        """
        labels = shortlist[0].trial.held_out.target.labels
        models = [contender.trial.held_out.paired.with_labels(labels) for contender in shortlist]
        eligible = members_within_limits(
            models, [contender.result for contender in shortlist], self.host.limit
        )
        if len(eligible) < 2:
            return [], False
        shortlist, models = [shortlist[i] for i in eligible], [models[i] for i in eligible]
        # A timeout is needed because, under a limit on the address space, OpenBLAS retries a failed
        # allocation for ever.
        timeout = _MIN_SELECTION_TIMEOUT + 2 * sum(member.trial.seconds for member in shortlist)
        weights, ensemble_wins = self.worker.call(
            partial(_ensemble_weights, models, self.goal, self.host.imbalance, self.context),
            timeout,
        )
        chosen = [member for member, weight in zip(shortlist, weights, strict=True) if weight]
        return chosen if ensemble_wins or self.is_asked else [], ensemble_wins


def _ensemble_weights(
    models: Sequence[Predictions], goal: Goal, options: ImbalanceOptions, context: Context
) -> tuple[list[float], bool]:
    """Return each model's weight, and whether the ensemble beats the best single model."""
    outcome = select_ensemble(models, goal, options, context)
    return outcome.weights.tolist(), outcome.ensemble_wins
