"""Has Hydra run one job or a sweep of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hydra._internal.hydra import Hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig

from textsweep.config.convert import checked, plain, to_settings
from textsweep.config.loader import Loader
from textsweep.config.overrides import check_choices, parse, quoted
from textsweep.config.schemas import store_schemas
from textsweep.config.settings import TrackingOptions
from textsweep.errors import UserError
from textsweep.pipeline.result import Job, RunResult
from textsweep.plugin.registry import Registry
from textsweep.redaction import redact
from textsweep.terminal import say

APP = "textsweep"


@dataclass(frozen=True)
class _Plan:
    hydra: Hydra
    config_name: str
    overrides: list[str]  # without secrets: Hydra writes them to disk and to its log
    swept: list[str]  # the keys that vary
    config: DictConfig
    tracking: TrackingOptions
    registry: Registry


def launch_command(overrides: Sequence[str], sweep: bool, name: str, folder: str | None) -> None:
    plan = _plan(overrides, name, folder)
    if sweep or plan.config.hydra.mode == RunMode.MULTIRUN:
        _sweep(plan)
    else:
        _run(plan, own_logging=True)


def launch_run(overrides: Sequence[str]) -> RunResult:
    """One run from Python, which leaves the caller's logging as it is."""
    if {"-m", "--multirun"} & set(overrides):
        raise UserError("run makes one run. Call it in a loop, or sweep with `textsweep -m`.")
    return _run(_plan(overrides, "config", None), own_logging=False)


def configured_tracking(overrides: Sequence[str]) -> TrackingOptions:
    return _plan(overrides, "config", None).tracking


def _plan(overrides: Sequence[str], name: str, folder: str | None) -> _Plan:
    registry = Registry()
    store_schemas(registry)
    loader = Loader(folder)
    hydra = Hydra(APP, loader)
    parsed = parse(overrides, loader)
    check_choices(parsed, loader)
    lines = [str(override.input_line) for override in parsed]
    config = loader.load_configuration(name, lines, RunMode.MULTIRUN)
    params = config.hydra.sweeper.get("params") or {}
    swept = _swept([*parse([f"{key}={value}" for key, value in params.items()], loader), *parsed])
    loader.allow_mixed_options(swept, registry)
    tracking = checked(TrackingOptions, plain(config.tracking), "tracking.")
    if tracking.uri and redact(tracking.uri) != tracking.uri:
        lines = [line for line in lines if not line.lstrip("+").startswith("tracking.uri=")]
        lines.append(f"tracking.uri={quoted(redact(tracking.uri))}")
    return _Plan(hydra, name, lines, [o.key_or_group for o in swept], config, tracking, registry)


def _swept(overrides: Sequence[Override]) -> list[Override]:
    last = {override.key_or_group: override for override in overrides}
    swept = [override for override in last.values() if override.is_sweep_override()]
    if any(override.key_or_group.startswith("tracking.") for override in swept):
        raise UserError("A sweep has one MLflow store and experiment. Give tracking one value.")
    return swept


def _run(plan: _Plan, *, own_logging: bool) -> RunResult:
    def task(config: DictConfig) -> RunResult | Exception:
        try:
            settings = to_settings(config, plan.registry)

            from textsweep.pipeline.job import run_job

            return run_job(settings, _current_job(plan.tracking, None, ()), plan.registry)
        except Exception as error:
            return error  # raised through Hydra, it would gain a line of noise

    outcome = plan.hydra.run(plan.config_name, task, plan.overrides, own_logging).return_value
    if isinstance(outcome, Exception):
        raise outcome
    result: RunResult = outcome
    return result


def _sweep(plan: _Plan) -> None:
    from textsweep.pipeline.sweep import sweeping

    folder = Path(plan.config.hydra.sweep.dir).absolute()
    # ${now:} differs from one composition to the next.
    overrides = [*plan.overrides, f"hydra.sweep.dir={quoted(str(folder))}", "hydra.mode=MULTIRUN"]
    shown = [line for line in plan.overrides if not line.lstrip("+~").startswith("hydra")]
    name = " ".join(_varying(shown, plan.swept) or shown)
    with sweeping(folder, name, shown, plan.swept, plan.tracking) as parent_id:
        task = partial(_sweep_job, plan.tracking, parent_id, plan.swept)
        try:
            plan.hydra.multirun(plan.config_name, task, overrides)
        except HydraException as error:
            raise UserError(str(error)) from error


def _sweep_job(
    tracking: TrackingOptions, parent_id: str, swept: Sequence[str], config: DictConfig
) -> float:
    """One job of a sweep, perhaps in another process. Returns the dev score for the sweeper."""
    from textsweep.pipeline.sweep import run_sweep_job

    job = _current_job(tracking, parent_id, swept)
    say(f"\nJob {HydraConfig.get().job.num}: {job.name}", "bold")
    registry = Registry(quiet=True)
    return run_sweep_job(partial(to_settings, config, registry), job, registry)


def _current_job(tracking: TrackingOptions, parent_id: str | None, swept: Sequence[str]) -> Job:
    hydra = HydraConfig.get()
    overrides = list(hydra.overrides.task)
    name = " ".join(_varying(overrides, swept))
    return Job(Path(hydra.runtime.output_dir), overrides, tracking, name, parent_id)


def _varying(overrides: Sequence[str], swept: Sequence[str]) -> list[str]:
    return [line for line in overrides if line.partition("=")[0].lstrip("+") in swept]
