"""Launches a grid's candidates in the order in which they should pay, as far as time allows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from textsweep.records.leaderboard import dev_rank
from textsweep.records.result import RunResult
from textsweep.settings import Settings
from textsweep.sweeps.planning.candidates import Jobs, Lines
from textsweep.sweeps.planning.encoders import USUAL_TOKENS, EncoderChoice, Reading
from textsweep.sweeps.planning.languages import suitable
from textsweep.sweeps.planning.ledger import MARGIN, Ledger, about
from textsweep.sweeps.planning.networks import NetworkSizing, Values
from textsweep.sweeps.planning.portfolio import Encoder, Portfolio
from textsweep.sweeps.planning.probes import Probes
from textsweep.sweeps.planning.workload import Workload
from textsweep.system.errors import OutOfTimeError

_FEW_CLASSES = 10
_ROWS_A_CLASS_TO_FINE_TUNE = 200  # with fewer, a larger frozen encoder is the better buy
_DEV_ROWS_TO_CHOOSE_ON = 500
_CLOSE_BEHIND = 0.03  # in accuracy on the sample; an encoder further behind the best is dropped
_LEADERS = 2  # the candidates whose other values of the experiment's swept keys are tried


@dataclass
class _Tried:
    """A candidate with one encoder, or with none."""

    candidate: str
    values: Values
    label: str
    result: RunResult  # its best on dev
    varied: bool = False


@dataclass
class Planner:
    portfolio: Portfolio
    named_encoders: Sequence[str]  # the user's, in place of the portfolio's
    jobs: Jobs
    probes: Probes
    ledger: Ledger
    _shared: Values = field(default_factory=dict)  # overrides for every job
    _tried: list[_Tried] = field(default_factory=list)
    _tuning_speeds: dict[str, float | None] = field(default_factory=dict)
    _out_of_time: bool = False

    def run(self) -> None:
        portfolio, frozen = self.portfolio, self._frozen_candidates
        readings = self._readings()
        best = readings[0] if readings else None
        tune_early = len(self._workload.pool) >= _ROWS_A_CLASS_TO_FINE_TUNE * self._workload.classes
        to_tune = self._typed_to_tune or best
        if to_tune and tune_early:
            self._choose_validation(best, to_tune)

        self._try(portfolio.baseline)
        self._try_frozen(best, frozen[:2])
        for candidate in (*portfolio.quick, *self._unknown_candidates):
            self._try(candidate)
        if tune_early:
            self._try_fine_tuning(to_tune)
        larger = self._larger(best)
        self._try_frozen(larger, frozen[:2])
        self._vary_leaders()

        for other in readings[1:]:
            if self.named_encoders or other.accuracy >= readings[0].accuracy - _CLOSE_BEHIND:
                self._try_frozen(other, frozen[:2])
                self._try_frozen(self._larger(other), frozen[:2])
        embedded = [r for r in (larger, best) if r and self._has_run(r)]
        self._try_frozen(embedded[0] if embedded else None, frozen[2:], is_embedded=True)
        if not tune_early:
            self._try_fine_tuning(to_tune)
        if larger and self._has_a_gpu and not self._typed_to_tune:  # a CPU would need over 4 GB
            self._try_fine_tuning(larger)
        for candidate in portfolio.late:
            self._try(candidate)
        self._try_from_scratch()
        self._vary_leaders()
        self._stand_in()

    def _readings(self) -> list[Reading]:
        tuning = [] if self._typed_to_tune else self._tuning_jobs
        if not self._frozen_candidates and not (tuning and self._sizing.suits_the_data(tuning[0])):
            return []
        encoders = [Encoder(name) for name in self.named_encoders]
        sample = self.probes.rows.texts[:1_000]
        return self._encoders.ranked(encoders or suitable(self.portfolio.encoders, sample))

    def _larger(self, reading: Reading | None) -> Reading | None:
        if not (reading and reading.encoder.larger and self._frozen_candidates):
            return None
        small, large = reading.encoder, reading.encoder.larger
        least = 0.8 * reading.seconds_a_token * large.weights / small.weights  # it wastes less
        return self._encoders.timed(large, shorten=False, least=least)

    def _has_run(self, reading: Reading) -> bool:
        return any(tried.values == self._encoders.values(reading) for tried in self._tried)

    def _choose_validation(self, best: Reading | None, to_tune: Reading) -> None:
        """Where only that leaves time to fine-tune, choose on dev and not by cross-validation."""
        jobs, workload = self._tuning_jobs, self._workload
        if not jobs or self.jobs.is_typed("folds"):
            return
        if len(workload.corpus.dev) < _DEV_ROWS_TO_CHOOSE_ON:
            return
        embedding = best.seconds_a_token * workload.tokens(best.max_tokens) if best else 0
        room = 0.8 * (self.ledger.left - embedding)  # the rest is for the linear models
        if not (speed := self._tuning_speed(jobs[0], to_tune, room)):
            return
        on_dev = self.jobs.with_values(jobs[0], {"folds": None})
        by_folds, by_dev = (
            self._sizing.tuning_sizes(j, to_tune, speed)[-1] for j in (jobs[0], on_dev)
        )
        if room < MARGIN * by_dev.seconds:  # a larger budget would take this way
            self.ledger.unaffordable[f"fine-tuning {to_tune.encoder.short_name}"] = by_dev.seconds
        elif room < MARGIN * by_folds.seconds:
            self._shared["folds"] = None
            self.ledger.tell(
                f"The winner is chosen on the {len(workload.corpus.dev):,} dev rows, since "
                "cross-validation would leave no time for fine-tuning."
            )

    def _try_frozen(
        self, reading: Reading | None, candidates: Sequence[str], *, is_embedded: bool = False
    ) -> None:
        if reading is None:
            return
        values, name = self._encoders.values(reading), reading.encoder.short_name
        if not is_embedded and candidates:
            seconds = reading.seconds_a_token * self._workload.tokens(reading.max_tokens)
            # The best encoder's time was set aside as it was chosen.
            is_best = not any(tried.label for tried in self._tried)
            if not is_best and not self.ledger.affords(name, seconds + self._linear_seconds()):
                return
            self.ledger.tell(
                f"{name} reads up to {reading.max_tokens} tokens of each text, in {about(seconds)}."
            )
        for candidate in candidates:
            self._try(candidate, values, name)

    def _try_fine_tuning(self, reading: Reading | None) -> None:
        candidate, jobs = self.portfolio.fine_tuned.candidate, self._tuning_jobs
        if not jobs:
            return
        if not self._sizing.suits_the_data(jobs[0]):
            self._skip(candidate)
            return
        if not (reading and (speed := self._tuning_speed(jobs[0], reading, self.ledger.left))):
            return
        job = self.jobs.with_values(jobs[0], self._shared)
        size = self._sizing.chosen(self._sizing.tuning_sizes(job, reading, speed), len(jobs))
        name, seconds = reading.encoder.short_name, len(jobs) * size.seconds
        if self.ledger.affords(f"fine-tuning {name}", seconds):
            self.ledger.tell(f"Fine-tuning {name} takes {about(seconds)}.")
            self._try(candidate, size.values, name)

    def _try_from_scratch(self) -> None:
        candidate = self.portfolio.from_scratch.candidate
        if not (jobs := self.jobs.first_tries(candidate)):
            return
        if not self._sizing.suits_the_data(jobs[0]):
            self._skip(candidate)
        elif self.ledger.left <= 0:
            self._try(candidate)  # which is skipped at once, for lack of time
        elif sizes := self._sizing.scratch_sizes(self.jobs.with_values(jobs[0], self._shared)):
            size = self._sizing.chosen(sizes, len(jobs))
            if self.ledger.affords(f"candidate={candidate}", len(jobs) * size.seconds):
                self._try(candidate, size.values)

    def _skip(self, candidate: str) -> None:
        """Its jobs say why the data does not suit them. Past the deadline they would blame that."""
        if self.ledger.left > 0:
            self._try(candidate)

    def _vary_leaders(self) -> None:
        """A user who names the candidates gets every job of each, as time allows."""
        ranked = sorted(self._tried, key=lambda tried: _rank(tried.result))
        for tried in ranked if self.jobs.is_typed("candidate") else ranked[:_LEADERS]:
            if not tried.varied:
                tried.varied = True
                for job in self.jobs.variations(tried.candidate):
                    if self._refit_seconds(tried.result) <= self.ledger.left:
                        self._launch([job], tried.values, tried.label)

    def _stand_in(self) -> None:
        """A sweep leaves a model, even if it had the time or the encoder for none of its jobs."""
        ledger, baseline = self.ledger, self.portfolio.baseline
        held_back = self._out_of_time or ledger.unaffordable or ledger.went_without
        if not self._tried and (held_back or ledger.left <= 0):
            ledger.tell(f"No job could finish, so candidate={baseline} stands in.")
            self._launch([self.jobs.plain(baseline)], {"folds": None}, "")

    def _try(self, candidate: str, values: Values | None = None, label: str = "") -> None:
        if jobs := self.jobs.first_tries(candidate):
            results = self._launch(jobs, values or {}, label)
            if finished := [result for result in results if result.status == "FINISHED"]:
                self._tried.append(_Tried(candidate, values or {}, label, min(finished, key=_rank)))

    def _launch(self, jobs: Sequence[Lines], values: Values, label: str) -> list[RunResult]:
        may_overrun = all(_is_quick(self.jobs.settings(job)) for job in jobs)
        jobs = [self.jobs.with_values(job, self._shared | values) for job in jobs]
        results = self.jobs.launch(jobs, label=label, may_overrun=may_overrun)
        self._out_of_time |= any(result.error == str(OutOfTimeError()) for result in results)
        return results

    def _tuning_speed(self, job: Lines, reading: Reading, seconds: float) -> float | None:
        name = reading.encoder.name
        if name not in self._tuning_speeds:
            self._tuning_speeds[name] = self._sizing.tuning_speed(job, reading, seconds)
        return self._tuning_speeds[name]

    def _refit_seconds(self, result: RunResult) -> float:
        """For another job on the same vectors."""
        fits = 1 + result.metrics.get("cv/folds", 1)
        return fits * result.metrics.get("time/fit", 0) + result.metrics.get("time/save", 0)

    def _linear_seconds(self) -> float:
        """For the first job on an encoder's vectors, once it has them."""
        frozen = [t.result for t in self._tried if t.candidate in self._frozen_candidates]
        return sum(self._refit_seconds(r) + r.metrics.get("time/explain", 0) for r in frozen[:1])

    @cached_property
    def _frozen_candidates(self) -> list[str]:
        frozen = self.portfolio.frozen
        order = (
            frozen.few_classes if self._workload.classes <= _FEW_CLASSES else frozen.many_classes
        )
        return [candidate for candidate in order if self._with_key(candidate, frozen.name_key)]

    @cached_property
    def _tuning_jobs(self) -> list[Lines]:
        return self._with_key(
            self.portfolio.fine_tuned.candidate, self.portfolio.fine_tuned.name_key
        )

    @cached_property
    def _typed_to_tune(self) -> Reading | None:
        """The network that the user named, whose speed is not known yet."""
        key = self.portfolio.fine_tuned.name_key
        if not (self._tuning_jobs and self.jobs.is_typed(key)):
            return None
        return Reading(Encoder(self.jobs.settings(self._tuning_jobs[0]).flat[key]), USUAL_TOKENS, 0)

    @cached_property
    def _unknown_candidates(self) -> list[str]:
        """Such as the user's own. Their cost is not known, so only the deadline stops them."""
        own = self.portfolio
        known = [own.baseline, *own.quick, *own.late, own.from_scratch.candidate]
        known += self._frozen_candidates
        if self._tuning_jobs:
            known.append(own.fine_tuned.candidate)
        return [candidate for candidate in self.jobs.candidates if candidate not in known]

    def _with_key(self, candidate: str, key: str) -> list[Lines]:
        """Its jobs, unless the user has given it a plugin that lacks the key."""
        jobs = self.jobs.first_tries(candidate)
        return jobs if all(key in self.jobs.settings(job).flat for job in jobs) else []

    @property
    def _has_a_gpu(self) -> bool:
        return any(self.jobs.settings(job).device != "cpu" for job in self._tuning_jobs)

    @cached_property
    def _workload(self) -> Workload:
        return Workload(self.probes.data.corpus)

    @cached_property
    def _encoders(self) -> EncoderChoice:
        frozen = self.portfolio.frozen
        return EncoderChoice(frozen, self.jobs, self.probes, self._workload, self.ledger)

    @cached_property
    def _sizing(self) -> NetworkSizing:
        return NetworkSizing(self.portfolio, self.jobs, self.probes, self._workload, self.ledger)


def _is_quick(settings: Settings) -> bool:
    """Only such a job may run past the deadline, while no other has finished."""
    costly = settings.embedder is not None and settings.embedder.is_costly
    return "quick" in settings.model.registration.provides and not costly


def _rank(result: RunResult) -> tuple[float, float]:
    return dev_rank([result], result.metric)
