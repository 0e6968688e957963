"""Hydra's launchers as a sweep's executor: for a grid of ours, or another sweeper's search."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import joblib
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig

from textsweep.config.as_typed import quoted
from textsweep.config.clusters import login_for_ray, past_killed_jobs
from textsweep.config.convert import to_settings
from textsweep.config.grid import Grid, Lines, plan_grid
from textsweep.config.grid_jobs import GridJobs
from textsweep.config.launching import launcher_for
from textsweep.config.overrides import key_of, parse
from textsweep.config.plan import Plan
from textsweep.config.schemas import PLUGIN_KEY
from textsweep.plugin.registry import Registry
from textsweep.records.layout import HYDRA_CONFIGS, LOG, RUN, SWEEP, SWEEP_CONFIGS, jobs_of
from textsweep.records.result import Budget, Job, RunResult
from textsweep.runs.resources import limit_threads, thread_count
from textsweep.settings import Settings
from textsweep.system.errors import UserError
from textsweep.system.terminal import close_logs_in, logging_to, say

if TYPE_CHECKING:
    from textsweep.sweeps.sweep import Show


def launch_sweep(plan: Plan, started: float, show: "Show", *, own_logging: bool) -> None:
    """Without `own_logging`, the caller's logging stays as it is."""
    hydra, loader = plan.config.hydra, plan.hydra.config_loader
    shown = [line for line in plan.overrides if not key_of(line).startswith("hydra")]
    params = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
    given = list({key_of(line): line for line in [*params, *shown]}.values())
    sweeper = hydra.runtime.choices["hydra/sweeper"]
    added = _search_space(plan, given) if sweeper == "optuna" else []
    parsed = parse([*given, *added], loader)
    swept = [override.key_or_group for override in parsed if override.is_sweep_override()]
    typed = list(map(key_of, shown))
    grid = plan_grid(parsed, typed, plan.compose, plan.registry) if sweeper == "basic" else None
    skipped = grid.skipped if grid else []
    if grid and not plan.config.plan.enabled:
        say(f"Jobs in the sweep: {len(grid.jobs):,}.")
    for reason in skipped:
        say(f"Left out of the sweep. {reason}", "yellow")
    if grid is None:
        _read_swept_configs(plan, parsed)

    from textsweep.sweeps.driver import Sweep, run_sweep

    name = " ".join(_varying(shown, [*swept, "experiment", "sweep"]) or shown)
    # Resolved once, since ${now:} differs by composition.
    home = Path(os.path.abspath(hydra.sweep.dir))  # noqa: PTH100 - it folds ".."
    job = Job(home, [*plan.overrides, *added], plan.tracking, plan.flags, plan.force, plan.tables)
    executor = _Executor(plan, grid, swept, typed, own_logging)
    is_queued = hydra.runtime.choices["hydra/launcher"] == "submitit_slurm"
    budget = Budget(plan.config.budget or math.inf, started, is_queued=is_queued)
    sweep = Sweep(
        job=replace(job, name=name, budget=budget),
        registry=plan.registry,
        settings_of=plan.settings,
        swept=swept,
        skipped=skipped,
        is_grid=grid is not None,
        # A plan times this machine, which says nothing of a cluster's.
        is_planned=plan.config.plan.enabled and executor.runs_here,
        resume=bool(plan.config.resume),
        jobs_for_an_ensemble=(0 if "ensemble" in typed else 2) if plan.config.ensemble else None,
        shared_data=executor.shared_data(),
    )
    run_sweep(sweep, executor, show)


@dataclass(frozen=True)
class _Executor:
    plan: Plan
    planned_grid: Grid | None
    swept: Sequence[str]
    typed: Sequence[str]
    own_logging: bool

    @property
    def _launcher(self) -> str:
        return str(self.plan.config.hydra.runtime.choices["hydra/launcher"])

    @property
    def runs_here(self) -> bool:
        return self._launcher in ("basic", "joblib")

    def shared_data(self) -> Settings | None:
        if (grid := self.planned_grid) and len(grid.datasets) == 1 and self.runs_here:
            with suppress(UserError):  # that job will fail alone
                return self.plan.settings(grid.jobs[0])
        return None

    @contextmanager
    def grid(self, base: Job) -> Iterator[GridJobs]:
        assert self.planned_grid
        begun = partial(jobs_of, base.folder, base.parent_id)
        with self._launching(base) as lines, launcher_for(self.plan, lines, begun) as launcher:

            def launch(jobs: Sequence[Lines], label: str, may_overrun: bool) -> list[RunResult]:
                job = replace(base, name=f"({label})" if label else "", may_overrun=may_overrun)
                threads = _threads(self.plan.config.hydra, len(jobs))
                try:
                    return launcher.launch(jobs, partial(_sweep_job, job, self.swept, threads))
                finally:
                    close_logs_in(base.folder)  # the last job's

            yield GridJobs(self.plan, self.planned_grid, self.typed, launch)

    def search(self, base: Job) -> None:
        task = partial(_sweep_job, base, self.swept, _threads(self.plan.config.hydra, None))
        with self._launching(base) as lines:
            if self.plan.config.hydra.runtime.choices["hydra/sweeper"] == "optuna":
                lines.append("hydra.sweeper.direction=maximize")
            try:
                self.plan.hydra.multirun(self.plan.config_name, task, lines)
            finally:
                SWEEP.ledger(base.folder).note_existing(*SWEEP_CONFIGS)

    @contextmanager
    def _launching(self, base: Job) -> Iterator[list[str]]:
        """Yields the overrides for Hydra."""
        from textsweep.sweeps.jobs import close_killed_jobs

        lines = [*base.overrides, f"hydra.sweep.dir={quoted(str(base.folder))}"]
        lines += ["hydra.mode=MULTIRUN", *(login_for_ray() if self._launcher == "ray" else ())]
        if not self.own_logging:
            lines += ["hydra/hydra_logging=none", "hydra/job_logging=callers"]
        try:
            with past_killed_jobs(self._launcher) as killed:
                yield lines
        except HydraException as error:
            raise UserError(str(error)) from error
        close_killed_jobs(base, killed)


def _read_swept_configs(plan: Plan, parsed: Sequence[Override]) -> None:
    """Read each file that a search may choose, before anyone can edit it. A grid has done so."""
    fixed = [str(override.input_line) for override in parsed if not override.is_sweep_override()]
    groups = [line for line in fixed if plan.hydra.config_loader.get_group_options(key_of(line))]
    for override in parsed:
        is_group = plan.hydra.config_loader.get_group_options(override.key_or_group)
        if is_group and override.is_discrete_sweep():
            for choice in override.sweep_string_iterator():
                with suppress(UserError):  # that job will fail alone
                    plan.compose([*groups, f"{override.get_key_element()}={choice}"])


def _search_space(plan: Plan, given: Sequence[str]) -> list[str]:
    """The model's default search space, unless the user sweeps something."""
    loader = plan.hydra.config_loader
    if any(override.is_sweep_override() for override in parse(given, loader)):
        return []
    model = plan.config.model[PLUGIN_KEY]
    if model not in loader.get_group_options("search"):
        raise UserError(
            f"The model '{model}' has no search space. Name one, as in 'model.x=interval(0,1)'"
        )
    space = loader.load_configuration(f"search/{model}", [], RunMode.RUN).search
    return [line for line in space.overrides if key_of(line) not in map(key_of, given)]


def _threads(hydra: DictConfig, jobs: int | None) -> int | None:
    """Threads for each job if several run at once on this machine; otherwise None."""
    launcher = hydra.runtime.choices["hydra/launcher"]
    if launcher not in ("joblib", "submitit_local"):
        return None
    workers = jobs or hydra.sweeper.get("n_jobs", thread_count())
    if launcher == "joblib":
        workers = min(workers, joblib.effective_n_jobs(hydra.launcher.n_jobs))
    return max(1, thread_count() // int(workers))


def _sweep_job(base: Job, swept: Sequence[str], threads: int | None, config: DictConfig) -> float:
    """One job of a sweep, perhaps in another process. Returns the dev score for the sweeper."""
    hydra = HydraConfig.get()
    RUN.ledger(Path(hydra.runtime.output_dir)).note_existing(*HYDRA_CONFIGS)
    if threads:
        limit_threads(threads)
    from textsweep.sweeps.jobs import run_sweep_job

    overrides = list(hydra.overrides.task)
    name = " ".join([*_varying(overrides, swept), base.name]).strip()
    job = replace(base, folder=Path(hydra.runtime.output_dir), overrides=overrides, name=name)
    job = replace(job, budget=job.budget.for_a_new_job())
    registry = _registry_for(base.parent_id)
    settings = partial(to_settings, config, registry, job.tracking.start_folder)
    is_callers = hydra.runtime.choices["hydra/job_logging"] == "callers"
    with logging_to(job.folder / LOG) if is_callers else nullcontext():
        return run_sweep_job(settings, job, registry, share_gpus=bool(threads))


@lru_cache(maxsize=1)
def _registry_for(sweep_id: str | None) -> Registry:
    """A process looks for plugins once in each sweep."""
    return Registry(quiet=True)


def _varying(overrides: Sequence[str], swept: Sequence[str]) -> list[str]:
    return [line for line in overrides if key_of(line) in swept]
