"""The jobs of a grid: each combination that can run, once, with the options that it has."""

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
from textsweep.run_config import PLUGIN_KEY, settle_plugins
from textsweep.system.errors import MisfitError, UserError

Lines = tuple[str, ...]


@dataclass
class Grid:
    jobs: list[Lines] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # each reason once
    datasets: set[str] = field(default_factory=set)  # the jobs' settings for reading and splitting


def plan_grid(
    overrides: Sequence[Override],
    typed: Collection[str],
    compose: Callable[[Lines], DictConfig],
    registry: Registry,
) -> Grid:
    """`typed` are the keys from the command line. One of them that no job has is a mistake."""
    compose = cache(compose)
    (combinations,) = BasicSweeper.split_arguments(list(overrides), None)
    if "candidate" not in typed and not {"model", "embedder"}.isdisjoint(typed):
        combinations = [job for job in combinations if _composes(job, compose)] or combinations
    jobs = [applicable(tuple(lines), compose, registry) for lines in combinations]
    used = {key_of(line) for job in jobs for line in job}
    for key in (key for key in typed if key not in used):
        if key != "embedder":
            raise unknown_key(key, compose(_without_options(jobs[0])))
        jobs = list(map(tuple, combinations))  # no model takes it: that is a misfit to report
    grid, seen = Grid(), set()
    # Of two equal jobs, the one that names its plugins is kept.
    for job in sorted(dict.fromkeys(jobs), key=lambda job: "embedder=auto" in job):
        values = to_values(compose(job), resolve=False)
        try:
            settle_plugins(values, registry)
        except MisfitError as error:
            if str(error) not in grid.skipped:
                grid.skipped.append(str(error))
            continue
        if (
            described := json.dumps(values | {"guess": None}, sort_keys=True, default=str)
        ) not in seen:
            seen.add(described)
            grid.jobs.append(job)
            grid.datasets.add(repr([values["dataset"], values["split"]]))
    if not grid.jobs:
        raise UserError("\n".join(grid.skipped))
    return grid


def applicable(lines: Lines, compose: Callable[[Lines], DictConfig], registry: Registry) -> Lines:
    """In `model=svm,vw_linear model.C=2 embedder=glove`, VW's job leaves out the last two."""
    config = compose(_without_options(lines))
    if not registry.get("model", config.model[PLUGIN_KEY]).needs:
        lines = tuple(line for line in lines if key_of(line) != "embedder")
        config = compose(_without_options(lines))

    def has(key: str) -> bool:
        parent, _, name = key.rpartition(".")
        node = OmegaConf.select(config, parent, default=None)
        return isinstance(node, DictConfig) and name in node.keys()  # noqa: SIM118 - `in` omits ???

    return tuple(line for line in lines if not PLUGIN_OPTION.match(line) or has(key_of(line)))


def _composes(lines: Sequence[str], compose: Callable[[Lines], DictConfig]) -> bool:
    """A candidate may set an option that the user's own choice of plugin lacks."""
    try:
        compose(_without_options(tuple(lines)))
    except UserError:
        return False
    return True


def _without_options(lines: Lines) -> Lines:
    return tuple(line for line in lines if not PLUGIN_OPTION.match(line))
