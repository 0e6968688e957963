"""Keeps a search within its budget: which trials there is time for, and when to kill each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from textsweep.sweeps.search.candidates import Candidate, TrialSummary, Workload
from textsweep.sweeps.search.costs import RESTART_SECONDS, Costs

_MARGIN = 1.1  # on an estimate, since a trial that is killed gives nothing
_GRACE_SECONDS = 5  # killing a trial that is nearly done would cost more than this
_RESERVED_LEADERS = 2  # time is kept to finish this many of the best trials, for an ensemble


class Step(NamedTuple):
    """A candidate to try, and the seconds after which its trial is killed."""

    candidate: Candidate
    seconds: float


Rounds = Iterator[list[Step]]  # the steps of one round may run at the same time


@dataclass
class Schedule:
    """A search's trials so far, and the time that is left for more.

    Attributes:
        workload: The size of the data.
        time_left: Returns the seconds that are left for trials and for finishing the finalists.
        width: The number of trials that can run at the same time.
        finishes_all: Whether every trial is finished, and not only the finalists.
        trials: The trials so far. The search adds each one as it ends.
        missed: The candidates that there was no time for, each with the seconds that it lacked.
    """

    workload: Workload
    time_left: Callable[[], float]
    width: int = 1
    finishes_all: bool = False
    trials: list[TrialSummary] = field(default_factory=list)
    missed: dict[Candidate, float] = field(default_factory=dict)

    @property
    def costs(self) -> Costs:
        """The estimates of running times."""
        return Costs(self.workload, self.trials)

    def trial_of(self, candidate: Candidate) -> TrialSummary | None:
        """Return a candidate's trial, or None if it has not been tried."""
        return next((trial for trial in self.trials if trial.candidate == candidate), None)

    def ranked(self, *, within_limits: bool = True) -> list[TrialSummary]:
        """Return the successful trials on all the rows, with the lowest error first."""
        trials = [t for t in self.trials if t.can_win and not (within_limits and t.is_over_limit)]
        return sorted(trials, key=lambda trial: (trial.error, trial.loss))

    def spare_seconds(self, candidate: Candidate) -> float:
        """Return the time that would be left after trying a candidate, and finishing the best."""
        baseline = [trial.candidate for trial in self.trials[:1] if trial.can_win]
        leaders = [trial.candidate for trial in self.ranked()]
        if not self.finishes_all:
            leaders = leaders[:_RESERVED_LEADERS]
        new = [] if candidate.sample else [candidate]
        finishing = self.costs.finishing([*baseline, *leaders, *new])
        return self.time_left() - _MARGIN * self.costs.trying(candidate) - finishing

    def first_that_fits(self, alternatives: Sequence[Candidate]) -> Candidate:
        """Return the first alternative that is tried already or has time, or else the last."""
        for candidate in alternatives:
            if self.trial_of(candidate) or self.spare_seconds(candidate) >= 0:
                return candidate
        return alternatives[-1]

    def rounds(self, candidates: Iterable[Candidate]) -> Rounds:
        """Yield the untried candidates that there is time for, and add the others to `missed`."""
        steps: list[Step] = []
        for candidate in candidates:
            if self.trial_of(candidate) or candidate in (step.candidate for step in steps):
                continue
            spare = self.spare_seconds(candidate)
            if spare < 0:
                self.missed[candidate] = -spare
                continue
            overrun = max(_GRACE_SECONDS, spare - RESTART_SECONDS)
            steps.append(Step(candidate, _MARGIN * self.costs.trying(candidate) + overrun))
            if len(steps) == self.width:
                yield steps
                steps = []
        if steps:
            yield steps
