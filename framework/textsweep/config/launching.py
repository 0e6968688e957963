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

from textsweep.config.grid import Lines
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
    config: DictConfig
    context: HydraContext
    loader: Loader
    launched: int = 0

    def launch(self, jobs: Sequence[Lines], task: Callable[[DictConfig], Any]) -> list[Any]:
        """What each returns."""
        launcher = Plugins.instance().instantiate_launcher(self.context, task, self.config)
        first, self.launched = self.launched, self.launched + len(jobs)
        return [job.return_value for job in launcher.launch(list(map(list, jobs)), first)]

    def launch_all(
        self,
        jobs: Sequence[Lines],
        task: Callable[[DictConfig], float],
        begun: Callable[[], list[RunResult]],
    ) -> None:
        """As Hydra's basic sweeper would, but go on if a worker is killed."""
        size = self.config.hydra.sweeper.max_batch_size or len(jobs)
        while (done := self.launched) < len(jobs):
            try:
                self.launch(jobs[done : done + size], task)
            except TerminatedWorkerError:
                recorded = {tuple(result.overrides) for result in begun()}
                remaining = map(self.loader.to_repeat, jobs[done:])
                if not (passed := len(list(takewhile(recorded.__contains__, remaining)))):
                    raise UserError(
                        "A worker was killed as it began. Memory may have run out."
                    ) from None
                say("A worker was killed, and the jobs under way with it. The rest go on.", "red")
                self.launched = done + passed


@contextmanager
def launcher_for(plan: Plan, lines: list[str]) -> Iterator[Launcher]:
    config = plan.hydra.compose_config(plan.config_name, lines, RunMode.MULTIRUN, True)
    context = HydraContext(plan.loader, Callbacks(config))
    context.callbacks.on_multirun_start(config=config, config_name=plan.config_name)
    OmegaConf.save(config, Path(config.hydra.sweep.dir, "multirun.yaml"))
    SWEEP.ledger(Path(config.hydra.sweep.dir)).note_existing("multirun.yaml")
    yield Launcher(config, context, plan.loader)
    context.callbacks.on_multirun_end(config=config, config_name=plan.config_name)


def threads_for(hydra: DictConfig, jobs: int | None) -> int | None:
    """Threads for each job if several run at once on this machine; otherwise None."""
    launcher = hydra.runtime.choices["hydra/launcher"]
    if launcher not in ("joblib", "submitit_local"):
        return None
    workers = jobs or hydra.sweeper.get("n_jobs", thread_count())
    if launcher == "joblib":
        workers = min(workers, joblib.effective_n_jobs(hydra.launcher.n_jobs))
    return max(1, thread_count() // int(workers))


@contextmanager
def job_set_up(threads: int | None) -> Iterator[Path]:
    """Within one of Hydra's jobs. Yields its folder."""
    hydra = HydraConfig.get()
    RUN.ledger(folder := Path(hydra.runtime.output_dir)).note_existing(*HYDRA_CONFIGS)
    if threads:
        limit_threads(threads)
    is_callers = hydra.runtime.choices["hydra/job_logging"] == "callers"
    with logging_to(folder / LOG) if is_callers else nullcontext():
        yield folder
