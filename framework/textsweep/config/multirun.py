"""Runs a sweep on Hydra's launchers: a grid that we plan, or another sweeper's search."""

import math
import os
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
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
from textsweep.config.clusters import login_for_ray, past_killed_jobs, shareable
from textsweep.config.convert import to_settings
from textsweep.config.grid import Grid, Lines, plan_grid
from textsweep.config.launching import launcher_for
from textsweep.config.overrides import key_of, parse
from textsweep.config.plan import Plan
from textsweep.config.schemas import PLUGIN_KEY
from textsweep.plugin.registry import Registry
from textsweep.records.layout import HYDRA_CONFIGS, LOG, RUN, SWEEP, SWEEP_CONFIGS, jobs_of
from textsweep.records.result import PLAN_TAG, Budget, Job, RunResult
from textsweep.runs.resources import limit_threads, thread_count
from textsweep.settings import Settings
from textsweep.system.errors import UserError
from textsweep.system.terminal import close_logs_in, logging_to, say

if TYPE_CHECKING:
    from textsweep.runs.recording import Recording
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

    from textsweep.sweeps.ensemble import run_ensemble
    from textsweep.sweeps.jobs import close_killed_jobs
    from textsweep.sweeps.sweep import sweep_folder, sweeping

    name = " ".join(_varying(shown, [*swept, "experiment", "sweep"]) or shown)
    # Resolved once, since ${now:} differs by composition.
    home = Path(os.path.abspath(hydra.sweep.dir))  # noqa: PTH100 - it folds ".."
    with sweep_folder(home, force=plan.force, resume=bool(plan.config.resume)) as claim:
        folder, overrides = claim.folder, [*plan.overrides, *added]
        lines = [*overrides, f"hydra.sweep.dir={quoted(str(folder))}", "hydra.mode=MULTIRUN"]
        if not own_logging:
            lines += ["hydra/hydra_logging=none", "hydra/job_logging=callers"]
        if sweeper == "optuna":
            lines.append("hydra.sweeper.direction=maximize")
        sweep = Job(folder, overrides, plan.tracking, [*plan.flags, "-m"], plan.force, name)
        base = replace(shareable(sweep), flags=plan.flags, sweep_folder=folder)
        launcher = hydra.runtime.choices["hydra/launcher"]
        if launcher == "ray":
            lines += login_for_ray()
        if grid:
            _read_shared_data(plan, grid, base)
        with sweeping(sweep, claim, swept, skipped, show) as parent:
            budget = Budget(plan.config.budget or math.inf, started)
            base = replace(base, name="", parent_id=parent.result.run_id, budget=budget)
            try:
                with past_killed_jobs(launcher) as killed:
                    if grid:
                        _launch_grid(plan, lines, grid, base, swept, typed, parent)
                    else:
                        task = partial(_sweep_job, base, swept, _threads(hydra, None))
                        try:
                            plan.hydra.multirun(plan.config_name, task, lines)
                        finally:
                            SWEEP.ledger(folder).note_existing(*SWEEP_CONFIGS)
            except HydraException as error:
                raise UserError(str(error)) from error
            close_killed_jobs(base, killed)
            if plan.config.ensemble and (
                "ensemble" in typed or len(jobs_of(folder, base.parent_id)) > 1
            ):
                to_the_end = replace(_after_the_queue(budget, launcher), share_for_training=1)
                last = replace(base, overrides=overrides, flags=sweep.flags, budget=to_the_end)
                run_ensemble(last, partial(_settings_of, plan), plan.registry)


def _settings_of(plan: Plan, overrides: Sequence[str]) -> Settings:
    return to_settings(plan.compose(overrides), plan.registry, plan.tracking.start_folder)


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


def _read_shared_data(plan: Plan, grid: Grid, job: Job) -> None:
    """Only where the jobs share one dataset, and run on this machine."""
    from textsweep.runs.job import read_ahead

    if len(grid.datasets) > 1 or not _runs_here(plan):
        return
    try:
        first = _settings_of(plan, grid.jobs[0])
    except UserError:  # that job will fail alone
        return
    read_ahead(first, job, plan.registry)


def _launch_grid(
    plan: Plan,
    lines: list[str],
    grid: Grid,
    base: Job,
    swept: Sequence[str],
    typed: Sequence[str],
    parent: "Recording",
) -> None:
    """All at once; or under a plan, a few jobs at a time."""
    with launcher_for(plan, lines, partial(jobs_of, base.folder, base.parent_id)) as launcher:

        def launch(jobs: Sequence[Lines], label: str, may_overrun: bool) -> list[RunResult]:
            job = replace(base, name=f"({label})" if label else "", may_overrun=may_overrun)
            threads = _threads(plan.config.hydra, len(jobs))
            try:
                return launcher.launch(jobs, partial(_sweep_job, job, swept, threads))
            finally:
                close_logs_in(base.folder)  # the last job's

        # A plan times this machine, which says nothing of a cluster's.
        if not (plan.config.plan.enabled and _runs_here(plan)):
            launch(grid.jobs, "", may_overrun=True)
            return

        from textsweep.config.planned import GridJobs, run_planned
        from textsweep.sweeps.planning.ledger import Ledger

        ledger = Ledger(base.budget)
        try:
            run_planned(GridJobs(plan, grid, typed, launch), base, ledger)
        finally:
            parent.update({PLAN_TAG: "\n".join(ledger.choices)})


def _runs_here(plan: Plan) -> bool:
    return plan.config.hydra.runtime.choices["hydra/launcher"] in ("basic", "joblib")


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
    job = replace(job, budget=_after_the_queue(job.budget, hydra.runtime.choices["hydra/launcher"]))
    registry = _registry_for(base.parent_id)
    settings = partial(to_settings, config, registry, job.tracking.start_folder)
    is_callers = hydra.runtime.choices["hydra/job_logging"] == "callers"
    with logging_to(job.folder / LOG) if is_callers else nullcontext():
        return run_sweep_job(settings, job, registry, share_gpus=bool(threads))


@lru_cache(maxsize=1)
def _registry_for(sweep_id: str | None) -> Registry:
    """A process looks for plugins once in each sweep."""
    return Registry(quiet=True)


def _after_the_queue(budget: Budget, launcher: str) -> Budget:
    """Under Slurm a job may wait for hours, so each has the whole budget from its own start."""
    return replace(budget, started=time.time()) if launcher == "submitit_slurm" else budget


def _varying(overrides: Sequence[str], swept: Sequence[str]) -> list[str]:
    return [line for line in overrides if key_of(line) in swept]
