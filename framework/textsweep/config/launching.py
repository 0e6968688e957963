"""Hands a grid's jobs to Hydra's launcher, in one batch or in several."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import joblib
from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from joblib.externals.loky.process_executor import TerminatedWorkerError
from omegaconf import DictConfig, OmegaConf

from textsweep.config.clusters import restore_visible_gpus
from textsweep.config.grid import Overrides
from textsweep.config.loader import Loader
from textsweep.config.plan import Plan
from textsweep.records.layout import HYDRA_CONFIGS, LOG, RUN, SWEEP
from textsweep.records.result import RunResult
from textsweep.runs.resources import limit_threads
from textsweep.system.cores import thread_count
from textsweep.system.errors import UserError
from textsweep.system.terminal import logging_to, say


@dataclass
class Launcher:
    """Launches the jobs of one sweep through the Hydra launcher that its config names.

    Attributes:
        config: The sweep's config, with Hydra's own node.
        context: The loader and callbacks that Hydra's launcher needs.
        loader: The config loader.
        launched: How many jobs have been launched, which is also the next job's number.
    """

    config: DictConfig
    context: HydraContext
    loader: Loader
    launched: int = 0

    def launch(self, jobs: Sequence[Overrides], task: Callable[[DictConfig], Any]) -> list[Any]:
        """Run `task` on each job's config as one batch, and return each job's return value."""
        launcher = Plugins.instance().instantiate_launcher(self.context, task, self.config)
        first_number, self.launched = self.launched, self.launched + len(jobs)
        return [job.return_value for job in launcher.launch(list(map(list, jobs)), first_number)]

    def launch_all(
        self,
        jobs: Sequence[Overrides],
        task: Callable[[DictConfig], float],
        started_jobs: Callable[[], list[RunResult]],
    ) -> None:
        """Run all jobs in batches like Hydra's basic sweeper, but continue if a worker is killed.

        Args:
            jobs: The overrides of each job.
            task: Runs one job, given its config.
            started_jobs: Returns the records of the jobs that have started. After a worker is
                killed, the sweep continues from the first job that has no record.

        Raises:
            UserError: If a worker is killed before the first job of its batch has a record.
        """
        batch_size = self.config.hydra.sweeper.max_batch_size or len(jobs)
        while (start := self.launched) < len(jobs):
            try:
                self.launch(jobs[start : start + batch_size], task)
            except TerminatedWorkerError:
                recorded = {tuple(result.overrides) for result in started_jobs()}
                remaining = map(self.loader.overrides_to_repeat, jobs[start:])
                if not (started_count := len(list(takewhile(recorded.__contains__, remaining)))):
                    raise UserError(
                        "A worker process was killed before its first job started. Memory may have "
                        "run out. Free some memory, or run fewer jobs at a time."
                    ) from None
                say(
                    "A worker process was killed, so the jobs that were running are lost. The "
                    "sweep continues with the remaining jobs.",
                    "red",
                )
                self.launched = start + started_count


@contextmanager
def launcher_for(plan: Plan, overrides: list[str]) -> Iterator[Launcher]:
    """Yield a sweep's launcher. Write multirun.yaml and call Hydra's callbacks, as Hydra would."""
    config = plan.hydra.compose_config(plan.config_name, overrides, RunMode.MULTIRUN, True)
    context = HydraContext(plan.loader, Callbacks(config))
    context.callbacks.on_multirun_start(config=config, config_name=plan.config_name)
    OmegaConf.save(config, Path(config.hydra.sweep.dir, "multirun.yaml"))
    SWEEP.ledger(Path(config.hydra.sweep.dir)).note_existing("multirun.yaml")
    yield Launcher(config, context, plan.loader)
    context.callbacks.on_multirun_end(config=config, config_name=plan.config_name)


def threads_for(hydra: DictConfig, job_count: int | None) -> int | None:
    """Return each job's number of threads if jobs run in parallel on this machine, or else None.

    Args:
        hydra: Hydra's own node of the config.
        job_count: The number of jobs, or None if the sweeper decides that.
    """
    launcher = hydra.runtime.choices["hydra/launcher"]
    if launcher not in ("joblib", "submitit_local"):
        return None
    workers = job_count or hydra.sweeper.get("n_jobs", thread_count())
    if launcher == "joblib":
        workers = min(workers, joblib.effective_n_jobs(hydra.launcher.n_jobs))
    return max(1, thread_count() // int(workers))


@contextmanager
def setting_up_job(threads: int | None) -> Iterator[Path]:
    """Set up the current Hydra job's ledger, thread limit and log file, and yield its folder."""
    hydra = HydraConfig.get()
    RUN.ledger(folder := Path(hydra.runtime.output_dir)).note_existing(*HYDRA_CONFIGS)
    restore_visible_gpus()
    if threads:
        limit_threads(threads)
    keeps_callers_logging = hydra.runtime.choices["hydra/job_logging"] == "callers"
    with logging_to(folder / LOG) if keeps_callers_logging else nullcontext():
        yield folder
