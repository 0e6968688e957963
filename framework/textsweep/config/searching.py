"""Gives a search its grid, and runs its tasks in a local worker or through Hydra's launcher."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from joblib.externals.loky.process_executor import TerminatedWorkerError
from omegaconf import DictConfig

from textsweep.config.as_typed import as_overrides
from textsweep.config.composer import Composer
from textsweep.config.grid import Grid, Overrides, applicable
from textsweep.config.launching import Launcher, setting_up_job, threads_for
from textsweep.config.overrides import MODEL_KEY_PATTERN, join_overrides, key_of
from textsweep.config.plan import Plan
from textsweep.records.job import Finalist, Job, SearchTrial
from textsweep.run_config import RunConfig
from textsweep.sweeps.jobs import registry_for
from textsweep.sweeps.search.searches import SearchGrid
from textsweep.sweeps.search.space import GridJob
from textsweep.sweeps.search.state import Task, Work
from textsweep.sweeps.search.worker_tasks import Attempt, new_worker
from textsweep.system.errors import MisfitError, UserError
from textsweep.system.signals import recording_first_interrupt
from textsweep.system.terminal import close_logs_in
from textsweep.system.worker import Worker

_BASELINE = "candidate=words"
_SentTask = tuple[Job, RunConfig | None, Work]


def group_into_searches(grid: Grid, swept_keys: Collection[str], plan: Plan) -> list[SearchGrid]:
    """Group a grid's jobs into searches, each of which chooses among its own jobs.

    Jobs that differ in a swept key other than those of the model, such as the dataset or the seed,
    cannot replace each other, so they belong to separate searches.
    """
    by_label: dict[str, SearchGrid] = {}
    for job in grid.jobs:
        data_overrides = (
            line
            for line in job
            if key_of(line) in swept_keys and not MODEL_KEY_PATTERN.match(key_of(line))
        )
        choices = by_label.setdefault(label := " ".join(data_overrides), SearchGrid(label))
        try:
            choices.jobs.append(_grid_job(job, swept_keys, plan))
            choices.stand_in = choices.stand_in or _grid_job(
                _baseline_overrides(job, plan), (), plan
            )
        except UserError as error:
            choices.broken.append((plan.loader.overrides_to_repeat(job), error))
    return list(by_label.values())


def _grid_job(job: Overrides, swept_keys: Collection[str], plan: Plan) -> GridJob:
    value_by_key = {key_of(line): line.partition("=")[2] for line in job}
    swept_model_keys = {
        key for key in value_by_key if key in swept_keys and MODEL_KEY_PATTERN.match(key)
    }
    varying = {
        key: value
        for key, value in value_by_key.items()
        if key in {"candidate", "model", *swept_model_keys}
    }
    config = plan.run_config(job)
    settings = config.with_values({"device": "cpu"}).settings(plan.registry)  # avoids torch
    if "answers" in settings.model.registration.provides:
        raise UserError(
            f"A search needs probabilities, and the model '{settings.model.name}' gives only "
            f"answers. To compare it with other models, run -m model=logreg,{settings.model.name} "
            "without experiment=auto, or textsweep compare with both saved runs."
        )
    return GridJob(config, plan.loader.overrides_to_repeat(job), varying, value_by_key, settings)


def _baseline_overrides(job: Overrides, plan: Plan) -> Overrides:
    """Return the overrides of the baseline model, on the same data as `job`."""
    kept = [line for line in job if not MODEL_KEY_PATTERN.match(key_of(line))]
    kept = [line for line in kept if line == "explainer=none" or not line.startswith("explainer")]
    return applicable((_BASELINE, *kept), plan.compose, plan.registry)


@dataclass(frozen=True)
class SearchLauncher:
    """Implements a search's `Launcher` protocol with Hydra.

    Attributes:
        plan: The sweep's plan.
        launcher: Launches Hydra's jobs.
        worker: The local worker, or None if the launcher sends tasks to other processes.
        width: How many tasks run at one time.
    """

    plan: Plan
    launcher: Launcher
    worker: Worker | None
    width: int

    def write_overrides(self, overrides: Overrides, values: Mapping[str, object]) -> Overrides:
        kept = (line for line in overrides if key_of(line) not in values)
        return (*kept, *as_overrides(values))

    def write_teacher(self, overrides: Overrides) -> str:
        return join_overrides(line for line in overrides if MODEL_KEY_PATTERN.match(key_of(line)))

    def launch(self, tasks: Sequence[Task]) -> list[Attempt]:
        """Run one round of tasks, and return an `Attempt` for each.

        Trials run directly in the local worker, if there is one. A job that finishes a model always
        goes through Hydra, which writes its config and its log.
        """
        if self.worker and isinstance(tasks[0].job.kind, SearchTrial):
            return [task.work(task.job, task.config.settings, self.worker) for task in tasks]
        threads = threads_for(self.plan.config.hydra, len(tasks))
        by_folder = {task.job.folder.name: _to_send(task) for task in tasks}
        jobs = [
            (*task.job.overrides, f"hydra.sweep.subdir={task.job.folder.name}") for task in tasks
        ]
        work = partial(_work, by_folder, self.plan.composer, threads, self.worker)
        try:
            results = self.launcher.launch(jobs, work)
        except TerminatedWorkerError:  # losing one of joblib's processes ends the whole round
            results = [None] * len(tasks)
        finally:
            close_logs_in(tasks[0].job.folder.parent)
        lost = Attempt(error=MisfitError("The job was killed or lost."))
        return [result if isinstance(result, Attempt) else lost for result in results]


def _to_send(task: Task) -> _SentTask:
    """Return the parts of a task that are sent to its job.

    A launcher may write its jobs to disk, so a config that holds a password is not sent.
    """
    return task.job, None if task.config.has_secrets else task.config, task.work


def _work(
    tasks: Mapping[str, _SentTask],
    composer: Composer,
    threads: int | None,
    worker: Worker | None,
    composed: DictConfig,
) -> Attempt:
    """Run the task that belongs to the current Hydra job, perhaps on another machine."""
    job, config, work = tasks[Path(HydraConfig.get().runtime.output_dir).name]
    job = replace(job, budget=job.budget.for_a_new_job(), shares_gpus=bool(threads))
    # Ctrl-C reaches joblib's processes too, and the first Ctrl-C must not stop a finalist.
    is_finalist = isinstance(job.kind, Finalist)
    interrupt_guard = recording_first_interrupt() if is_finalist and not worker else nullcontext()
    with setting_up_job(threads), interrupt_guard:
        if config is None:  # it has a password, which comes from this machine's environment
            config = composer.run_config(composed, job.overrides, registry_for(job.parent_id))
        return work(job, config.settings, worker or _worker_for(job.parent_id, threads))


_WORKERS: dict[object, Worker] = {}


def _worker_for(*sweep_key: object) -> Worker:
    """Return this process's worker for a sweep, after stopping the worker of any other sweep.

    A launcher's process reuses the worker from round to round. It ends with that process.
    """
    if sweep_key not in _WORKERS:
        while _WORKERS:
            _WORKERS.popitem()[1].stop()
        _WORKERS[sweep_key] = new_worker()
    return _WORKERS[sweep_key]
