"""Hydra's config loader, with clear errors."""

import copy
import pickle
import re
from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, Self

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from textsweep.config.as_typed import as_overrides
from textsweep.config.overrides import key_of
from textsweep.config.schemas import make_schemas
from textsweep.config.sources import Repository
from textsweep.config.values import GROUPS, OPTIONAL_GROUPS, set_values, unknown_key
from textsweep.plugin.registration import KINDS
from textsweep.plugin.registry import Registry
from textsweep.system.errors import UserError
from textsweep.system.redaction import redact
from textsweep.system.terminal import say

CONFIG_PATH = "pkg://textsweep_conf"
VERSION_BASE = "1.3"
PLUGIN_OPTION = re.compile(rf"({'|'.join(KINDS)})\.")


class Loader(ConfigLoaderImpl):
    """A config loader that is independent of `GlobalHydra`.

    That independence lets `textsweep.run` work inside a user's own Hydra app.

    Attributes:
        values: Python values under flat keys, which are set in every config that is composed.
        job_filter: Given a sweep job's overrides, returns those that apply to it.
    """

    def __init__(self, config_dir: str | None, schemas: ConfigStore) -> None:
        if not GlobalHydra.instance().is_initialized():
            version.setbase(VERSION_BASE)
        setup_globals()
        search_path = create_config_search_path(CONFIG_PATH)
        if config_dir is not None:
            folder = Path(config_dir).expanduser().absolute()
            if not folder.is_dir():
                raise UserError(f"There is no folder {folder}. Check --config-dir.")
            _warn_of_shadowed_files(folder)
            search_path.prepend("command-line", f"file://{folder}", SearchPathQuery("schema"))
        super().__init__(search_path)
        self.repository = Repository(search_path, schemas)
        self._merged: dict[str, bytes] = {}
        self.values: Mapping[str, Any] = {}
        self.job_filter: Callable[[Sequence[str]], Sequence[str]] | None = None

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """Return a loader that sets these Python values in every config that it composes.

        A launcher sends its loader to each worker, so the values reach every job of a sweep.
        """
        loader = copy.copy(self)
        loader.values = values
        return loader

    def overrides_to_repeat(self, overrides: Sequence[str]) -> tuple[str, ...]:
        """Return what a user would type to repeat a job: its overrides, and the Python values."""
        return (*self.without_values(overrides), *as_overrides(self.values))

    def without_values(self, overrides: Sequence[str]) -> list[str]:
        """Leave out the overrides that `overrides_to_repeat` added, so that none is parsed."""
        value_overrides = as_overrides(self.values)
        return [line for line in overrides if line not in value_overrides]

    def strip_redundant_plus(self, config_name: str, overrides: Sequence[str]) -> list[str]:
        """Read `+experiment=NAME` as `experiment=NAME`.

        Most Hydra apps need the plus. Hydra refuses it for a group that is in the defaults list.
        """
        with_plus = [
            line for line in overrides if line[:1] == "+" and key_of(line) in OPTIONAL_GROUPS
        ]
        if not with_plus:
            return list(overrides)
        try:
            defaults_list = self.compute_defaults_list(config_name, [], RunMode.MULTIRUN)
        except HydraException:  # composing will report the error
            return list(overrides)
        return [
            line.lstrip("+")
            if line in with_plus and key_of(line) in defaults_list.overrides.known_choices
            else line
            for line in overrides
        ]

    def _compose_config_from_defaults_list(self, defaults: list[Any], repo: Any) -> DictConfig:
        """Merge each defaults list only once. Unpickling is the fastest way to copy the result."""
        key = repr([defaults, [source.path for source in repo.get_sources()]])
        if key not in self._merged:
            merged = super()._compose_config_from_defaults_list(defaults, repo)
            try:
                self._merged[key] = pickle.dumps(merged)
            except (pickle.PicklingError, AttributeError):  # as for a locally defined class
                return merged
        config: DictConfig = pickle.loads(self._merged[key])
        return config

    def load_sweep_config(
        self, master_config: DictConfig, sweep_overrides: list[str]
    ) -> DictConfig:
        """Compose the config of a sweep's job, from the overrides that `job_filter` keeps."""
        if self.job_filter:
            sweep_overrides = list(self.job_filter(sweep_overrides))
        return super().load_sweep_config(master_config, sweep_overrides)

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        from_shell: bool = True,
        validate_sweep_overrides: bool = True,
    ) -> DictConfig:
        """Compose a config as Hydra does, set `values` in it, and raise errors as `UserError`.

        For a sweep's own config, overrides of plugins' options are recorded but not applied.
        """
        overrides = self.without_values(overrides)
        # A sweep's own config holds each swept group's default, which may lack the jobs' options.
        is_sweep = run_mode == RunMode.MULTIRUN
        applied = [line for line in overrides if not (is_sweep and PLUGIN_OPTION.match(line))]
        try:
            config = super().load_configuration(
                config_name, applied, run_mode, from_shell, validate_sweep_overrides
            )
        except HydraException as error:
            raise self._as_user_error(error, config_name, applied) from None
        set_values(config, self.values)
        if is_sweep:
            hydra_overrides: Any = OmegaConf.to_container(
                config.hydra.overrides.hydra, resolve=False
            )
            config.hydra.overrides.task = [
                line for line in overrides if line not in hydra_overrides
            ]
        else:
            config.hydra.overrides.task.extend(as_overrides(self.values))  # for the record
        return config

    def _as_user_error(self, error: Exception, name: str | None, overrides: list[str]) -> UserError:
        message, cause = str(error), str(error.__cause__ or "")
        unknown = re.match(r"Could not override '([\w.]+)'\.\s+To append", message)
        if unknown and not unknown[1].startswith("hydra."):
            groups = [line for line in overrides if line.partition("=")[0] in GROUPS]
            return unknown_key(
                unknown[1], super().load_configuration(name, groups, RunMode.MULTIRUN)
            )
        lines = [*message.split("\nConfig search path")[0].splitlines(), *cause.splitlines()[:1]]
        return UserError(redact("\n".join(filter(None, lines))))


def make_loader(config_dir: str | None, registry: Registry) -> Loader:
    """Return a loader for the built-in configs, the installed plugins and any `config_dir`."""
    return Loader(config_dir, make_schemas(registry))


def _warn_of_shadowed_files(folder: Path) -> None:
    """Warn of a user's file that has a built-in's name, since Hydra silently ignores it."""
    for file in sorted(folder.glob("*/*.yaml")):
        if resources.files("textsweep_conf").joinpath(file.parent.name, file.name).is_file():
            say(
                f"{file} has the name of a built-in config, so it is ignored. Rename the file.",
                "yellow",
            )
