"""The candidates that could be tried next, given what has been."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from textsweep.sweeps.search.candidates import (
    USUAL_TOKENS,
    Candidate,
    Encoder,
    Tried,
    Way,
    Workload,
)

_FEWER_TOKENS, _MORE_TOKENS = (96, 64, 48), (256, 512)


def ranked(trials: Sequence[Tried]) -> list[Candidate]:
    """Those that could win, the best first."""
    return [t.candidate for t in sorted(trials, key=lambda t: t.error or 0) if t.can_win]


def has_met(trials: Sequence[Tried], encoder: Encoder) -> bool:
    return any(encoder in trial.candidate.encoders for trial in trials)


def together(way: Way) -> list[Candidate]:
    """With its first encoder, its first two, and so on."""
    tokens = way.fixed.get("max_tokens", USUAL_TOKENS) or max(e.most_tokens for e in way.encoders)
    counts = range(1, len(way.encoders) + 1)
    return [Candidate(way, tuple(way.encoders[:count]), tokens) for count in counts]


@dataclass(frozen=True)
class Offers:
    ways: Sequence[Way]
    workload: Workload
    trials: Sequence[Tried]
    is_limited: bool = False

    def __iter__(self) -> Iterator[Candidate]:
        done = {trial.candidate for trial in self.trials}
        begun = {(own.way, own.encoders) for own in done if not own.sample}
        failed = [own.candidate.encoders for own in self.trials if own.lacks_its_encoder]
        lacking = {e for own in failed for e in own if not (e.is_here and own[1:])}
        # What has failed, or been fine-tuned, is not tried again at another length.
        spent = {
            (trial.candidate.way, trial.candidate.encoders)
            for trial in self.trials
            if not trial.candidate.sample
            and (trial.error is None or trial.candidate.way.guess.training)
        }
        for way in self.ways:
            usual = next(own for own in self.ways if own.family == way.family)
            for candidate in self._with_encoders(way) if way.encoders else [Candidate(way)]:
                is_ready = way is usual or (usual, candidate.encoders) in begun
                is_new = candidate not in done and (way, candidate.encoders) not in spent
                if is_ready and is_new and lacking.isdisjoint(candidate.encoders):
                    yield candidate

    def _with_encoders(self, way: Way) -> Iterator[Candidate]:
        """The first way that takes an encoder tries it. The others follow once it has been read."""
        if way.guess.together:
            done = [len(own.encoders) for own in ranked(self.trials) if own.way is way]
            if not done or self.is_limited:  # a few may qualify, and more of them teach
                yield from together(way)[max(done, default=0) :]
            return
        read = [own for own in ranked(self.trials) if own.encoders and not own.way.guess.training]
        waiting = {e.name for e in way.encoders if e.is_here and not has_met(self.trials, e)}
        for encoder in way.encoders:
            if encoder.smaller in waiting:  # which tells what to expect, at a quarter of the cost
                continue
            lengths = [own.tokens for own in read if own.encoders == (encoder,)]
            if way is next(own for own in self.ways if encoder in own.encoders):
                lengths = self._lengths(encoder, lengths, read[0].tokens if read else USUAL_TOKENS)
            elif way.guess.training:  # it needs no vectors, so a sample is proof enough
                lengths = [USUAL_TOKENS, *_FEWER_TOKENS] if has_met(self.trials, encoder) else []
            for tokens in dict.fromkeys(
                way.fixed.get("max_tokens", own) or encoder.most_tokens for own in lengths
            ):
                yield Candidate(way, (encoder,), tokens)
        if way.guess.side_by_side and read:
            same = dict.fromkeys(own.encoders for own in read if own.tokens == read[0].tokens)
            alone = [own[0] for own in same if len(own) == 1 and own[0] in way.encoders]
            leaders = [tuple(alone[:count]) for count in range(2, len(alone) + 1)]
            sets = {frozenset(own): own for own in (*leaders, *same) if len(own) > 1}
            yield from (Candidate(way, own, read[0].tokens) for own in sets.values())

    def _lengths(self, encoder: Encoder, read: Sequence[int], leading: int) -> list[int]:
        """At first as much as the leader reads, or less; later, any that reads clearly more."""
        if not read:
            most = min(max(leading, USUAL_TOKENS), encoder.most_tokens)
            return [most, USUAL_TOKENS, *_FEWER_TOKENS]
        known, a_row = self.workload.tokens_a_row(max(read)), self.workload.tokens_a_row
        more = (min(tokens, encoder.most_tokens) for tokens in (USUAL_TOKENS, *_MORE_TOKENS))
        return [tokens for tokens in more if a_row(tokens) > 1.1 * known]
