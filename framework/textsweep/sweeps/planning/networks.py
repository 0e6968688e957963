"""Sizes the jobs that train a network to the time that is left: their folds and their epochs."""

import math
from dataclasses import dataclass, replace

from textsweep.runs.job import meets
from textsweep.settings import HostOptions, Settings
from textsweep.sweeps.planning.candidates import Jobs, Lines
from textsweep.sweeps.planning.encoders import USUAL_TOKENS, Reading
from textsweep.sweeps.planning.ledger import MARGIN, Ledger
from textsweep.sweeps.planning.portfolio import Portfolio
from textsweep.sweeps.planning.probes import Probes
from textsweep.sweeps.planning.workload import Workload

Values = dict[str, object]

_ROWS_TO_LEARN_FROM = 10_000  # in all the epochs of one fit
_FEWEST_EPOCHS, _MOST_EPOCHS = 2, 10
_LEAST_TRAINING_TO_READING = 1.5  # the ratio of their costs for a token; it is 2 to 4 on a CPU
_USUAL_TRAINING_TO_READING = 3
_SECONDS_A_FIT = 4  # to load a network and to keep its checkpoints
_SHARE_IF_UNHURRIED = 0.5  # of the time left: more folds or epochs must leave room for other jobs


@dataclass(frozen=True)
class Size:
    values: Values  # the overrides that give a job this size
    seconds: float


@dataclass(frozen=True)
class NetworkSizing:
    portfolio: Portfolio
    jobs: Jobs
    probes: Probes
    workload: Workload
    ledger: Ledger

    def suits_the_data(self, job: Lines) -> bool:
        return meets(self.jobs.settings(job).host.only_if, self.probes.data)

    def tuning_values(self, reading: Reading) -> Values:
        keys = self.portfolio.fine_tuned
        length = reading.max_tokens if reading.max_tokens < USUAL_TOKENS else USUAL_TOKENS
        return {keys.name_key: reading.encoder.name, keys.tokens_key: length}

    def tuning_speed(self, job: Lines, reading: Reading, seconds: float) -> float | None:
        """Seconds a token; measured only if a single fit might take less than these seconds."""
        settings = self.jobs.settings(self.jobs.with_values(job, self.tuning_values(reading)))
        length = settings.flat[self.portfolio.fine_tuned.tokens_key]
        least = _LEAST_TRAINING_TO_READING * reading.seconds_a_token
        if least * _FEWEST_EPOCHS * self.workload.tokens(length, "train") > seconds:
            return _USUAL_TRAINING_TO_READING * reading.seconds_a_token
        return self._speed(settings, length, f"fine-tuning {reading.encoder.short_name}")

    def tuning_sizes(self, job: Lines, reading: Reading, speed: float) -> list[Size]:
        """From the most thorough to the quickest."""
        keys, values = self.portfolio.fine_tuned, self.tuning_values(reading)
        settings = self.jobs.settings(self.jobs.with_values(job, values))
        length, typed_epochs = settings.flat[keys.tokens_key], settings.flat[keys.epochs_key]
        wanted = math.ceil(_ROWS_TO_LEARN_FROM / len(self.workload.pool))
        wanted = typed_epochs or min(_MOST_EPOCHS, max(_FEWEST_EPOCHS, wanted))
        validations = self._validations(settings.host)
        to_read = reading.seconds_a_token or speed / _USUAL_TRAINING_TO_READING
        shapes = [(host, more, wanted) for host, more in validations]
        if not typed_epochs:
            shapes += [(*validations[-1], n) for n in range(wanted - 1, _FEWEST_EPOCHS - 1, -1)]
        return [
            Size(
                values | more | {keys.epochs_key: epochs},
                speed * epochs * self.workload.tokens_an_epoch(host, length)
                + to_read * self.workload.tokens_scored(host, length, epochs)
                + _SECONDS_A_FIT * self.workload.fits(host),
            )
            for host, more, epochs in shapes
        ]

    def scratch_sizes(self, job: Lines) -> list[Size]:
        settings, own = self.jobs.settings(job), self.portfolio.from_scratch
        if (speed := self._speed(settings, math.inf, f"candidate={own.candidate}")) is None:
            return []
        epochs = min(own.epochs, settings.flat.get(own.epochs_key) or own.epochs)
        return [
            Size(more, speed * epochs * self.workload.tokens_an_epoch(host, math.inf))
            for host, more in self._validations(settings.host)
        ]

    def chosen(self, sizes: list[Size], copies: int) -> Size:
        """The most thorough that leaves room for other jobs, or else the quickest."""
        room = _SHARE_IF_UNHURRIED * self.ledger.left
        return next((size for size in sizes if MARGIN * copies * size.seconds <= room), sizes[-1])

    def _validations(self, host: HostOptions) -> list[tuple[HostOptions, Values]]:
        """The sweep's own way, and then a quicker one that holds out the same rows."""
        ways: list[tuple[HostOptions, Values]] = [(host, {})]
        folds = self.workload.folds(host)
        if folds and folds > 2 and not self.jobs.is_typed("folds"):
            ways.append((replace(host, folds=2), {"folds": 2}))
        if not folds and host.refit and not self.jobs.is_typed("refit"):
            ways.append((replace(host, refit=False), {"refit": False}))
        return ways

    def _speed(self, settings: Settings, length: float, what: str) -> float | None:
        try:
            return self.probes.seconds_to_train_a_token(settings, length)
        except Exception as error:
            self.ledger.go_without(what, error)
            return None
