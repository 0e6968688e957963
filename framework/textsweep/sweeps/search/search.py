"""The loop of a search: ask the strategy, run its trials, record them, and finish the best."""

import math
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import NamedTuple, Protocol

from textsweep.evaluation.metrics import measure
from textsweep.evaluation.target_metrics import LOWER_IS_BETTER
from textsweep.records.job import (
    Budget,
    Ensemble,
    Finalist,
    Job,
    JobKind,
    SearchEnsemble,
    SearchTrial,
    UntriedCandidate,
)
from textsweep.records.layout import jobs_of
from textsweep.records.leaderboard import is_within_limits
from textsweep.records.result import RunResult, read_record
from textsweep.report.limits import speed_and_size
from textsweep.run_config import RunConfig
from textsweep.sweeps.best_folder import has_best, keep_provisional_best
from textsweep.sweeps.jobs import MakeSettings, record_trial
from textsweep.sweeps.search.attempts import (
    Attempt,
    UnavailableError,
    attempt,
    finish,
    finish_untried,
)
from textsweep.sweeps.search.candidates import Candidate, Lines, Tried, Way
from textsweep.sweeps.search.costs import TO_RESTART, Costs
from textsweep.sweeps.search.evidence import recipes
from textsweep.sweeps.search.finalists import Blending, Contender, best_first, choose_finalists
from textsweep.sweeps.search.space import values_for
from textsweep.sweeps.search.strategy import Step, Stop, Strategy
from textsweep.system.errors import MisfitError, OutOfTimeError, describe
from textsweep.system.memory import OutOfMemoryError, is_out_of_memory
from textsweep.system.redaction import redact
from textsweep.system.signals import Terminated, recording_first_interrupt, uninterrupted
from textsweep.system.terminal import progress, say
from textsweep.system.worker import KilledError, Worker

_MOST_REPLACEMENTS = 3
_TO_CLOSE = 2  # seconds, for the leaderboard
_AFTER_EXPLAINING = 5  # seconds, for the winner's report, the baseline and the leaderboard
_SHARE_TO_CLOSE = 0.05  # of the budget, for explaining the winner


Work = Callable[[Job, MakeSettings, Worker], Attempt]


class Task(NamedTuple):
    job: Job
    config: RunConfig
    work: Work


class Launcher(Protocol):
    @property
    def width(self) -> int:
        """How many tasks it runs at one time."""

    def write_overrides(self, overrides: Lines, values: Mapping[str, object]) -> Lines:
        """Return the overrides with which a user can repeat a job that has these values too."""

    def write_teacher(self, overrides: Lines) -> str:
        """Return the value of `teacher` that a user would type for this job."""

    def launch(self, tasks: Sequence[Task]) -> list[Attempt]: ...


@dataclass
class Shared:
    """What the searches of one sweep share."""

    base: Job  # whose budget starts later by each wait that does not count
    worker: Worker  # for the work that stays on this machine
    lines: list[str] = field(default_factory=list)
    is_interrupted: bool = False
    is_cut_short: bool = False  # a lack of memory may have cost it a better model
    ensemble: Ensemble | SearchEnsemble | None = None  # if one is to follow
    configs: dict[Lines, RunConfig] = field(default_factory=dict)  # by each job's overrides
    _numbers: "count[int]" = field(default_factory=count)

    def tell(self, line: str) -> None:
        say(line, "cyan")
        self.lines.append(line)

    def new_job(self, overrides: Lines, name: str, kind: JobKind) -> Job:
        folder = self.base.folder / str(next(self._numbers))
        return replace(
            self.base, folder=folder, overrides=overrides, name=name, kind=kind, budget=Budget()
        )

    def config_of(self, job: Job | RunResult) -> RunConfig:
        """Return the config that a search has made for one of its jobs."""
        return self.configs[tuple(job.overrides)]

    def leave_out(self, seconds: float) -> None:
        budget = self.base.budget
        self.base = replace(self.base, budget=replace(budget, started=budget.started + seconds))

    def budget_to_finish(self) -> Budget:
        """It ends before the sweep's. A search that stopped early spends less on explaining too."""
        budget = replace(self.base.budget, share_for_training=1)
        if budget.is_queued or budget.seconds == math.inf:
            return budget
        seconds = min(budget.seconds, time.time() - budget.started)
        return replace(budget, seconds=seconds, started=budget.end - _AFTER_EXPLAINING - seconds)


@dataclass
class Search:
    strategy: Strategy
    stand_in: Way  # for when nothing else gives a model
    blending: Blending | None  # if an ensemble may follow
    launcher: Launcher
    shared: Shared
    kept_back: float  # seconds, for later searches
    label: str = ""  # what sets it apart from the sweep's other searches
    is_unscored: bool = False  # it has no held-out rows to choose by
    students: Sequence[Way] = ()  # for then, under a limit; the quickest last
    _trials: list[Tried] = field(default_factory=list)
    _has_skipped: bool = False
    _contenders: list[Contender] = field(default_factory=list)
    _retried: set[Candidate] = field(default_factory=set)
    _lost: set[Candidate] = field(default_factory=set)  # killed or out of memory while finishing

    def run(self) -> None:
        if self.is_unscored:
            self._follow_the_recipe()
            return
        try:
            while not isinstance(steps := self._next(), Stop):
                self._try(steps)
            self._tell_why(steps)
            if not self._contenders and self._needs_a_stand_in(steps):
                self.shared.tell(f"No trial gave a model, so {self.stand_in.family} stands in.")
                self._try([Step(Candidate(self.stand_in), math.inf)])
            finalists, winner = self._finalists()
        except KeyboardInterrupt as interrupt:
            if isinstance(interrupt, Terminated) or not self._contenders:
                raise
            self.shared.is_interrupted = True
            self.shared.tell(
                "Ctrl-C ended the search. The best so far is finished; another stops at once."
            )
            best = best_first(self._contenders)[0]
            self._finish([best], best)
            self._make_sure_of_a_model()
        except Exception as error:
            if not self._contenders:
                raise
            self._finish_after(error)
        else:
            self._finish_finalists(finalists, winner)
        self.shared.is_cut_short |= bool(self._lost)

    def _finish_after(self, error: Exception) -> None:
        """The search itself has failed. Finish the best trial, and raise any error but memory's."""
        traceback.clear_frames(error.__traceback__)  # which frees the arrays that they hold
        self.shared.is_cut_short = True
        self.shared.ensemble = None
        self.shared.tell(f"The search stops early. {redact(describe(error))}")
        best = best_first(self._contenders)[0]
        self._finish_finalists([best], best)
        if not is_out_of_memory(error):
            raise error

    def _finish_finalists(self, finalists: Sequence[Contender], winner: Contender | None) -> None:
        """Finish the baseline first, so that there is a model whatever happens to the others."""
        if not finalists:
            return
        baseline, width = self._contenders[0], self.launcher.width
        has_baseline = baseline.candidate.way.is_quick
        others = [finalist for finalist in finalists if not (has_baseline and finalist is baseline)]
        queue = [baseline, *others] if has_baseline else others
        with recording_first_interrupt() as pressed:
            while queue:
                batch, queue = queue[:width], queue[width:]
                self._finish(batch, winner)
                if has_baseline and batch[0] is baseline:
                    self._finish_again_if_lost(baseline)
                if pressed:  # only the best is still to be finished
                    queue = [finalist for finalist in queue if finalist is finalists[0]]
        self.shared.is_interrupted = bool(pressed)
        if not pressed:
            self._replace_the_lost(finalists)
        self._make_sure_of_a_model()

    def _finish_again_if_lost(self, contender: Contender) -> None:
        """A new worker holds no other trial's libraries or data, and explaining is left out."""
        if contender.candidate in self._lost and contender.candidate not in self._retried:
            self._retried.add(contender.candidate)
            self.shared.tell(f"{contender.job.name} is finished again, without explanations.")
            self._finish([contender], winner=None)

    def _make_sure_of_a_model(self) -> None:
        """If every finalist was lost, fall back on the first trial, and then on half its rows."""
        if not self._lost or any(map(_has_finished, self._contenders)):
            return
        first, base = self._contenders[0], self.shared.base
        if first.candidate not in self._lost:
            self._finish([first], winner=None)
        self._finish_again_if_lost(first)
        if first.candidate in self._lost and not has_best(base.folder, base.parent_id):
            rows = self.strategy.workload.rows // 2
            self.shared.tell(f"No final fit on all rows succeeded, so one is made on {rows:,}.")
            self._finish_untried(replace(first.candidate, sample=rows), explain=False)

    def _follow_the_recipe(self) -> None:
        """Under a limit, quicker and quicker students of it follow, until one qualifies."""
        strategy = self.strategy
        found = recipes(strategy.ways, strategy.workload, self._time_left)
        teacher = next((own for own in found if self._finish_untried(own)), None)
        if teacher and strategy.limit.is_asked and strategy.workload.can_teach:
            for way in self.students:
                runs = jobs_of(self.shared.base.folder, self.shared.base.parent_id)
                if not any(run.status == "FINISHED" and is_within_limits(run) for run in runs):
                    self._finish_untried(Candidate(way, teacher=teacher))

    def _finish_untried(self, candidate: Candidate, *, explain: bool = True) -> bool:
        job = self._job_for(candidate, UntriedCandidate(is_explained=explain))
        with progress(f"Fitting {job.name}"):
            (found,) = self._launch([self._task(job, finish_untried)])
        if not self.strategy.limit.is_asked:  # an unfinished model may not have been measured
            keep_provisional_best(job.folder, self.shared.base.folder)
        if found.error:
            record_trial(job, {}, found.error)
        return found.error is None

    def _job_for(self, candidate: Candidate, kind: JobKind) -> Job:
        config, overrides = self._configure(candidate)
        self.shared.configs[overrides] = config
        return self.shared.new_job(overrides, f"{self.label} {candidate.name}".strip(), kind)

    def _configure(self, candidate: Candidate) -> tuple[RunConfig, Lines]:
        """Return the config that a candidate runs with, and the overrides that repeat it."""
        config, values = candidate.way.config, values_for(candidate, self.strategy.workload)
        assert config
        if candidate.teacher:
            teacher, teacher_overrides = self._configure(candidate.teacher)
            config = config.taught_by(teacher)
            values["teacher"] = self.launcher.write_teacher(teacher_overrides)
        overrides = self.launcher.write_overrides(candidate.way.overrides, values)
        return config.with_values(values), overrides

    def _task(self, job: Job, work: Work) -> Task:
        return Task(job, self.shared.config_of(job), work)

    def _replace_the_lost(self, finalists: Sequence[Contender]) -> None:
        """As when memory ran out in a refit. The next best is finished, until one of them is."""
        lost = [own.candidate for own in finalists if not _is_finished(own)]
        if lost and self.shared.ensemble:  # what is left of it must win a contest of its own
            self.shared.ensemble = Ensemble()
        others = [own for own in best_first(self._contenders) if own.candidate not in lost]
        if self.strategy.limit.is_asked:  # its variations would outgrow the limit too
            kinds = {(own.way.family, own.encoders, own.teacher) for own in lost}
            others = [
                o
                for o in others
                if ((c := o.candidate).way.family, c.encoders, c.teacher) not in kinds
            ]
        for contender in others[:_MOST_REPLACEMENTS] if lost else ():
            if not _is_finished(contender):
                self._finish([contender], contender)
            if _is_finished(contender):
                return

    @property
    def _time_left(self) -> float:
        budget = self.shared.base.budget
        if budget.seconds == math.inf:
            return math.inf
        closing = _TO_CLOSE + _SHARE_TO_CLOSE * budget.seconds
        closing += TO_RESTART if self._trials and self._trials[-1].was_killed else 0
        return budget.end - time.time() - self.kept_back - closing

    def _next(self) -> list[Step] | Stop:
        return self.strategy.next(self._trials, self._time_left, self.launcher.width)

    def _try(self, steps: Sequence[Step]) -> None:
        tasks = [
            self._task(self._job_for(candidate, SearchTrial()), partial(attempt, seconds))
            for candidate, seconds in steps
        ]
        with progress(f"Trying {', '.join(task.job.name for task in tasks)}"):
            attempts = self._launch(tasks)
        with uninterrupted():
            for step, task, found in zip(steps, tasks, attempts, strict=True):
                self._take_in(step.candidate, task.job, found)

    def _take_in(self, candidate: Candidate, job: Job, found: Attempt) -> None:
        result = record_trial(job, found.record, found.error)
        if found.trial is None:
            is_lacking, was_killed = (
                isinstance(found.error, kind) for kind in (UnavailableError, KilledError)
            )
            self._trials.append(
                Tried(candidate, None, 0, found.seconds, 0, 0, is_lacking, was_killed)
            )
            self._has_skipped |= isinstance(found.error, MisfitError | OutOfTimeError)
            return
        held_out, metric, scores = found.trial.held_out, result.metric, result.metrics
        score = scores.get(f"dev/{metric}", 0)
        error, unit = 1 - score, 1.0
        if metric in LOWER_IS_BETTER:  # as a share, of twice a constant answer's
            constant = held_out.instead(
                [held_out.target.space.best_constant(held_out.rows)] * len(held_out)
            )
            unit = 2 * measure(constant, [metric])[metric] or 1
            error = score / unit
        costs = found.trial.seconds, scores.get("time/embed", 0), found.seconds_a_token
        ms, is_over = scores.get("export/ms", 0), not is_within_limits(result)
        self._trials.append(
            Tried(candidate, error, len(held_out), *costs, ms=ms, is_over=is_over, unit=unit)
        )
        line = f"Trial {job.folder.name} {job.name}: {metric} {score:.3f}; {found.seconds:.1f} s."
        if ms:
            line += f" It takes {speed_and_size(result)}{', over the limit' if is_over else ''}."
        if not candidate.sample:
            self._contenders.append(Contender(candidate, job, result, found.trial))
            best = best_first(self._contenders)[0].result
            score = best.metrics.get(f"dev/{metric}", 0)
            line += f" Best so far: trial {best.folder.name}, {score:.3f}."
        say(line)

    def _launch(self, tasks: Sequence[Task]) -> list[Attempt]:
        """Neither a download nor a cluster's queue counts against the budget."""
        started, attempts = time.time(), self.launcher.launch(tasks)
        waited = time.time() - started - max(own.seconds for own in attempts)
        if not self.shared.base.budget.is_queued:
            waited = min(waited, max(own.downloading for own in attempts))
        self.shared.leave_out(waited)
        return attempts

    def _tell_why(self, stop: Stop) -> None:
        budget = self.shared.base.budget
        self.shared.tell(
            f"The search ends after {time.time() - budget.started:,.0f} s. {stop.reason}"
        )
        if stop.wanted:
            candidate, lacking = stop.wanted
            enough = math.ceil(1.2 * (budget.seconds + lacking) / 10) * 10
            self.shared.tell(
                f"A larger budget would have tried {candidate.name}. Try budget={enough}"
            )

    def _needs_a_stand_in(self, stop: Stop) -> bool:
        """Not for a trial that failed, which the user must hear of."""
        return bool(stop.wanted) or self._has_skipped or not self._trials

    def _finalists(self) -> tuple[list[Contender], Contender | None]:
        """And the winner, unless that is to be the ensemble."""
        if not self._contenders:
            return [], None
        costs, left = Costs(self.strategy.workload, self._trials), self._time_left
        # A better model is worth more than the explanations for which that was set aside.
        left += _SHARE_TO_CLOSE * self.shared.base.budget.seconds
        blending = self.blending
        try:
            finalists, blend_wins = choose_finalists(self._contenders, costs, left, blending)
        except Exception as error:
            if not (isinstance(error, KilledError) or is_out_of_memory(error)):
                raise
            self.shared.is_cut_short, blending = True, None
            self.shared.tell("Choosing an ensemble ran out of memory or time, so there is none.")
            finalists, blend_wins = choose_finalists(self._contenders, costs, left, None)
        if blend_wins is not None:
            self.shared.ensemble = SearchEnsemble(is_winner=blend_wins)
        elif blending and len(self._contenders) > 1:
            self.shared.tell("No blend that there is time for beats the best trial alone.")
        best = best_first(self._contenders)[0]
        if (
            best is not finalists[0]
            and is_within_limits(best.result)
            and not self.strategy.finishes_all
        ):
            self.shared.tell(
                f"The budget has no time to finish the best trial, {best.job.name}. Its overrides "
                "in leaderboard.csv do that."
            )
        winner = None if blend_wins else finalists[0]
        return best_first(self._contenders) if self.strategy.finishes_all else finalists, winner

    def _finish(self, finalists: Sequence[Contender], winner: Contender | None) -> None:
        budget, tasks = self.shared.budget_to_finish(), []
        for own in finalists:
            kind = Finalist(own.result, is_winner=own is winner)
            job = replace(own.job, budget=budget, kind=kind)
            tasks.append(self._task(job, partial(finish, own.trial)))
        with progress(f"Finishing {', '.join(task.job.name for task in tasks)}"):
            try:
                attempts = self._launch(tasks)
            except MemoryError:  # in this process, while the jobs were being handed out
                attempts = [Attempt(error=OutOfMemoryError()) for _ in tasks]
        for finalist, outcome in zip(finalists, attempts, strict=True):
            if outcome.error:
                say(f"{finalist.job.name} could not be finished. {outcome.error}", "red")
            if outcome.error and not _has_finished(finalist):
                self._lost.add(finalist.candidate)
            else:
                self._lost.discard(finalist.candidate)
            if is_within_limits(finalist.result):
                keep_provisional_best(finalist.job.folder, self.shared.base.folder)


def _has_finished(contender: Contender) -> bool:
    return read_record(contender.job.folder).status == "FINISHED"


def _is_finished(contender: Contender) -> bool:
    """A final model has learnt from more rows than its trial, and so may have outgrown a limit."""
    result = read_record(contender.job.folder)
    is_outgrown = is_within_limits(contender.result) and not is_within_limits(result)
    return result.status == "FINISHED" and not is_outgrown
