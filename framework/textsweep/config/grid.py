"""Expands a sweep into its distinct, runnable jobs, each with only the options that apply."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from textsweep.config.loader import PLUGIN_OPTION
from textsweep.config.overrides import key_of
from textsweep.config.values import to_values, unknown_key
from textsweep.plugin.registry import Registry
from textsweep.run_config import PLUGIN_KEY, check_and_prune_plugins
from textsweep.system.errors import MisfitError, UserError

Overrides = tuple[str, ...]  # the overrides of one job


@dataclass
class Grid:
    """The jobs of a grid sweep.

    Attributes:
        jobs: The overrides of each job.
        skipped: The reasons why combinations were left out, each listed once.
        datasets: The jobs' distinct settings for reading and splitting the data, as strings.
    """

    jobs: list[Overrides] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    datasets: set[str] = field(default_factory=set)


def plan_grid(
    overrides: Sequence[Override],
    typed_keys: Collection[str],
    compose: Callable[[Overrides], DictConfig],
    registry: Registry,
) -> Grid:
    """Expand overrides into jobs, leaving out duplicates and plugins that do not fit together.

    Args:
        overrides: The parsed overrides, some of which may be sweeps.
        typed_keys: The keys that the user gave on the command line.
        compose: Composes the config of one job from its overrides.
        registry: The installed plugins.

    Raises:
        UserError: If no job has one of `typed_keys`, or if no combination can run.
    """
    compose = cache(compose)
    (combinations,) = BasicSweeper.split_arguments(list(overrides), None)
    if "candidate" not in typed_keys and not {"model", "embedder"}.isdisjoint(typed_keys):
        combinations = [job for job in combinations if _composes(job, compose)] or combinations
    jobs = [applicable(tuple(lines), compose, registry) for lines in combinations]
    used_keys = {key_of(line) for job in jobs for line in job}
    for key in (key for key in typed_keys if key not in used_keys):
        if key != "embedder":
            raise unknown_key(key, compose(_without_plugin_options(jobs[0])))
        jobs = list(map(tuple, combinations))  # no model takes an embedder; report that below
    grid, seen = Grid(), set()
    # Of two jobs with the same config, keep the one that names its embedder.
    for job in sorted(dict.fromkeys(jobs), key=lambda job: "embedder=auto" in job):
        values = to_values(compose(job), resolve=False)
        try:
            check_and_prune_plugins(values, registry)
        except MisfitError as error:
            if str(error) not in grid.skipped:
                grid.skipped.append(str(error))
            continue
        if (
            config_json := json.dumps(values | {"guess": None}, sort_keys=True, default=str)
        ) not in seen:
            seen.add(config_json)
            grid.jobs.append(job)
            grid.datasets.add(repr([values["dataset"], values["split"]]))
    if not grid.jobs:
        raise UserError("\n".join(grid.skipped))
    return grid


def applicable(
    lines: Overrides, compose: Callable[[Overrides], DictConfig], registry: Registry
) -> Overrides:
    """Return a job's overrides without those that do not apply to its plugins.

    For example, in `model=svm,vw_linear model.C=2 embedder=glove`, the job of `vw_linear` leaves
    out the last two overrides, because that model has no `C` and takes no embedder.
    """
    config = compose(_without_plugin_options(lines))
    if not registry.get("model", config.model[PLUGIN_KEY]).needs:
        lines = tuple(line for line in lines if key_of(line) != "embedder")
        config = compose(_without_plugin_options(lines))

    def has_option(key: str) -> bool:
        parent, _, name = key.rpartition(".")
        node = OmegaConf.select(config, parent, default=None)
        return isinstance(node, DictConfig) and name in node.keys()  # noqa: SIM118 - `in` omits ???

    return tuple(
        line for line in lines if not PLUGIN_OPTION.match(line) or has_option(key_of(line))
    )


def _composes(lines: Sequence[str], compose: Callable[[Overrides], DictConfig]) -> bool:
    """Return whether a job's config files compose.

    They may not, since a candidate can set an option that the user's choice of plugin lacks.
    """
    try:
        compose(_without_plugin_options(tuple(lines)))
    except UserError:
        return False
    return True


def _without_plugin_options(lines: Overrides) -> Overrides:
    return tuple(line for line in lines if not PLUGIN_OPTION.match(line))
