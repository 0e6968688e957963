"""Runs a sweep through Hydra's launchers: our own grid, or the search of another sweeper."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import joblib
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig

from textsweep.config.as_typed import quoted
from textsweep.config.clusters import (
    launcher_defaults,
    sharing_visible_gpus,
    tolerating_killed_jobs,
)
from textsweep.config.composer import Composer, overrides_of_this_job
from textsweep.config.dry_run import show_calls
from textsweep.config.grid import Grid, Overrides, applicable, plan_grid
from textsweep.config.launching import launcher_for, setting_up_job, threads_for
from textsweep.config.overrides import key_of, parse
from textsweep.config.plan import Plan
from textsweep.config.target_plans import refuse_answering_models
from textsweep.plugin.registry import Registry
from textsweep.records.job import Budget, Job
from textsweep.records.layout import SWEEP, SWEEP_CONFIGS, job_results
from textsweep.records.result import RunResult
from textsweep.run_config import PLUGIN_KEY, RunConfig
from textsweep.settings import Settings
from textsweep.system.errors import UserError
from textsweep.system.terminal import close_logs_in, say

if TYPE_CHECKING:
    from textsweep.config.searching import SearchLauncher
    from textsweep.sweeps.concluding import ShowLeaderboard
    from textsweep.sweeps.search.encoder_pass import EncoderPass
    from textsweep.sweeps.search.state import SearchState
    from textsweep.system.worker import Worker

_MAX_TRIALS_PER_ROUND = 4  # limited, since a round learns only from earlier rounds


def launch_sweep(
    plan: Plan,
    started: float,
    show: "ShowLeaderboard",
    *,
    own_logging: bool,
    seconds: float | None = None,
    encoder_pass: "EncoderPass | None" = None,
) -> "SearchState | None":
    """Plan the jobs of a sweep, and run them with Hydra's launcher as the executor.

    Args:
        plan: The checked overrides.
        started: When the command began, as `time.time()`. The budget counts from then.
        show: Called at the end with the leaderboard, its folder and the command for MLflow's UI.
        own_logging: Let Hydra set up logging. If false, the caller's logging stays as it is.
        seconds: For one of several targets, its share of the budget.
        encoder_pass: For one of several targets, what the others' searches have embedded.

    Returns:
        The state in which any searches have ended, or None after a dry run.
    """
    hydra, loader = plan.config.hydra, plan.loader
    job_overrides = [line for line in plan.overrides if not key_of(line).startswith("hydra")]
    sweeper_params = [
        f"{key}={value}"
        for key, value in (hydra.sweeper.get("params") or {}).items()
        if key not in loader.values
    ]
    sweep_overrides = list(
        {key_of(line): line for line in [*sweeper_params, *job_overrides]}.values()
    )
    sweeper = hydra.runtime.choices["hydra/sweeper"]
    search_space = _search_space(plan, sweep_overrides) if sweeper == "optuna" else []
    parsed = parse([*sweep_overrides, *search_space], loader)
    swept_keys = [override.key_or_group for override in parsed if override.is_sweep_override()]
    typed_keys = list(map(key_of, job_overrides))
    grid = (
        plan_grid(parsed, typed_keys, plan.compose, plan.registry) if sweeper == "basic" else None
    )
    skipped, is_search = grid.skipped if grid else [], plan.config.plan.enabled
    if grid and is_search and not {"candidate", "model"} & set(typed_keys):
        _add_auto_models(grid, plan, sweep_overrides)
    if grid and not is_search:
        say(f"Jobs in the sweep: {len(grid.jobs):,}.")
    for reason in skipped:
        say(f"Left out of the sweep. {reason}", "yellow")
    if grid is None:
        _read_swept_configs(plan, parsed)
    plugin_choices = grid.jobs if grid else _plugin_choices(plan, parsed, typed_keys)

    from textsweep.config.searching import group_into_searches
    from textsweep.sweeps.driver import Sweep, run_sweep

    name = " ".join(
        _overrides_with_keys(job_overrides, [*swept_keys, "experiment", "sweep"])
        or loader.overrides_to_repeat(job_overrides)
    )
    # Resolve the folder only once, since ${now:} can change each time that a config is composed.
    sweep_folder = Path(os.path.abspath(hydra.sweep.dir))  # noqa: PTH100 - it folds ".."
    overrides = loader.overrides_to_repeat([*plan.overrides, *search_space])
    job = Job(sweep_folder, list(overrides), plan.tracking, plan.flags, plan.force, plan.tables)
    executor = _Executor(plan, grid, plugin_choices, swept_keys, own_logging)
    is_queued = hydra.runtime.choices["hydra/launcher"] == "submitit_slurm"
    budget = Budget(seconds or plan.config.budget or math.inf, started, is_queued=is_queued)
    sweep = Sweep(
        job=replace(job, name=name, budget=budget),
        registry=plan.registry,
        typed=[*typed_keys, *loader.values],
        swept=swept_keys,
        skipped=skipped,
        searches=group_into_searches(grid, swept_keys, plan) if grid and is_search else None,
        resume=bool(plan.config.resume),
        ensemble=bool(plan.config.ensemble),
        shared_data=executor.shared_data(),
        encoder_pass=encoder_pass,
    )
    distinct_jobs = plugin_choices[:1] if is_search else plugin_choices
    if encoder_pass:
        refuse_answering_models(plan, distinct_jobs)
    if plan.is_dry_run:
        show_calls(plan, distinct_jobs)
        return None
    return run_sweep(sweep, executor, show)


@dataclass(frozen=True)
class _Executor:
    """Implements a sweep's `Executor` with Hydra.

    Attributes:
        plan: The checked overrides.
        planned_grid: The jobs, or None if another sweeper, such as Optuna's, chooses them.
        plugin_choices: The overrides of a job for each combination of plugins that may run.
        swept: The keys whose values vary between jobs.
        own_logging: Whether Hydra sets up logging.
    """

    plan: Plan
    planned_grid: Grid | None
    plugin_choices: Sequence[Overrides]
    swept: Sequence[str]
    own_logging: bool

    @property
    def _launcher(self) -> str:
        return str(self.plan.config.hydra.runtime.choices["hydra/launcher"])

    @property
    def runs_here(self) -> bool:
        return self._launcher in ("basic", "joblib")

    def shared_data(self) -> Settings | None:
        """Return a job's settings, if all jobs run on this machine with the same data and split."""
        if (grid := self.planned_grid) and len(grid.datasets) == 1 and self.runs_here:
            with suppress(UserError):  # the job will report this, and fail on its own
                return self.plan.settings(grid.jobs[0])
        return None

    def _can_use_gpu(self) -> bool:
        """Return whether any job has a plugin that can use a GPU."""
        for job in self.plugin_choices:
            with suppress(UserError):  # the job will report this, and fail on its own
                config = self.plan.run_config(job).with_values({"device": "cpu"})
                learners = config.settings(self.plan.registry).learners
                plugins = (part for plugin in learners for part in (plugin, *plugin.parts))
                if any("gpu" in plugin.registration.provides for plugin in plugins):
                    return True
        return False

    def config_of(self, run: RunResult) -> RunConfig:
        # A sweeper such as Optuna's describes its jobs to us only by their overrides.
        return self.plan.run_config(run.overrides)

    def run_all(self, base: Job) -> None:
        hydra, grid = self.plan.config.hydra, self.planned_grid
        threads = threads_for(hydra, len(grid.jobs) if grid else None)
        task = partial(_sweep_job, self.plan.composer, base, self.swept, threads)
        with self._launching(base) as overrides:
            try:
                if grid:
                    with launcher_for(self.plan, overrides) as launcher:
                        launcher.launch_all(
                            grid.jobs, task, partial(job_results, base.folder, base.parent_id)
                        )
                    return
                if hydra.runtime.choices["hydra/sweeper"] == "optuna":
                    overrides.append("hydra.sweeper.direction=maximize")
                self.plan.loader.job_filter = partial(_applicable_to_job, self.plan.composer)
                self.plan.hydra.multirun(self.plan.config_name, task, overrides)
            finally:
                self.plan.loader.job_filter = None
                close_logs_in(base.folder)  # the last job's log is still open
                if not grid:
                    SWEEP.ledger(base.folder).note_existing(*SWEEP_CONFIGS)

    @contextmanager
    def launcher(self, base: Job, worker: "Worker") -> Iterator["SearchLauncher"]:
        from textsweep.config.searching import SearchLauncher

        width = 1 if self._launcher == "basic" else _MAX_TRIALS_PER_ROUND
        if self._launcher == "joblib":
            width = min(width, joblib.effective_n_jobs(self.plan.config.hydra.launcher.n_jobs))
        width = self.plan.config.hydra.sweeper.max_batch_size or width if width > 1 else 1
        with (
            self._launching(base, is_search=True) as overrides,
            launcher_for(self.plan, overrides) as launcher,
        ):
            yield SearchLauncher(
                self.plan, launcher, worker if self._launcher == "basic" else None, width
            )

    @contextmanager
    def _launching(self, base: Job, is_search: bool = False) -> Iterator[list[str]]:
        """Yield the overrides for Hydra, and afterwards close the records of any killed jobs."""
        from textsweep.sweeps.jobs import close_killed_jobs

        overrides = [*base.overrides, f"hydra.sweep.dir={quoted(str(base.folder))}"]
        overrides += ["hydra.mode=MULTIRUN"]
        if not self.runs_here:
            overrides += launcher_defaults(self.plan, overrides, self._can_use_gpu())
        if not self.own_logging:
            overrides += ["hydra/hydra_logging=none", "hydra/job_logging=callers"]
        try:
            with (
                tolerating_killed_jobs(self._launcher) as killed_ids,
                sharing_visible_gpus(self.plan.config.hydra),
            ):
                yield overrides
        except HydraException as error:
            raise UserError(str(error)) from error
        close_killed_jobs(base, killed_ids, all_have_records=is_search)


def _plugin_choices(
    plan: Plan, parsed: Sequence[Override], typed_keys: Sequence[str]
) -> list[Overrides]:
    """Return a job for each combination of plugins that a sweeper such as Optuna's may choose.

    Every other swept key has one of its values.

    Raises:
        UserError: If no plugin has one of `typed_keys`, or if no combination can run.
    """
    lines = []
    for override in parsed:
        key, line = override.get_key_element(), str(override.input_line)
        if override.is_interval_sweep():
            line = f"{key}={cast(IntervalSweep, override.value()).start}"
        elif override.is_sweep_override() and not plan.loader.get_group_options(key_of(line)):
            line = f"{key}={next(override.sweep_string_iterator())}"
        elif override.is_sweep_override():
            line = f"{key}={','.join(override.sweep_string_iterator())}"
        lines.append(line)
    return plan_grid(parse(lines, plan.loader), typed_keys, plan.compose, plan.registry).jobs


def _applicable_to_job(composer: Composer, overrides: Sequence[str]) -> Overrides:
    """Leave out the options that a job's plugins lack, as a grid does."""
    job_overrides = tuple(line for line in overrides if not key_of(line).startswith("hydra"))
    kept = applicable(job_overrides, composer.compose, Registry(quiet=True))
    return tuple(line for line in overrides if line in kept or line not in job_overrides)


def _read_swept_configs(plan: Plan, parsed: Sequence[Override]) -> None:
    """Read every config file that the sweeper may choose, so that later edits have no effect.

    A grid does not need this, because planning it has already read its files.
    """
    fixed = [str(override.input_line) for override in parsed if not override.is_sweep_override()]
    groups = [line for line in fixed if plan.loader.get_group_options(key_of(line))]
    for override in parsed:
        is_group = plan.loader.get_group_options(override.key_or_group)
        if is_group and override.is_discrete_sweep():
            for choice in override.sweep_string_iterator():
                with suppress(UserError):  # the job will report this, and fail on its own
                    plan.compose([*groups, f"{override.get_key_element()}={choice}"])


def _search_space(plan: Plan, overrides: Sequence[str]) -> list[str]:
    """Return the overrides of the model's default search space, or none if the user sweeps."""
    loader = plan.loader
    if any(override.is_sweep_override() for override in parse(overrides, loader)):
        return []
    model = plan.config.model[PLUGIN_KEY]
    if model not in loader.get_group_options("search"):
        raise UserError(
            f"The model '{model}' has no search space of its own. Give a range to search, as in "
            "'model.x=interval(0,1)'"
        )
    space = loader.with_values({}).load_configuration(f"search/{model}", [], RunMode.RUN).search
    return [line for line in space.overrides if key_of(line) not in map(key_of, overrides)]


def _sweep_job(
    composer: Composer,
    base: Job,
    swept_keys: Sequence[str],
    threads: int | None,
    config: DictConfig,
) -> float:
    """Run one job, perhaps in another process, and return its dev score for the sweeper."""
    with setting_up_job(threads) as folder:
        from textsweep.sweeps.jobs import run_sweep_job

        overrides = overrides_of_this_job()
        job = replace(base, folder=folder, overrides=overrides, shares_gpus=bool(threads))
        job = replace(
            job,
            name=" ".join(_overrides_with_keys(overrides, swept_keys)),
            budget=job.budget.for_a_new_job(),
        )

        def make_settings(registry: Registry) -> Settings:
            return composer.run_config(config, overrides, registry).settings(registry)

        return run_sweep_job(make_settings, job)


def _add_auto_models(grid: Grid, plan: Plan, overrides: Sequence[str]) -> None:
    """Add jobs to the grid for each model that its plugin has registered with `auto`."""
    others = [line for line in overrides if key_of(line) != "candidate"]
    for name in (
        name
        for name, model in plan.registry.of_kind("model").items()
        if model.auto and "paid" not in model.provides
    ):
        parsed = parse(["candidate=plain", f"model={name}", *others], plan.loader)
        try:
            grid.jobs += plan_grid(parsed, (), plan.compose, plan.registry).jobs
        except UserError as error:
            grid.skipped.append(str(error))


def _overrides_with_keys(overrides: Sequence[str], keys: Sequence[str]) -> list[str]:
    return [line for line in overrides if key_of(line) in keys]
