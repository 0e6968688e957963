"""Chooses a search's encoder on a sample of the rows, and how much of each text it reads."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, replace

from textsweep.sweeps.search.candidates import (
    DEFAULT_MAX_TOKENS,
    Candidate,
    CandidateTemplate,
    Encoder,
    Workload,
)
from textsweep.sweeps.search.schedule import Schedule, Step

_LENGTHS = (512, 256, DEFAULT_MAX_TOKENS, 96, 64, 48, 32)  # in tokens
_MIN_EXTRA_TEXT = 0.01  # a longer limit than the default must read this share more of the texts
_MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLASS = 500, 1_000, 5
_SAMPLE_TOKENS = 20_000  # short texts are cheap, so their sample has more rows
# A small encoder whose loss is within this share of the best has its larger version tried too. One
# that is further behind is never chosen for its speed: word models would then be close to it, and
# trying those would take much of the time that it saves.
_CLOSE_LOSS = 0.05
# A slower encoder that takes the whole budget must lower the loss by this share, and one that takes
# a tenth of the budget by a tenth of this share.
_GAIN_FOR_WHOLE_BUDGET = 0.75
_MAX_LIKELY_GAIN = 0.15  # if a larger encoder would need more, it gets no sample
_SAFETY_FACTOR = 5  # how much slower than its estimate an untimed encoder may be


def at_each_length(candidate: Candidate, workload: Workload) -> list[Candidate]:
    """Return a candidate with each useful limit on a text's tokens, the longest first."""
    longest = min(encoder.most_tokens for encoder in candidate.encoders)
    if "max_tokens" in candidate.template.fixed:
        return [replace(candidate, tokens=candidate.template.fixed["max_tokens"] or longest)]
    lengths = sorted({min(length, longest) for length in _LENGTHS}, reverse=True)
    while lengths[0] > DEFAULT_MAX_TOKENS:
        longer, shorter = map(workload.tokens_per_row, lengths[:2])
        if longer > (1 + _MIN_EXTRA_TEXT) * shorter:
            break
        del lengths[0]
    return [replace(candidate, tokens=length) for length in lengths]


def sample_size(workload: Workload) -> int | None:
    """Return the number of rows to compare encoders on, or None if the data is that small."""
    cheap_rows = int(_SAMPLE_TOKENS / workload.tokens_per_row(DEFAULT_MAX_TOKENS))
    rows = min(cheap_rows, _MAX_SAMPLE_ROWS, workload.rows // 4)
    rows = max(rows, _MIN_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLASS * workload.classes)
    if 3 * rows <= workload.rows:
        return rows
    # A trial on a sample cannot win, which keeps several targets from using different encoders.
    return workload.rows if workload.target_count > 1 else None


@dataclass(frozen=True)
class EncoderChoice:
    """Compares encoders by the validation loss of one linear head on a sample.

    The loss tells two encoders apart on far fewer rows than accuracy can.

    Attributes:
        head: The template that every encoder is tried with.
        schedule: The trials so far, and the time that is left.
        budget: The seconds that a slower encoder's extra time is measured against.
        is_thorough: Whether a slower encoder is worth any time that the budget has.
        is_allowed: Whether a candidate may meet the limits on speed and size.
    """

    head: CandidateTemplate
    schedule: Schedule
    budget: float
    is_thorough: bool
    is_allowed: Callable[[Candidate], bool]

    def choose(self) -> Generator[list[Step], None, Candidate | None]:
        """Yield the trials on the sample, and return the head with the encoder to read all rows."""
        encoders = self.head.encoders
        if len(encoders) == 1 and (alternatives := self._alternatives(encoders[0])):
            # There is nothing to compare. A sample would only tell the encoder's speed.
            seconds = self.schedule.costs.trying(alternatives[0])
            if _SAFETY_FACTOR * seconds < self.schedule.spare_seconds(alternatives[0]):
                return alternatives[0]
        small = [e for e in encoders if e.is_asked or not (e.smaller or e.is_unlikely)]
        small += [e for e in encoders if e.is_unlikely][:1]  # in case the language was misjudged
        yield from self._try_on_sample(small)

        losses = self._losses()
        best_loss = min(losses.values(), default=0)
        close = [e.name for e, loss in losses.items() if loss <= (1 + _CLOSE_LOSS) * best_loss]
        larger = [e for e in encoders if e.smaller in close] if losses else encoders
        if reference := self._best_so_far():
            larger = [e for e in larger if self._gain_needed(e, reference) <= _MAX_LIKELY_GAIN]
        yield from self._try_on_sample(larger)
        return self._best_so_far()

    def _try_on_sample(self, encoders: Iterable[Encoder]) -> Generator[list[Step], None, None]:
        samples = filter(None, map(self._sample_trial, encoders))
        yield from self.schedule.rounds(sample for sample in samples if self._could_go_on(sample))

    def _could_go_on(self, sample: Candidate) -> bool:
        """Return whether there would be time to read all the rows with a sample's encoder."""
        shortest = self._alternatives(sample.encoders[0])[-1]
        spare = self.schedule.spare_seconds(shortest)
        if spare < 0:
            self.schedule.missed[shortest] = -spare
        return spare >= 0

    def _alternatives(self, encoder: Encoder) -> Sequence[Candidate]:
        """Return an encoder's allowed trials on all the rows, the longest first."""
        candidates = at_each_length(Candidate(self.head, (encoder,)), self.schedule.workload)
        return list(filter(self.is_allowed, candidates))

    def _sample_trial(self, encoder: Encoder) -> Candidate | None:
        """Return the trial that an encoder is compared by, or None if the limits rule it out."""
        if not (alternatives := self._alternatives(encoder)):
            return None
        short = [candidate for candidate in alternatives if candidate.tokens <= DEFAULT_MAX_TOKENS]
        return replace((short or alternatives)[0], sample=sample_size(self.schedule.workload))

    def _losses(self) -> dict[Encoder, float]:
        """Return the loss of each allowed encoder that has been compared."""
        return {
            trial.candidate.encoders[0]: trial.loss
            for trial in self.schedule.trials
            if trial.candidate.template is self.head
            and trial.error is not None
            and trial.candidate.sample == sample_size(self.schedule.workload)
            and self._alternatives(trial.candidate.encoders[0])
        }

    def _best_so_far(self) -> Candidate | None:
        """Return the fastest encoder's trial, or that of a slower one whose gain is worth it."""
        losses, best = self._losses(), None
        for encoder in sorted(losses, key=lambda encoder: encoder.weights):
            if best is None:
                best = self.schedule.first_that_fits(self._alternatives(encoder))
                continue
            gain = 1 - losses[encoder] / max(losses[best.encoders[0]], 1e-9)
            if gain > self._gain_needed(encoder, best):
                best = self._instead_of(best, encoder)
        return best

    def _instead_of(self, reference: Candidate, encoder: Encoder) -> Candidate:
        """Return an encoder's trial that reads as much of each text as the reference, if it can."""
        alternatives = self._alternatives(encoder)
        if not encoder.smaller:  # small encoders differ so much that one can win on shortened texts
            return self.schedule.first_that_fits(alternatives)
        enough = [candidate for candidate in alternatives if candidate.tokens >= reference.tokens]
        return self.schedule.first_that_fits(enough or alternatives[:1])

    def _gain_needed(self, encoder: Encoder, reference: Candidate) -> float:
        """Return the share by which an encoder must lower the loss to be worth its extra time."""
        if not self._alternatives(encoder):
            return 1
        schedule, candidate = self.schedule, self._instead_of(reference, encoder)
        if schedule.trial_of(candidate):  # the data is small, and that time is already spent
            return 0
        if (spare := schedule.spare_seconds(candidate)) < 0:
            schedule.missed[candidate] = -spare
            return 1
        extra_seconds = max(0, schedule.spare_seconds(reference) - spare)
        for_time = 0 if self.is_thorough else _GAIN_FOR_WHOLE_BUDGET * extra_seconds / self.budget
        if encoder.smaller:
            return for_time
        # On pairs the search goes on to fine-tune, beside which any small encoder costs little.
        for_time = 0 if schedule.workload.are_pairs else min(for_time, _CLOSE_LOSS)
        # Shortening reviews raises the validation loss by about the share of text that is cut off.
        read = schedule.workload.tokens_per_row
        return for_time + max(0, 1 - read(candidate.tokens) / read(reference.tokens))
