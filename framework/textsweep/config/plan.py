"""A command's overrides, checked and composed, before anything runs."""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from textsweep.config.as_typed import may_be_one_column, quoted
from textsweep.config.convert import settings_for_later, to_values
from textsweep.config.loader import make_loader
from textsweep.config.overrides import check_choices, key_of, parse
from textsweep.data.frames import Frame
from textsweep.plugin.options import checked
from textsweep.plugin.registry import Registry
from textsweep.records.layout import RERUN
from textsweep.records.result import Job
from textsweep.settings import Settings, Tracking, TrackingOptions
from textsweep.system.errors import UserError
from textsweep.system.redaction import redact

IsColumn = Callable[[str, Mapping[str, Any]], bool]  # given a name, and the dataset's options


@dataclass(frozen=True)
class Plan:
    hydra: Hydra
    config_name: str
    flags: list[str]  # those that say where the configs are
    overrides: list[str]  # without secrets: Hydra writes them to disk and to its log
    config: DictConfig  # as for a sweep: without the plugins' options
    tracking: Tracking
    registry: Registry
    force: bool = False  # --force
    tables: Mapping[str, Frame] = field(default_factory=dict)  # that the overrides name
    _composed: dict[tuple[str, ...], DictConfig] = field(default_factory=dict)

    @property
    def is_sweep(self) -> bool:
        """Whether the config asks for a sweep, as an experiment's may, without the flag -m."""
        return bool(self.config.hydra.mode == RunMode.MULTIRUN)

    def compose(self, lines: Sequence[str]) -> DictConfig:
        """The config of one job with these overrides.

        Composing is slow, so jobs that choose the same config files share that part.
        """
        loader = self.hydra.config_loader
        keys = [(line, key_of(line)) for line in lines]
        files = tuple(
            line
            for line, key in keys
            if re.search(r"^hydra\.|[/@]", key) or loader.get_group_options(key)
        )
        if files not in self._composed:
            self._composed[files] = self._compose_afresh(files)
        config = copy.deepcopy(self._composed[files])
        try:
            values = OverridesParser.create().parse_overrides([x for x in lines if x not in files])
            ConfigLoaderImpl._apply_overrides_to_config(values, config)
        except HydraException:
            return self._compose_afresh(lines)  # which says what is wrong
        return config

    def settings(self, lines: Sequence[str]) -> Settings:
        return self.for_later(lines)(self.registry)

    def for_later(self, lines: Sequence[str]) -> Callable[[Registry], Settings]:
        return settings_for_later(self.compose(lines), self.tracking.start_folder, self.compose)

    def _compose_afresh(self, lines: Sequence[str]) -> DictConfig:
        config = self.hydra.config_loader.load_configuration(
            self.config_name, list(lines), RunMode.RUN
        )
        with open_dict(config):
            del config["hydra"]
        return config


def make_plan(
    overrides: Sequence[str],
    name: str = "config",
    folder: str | None = None,
    is_column: IsColumn = lambda *_: False,
) -> Plan:
    registry = Registry()
    loader = make_loader(folder, registry)
    parsed = parse(overrides, loader)
    check_choices(parsed, loader)
    if any(o.key_or_group.startswith("tracking.") and o.is_sweep_override() for o in parsed):
        raise UserError("A sweep has one MLflow store and experiment. Give tracking one value.")
    lines = [str(override.input_line) for override in parsed]
    if within := [line for line in lines if re.search(rf"[=/]{re.escape(RERUN)}\b", line)]:
        raise UserError(f"{within[0]} is in a folder that a rerun empties. Copy it elsewhere.")
    config = loader.load_configuration(name, lines, RunMode.MULTIRUN)
    if (whole := _with_whole_column_names(overrides, parsed, config, is_column)) != list(overrides):
        return make_plan(whole, name, folder)
    options = checked(TrackingOptions, to_values(config.tracking), "tracking.")
    tracking = Tracking(options.uri, options.experiment, Path.cwd(), options.texts)
    if tracking.uri and redact(tracking.uri) != tracking.uri:
        lines = [line for line in lines if key_of(line) != "tracking.uri"]
        lines.append(f"tracking.uri={quoted(redact(tracking.uri))}")
    flags = ["--config-dir", folder] if folder else []
    if name != "config":
        flags += ["--config-name", name]
    return Plan(Hydra("textsweep", loader), name, flags, lines, config, tracking, registry)


def settings_of_job(config: DictConfig, job: Job) -> Callable[[Registry], Settings]:
    """From what a launcher has composed, perhaps on a machine that has no plan."""
    flags = dict(zip(job.flags[::2], job.flags[1::2], strict=False))

    def compose(lines: Sequence[str]) -> DictConfig:
        return make_plan(
            (), flags.get("--config-name", "config"), flags.get("--config-dir")
        ).compose(lines)

    return settings_for_later(config, job.tracking.start_folder, compose)


def _with_whole_column_names(
    typed: Sequence[str], parsed: Sequence[Override], config: DictConfig, is_column: IsColumn
) -> list[str]:
    """With quotes around a column's name that has commas, such as a question of a form."""
    dataset: Any = OmegaConf.to_container(config.dataset)
    for override in parsed:
        if override.key_or_group.startswith("dataset.") and not override.is_sweep_override():
            dataset[override.key_or_group.removeprefix("dataset.")] = override.value()
    lines = []
    for line, override in zip(typed, parsed, strict=True):
        key, _, value = line.partition("=")
        is_unclear = override.is_sweep_override() and may_be_one_column(key_of(line), value)
        lines.append(f"{key}={quoted(value)}" if is_unclear and is_column(value, dataset) else line)
    return lines
