"""Under `limit.*`: first what can qualify, then a few slower models, and last their students."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median

from textsweep.settings import LimitOptions
from textsweep.sweeps.search.candidates import Candidate, Tried, Workload

_QUICKEST = 0.008  # ms for a token and a million weights, until an export has been timed
_MOST_TEACHERS, _MOST_STUDENTS = 5, 2


@dataclass(frozen=True)
class Limits:
    asked: LimitOptions
    workload: Workload
    trials: Sequence[Tried]

    def stages(self, offers: Iterable[Candidate]) -> list[list[Candidate]]:
        """A later one is turned to when the earlier have nothing left that is worth its time."""
        if not self.asked.is_asked:
            return [list(offers)]
        fitting, slow = list[Candidate](), list[Candidate]()
        for candidate in offers:
            (fitting if self._may_qualify(candidate) else slow).append(candidate)
        return [fitting, self._worth_knowing(slow), self._students()]

    def _may_qualify(self, candidate: Candidate) -> bool:
        for earlier in (trial.candidate for trial in self.trials if trial.is_over):
            is_alike = (earlier.way.family, earlier.encoders) == (
                candidate.way.family,
                candidate.encoders,
            )
            if is_alike and not earlier.teacher and self._work(earlier) <= self._work(candidate):
                return False
        rates = [t.ms / work for t in self.trials if t.ms and (work := self._work(t.candidate))]
        ms = min(rates, default=_QUICKEST) * self._work(candidate)
        return self.asked.share_used(ms, sum(own.megabytes for own in candidate.encoders)) <= 1

    def _work(self, candidate: Candidate) -> float:
        tokens = min(candidate.tokens, median(self.workload.lengths))
        return tokens * sum(encoder.weights for encoder in candidate.encoders)

    def _worth_knowing(self, slow: Sequence[Candidate]) -> list[Candidate]:
        """As teachers. With no pool, one is enough to show what the limits cost."""
        if any(trial.candidate.teacher for trial in self.trials):
            return []
        tried = {t.candidate.encoders for t in self.trials if t.is_over and t.can_win} - {()}
        is_enough = len(tried) >= (_MOST_TEACHERS if self.workload.can_teach else 1)
        slow = [own for own in slow if own.encoders and not own.way.guess.depths]
        slow = [own for own in slow if own.encoders not in tried and not own.way.is_variation]
        return [] if is_enough else slow

    def _students(self) -> list[Candidate]:
        """The best of each way within the limits, under the best of all."""
        ranked = sorted(
            (t for t in self.trials if t.can_win and not t.candidate.teacher),
            key=lambda t: t.error or 0,
        )
        if not (self.workload.can_teach and ranked and ranked[0].is_over):
            return []
        best_of: dict[str, Candidate] = {}
        for trial in ranked:
            if not (trial.is_over or trial.candidate.way.guess.together):
                best_of.setdefault(trial.candidate.way.family, trial.candidate)
        students = [replace(own, teacher=ranked[0].candidate) for own in best_of.values()]
        done = {trial.candidate for trial in self.trials}
        return [own for own in students[:_MOST_STUDENTS] if own not in done]
