"""The loop of a search: ask the strategy, run its trials, record them, and finish the best."""

import math
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from statistics import geometric_mean

from textsweep.evaluation.metrics import measure
from textsweep.evaluation.target_metrics import LOWER_IS_BETTER, loss_metric
from textsweep.records.job import Job, SearchEnsemble, SearchTrial
from textsweep.records.layout import job_results
from textsweep.records.leaderboard import is_within_limits
from textsweep.records.result import Tag
from textsweep.sweeps.jobs import record_trial
from textsweep.sweeps.search.candidates import Candidate, CandidateTemplate, TrialSummary
from textsweep.sweeps.search.class_names import recipes
from textsweep.sweeps.search.display import TrialTable
from textsweep.sweeps.search.encoder_pass import budget_ratio
from textsweep.sweeps.search.finalists import (
    Contender,
    EnsembleSelector,
    best_first,
    choose_finalists,
)
from textsweep.sweeps.search.finishing import Finisher
from textsweep.sweeps.search.job_runner import JobRunner
from textsweep.sweeps.search.schedule import Step
from textsweep.sweeps.search.state import EXPLAINING_SHARE, Launcher, SearchState, Task
from textsweep.sweeps.search.strategy import Strategy
from textsweep.sweeps.search.worker_tasks import Attempt, UnavailableError, attempt
from textsweep.system.errors import MisfitError, OutOfTimeError, describe, listing
from textsweep.system.memory import is_out_of_memory
from textsweep.system.redaction import redact
from textsweep.system.signals import Terminated, uninterrupted
from textsweep.system.terminal import progress
from textsweep.system.worker import KilledError

_SMALLEST_LOSS = 0.01  # so that a target without mistakes does not decide for the others
THOROUGH_BUDGET = 600  # from this many seconds, a search is thorough


@dataclass
class Search:
    """One search, which tries candidates until its strategy stops and then finishes the best.

    To finish a trial is to make its final fit, and to save, test and report that model.

    Attributes:
        strategy: Chooses the next trials.
        stand_in: The template to fall back on if nothing else gives a model.
        blending: Selects an ensemble's members, or None if no ensemble may follow.
        launcher: Runs the trials and the final fits.
        shared: The state that it shares with the sweep's other searches.
        label: The overrides that set it apart from the sweep's other searches.
        is_unscored: Whether there are no held-out rows by which to compare candidates.
        students: The templates to fit as students if `is_unscored` and the model exceeds a limit,
            with the fastest last.
    """

    strategy: Strategy
    stand_in: CandidateTemplate
    blending: EnsembleSelector | None
    launcher: Launcher
    shared: SearchState
    label: str = ""
    is_unscored: bool = False
    students: Sequence[CandidateTemplate] = ()
    _has_skipped: bool = False
    _contenders: list[Contender] = field(default_factory=list)

    @cached_property
    def _runner(self) -> JobRunner:
        return JobRunner(self.launcher, self.shared, self.strategy.schedule.workload, self.label)

    @cached_property
    def _finisher(self) -> Finisher:
        return Finisher(self._runner, self.strategy, self.shared, self._contenders)

    @cached_property
    def _table(self) -> TrialTable:
        return TrialTable(lambda: self.shared.base.budget)

    def run(self) -> None:
        """Run the trials, and finish the finalists.

        After Ctrl-C or an error, the best trial so far is still finished, if there is one.
        """
        if self.is_unscored:
            self._run_without_validation()
            return
        try:
            with self._table.showing():
                for steps in self.strategy.rounds():
                    self._run_trials(steps)
            self._report_stop()
            if not self._contenders and self._needs_a_stand_in():
                self.shared.tell(
                    f"No trial produced a model, so {self.stand_in.family} is trained instead."
                )
                self._run_trials([Step(Candidate(self.stand_in), math.inf)])
            finalists, winner = self._finalists()
        except KeyboardInterrupt as interrupt:
            if isinstance(interrupt, Terminated) or not self._contenders:
                raise
            self.shared.is_interrupted = True
            self.shared.tell(
                "Ctrl-C ended the search. The best model so far is now trained and saved. Press "
                "Ctrl-C again to stop at once."
            )
            best = best_first(self._contenders)[0]
            self._finisher.finish([best], best)
            self._finisher.ensure_a_model()
        except Exception as error:
            if not self._contenders:
                raise
            self._finish_after_error(error)
        else:
            self._finisher.finish_finalists(finalists, winner)
        self.shared.is_cut_short |= bool(self._finisher.lost)

    def _finish_after_error(self, error: Exception) -> None:
        """Finish the best trial after the search has failed. Re-raise all but memory errors."""
        traceback.clear_frames(error.__traceback__)  # frees the arrays that the frames hold
        self.shared.is_cut_short = True
        self.shared.ensemble = None
        self.shared.tell(f"The search stops early. {redact(describe(error))}")
        best = best_first(self._contenders)[0]
        self._finisher.finish_finalists([best], best)
        if not is_out_of_memory(error):
            raise error

    def _run_without_validation(self) -> None:
        """Fit a fixed recipe, since there are no held-out rows by which to compare candidates.

        Under a limit, ever faster students of that model follow, until one meets the limit.
        """
        strategy = self.strategy
        candidates = recipes(strategy.templates, strategy.schedule)
        teacher = next(
            (candidate for candidate in candidates if self._finisher.finish_untried(candidate)),
            None,
        )
        if teacher and strategy.limit.is_asked and strategy.schedule.workload.can_teach:
            for template in self.students:
                runs = job_results(self.shared.base.folder, self.shared.base.parent_id)
                if not any(run.status == "FINISHED" and is_within_limits(run) for run in runs):
                    self._finisher.finish_untried(Candidate(template, teacher=teacher))

    def _run_trials(self, steps: Sequence[Step]) -> None:
        """Run a batch of trials, and record their outcomes."""
        tasks = [
            self._runner.task(
                self._runner.job_for(candidate, SearchTrial()), partial(attempt, seconds)
            )
            for candidate, seconds in steps
        ]
        with progress(f"Trying {', '.join(task.job.name for task in tasks)}"):
            attempts = self._runner.launch(tasks)
            other_losses = [
                self._losses_on_later_targets(task)
                if step.candidate.sample and outcome.trial
                else []
                for step, task, outcome in zip(steps, tasks, attempts, strict=True)
            ]
        with uninterrupted():
            for step, task, outcome, losses in zip(
                steps, tasks, attempts, other_losses, strict=True
            ):
                self._record_attempt(step.candidate, task.job, outcome, losses)

    def _losses_on_later_targets(self, task: Task) -> list[float]:
        """Repeat a trial that compares encoders on each target that will share the encoder."""
        losses = []
        for values in self.strategy.encoder_pass.later_targets:
            (outcome,) = self._runner.launch(
                [task._replace(config=task.config.with_values(values))]
            )
            if outcome.trial:  # a target that fails with one encoder will do so with the others
                name = loss_metric(outcome.trial.held_out.target)
                losses.append(outcome.record["metrics"][f"dev/{name}"])
        return losses

    def _record_attempt(
        self, candidate: Candidate, job: Job, outcome: Attempt, other_losses: Sequence[float]
    ) -> None:
        """Record and print a trial's outcome, and add it to the history that the strategy sees."""
        tags = dict(outcome.record.get("tags", {}))
        tags[Tag.TRIAL_ENDED] = f"{time.time() - self.shared.base.budget.started:.1f}"
        if candidate.sample and Tag.TITLE in tags:
            tags[Tag.TITLE] += f", on a sample of {candidate.sample:,} rows"
        record = outcome.record | {"tags": tags}
        result = record_trial(job, record, outcome.error, outcome.seconds)
        trials = self.strategy.schedule.trials
        if outcome.trial is None:
            lacks_encoder = isinstance(outcome.error, UnavailableError)
            trials.append(TrialSummary(candidate, lacks_its_encoder=lacks_encoder))
            self._has_skipped |= isinstance(outcome.error, MisfitError | OutOfTimeError)
            return
        held_out, metric, scores = outcome.trial.held_out, result.metric, result.metrics
        score = scores.get(f"dev/{metric}", 0)
        error = 1 - score
        # Such a metric has its own scale, so divide it by twice the best constant answer's score.
        if metric in LOWER_IS_BETTER:
            constant = held_out.target.space.best_constant(held_out.rows)
            constant_score = measure(held_out.instead([constant] * len(held_out)), [metric])[metric]
            error = score / (2 * constant_score or 1)
        ms, is_over_limit = scores.get("export/ms", 0), not is_within_limits(result)
        loss = scores[f"dev/{loss_metric(held_out.target)}"]
        if other_losses:
            loss = geometric_mean(max(each, _SMALLEST_LOSS) for each in (loss, *other_losses))
        trials.append(
            TrialSummary(
                candidate,
                error,
                loss=loss,
                rows=len(held_out),
                seconds=outcome.trial.seconds,
                embedding_seconds=scores.get("time/embed", 0),
                seconds_a_token=outcome.seconds_a_token,
                ms=ms,
                is_over_limit=is_over_limit,
            )
        )
        if not candidate.sample:
            self._contenders.append(Contender(candidate, job, result, outcome.trial))
        best = best_first(self._contenders)[0].result if self._contenders else None
        self._table.add(result, outcome.seconds, best)

    def _report_stop(self) -> None:
        """Say why the search has stopped, and what a larger budget would have tried."""
        strategy, budget = self.strategy, self.shared.base.budget
        message = f"The trials ended after {time.time() - budget.started:,.0f} s."
        if strategy.is_solved:
            message += " The baseline made no mistakes in validation."
        self.shared.tell(message)
        missed, encoder_pass = strategy.schedule.missed, strategy.encoder_pass
        ratio = budget_ratio(encoder_pass.target_count)
        if untried := [c for c in missed if not strategy.schedule.trial_of(c)]:
            lacking = missed[untried[0]]
            if encoder_pass.encoders:  # the later targets share any extra time
                lacking *= encoder_pass.target_count - 1
            seconds = math.ceil(1.2 * ratio * (strategy.budget + lacking) / 10) * 10
            self.shared.tell(
                f"A larger budget would have tried {untried[0].name}. Try budget={seconds}"
            )
        elif templates := strategy.left_to_a_thorough_search():
            names = listing(dict.fromkeys(t.family.removeprefix("candidate=") for t in templates))
            seconds = round(ratio * THOROUGH_BUDGET)
            self.shared.tell(
                f"To also try slower candidates ({names}), set budget={seconds} or more."
            )

    def _needs_a_stand_in(self) -> bool:
        """Return whether to fall back on the stand-in, given that no trial gave a model.

        It is not used if the trials simply failed, because the user must hear of that failure.
        """
        schedule = self.strategy.schedule
        return bool(schedule.missed) or self._has_skipped or not schedule.trials

    def _finalists(self) -> tuple[list[Contender], Contender | None]:
        """Choose the finalists, and set `shared.ensemble` if an ensemble is to follow.

        Returns:
            The finalists and the winner. The winner is None if the ensemble wins, or if there are
            no contenders.
        """
        if not self._contenders:
            return [], None
        costs, seconds_left = self.strategy.schedule.costs, self.strategy.schedule.time_left()
        # A better model is worth more than explanations, so their reserved time may be used too.
        seconds_left += EXPLAINING_SHARE * self.shared.base.budget.seconds
        blending = self.blending
        try:
            finalists, ensemble_wins = choose_finalists(
                self._contenders, costs, seconds_left, blending
            )
        except Exception as error:
            if not (isinstance(error, KilledError) or is_out_of_memory(error)):
                raise
            self.shared.is_cut_short, blending = True, None
            self.shared.tell(
                "There is no ensemble, because choosing one ran out of memory or time."
            )
            finalists, ensemble_wins = choose_finalists(self._contenders, costs, seconds_left, None)
        if ensemble_wins is not None:
            self.shared.ensemble = SearchEnsemble(is_winner=ensemble_wins)
        elif blending and len(self._contenders) > 1:
            self.shared.tell("An ensemble did not improve enough on the best single model.")
        best = best_first(self._contenders)[0]
        if (
            best is not finalists[0]
            and is_within_limits(best.result)
            and not self.strategy.schedule.finishes_all
        ):
            self.shared.tell(
                f"There is no time left to train the best trial, {best.job.name}, on all the rows. "
                "To get that model, run textsweep with its overrides from leaderboard.csv."
            )
        winner = None if ensemble_wins else finalists[0]
        if self.strategy.schedule.finishes_all:
            finalists = best_first(self._contenders)
        return finalists, winner
