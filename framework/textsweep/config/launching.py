"""Hands a grid's jobs to Hydra's launcher, in one batch or in several."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from joblib.externals.loky.process_executor import TerminatedWorkerError
from omegaconf import DictConfig, OmegaConf

from textsweep.config.grid import Lines
from textsweep.config.plan import Plan
from textsweep.records.layout import SWEEP
from textsweep.records.result import RunResult
from textsweep.system.errors import UserError
from textsweep.system.terminal import say

JobFunction = Callable[[DictConfig], float]


@dataclass
class Launcher:
    config: DictConfig
    context: HydraContext
    begun: Callable[[], list[RunResult]]  # the sweep's jobs that have a record
    launched: int = 0

    def launch(self, jobs: Sequence[Lines], task: JobFunction) -> list[RunResult]:
        """As Hydra's basic sweeper would, but go on if a worker is killed."""
        launcher = Plugins.instance().instantiate_launcher(self.context, task, self.config)
        earlier = {result.folder for result in self.begun()}
        done, size = 0, self.config.hydra.sweeper.max_batch_size or len(jobs)
        while done < len(jobs):
            try:
                batch = [list(job) for job in jobs[done : done + size]]
                for returned in launcher.launch(batch, self.launched + done):
                    _ = returned.return_value  # raises what the launcher caught
                done += size
            except TerminatedWorkerError:
                recorded = {tuple(result.overrides) for result in self.begun()}
                if not (passed := len(list(takewhile(recorded.__contains__, jobs[done:])))):
                    raise UserError(
                        "A worker was killed as it began. Memory may have run out."
                    ) from None
                say("A worker was killed, and the jobs under way with it. The rest go on.", "red")
                done += passed
        self.launched += len(jobs)
        return [result for result in self.begun() if result.folder not in earlier]


@contextmanager
def launcher_for(
    plan: Plan, lines: list[str], begun: Callable[[], list[RunResult]]
) -> Iterator[Launcher]:
    config = plan.hydra.compose_config(plan.config_name, lines, RunMode.MULTIRUN, True)
    context = HydraContext(plan.hydra.config_loader, Callbacks(config))
    context.callbacks.on_multirun_start(config=config, config_name=plan.config_name)
    OmegaConf.save(config, Path(config.hydra.sweep.dir, "multirun.yaml"))
    SWEEP.ledger(Path(config.hydra.sweep.dir)).note_existing("multirun.yaml")
    yield Launcher(config, context, begun)
    context.callbacks.on_multirun_end(config=config, config_name=plan.config_name)
