"""Trains and saves a search's final models, and makes sure that a model is left if some fail."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from textsweep.records.job import Ensemble, Finalist, UntriedCandidate
from textsweep.records.leaderboard import is_within_limits
from textsweep.records.result import read_record
from textsweep.sweeps.best_folder import has_best, keep_provisional_best
from textsweep.sweeps.jobs import record_trial
from textsweep.sweeps.search.candidates import Candidate
from textsweep.sweeps.search.finalists import Contender, best_first, with_heads_in_trial_order
from textsweep.sweeps.search.job_runner import JobRunner
from textsweep.sweeps.search.state import SearchState
from textsweep.sweeps.search.strategy import Strategy
from textsweep.sweeps.search.worker_tasks import Attempt, finish, finish_untried
from textsweep.system.memory import OutOfMemoryError
from textsweep.system.signals import recording_first_interrupt
from textsweep.system.terminal import progress, say

_MAX_REPLACEMENTS = 3  # trials that may be finished in place of lost finalists


@dataclass
class Finisher:
    """Finishes trials: it makes each one's final fit, and saves, tests and reports that model.

    Attributes:
        runner: Runs the final fits.
        strategy: The search's strategy, which has its limits and the size of its data.
        shared: The state that the search shares with the sweep's other searches.
        contenders: The trials that may be finished, in the order in which they ran. The search
            adds to this list.
        lost: The candidates whose final fit was killed, or ran out of memory.
    """

    runner: JobRunner
    strategy: Strategy
    shared: SearchState
    contenders: Sequence[Contender]
    lost: set[Candidate] = field(default_factory=set)
    _retried: set[Candidate] = field(default_factory=set)

    def finish_finalists(self, finalists: Sequence[Contender], winner: Contender | None) -> None:
        """Finish the finalists, the baseline first, so that a model exists if the others fail."""
        if not finalists:
            return
        baseline, width = self.contenders[0], self.runner.launcher.width
        has_baseline = baseline.candidate.template.is_quick
        others = [finalist for finalist in finalists if not (has_baseline and finalist is baseline)]
        others = with_heads_in_trial_order(others, self.contenders)
        queue = [baseline, *others] if has_baseline else others
        with recording_first_interrupt() as interrupts:
            while queue:
                batch, queue = queue[:width], queue[width:]
                self.finish(batch, winner)
                if has_baseline and batch[0] is baseline:
                    self._finish_again_if_lost(baseline)
                if interrupts:  # after Ctrl-C, only the best finalist is still finished
                    queue = [finalist for finalist in queue if finalist is finalists[0]]
        self.shared.is_interrupted = bool(interrupts)
        if not interrupts:
            self._replace_lost_finalists(finalists)
        self.ensure_a_model()

    def finish(self, finalists: Sequence[Contender], winner: Contender | None) -> None:
        """Finish a batch of finalists, and update the set of those that were lost."""
        budget, tasks = self.shared.budget_to_finish(), []
        for finalist in finalists:
            kind = Finalist(finalist.result, is_winner=finalist is winner)
            job = replace(finalist.job, budget=budget, kind=kind)
            tasks.append(self.runner.task(job, partial(finish, finalist.trial)))
        with progress(f"Training the final model: {', '.join(task.job.name for task in tasks)}"):
            try:
                attempts = self.runner.launch(tasks)
            except MemoryError:  # raised in this process, while the jobs were being handed out
                attempts = [Attempt(error=OutOfMemoryError()) for _ in tasks]
        for finalist, outcome in zip(finalists, attempts, strict=True):
            if outcome.error:
                say(f"{finalist.job.name} could not be trained and saved. {outcome.error}", "red")
            if outcome.error and not _has_finished(finalist):
                self.lost.add(finalist.candidate)
            else:
                self.lost.discard(finalist.candidate)
            if is_within_limits(finalist.result):
                keep_provisional_best(finalist.job.folder, self.shared.base.folder)

    def finish_untried(self, candidate: Candidate, *, explain: bool = True) -> bool:
        """Finish a candidate without a trial, and return whether it gave a model."""
        job = self.runner.job_for(candidate, UntriedCandidate(is_explained=explain))
        with progress(f"Fitting {job.name}"):
            (outcome,) = self.runner.launch([self.runner.task(job, finish_untried)])
        if not self.strategy.limit.is_asked:  # an unfinished model may not have been measured
            keep_provisional_best(job.folder, self.shared.base.folder)
        if outcome.error:
            record_trial(job, {}, outcome.error)
        return read_record(job.folder).status == "FINISHED"

    def ensure_a_model(self) -> None:
        """If every finalist was lost, fall back on the first trial, and then on half its rows."""
        if not self.lost or any(map(_has_finished, self.contenders)):
            return
        first, base = self.contenders[0], self.shared.base
        if first.candidate not in self.lost:
            self.finish([first], winner=None)
        self._finish_again_if_lost(first)
        if first.candidate in self.lost and not has_best(base.folder, base.parent_id):
            rows = self.strategy.schedule.workload.rows // 2
            self.shared.tell(
                f"Training on all the rows failed, so the model is trained on {rows:,} rows."
            )
            self.finish_untried(replace(first.candidate, sample=rows), explain=False)

    def _finish_again_if_lost(self, contender: Contender) -> None:
        """Retry a lost finalist once.

        The retry needs less memory, because a new worker holds no other trial's libraries or data,
        and explanations are left out.
        """
        if contender.candidate in self.lost and contender.candidate not in self._retried:
            self._retried.add(contender.candidate)
            self.shared.tell(
                f"The final training of {contender.job.name} is repeated without explanations."
            )
            self.finish([contender], winner=None)

    def _replace_lost_finalists(self, finalists: Sequence[Contender]) -> None:
        """If a finalist gave no usable model, finish the next best trials until one does.

        That happens if memory runs out in a final fit, or if the final model exceeds a limit.
        """
        lost = [finalist.candidate for finalist in finalists if not _has_usable_model(finalist)]
        # The ensemble may have lost a member, so it must be compared with the best model again.
        if lost and self.shared.ensemble:
            self.shared.ensemble = Ensemble()
        others = [other for other in best_first(self.contenders) if other.candidate not in lost]
        if self.strategy.limit.is_asked:  # a lost finalist's variations would exceed the limit too
            lost_kinds = {_kind_of(candidate) for candidate in lost}
            others = [other for other in others if _kind_of(other.candidate) not in lost_kinds]
        for contender in others[:_MAX_REPLACEMENTS] if lost else ():
            if not _has_usable_model(contender):
                self.finish([contender], contender)
            if _has_usable_model(contender):
                return


def _kind_of(candidate: Candidate) -> tuple[object, ...]:
    """Return what a candidate has in common with its variations."""
    return candidate.template.family, candidate.encoders, candidate.teacher


def _has_finished(contender: Contender) -> bool:
    return read_record(contender.job.folder).status == "FINISHED"


def _has_usable_model(contender: Contender) -> bool:
    """Return whether a contender has finished, without newly exceeding a limit.

    A final model has learnt from more rows than its trial, so it may be slower or larger.
    """
    result = read_record(contender.job.folder)
    is_outgrown = is_within_limits(contender.result) and not is_within_limits(result)
    return result.status == "FINISHED" and not is_outgrown
