"""Chooses the next trial: the one with the most expected gain for its cost. It runs nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from textsweep.settings import LimitOptions
from textsweep.sweeps.search.candidates import Candidate, CandidateTemplate, TrialSummary, Workload
from textsweep.sweeps.search.costs import TO_RESTART, Costs
from textsweep.sweeps.search.forecast import Forecast
from textsweep.sweeps.search.limits import Limits
from textsweep.sweeps.search.offers import Offers, has_met, ranked

_SAMPLE, _SAMPLED_A_CLASS = 500, 5  # rows
_COSTLY = 25  # seconds; a trial that takes longer proves itself on a sample first
_MARGIN = 1.1  # on an estimate, since a trial that is killed gives nothing
_GRACE = 5  # seconds; killing a trial that is nearly done would cost more
_LEAST_GAIN, _LEAST_GAIN_IF_PATIENT = 0.15, 0.02  # as shares of the noise


class Step(NamedTuple):
    candidate: Candidate
    seconds: float  # after which it is killed


class Stop(NamedTuple):
    reason: str
    # The best candidate that there was no time for, and the seconds that were lacking:
    wanted: tuple[Candidate, float] | None = None


class _Option(NamedTuple):
    candidate: Candidate
    gain: float
    seconds: float  # to try it
    spare: float  # what would be left once it was tried, and the finalists finished


@dataclass(frozen=True)
class Strategy:
    templates: Sequence[CandidateTemplate]  # the plain baseline first
    workload: Workload
    is_patient: bool = False  # the user gave the budget, and so is ready to wait for it
    finishes_all: bool = False
    may_blend: bool = False
    limit: LimitOptions = field(default_factory=LimitOptions)

    def next(
        self, trials: Sequence[TrialSummary], time_left: float, width: int = 1
    ) -> list[Step] | Stop:
        """Up to `width` trials that can run at one time. `time_left` is for finishing too."""
        if not trials and self.templates[0].is_quick:  # a sweep must leave a model, however late
            return [Step(Candidate(self.templates[0]), math.inf)]
        forecast, costs = Forecast(self.workload, trials), Costs(self.workload, trials)

        def finishing(finalists: Sequence[Candidate], is_blended: bool) -> float:
            return costs.finishing(finalists) + (costs.blending(finalists) if is_blended else 0)

        def option(candidate: Candidate) -> _Option:
            gain, seconds = forecast.gain(candidate), costs.trying(candidate)
            # A small gain must not cost the ensemble its time, even if it is killed.
            is_blended = self.may_blend and gain <= forecast.noise
            kinds, risk = (3, TO_RESTART) if is_blended else (1, 0)
            after = max(
                finishing(finalists, is_blended)
                for finalists in self._finalists(trials, candidate, kinds)
            )
            return _Option(candidate, gain, seconds, time_left - _MARGIN * seconds - risk - after)

        options, wanted, left = list[_Option](), list[_Option](), list[_Option]()
        offers = Offers(self.templates, self.workload, trials, self.limit.is_asked)
        for stage in Limits(self.limit, self.workload, trials).stages(offers):
            if not left:
                options += (more := list(map(option, stage)))
                wanted += [o for o in more if self._is_worth_it(o, trials, forecast.noise)]
                left = _one_length_each([o for o in wanted if o.spare >= 0])
        if not left:
            return _stop(
                options,
                wanted,
                forecast.noise * max((t.unit for t in trials if t.can_win), default=1),
            )
        steps: list[Step] = []
        while left and len(steps) < width:
            chosen = self._best(left, trials, costs)
            first = self._first_step(chosen, trials, costs)
            steps.append(
                Step(first, _MARGIN * chosen.seconds + max(_GRACE, chosen.spare - TO_RESTART))
            )
            busy = set(first.encoders).difference(*(tried.encoders for tried in ranked(trials)))
            left = [o for o in left if o is not chosen and busy.isdisjoint(o.candidate.encoders)]
        return list({step.candidate: step for step in steps}.values())

    def _best(
        self, options: Sequence[_Option], trials: Sequence[TrialSummary], costs: Costs
    ) -> _Option:
        """The most gain a second, unless that would leave no time for a greater gain."""

        def seconds_to_begin(option: _Option) -> float:
            return costs.trying(self._first_step(option, trials, costs))

        def worth(option: _Option) -> float:
            """Most samples show that the rest need not be read."""
            return option.gain / (0.8 * seconds_to_begin(option) + 0.2 * option.seconds)

        def is_here(option: _Option) -> bool:
            return all(
                encoder.is_here and not encoder.is_unlikely for encoder in option.candidate.encoders
            )

        new = [o for o in options if any(not has_met(trials, e) for e in o.candidate.encoders)]
        if any(map(is_here, new)):  # nothing is downloaded before those have been tried
            options = [option for option in options if option not in new or is_here(option)]
        best, greatest = max(options, key=worth), max(options, key=lambda option: option.gain)
        # Twice over, since this estimate or the other's may be short.
        if 2 * seconds_to_begin(best) > greatest.spare:
            best = greatest
        # Before much time goes into one, its rivals get their samples.
        rivals = [option for option in options if option in new and 2 * option.gain > best.gain]
        quick = [
            option for option in rivals if 2 * seconds_to_begin(option) < seconds_to_begin(best)
        ]
        return max(quick, key=worth, default=best)

    def _first_step(
        self, option: _Option, trials: Sequence[TrialSummary], costs: Costs
    ) -> Candidate:
        """The candidate itself, or a sample that tells whether it is good, and how slow."""
        candidate, rows = option.candidate, max(_SAMPLE, _SAMPLED_A_CLASS * self.workload.classes)
        is_untimed = candidate.encoders and not costs.has_timed_an_encoder
        is_costly = (
            option.seconds > _COSTLY or is_untimed
        ) and not candidate.template.guess.together
        if self.workload.rows < 3 * rows or not is_costly or candidate.teacher:
            return candidate
        # An encoder proves itself once for all its ways, and at any length up to the same.
        for earlier in (trial.candidate for trial in trials):
            is_same_way = (
                not candidate.encoders and earlier.template.family == candidate.template.family
            )
            is_read = candidate.encoders[:1] == earlier.encoders[:1] != ()
            if is_same_way or (is_read and candidate.tokens <= earlier.tokens):
                return candidate
        baseline = Candidate(self.templates[0], sample=rows)  # to compare the other samples with
        if self.templates[0].is_quick and all(trial.candidate != baseline for trial in trials):
            return baseline
        return replace(candidate, sample=rows)

    def _is_worth_it(self, option: _Option, trials: Sequence[TrialSummary], noise: float) -> bool:
        """It must be expected to gain more than noise, or less if it adds little to the wait."""
        template, done = (
            option.candidate.template,
            [t.candidate for t in trials if not t.candidate.sample],
        )
        asked = [encoder for encoder in option.candidate.encoders if encoder.is_asked]
        if template.is_asked and all(tried.template is not template for tried in done):
            return True
        if any(all(encoder not in tried.encoders for tried in done) for encoder in asked):
            return True
        waited = 10 + sum(trial.seconds for trial in trials)
        share = max(_LEAST_GAIN, min(1, 2 * option.seconds / waited))
        return option.gain > noise * (_LEAST_GAIN_IF_PATIENT if self.is_patient else share)

    def _finalists(
        self, trials: Sequence[TrialSummary], new: Candidate, kinds: int
    ) -> list[list[Candidate]]:
        """Those that would be finished: if the new candidate led, and if it did not."""
        if self.finishes_all:
            return [[new, *ranked(trials)]]
        best_first = ranked([trial for trial in trials if not trial.is_over_limit])
        baseline = [tried for tried in best_first if tried == Candidate(self.templates[0])]
        leaders = sorted(
            {tried.kind: tried for tried in best_first[::-1]}.values(), key=best_first.index
        )
        return [[*baseline, new, *leaders[: kinds - 1]], [*baseline, *leaders[:kinds]]]


def _one_length_each(options: Sequence[_Option]) -> list[_Option]:
    """Of a way and its encoders, the longest that there is time for; or the most together."""
    kept = {}
    for option in sorted(
        options, key=lambda option: (option.candidate.tokens, len(option.candidate.encoders))
    ):
        template, encoders = option.candidate.template, option.candidate.encoders
        kept[template, () if template.guess.together else encoders] = option
    return list(kept.values())


def _stop(options: Sequence[_Option], wanted: Sequence[_Option], noise: float) -> Stop:
    if not options:
        return Stop("Every candidate has been tried.")
    if not wanted:
        return Stop(f"Nothing left is likely to gain more than noise, which is {noise:.3f} here.")
    best = max(wanted, key=lambda option: option.gain / (option.seconds - option.spare))
    return Stop("The budget has no time for anything else.", (best.candidate, -best.spare))
