"""Chooses among encoders on a sample of the training rows, and how much of a text each reads."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from textsweep.settings import Settings
from textsweep.sweeps.planning.candidates import Jobs
from textsweep.sweeps.planning.ledger import MARGIN, Ledger
from textsweep.sweeps.planning.portfolio import Encoder, Frozen
from textsweep.sweeps.planning.probes import Probes
from textsweep.sweeps.planning.workload import Workload, least_seconds_a_token
from textsweep.system.errors import MisfitError

USUAL_TOKENS = 128
_MORE_TOKENS, _FEWER_TOKENS = (512, 256), (96, 80, 64, 48)
_SHARE_FOR_LINEAR_MODELS = 0.1  # of the budget; kept back from an embedding
_SHARE_FOR_A_SAMPLE = 0.035  # of the budget, for the slowest encoder
_SHARE_FOR_CHOOSING = 1 / 3  # of the budget; only slow downloads take so long
_FEWEST_ROWS, _MOST_ROWS = 200, 1_000  # of the sample


@dataclass(frozen=True)
class Reading:
    """An encoder that can read all the texts in time."""

    encoder: Encoder
    max_tokens: int
    seconds_a_token: float
    accuracy: float = 0  # on the sample, if it was compared with others


@dataclass(frozen=True)
class EncoderChoice:
    frozen: Frozen
    jobs: Jobs
    probes: Probes
    workload: Workload
    ledger: Ledger

    def ranked(self, encoders: Sequence[Encoder]) -> list[Reading]:
        """Those that can be had and afforded, the best first."""
        readings: list[Reading] = []
        count = _MOST_ROWS
        enough = time.time() + _SHARE_FOR_CHOOSING * self.ledger.budget.seconds
        for at, encoder in enumerate(encoders):
            if readings and time.time() > enough:
                self.ledger.tell(f"There is no time to try {encoder.short_name} as well.")
                continue
            if (reading := self.timed(encoder, shorten=True)) is None:
                continue
            if not readings:
                count = self._sample_size(reading)
            if readings or at < len(encoders) - 1:  # one alone needs no comparing
                reading = self._scored(reading, count)
            if reading:
                readings.append(reading)
        readings.sort(key=lambda reading: -reading.accuracy)
        scores = [f"{r.encoder.short_name} {r.accuracy:.3f}" for r in readings if r.accuracy]
        if len(scores) > 1:
            rows = min(count, len(self.probes.rows))
            self.ledger.tell(
                f"Accuracy on a sample of {rows:,} training rows: {', '.join(scores)}."
            )
        return readings

    def timed(self, encoder: Encoder, *, shorten: bool, least: float = 0) -> Reading | None:
        """None, with the reason told, if the encoder cannot be had or is too slow.

        `least` is a floor for its seconds a token. One that is too slow at that is not downloaded.
        """
        try:
            settings = self._settings(encoder, USUAL_TOKENS)
        except MisfitError:  # no package to embed with, which the grid has said; it may fine-tune
            return Reading(encoder, USUAL_TOKENS, least_seconds_a_token(encoder.weights, "cpu"))
        usual = settings.flat[self.frozen.tokens_key] or USUAL_TOKENS
        least = max(least, least_seconds_a_token(encoder.weights, settings.device))
        if not self._length(encoder, least, usual, shorten):
            return None
        try:
            speed = self.probes.seconds_to_embed_a_token(settings, usual)
        except Exception as error:
            self.ledger.go_without(encoder.short_name, error)
            return None
        length = self._length(encoder, speed, usual, shorten)
        return Reading(encoder, length, speed) if length else None

    def values(self, reading: Reading) -> dict[str, object]:
        """The overrides that make a job use it."""
        frozen = self.frozen
        return {frozen.name_key: reading.encoder.name, frozen.tokens_key: reading.max_tokens}

    def _length(self, encoder: Encoder, speed: float, usual: int, shorten: bool) -> int | None:
        """The most tokens of a text that there is time for, and use for."""
        lengths, tokens = [usual], self.workload.tokens
        if not self.jobs.is_typed(self.frozen.tokens_key):
            for more in _MORE_TOKENS:
                length = min(more, encoder.most_tokens)
                is_of_use = tokens(length, "train") > 1.05 * tokens(more / 2, "train")
                if is_of_use and speed * tokens(length) <= self.ledger.left / 3:
                    return length
            lengths += _FEWER_TOKENS if shorten else ()
        budget = self.ledger.budget.seconds
        kept_back = _SHARE_FOR_LINEAR_MODELS * budget if budget < math.inf else 0
        for length in lengths:
            if MARGIN * speed * tokens(length) + kept_back <= self.ledger.left:
                return length
        self.ledger.unaffordable.setdefault(encoder.short_name, speed * tokens(usual))
        return None

    def _sample_size(self, reading: Reading) -> int:
        tokens_a_row = self.workload.tokens(reading.max_tokens, "train") / len(self.probes.rows)
        seconds = _SHARE_FOR_A_SAMPLE * self.ledger.budget.seconds
        affordable = seconds / (reading.seconds_a_token * tokens_a_row or 1e-9)
        return round(min(_MOST_ROWS, max(_FEWEST_ROWS, affordable)))

    def _scored(self, reading: Reading, count: int) -> Reading | None:
        try:
            settings = self._settings(reading.encoder, reading.max_tokens)
            return replace(reading, accuracy=self.probes.accuracy(settings, count))
        except MisfitError:
            return reading
        except Exception as error:
            self.ledger.go_without(reading.encoder.short_name, error)
            return None

    def _settings(self, encoder: Encoder, max_tokens: int) -> Settings:
        job = self.jobs.plain(self.frozen.alone)
        values = self.values(Reading(encoder, max_tokens, 0))
        return self.jobs.settings(self.jobs.with_values(job, values))
