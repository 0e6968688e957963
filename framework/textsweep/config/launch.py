"""From a command's overrides to one run, or to a sweep."""

import time
from collections.abc import Sequence
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from textsweep.config.convert import to_settings
from textsweep.config.plan import Plan, make_plan
from textsweep.errors import UserError
from textsweep.records.result import Job, RunResult


def launch_command(overrides: Sequence[str], sweep: bool, name: str, folder: str | None) -> None:
    started, plan = time.time(), make_plan(overrides, name, folder)
    if sweep or plan.config.hydra.mode == RunMode.MULTIRUN:
        from textsweep.config.multirun import launch_sweep

        launch_sweep(plan, started)
    else:
        _run(plan, own_logging=True)


def launch_run(overrides: Sequence[str]) -> RunResult:
    """One run from Python, which leaves the caller's logging as it is."""
    flagged = {"-m", "--multirun"} & set(overrides)
    if flagged or (plan := make_plan(overrides)).config.hydra.mode == RunMode.MULTIRUN:
        raise UserError("run makes one run. Call it in a loop, or sweep with `textsweep -m`.")
    return _run(plan, own_logging=False)


def _run(plan: Plan, *, own_logging: bool) -> RunResult:
    def task(config: DictConfig) -> RunResult | Exception:
        try:
            settings, hydra = to_settings(config, plan.registry), HydraConfig.get()

            from textsweep.runs.job import run_job

            folder, overrides = Path(hydra.runtime.output_dir), list(hydra.overrides.task)
            job = Job(folder, overrides, plan.tracking, plan.flags)
            return run_job(settings, job, plan.registry)
        except Exception as error:
            return error  # raised through Hydra, it would gain a line of noise

    outcome = plan.hydra.run(plan.config_name, task, plan.overrides, own_logging).return_value
    if isinstance(outcome, Exception):
        raise outcome
    result: RunResult = outcome
    return result
