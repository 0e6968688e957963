"""Estimates how long a candidate takes, from the size of the data and the trials so far."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from textsweep.sweeps.search.candidates import Candidate, Encoder, TrialSummary, Workload

RESTART_SECONDS = 10  # to replace a worker that has been killed
_MAX_EPOCHS = 10
_SAMPLE_FOLDS = 3
# Seconds for each token and each million weights, until an encoder has been timed.
_CPU_RATE, _GPU_RATE = 3e-6, 1e-7
_DISTILLING_RATE = 4e-5  # seconds for each token of a vocabulary and each million weights
_OPENING_SECONDS, _SAVING_SECONDS, _MEASURING_SECONDS = 1, 3, 2  # for each encoder or model
_TRAINING_SETUP_SECONDS = 8  # to import torch and to load a network


def distilling_seconds(encoder: Encoder) -> float:
    """Return the time to make static vectors from an encoder, which reads its whole vocabulary."""
    return _DISTILLING_RATE * encoder.vocabulary * encoder.weights


def usual_epochs(candidate: Candidate, workload: Workload) -> int:
    """Return the number of epochs in which a fine-tuned candidate sees `guess.rows_seen` rows."""
    template = candidate.template
    enough = math.ceil(template.guess.rows_seen / workload.rows)
    return template.fixed.get("epochs") or min(_MAX_EPOCHS, max(1, enough))


def folds_of(candidate: Candidate, workload: Workload) -> int | None:
    """Return a candidate's folds. A slow one may take fewer, since all rows are still held out."""
    if "folds" in candidate.template.fixed:
        return workload.folds
    if candidate.sample:
        return min(_SAMPLE_FOLDS, workload.folds or _SAMPLE_FOLDS)
    if not workload.folds:
        return None
    return min(workload.folds, candidate.template.guess.folds or workload.folds)


@dataclass(frozen=True)
class Costs:
    """Estimates of running times, in seconds, given the trials so far."""

    workload: Workload
    trials: Sequence[TrialSummary]

    def trying(self, candidate: Candidate) -> float:
        """Return the time to validate a candidate."""
        seconds = self._fitting(candidate) + self.workload.is_limited * _MEASURING_SECONDS
        for encoder in candidate.encoders:
            tokens = _unread_tokens(encoder, candidate, self.workload, self._scored)
            seconds += _OPENING_SECONDS + self._rate(encoder) * tokens
        source = candidate.template.distilled
        if source and all(trial.candidate.template.distilled != source for trial in self._scored):
            seconds += distilling_seconds(source)
        if candidate.teacher and not candidate.teacher.template.guess.pool:
            seconds += self.reading(candidate.teacher, self.workload.pool_rows)
        return seconds

    def finishing(self, candidates: Iterable[Candidate]) -> float:
        """Return the time to refit, save, test and report some candidates."""
        seconds, readings = 0.0, {}
        for candidate in dict.fromkeys(candidates):
            refit = 1.1 * self._fitting(candidate) / self._fits_on_all_rows(candidate)
            seconds += refit + self._reporting + _SAVING_SECONDS * len(candidate.encoders)
            seconds += 2 * self.workload.is_limited * _MEASURING_SECONDS
            # Heads on the same frozen encoders share one pass over the test rows.
            is_frozen = candidate.template.is_frozen_head
            key = (candidate.encoders, candidate.tokens) if is_frozen else candidate
            unread_share = 1 - self.workload.embedded_share if is_frozen else 1
            readings[key] = self.reading(candidate, unread_share * self.workload.test_rows)
        return seconds + sum(readings.values())

    def blending(self, members: Iterable[Candidate]) -> float:
        """Return the time to choose an ensemble, and to finish it once its members are finished."""
        encoder_count = sum(len(member.encoders) for member in set(members))
        return 2.5 * self._reporting + _SAVING_SECONDS * encoder_count

    @property
    def _scored(self) -> list[TrialSummary]:
        return [trial for trial in self.trials if trial.error is not None]

    @property
    def _reporting(self) -> float:
        return 2 + self.workload.rows * (self.workload.classes + 10) / 4e5

    def _fits_on_all_rows(self, candidate: Candidate) -> int:
        """Return how many fits on all the rows take as long as a candidate's folds."""
        return (folds_of(candidate, self.workload) or 2) - 1

    def reading(self, candidate: Candidate, rows: float) -> float:
        """Return the time for a candidate's encoders to read this many texts."""
        tokens = rows * self.workload.tokens_per_row(candidate.tokens)
        return tokens * sum(map(self._rate, candidate.encoders))

    def _rate(self, encoder: Encoder) -> float:
        """Return an encoder's seconds for each token, as measured or else in proportion to size."""
        rates: dict[Encoder, float] = {}
        for position, trial in enumerate(scored := self._scored):
            candidate = trial.candidate
            if len(candidate.encoders) != 1 or candidate.template.guess.training:
                continue
            (timed,) = candidate.encoders
            tokens = _unread_tokens(timed, candidate, self.workload, scored[:position])
            if tokens and not candidate.teacher:
                rates[timed] = max(trial.seconds_a_token, trial.embedding_seconds / tokens)
        default = _GPU_RATE if self.workload.has_gpu else _CPU_RATE
        per_weight = min((rate / timed.weights for timed, rate in rates.items()), default=default)
        return rates.get(encoder, per_weight * encoder.weights)

    def _fitting(self, candidate: Candidate) -> float:
        """Return the time of a trial, apart from embedding texts for the first time."""
        workload, guess = self.workload, candidate.template.guess
        for trial in self._scored:
            if trial.candidate == candidate:
                is_frozen = candidate.encoders and not guess.training and not candidate.teacher
                return max(0.1, trial.seconds - (trial.embedding_seconds if is_frozen else 0))
        if candidate.teacher:
            alone = self._fitting(replace(candidate, teacher=None))
            more_rows = 1 + workload.pool_rows / workload.rows
            return more_rows * alone + self._fitting(candidate.teacher)
        rows = candidate.sample or workload.rows
        if candidate.encoders and guess.training:
            passes = 0.9 * (candidate.epochs or 1) * self._fits_on_all_rows(candidate)
            return _TRAINING_SETUP_SECONDS + guess.training * self.reading(candidate, passes * rows)
        quick = [trial.seconds for trial in self._scored if trial.candidate.template.is_quick]
        words = workload.rows * workload.tokens_per_row(math.inf)
        baseline = quick[0] if quick else 0.5 + 5e-6 * words * self._fits_on_all_rows(candidate)
        return guess.cost * baseline * rows / workload.rows


def _unread_tokens(
    encoder: Encoder, candidate: Candidate, workload: Workload, earlier: Sequence[TrialSummary]
) -> float:
    """Return how many tokens a candidate gives an encoder that no earlier trial has given it."""
    guess = candidate.template.guess
    read = [
        trial.candidate
        for trial in earlier
        if encoder in trial.candidate.encoders and not trial.candidate.template.guess.training
    ]
    rows: float = candidate.sample or workload.rows
    if not guess.training:  # fine-tuning cannot use cached vectors
        same_length = (tried for tried in read if tried.tokens == candidate.tokens)
        rows -= min(rows, max((tried.sample or workload.rows for tried in same_length), default=0))
        rows *= 1 - workload.embedded_share
    if guess.pool and not any(tried.template.guess.pool for tried in read):
        rows += workload.pool_rows
    return rows * workload.tokens_per_row(candidate.tokens)
