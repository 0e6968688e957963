"""The candidates that could be tried next, given what has been."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from textsweep.sweeps.search.candidates import (
    DEFAULT_MAX_TOKENS,
    Candidate,
    CandidateTemplate,
    Encoder,
    TrialSummary,
    Workload,
)
from textsweep.sweeps.search.costs import distilling_seconds

_FEWER_TOKENS, _MORE_TOKENS = (96, 64, 48), (256, 512)
_MAX_DISTILLING_SECONDS = 60


def ranked(trials: Sequence[TrialSummary]) -> list[Candidate]:
    """Those that could win, the best first."""
    return [t.candidate for t in sorted(trials, key=lambda t: t.error or 0) if t.can_win]


def has_met(trials: Sequence[TrialSummary], encoder: Encoder) -> bool:
    return any(encoder in trial.candidate.encoders for trial in trials)


def together(template: CandidateTemplate) -> list[Candidate]:
    """With its first encoder, its first two, and so on."""
    tokens = template.fixed.get("max_tokens", DEFAULT_MAX_TOKENS) or max(
        e.most_tokens for e in template.encoders
    )
    counts = range(1, len(template.encoders) + 1)
    return [Candidate(template, tuple(template.encoders[:count]), tokens) for count in counts]


@dataclass(frozen=True)
class Offers:
    templates: Sequence[CandidateTemplate]
    workload: Workload
    trials: Sequence[TrialSummary]
    is_limited: bool = False

    def __iter__(self) -> Iterator[Candidate]:
        done = {trial.candidate for trial in self.trials}
        begun = {(tried.template, tried.encoders) for tried in done if not tried.sample}
        failed = [trial.candidate.encoders for trial in self.trials if trial.lacks_its_encoder]
        lacking = {e for encoders in failed for e in encoders if not (e.is_here and encoders[1:])}
        # What has failed, or been fine-tuned, is not tried again at another length.
        spent = {
            (trial.candidate.template, trial.candidate.encoders)
            for trial in self.trials
            if not trial.candidate.sample
            and (trial.error is None or trial.candidate.template.guess.training)
        }
        for template in filter(self._is_worth_distilling, self.templates):
            usual = next(other for other in self.templates if other.family == template.family)
            for candidate in (
                self._with_encoders(template) if template.encoders else [Candidate(template)]
            ):
                is_ready = template is usual or (usual, candidate.encoders) in begun
                is_new = candidate not in done and (template, candidate.encoders) not in spent
                if is_ready and is_new and lacking.isdisjoint(candidate.encoders):
                    yield candidate

    def _is_worth_distilling(self, template: CandidateTemplate) -> bool:
        """Return False for static vectors that take minutes to make, unless they are needed.

        A multilingual vocabulary takes longer to distil than the encoder takes to read most data.
        """
        has_encoders = any(other.encoders for other in self.templates)
        is_needed = self.is_limited or template.is_asked or not has_encoders
        source = template.distilled
        return is_needed or not source or distilling_seconds(source) <= _MAX_DISTILLING_SECONDS

    def _with_encoders(self, template: CandidateTemplate) -> Iterator[Candidate]:
        """The first way that takes an encoder tries it. The others follow once it has been read."""
        if template.guess.together:
            done = [
                len(tried.encoders) for tried in ranked(self.trials) if tried.template is template
            ]
            if not done or self.is_limited:  # a few may qualify, and more of them teach
                yield from together(template)[max(done, default=0) :]
            return
        read = [
            tried
            for tried in ranked(self.trials)
            if tried.encoders and not tried.template.guess.training
        ]
        waiting = {e.name for e in template.encoders if e.is_here and not has_met(self.trials, e)}
        for encoder in template.encoders:
            if encoder.smaller in waiting:  # which tells what to expect, at a quarter of the cost
                continue
            lengths = [tried.tokens for tried in read if tried.encoders == (encoder,)]
            if template is next(other for other in self.templates if encoder in other.encoders):
                lengths = self._lengths(
                    encoder, lengths, read[0].tokens if read else DEFAULT_MAX_TOKENS
                )
            elif template.guess.training:  # it needs no vectors, so a sample is proof enough
                lengths = (
                    [DEFAULT_MAX_TOKENS, *_FEWER_TOKENS] if has_met(self.trials, encoder) else []
                )
            for tokens in dict.fromkeys(
                template.fixed.get("max_tokens", length) or encoder.most_tokens
                for length in lengths
            ):
                yield Candidate(template, (encoder,), tokens)
        if template.guess.side_by_side and read:
            same = dict.fromkeys(tried.encoders for tried in read if tried.tokens == read[0].tokens)
            alone = [
                group[0] for group in same if len(group) == 1 and group[0] in template.encoders
            ]
            leaders = [tuple(alone[:count]) for count in range(2, len(alone) + 1)]
            sets = {frozenset(group): group for group in (*leaders, *same) if len(group) > 1}
            yield from (Candidate(template, group, read[0].tokens) for group in sets.values())

    def _lengths(self, encoder: Encoder, read: Sequence[int], leading: int) -> list[int]:
        """At first as much as the leader reads, or less; later, any that reads clearly more."""
        if not read:
            most = min(max(leading, DEFAULT_MAX_TOKENS), encoder.most_tokens)
            return [most, DEFAULT_MAX_TOKENS, *_FEWER_TOKENS]
        known, a_row = self.workload.tokens_per_row(max(read)), self.workload.tokens_per_row
        more = (min(tokens, encoder.most_tokens) for tokens in (DEFAULT_MAX_TOKENS, *_MORE_TOKENS))
        return [tokens for tokens in more if a_row(tokens) > 1.1 * known]
