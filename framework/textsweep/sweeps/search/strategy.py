"""Chooses the next trial: the one with the most expected gain for its cost. It runs nothing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from textsweep.sweeps.search.candidates import (
    USUAL_TOKENS,
    Candidate,
    Encoder,
    Tried,
    Way,
    Workload,
)
from textsweep.sweeps.search.costs import TO_RESTART, Costs
from textsweep.sweeps.search.forecast import Forecast

_FEWER_TOKENS, _MORE_TOKENS = (96, 64, 48), (256, 512)
_SAMPLE, _SAMPLED_A_CLASS = 500, 5  # rows
_COSTLY = 25  # seconds; a trial that takes longer proves itself on a sample first
_MARGIN = 1.1  # on an estimate, since a trial that is killed gives nothing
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
    ways: Sequence[Way]  # the plain baseline first
    workload: Workload
    is_patient: bool = False  # the user gave the budget, and so is ready to wait for it
    finishes_all: bool = False

    def next(self, trials: Sequence[Tried], time_left: float, width: int = 1) -> list[Step] | Stop:
        """Up to `width` trials that can run at one time. `time_left` is for finishing too."""
        if not trials and self.ways[0].is_quick:  # a sweep must leave a model, however late
            return [Step(Candidate(self.ways[0]), math.inf)]
        forecast, costs = Forecast(self.workload, trials), Costs(self.workload, trials)

        def option(candidate: Candidate) -> _Option:
            gain, seconds = forecast.gain(candidate), costs.trying(candidate)
            # A small gain must not cost the ensemble's members their time, even if it is killed.
            kinds, risk = (1, 0) if gain > forecast.noise else (3, TO_RESTART)
            finishing = risk + max(map(costs.finishing, self._finalists(trials, candidate, kinds)))
            return _Option(candidate, gain, seconds, time_left - _MARGIN * seconds - finishing)

        options = [option(candidate) for candidate in self._untried(trials)]
        wanted = [own for own in options if self._is_worth_it(own, trials, forecast.noise)]
        left = _one_length_each([own for own in wanted if own.spare >= 0])
        if not left:
            return _stop(options, wanted, forecast.noise)
        steps: list[Step] = []
        while left and len(steps) < width:
            chosen = self._best(left, trials, costs)
            first = self._first_step(chosen, trials, costs)
            steps.append(
                Step(first, _MARGIN * chosen.seconds + max(_GRACE, chosen.spare - TO_RESTART))
            )
            busy = {own for own in first.encoders if not _has_read(trials, own)}
            left = [o for o in left if o is not chosen and busy.isdisjoint(o.candidate.encoders)]
        return list({step.candidate: step for step in steps}.values())

    def _best(self, options: Sequence[_Option], trials: Sequence[Tried], costs: Costs) -> _Option:
        """The most gain a second, unless that would leave no time for a greater gain."""

        def seconds_to_begin(option: _Option) -> float:
            return costs.trying(self._first_step(option, trials, costs))

        def worth(option: _Option) -> float:
            """Most samples show that the rest need not be read."""
            return option.gain / (0.8 * seconds_to_begin(option) + 0.2 * option.seconds)

        def is_here(option: _Option) -> bool:
            return all(encoder.is_here for encoder in option.candidate.encoders)

        new = [o for o in options if any(not _has_met(trials, e) for e in o.candidate.encoders)]
        if any(map(is_here, new)):  # nothing is downloaded before those have been tried
            options = [own for own in options if own not in new or is_here(own)]
        best, greatest = max(options, key=worth), max(options, key=lambda option: option.gain)
        if seconds_to_begin(best) > greatest.spare:
            best = greatest
        # Before much time goes into one, its rivals get their samples.
        rivals = [own for own in options if own in new and 2 * own.gain > best.gain]
        quick = [own for own in rivals if 3 * seconds_to_begin(own) < seconds_to_begin(best)]
        return max(quick, key=worth, default=best)

    def _first_step(self, option: _Option, trials: Sequence[Tried], costs: Costs) -> Candidate:
        """The candidate itself, or a sample that tells whether it is good, and how slow."""
        candidate, rows = option.candidate, max(_SAMPLE, _SAMPLED_A_CLASS * self.workload.classes)
        is_untimed = candidate.encoders and not costs.has_timed_an_encoder
        if self.workload.rows < 3 * rows or not (option.seconds > _COSTLY or is_untimed):
            return candidate
        # An encoder proves itself once for all its ways, and at any length up to the same.
        for earlier in (trial.candidate for trial in trials):
            is_same_way = not candidate.encoders and earlier.way.family == candidate.way.family
            is_read = candidate.encoders[:1] == earlier.encoders[:1] != ()
            if is_same_way or (is_read and candidate.tokens <= earlier.tokens):
                return candidate
        baseline = Candidate(self.ways[0], sample=rows)  # to compare the other samples with
        if self.ways[0].is_quick and all(trial.candidate != baseline for trial in trials):
            return baseline
        return replace(candidate, sample=rows)

    def _is_worth_it(self, option: _Option, trials: Sequence[Tried], noise: float) -> bool:
        """It must be expected to gain more than noise, or less if it adds little to the wait."""
        way, done = option.candidate.way, [t.candidate for t in trials if not t.candidate.sample]
        asked = [own for own in option.candidate.encoders if own.is_asked]
        if way.is_asked and all(own.way is not way for own in done):
            return True
        if any(all(encoder not in own.encoders for own in done) for encoder in asked):
            return True
        waited = 10 + sum(trial.seconds for trial in trials)
        share = max(_LEAST_GAIN, min(1, 2 * option.seconds / waited))
        return option.gain > noise * (_LEAST_GAIN_IF_PATIENT if self.is_patient else share)

    def _finalists(
        self, trials: Sequence[Tried], new: Candidate, kinds: int
    ) -> list[list[Candidate]]:
        """Those that would be finished: if the new candidate led, and if it did not."""
        ranked = [t.candidate for t in sorted(trials, key=lambda t: t.error or 0) if t.can_win]
        if self.finishes_all:
            return [[new, *ranked]]
        baseline = [own for own in ranked if own == Candidate(self.ways[0])]
        leaders = list({own.kind: own for own in reversed(ranked)}.values())
        leaders.sort(key=ranked.index)
        return [[*baseline, new, *leaders[: kinds - 1]], [*baseline, *leaders[:kinds]]]

    def _untried(self, trials: Sequence[Tried]) -> Iterator[Candidate]:
        done = {trial.candidate for trial in trials}
        lacking = {e for t in trials if t.lacks_its_encoder for e in t.candidate.encoders}
        for way in self.ways:
            usual = next(own for own in self.ways if own.family == way.family)
            for candidate in self._with_encoders(way, trials) if way.encoders else [Candidate(way)]:
                is_ready = way is usual or replace(candidate, way=usual) in done
                if is_ready and candidate not in done and lacking.isdisjoint(candidate.encoders):
                    yield candidate

    def _with_encoders(self, way: Way, trials: Sequence[Tried]) -> Iterator[Candidate]:
        """The first way that takes an encoder tries it. The others follow once it has been read."""
        ranked = [t.candidate for t in sorted(trials, key=lambda t: t.error or 0) if t.can_win]
        read = list(dict.fromkeys((own.encoders, own.tokens) for own in ranked if own.encoders))
        waiting = {e.name for e in way.encoders if e.is_here and not _has_met(trials, e)}
        for encoder in way.encoders:
            if (
                encoder.smaller in waiting
            ):  # which tells what to expect of it, at a quarter of the cost
                continue
            if way is next(own for own in self.ways if encoder in own.encoders):
                lengths = self._lengths(encoder, [n for own, n in read if own == (encoder,)])
            else:
                lengths = [tokens for own, tokens in read if own == (encoder,)]
            for tokens in lengths:
                most = min(tokens, USUAL_TOKENS) if way.guess.training else tokens
                yield Candidate(way, (encoder,), way.fixed.get("max_tokens", most))
        if way.guess.side_by_side and read:
            tokens = read[0][1]
            alone = [
                own[0]
                for own, n in read
                if len(own) == 1 and n == tokens and own[0] in way.encoders
            ]
            sets = [own for own, n in read if len(own) > 1 and n == tokens]
            sets += [tuple(alone[:count]) for count in range(2, len(alone) + 1)]
            by_members = {frozenset(own): own for own in reversed(sets)}
            yield from (Candidate(way, own, tokens) for own in by_members.values())

    def _lengths(self, encoder: Encoder, read: Sequence[int]) -> list[int]:
        """At first the usual or less; later, any that reads clearly more."""
        if not read:
            return [USUAL_TOKENS, *_FEWER_TOKENS]
        known, a_row = self.workload.tokens_a_row(max(read)), self.workload.tokens_a_row
        more = (min(tokens, encoder.most_tokens) for tokens in (USUAL_TOKENS, *_MORE_TOKENS))
        return [tokens for tokens in more if a_row(tokens) > 1.1 * known]


def _one_length_each(options: Sequence[_Option]) -> list[_Option]:
    """Of a way and its encoders, the longest that there is time for."""
    by_length = sorted(options, key=lambda option: option.candidate.tokens)
    return list({(own.candidate.way, own.candidate.encoders): own for own in by_length}.values())


def _has_met(trials: Sequence[Tried], encoder: Encoder) -> bool:
    return any(encoder in trial.candidate.encoders for trial in trials)


def _has_read(trials: Sequence[Tried], encoder: Encoder) -> bool:
    return any(encoder in trial.candidate.encoders for trial in trials if trial.can_win)


def _stop(options: Sequence[_Option], wanted: Sequence[_Option], noise: float) -> Stop:
    if not options:
        return Stop("Every candidate has been tried.")
    if not wanted:
        return Stop(f"Nothing left is likely to gain more than noise, which is {noise:.3f} here.")
    best = max(wanted, key=lambda option: option.gain)
    return Stop("The budget has no time for anything else.", (best.candidate, -best.spare))
