"""Orders a search's candidates when the user has set `limit.ms` or `limit.megabytes`.

Candidates that may meet the limits come first. Then come a few that exceed them, as possible
teachers, and last the students of the best teacher.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median

from textsweep.settings import LimitOptions
from textsweep.sweeps.search.candidates import Candidate, TrialSummary, Workload

_DEFAULT_MS_PER_WORK = 0.008  # per token and million weights, until an export has been timed
_MAX_TEACHERS, _MAX_STUDENTS = 5, 2


@dataclass(frozen=True)
class Limits:
    """Sorts candidates into stages, given the user's limits (`asked`) and the trials so far."""

    asked: LimitOptions
    workload: Workload
    trials: Sequence[TrialSummary]

    def stages(self, candidates: Iterable[Candidate]) -> list[list[Candidate]]:
        """Return the candidates in stages. Without limits, there is a single stage.

        A strategy moves to a later stage only when the earlier ones have nothing left that is worth
        its time.
        """
        if not self.asked.is_asked:
            return [list(candidates)]
        measured_against_limits, over_limits = list[Candidate](), list[Candidate]()
        for candidate in candidates:
            (measured_against_limits if self._may_qualify(candidate) else over_limits).append(
                candidate
            )
        return [measured_against_limits, self._possible_teachers(over_limits), self._students()]

    def _may_qualify(self, candidate: Candidate) -> bool:
        """Return whether a candidate's estimated latency and size are within the limits.

        A candidate is also ruled out if one of the same family and encoders, which did no more
        work, has already exceeded them.
        """
        for earlier in (trial.candidate for trial in self.trials if trial.is_over_limit):
            is_alike = (earlier.template.family, earlier.encoders) == (
                candidate.template.family,
                candidate.encoders,
            )
            if (
                is_alike
                and not earlier.teacher
                and self._inference_work(earlier) <= self._inference_work(candidate)
            ):
                return False
        rates = [
            t.ms / work for t in self.trials if t.ms and (work := self._inference_work(t.candidate))
        ]
        ms = min(rates, default=_DEFAULT_MS_PER_WORK) * self._inference_work(candidate)
        return (
            self.asked.share_used(ms, sum(encoder.megabytes for encoder in candidate.encoders)) <= 1
        )

    def _inference_work(self, candidate: Candidate) -> float:
        """Return the cost of encoding a median text, as tokens times millions of weights."""
        tokens = min(candidate.tokens, median(self.workload.lengths))
        return tokens * sum(encoder.weights for encoder in candidate.encoders)

    def _possible_teachers(self, over_limits: Sequence[Candidate]) -> list[Candidate]:
        """Return the candidates over the limits that are still worth trying as teachers.

        Without a pool to teach from, one such trial is enough to show what the limits cost.
        """
        if any(trial.candidate.teacher for trial in self.trials):
            return []
        tried_sets = {
            t.candidate.encoders for t in self.trials if t.is_over_limit and t.can_win
        } - {()}
        is_enough = len(tried_sets) >= (_MAX_TEACHERS if self.workload.can_teach else 1)
        over_limits = [
            candidate
            for candidate in over_limits
            if candidate.encoders and not candidate.template.guess.depths
        ]
        over_limits = [
            candidate
            for candidate in over_limits
            if candidate.encoders not in tried_sets and not candidate.template.is_variation
        ]
        return [] if is_enough else over_limits

    def _students(self) -> list[Candidate]:
        """Return the untried students of the best trial, if that trial exceeds the limits.

        The students are the best candidates within the limits, at most one from each family.
        """
        ranked = sorted(
            (t for t in self.trials if t.can_win and not t.candidate.teacher),
            key=lambda t: t.error or 0,
        )
        if not (self.workload.can_teach and ranked and ranked[0].is_over_limit):
            return []
        best_of_family: dict[str, Candidate] = {}
        for trial in ranked:
            if not (trial.is_over_limit or trial.candidate.template.guess.together):
                best_of_family.setdefault(trial.candidate.template.family, trial.candidate)
        students = [
            replace(student, teacher=ranked[0].candidate) for student in best_of_family.values()
        ]
        tried = {trial.candidate for trial in self.trials}
        return [student for student in students[:_MAX_STUDENTS] if student not in tried]
