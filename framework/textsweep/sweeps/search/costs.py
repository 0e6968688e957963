"""The seconds that a candidate should take, from guesses and from the trials so far."""

import math
from collections.abc import Sequence
from dataclasses import replace

from textsweep.sweeps.search.candidates import Candidate, Encoder, TrialSummary, Workload
from textsweep.sweeps.search.forecast import Trait, Traits, expected

_MOST_EPOCHS = 10
_QUICKEST = 1e-6  # seconds for a token and a million weights, until an encoder has been timed
TO_RESTART = 10  # seconds, for a worker that has been killed
_TO_OPEN = 3  # seconds, for an encoder
_TO_DISTIL = 6e-5  # seconds, for a token of its vocabulary and a million weights
_TO_MEASURE, _TO_MEASURE_A_MILLION = 2, 0.25  # seconds, for an export and its encoders' weights
_TO_SAVE, _TO_SAVE_A_MILLION = 1.5, 0.025  # an encoder, and its weights, with the copy in MLflow


def distilling_seconds(encoder: Encoder) -> float:
    """Return the time to make static vectors from an encoder, which reads its whole vocabulary."""
    return _TO_DISTIL * encoder.vocabulary * encoder.weights


def epochs_of(candidate: Candidate, workload: Workload) -> int:
    template = candidate.template
    enough = math.ceil(template.guess.rows_seen / workload.rows)
    return template.fixed.get("epochs") or min(_MOST_EPOCHS, max(1, enough))


def folds_of(candidate: Candidate, workload: Workload) -> int | None:
    """Any number of folds holds out the same rows, so a costly way may take fewer."""
    if "folds" in candidate.template.fixed or not workload.folds:
        return workload.folds
    return min(workload.folds, candidate.template.guess.folds or workload.folds)


class Costs:
    def __init__(self, workload: Workload, trials: Sequence[TrialSummary]) -> None:
        self._workload, self._read = workload, list[Candidate]()
        self._timed: dict[Encoder, tuple[float, float]] = {}  # tokens, and the seconds for them
        self._fits: list[tuple[Traits, float, float]] = []
        self._fit_seconds: dict[Candidate, float] = {}
        self._distilled = {trial.candidate.template.distilled for trial in trials}
        for trial in trials:
            if trial.error is not None:
                self._learn(trial)

    @property
    def has_timed_an_encoder(self) -> bool:
        return bool(self._timed)

    def blending(self, members: Sequence[Candidate]) -> float:
        """Choosing an ensemble, and finishing it once its members are. It opens them again."""
        return 2.5 * self._reporting + _TO_OPEN * sum(
            len(member.encoders) for member in set(members)
        )

    @property
    def _reporting(self) -> float:
        return 2 + self._workload.rows * (self._workload.classes + 10) / 4e5

    def trying(self, candidate: Candidate) -> float:
        unread = {encoder: self._unread(encoder, candidate) for encoder in candidate.encoders}
        reading = sum(_TO_OPEN + self._rate(e) * tokens for e, tokens in unread.items() if tokens)
        if (source := candidate.template.distilled) and source not in self._distilled:
            reading += distilling_seconds(source)
        if teacher := candidate.teacher:
            pool = self._workload.pool_rows * self._workload.tokens_per_row(teacher.tokens)
            reading += (
                0 if teacher.template.guess.pool else pool * sum(map(self._rate, teacher.encoders))
            )
        return reading + self._fitting(candidate) + self._measuring(candidate)

    def finishing(self, candidates: Sequence[Candidate]) -> float:
        """One more fit of each, and their reading of test."""
        workload, seconds, readings = self._workload, 0.0, set()
        for candidate in dict.fromkeys(candidates):
            refit = 1.1 / ((folds_of(candidate, workload) or 2) - 1)
            saving = sum(
                _TO_SAVE + _TO_SAVE_A_MILLION * encoder.weights for encoder in candidate.encoders
            )
            seconds += refit * self._fitting(candidate) + self._reporting + saving
            seconds += 2 * self._measuring(candidate)
            tuned = candidate.template if candidate.template.guess.training else None
            readings |= {(encoder, candidate.tokens, tuned) for encoder in candidate.encoders}
        a_row = sum(self._rate(e) * workload.tokens_per_row(most) for e, most, _ in readings)
        return seconds + workload.test_rows * a_row

    def _measuring(self, candidate: Candidate) -> float:
        weights = sum(encoder.weights for encoder in candidate.encoders)
        return self._workload.is_limited * (_TO_MEASURE + _TO_MEASURE_A_MILLION * weights)

    def _learn(self, trial: TrialSummary) -> None:
        candidate, seconds = trial.candidate, trial.seconds
        if candidate.teacher:
            self._fit_seconds[candidate] = seconds
            return
        if candidate.encoders and (
            tokens := self._unread(first := candidate.encoders[0], candidate)
        ):
            if candidate.template.guess.training:
                seconds -= min(self._rate(first) * tokens, seconds / 2)
            else:
                reading = max(trial.embedding_seconds, tokens * trial.seconds_a_token)
                if candidate.encoders[1:]:  # they have shared that time
                    reading = tokens * (trial.seconds_a_token or self._rate(first))
                self._timed[first] = max(self._timed.get(first, (0, 0)), (tokens, reading))
                seconds -= trial.embedding_seconds
                self._read.append(candidate)
        self._fit_seconds[candidate] = seconds = max(0.1, seconds)
        self._fits.append((self._traits(candidate), math.log(seconds), 0.2))

    def _unread(self, encoder: Encoder, candidate: Candidate) -> float:
        """The tokens that it has yet to read. A text that fits is read once, whatever the limit."""
        workload, most = self._workload, candidate.tokens
        rows = candidate.sample or workload.rows
        read = [tried for tried in self._read if encoder in tried.encoders]
        if candidate.template.guess.training:  # which needs the states within, and not the vectors
            read = []
        known = max(
            (tried.sample or workload.rows for tried in read if tried.tokens == most), default=0
        )
        shorter = max((min(tried.tokens, most) for tried in read if not tried.sample), default=0)
        has_pool = candidate.template.guess.pool and not any(
            tried.template.guess.pool for tried in read
        )
        pool = has_pool * workload.pool_rows * workload.tokens_per_row(most)
        return pool + max(0, rows - known) * workload.tokens_per_row(most, longer_than=shorter)

    def _rate(self, encoder: Encoder) -> float:
        """Seconds a token."""
        rates = {timed: seconds / tokens for timed, (tokens, seconds) in self._timed.items()}
        slowest = max((rate / timed.weights for timed, rate in rates.items()), default=_QUICKEST)
        return rates.get(encoder, 0.85 * slowest * encoder.weights)

    def _fitting(self, candidate: Candidate) -> float:
        """All of a trial but the reading of new tokens."""
        if candidate.teacher and candidate not in self._fit_seconds:
            more = 1 + self._workload.pool_rows / self._workload.rows
            alone = self._fitting(replace(candidate, teacher=None))
            return more * alone + self._fitting(candidate.teacher)
        if candidate not in self._fit_seconds:
            self._fit_seconds[candidate] = math.exp(
                expected(self._traits(candidate), self._fits).mean
            )
        return self._fit_seconds[candidate]

    def _traits(self, candidate: Candidate) -> Traits:
        template, workload, encoders = candidate.template, self._workload, candidate.encoders
        rows, fits = candidate.sample or workload.rows, (folds_of(candidate, workload) or 2) - 1
        if encoders and template.guess.training:
            passes = template.guess.training * epochs_of(candidate, workload) * fits * 0.9
            reading = self._rate(encoders[0]) * rows * workload.tokens_per_row(candidate.tokens)
            return {template.family: Trait(math.log(2 * _TO_OPEN + passes * reading), 0.5)}
        baseline = 0.5 + 5e-6 * fits * workload.rows * workload.tokens_per_row(math.inf)
        width = sum(math.sqrt(encoder.weights / Encoder.weights) for encoder in encoders) or 1
        return {
            "the data": Trait(math.log(baseline), 1),
            template.family: Trait(math.log(template.guess.cost), 0.6),
            "rows": Trait(0.8, 0.2, math.log(rows / workload.rows)),
            "wider vectors": Trait(0.6, 0.2, math.log(width)),
            **{key: Trait(0.1, 0.1, step) for key, step in template.steps.items()},
        }
