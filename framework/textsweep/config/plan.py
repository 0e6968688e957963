"""A command's overrides, checked and composed, before anything runs."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hydra._internal.hydra import Hydra
from hydra.core.override_parser.types import Override, ValueType
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from textsweep.config.as_typed import may_be_one_column, quoted
from textsweep.config.composer import Composer
from textsweep.config.loader import Loader, make_loader
from textsweep.config.overrides import check_choices, choices, key_of, parse
from textsweep.config.values import to_values
from textsweep.data.frames import Frame
from textsweep.plugin.files import plugin_files
from textsweep.plugin.options import validated_options
from textsweep.plugin.registry import Registry
from textsweep.records.layout import RERUN
from textsweep.run_config import RunConfig
from textsweep.settings import Settings, Tracking, TrackingOptions
from textsweep.system.errors import UserError, listing
from textsweep.system.redaction import redact

IsColumn = Callable[[str, Mapping[str, Any]], bool]  # given a name, and the dataset's options
FOR_ONE_TARGET = "targets."  # as in targets.rating.metric=kappa


@dataclass(frozen=True)
class Plan:
    """What a command will run, and the means to compose each of its jobs."""

    hydra: Hydra
    composer: Composer
    flags: list[str]  # the command-line flags that say where the configs and plugins are
    overrides: list[str]  # without secrets: Hydra writes them to disk and to its log
    config: DictConfig  # composed as for a sweep, so without overrides of plugins' options
    tracking: Tracking
    registry: Registry
    target_overrides: list[str]  # those for one of several targets, which Hydra never sees
    _remake: Callable[[Sequence[str]], "Plan"]  # given more overrides
    force: bool = False  # --force
    is_dry_run: bool = False  # --dry-run
    tables: Mapping[str, Frame] = field(default_factory=dict)  # in-memory tables, by name

    @property
    def is_sweep(self) -> bool:
        """Whether the config asks for a sweep, as an experiment's may, without the flag -m."""
        return bool(self.config.hydra.mode == RunMode.MULTIRUN)

    @property
    def loader(self) -> Loader:
        """The loader that composes this plan's configs."""
        return self.composer.loader

    @property
    def config_name(self) -> str:
        """The name of the primary config."""
        return self.composer.config_name

    def with_overrides(self, overrides: Sequence[str]) -> "Plan":
        """Return the plan with these overrides too, and without its `target_overrides`."""
        return replace(self._remake(overrides), force=self.force, tables=self.tables)

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        """Return the composed config of the job with these overrides."""
        return self.composer.compose(overrides)

    def run_config(self, overrides: Sequence[str]) -> RunConfig:
        """Return the plain values of the job with these overrides."""
        return self.composer.run_config(self.compose(overrides), overrides, self.registry)

    def settings(self, overrides: Sequence[str]) -> Settings:
        """Return the checked settings of the job with these overrides."""
        return self.run_config(overrides).settings(self.registry)


def make_plan(
    overrides: Sequence[str],
    name: str = "config",
    folder: str | None = None,
    is_column: IsColumn = lambda *_: False,
    values: Mapping[str, Any] | None = None,
) -> Plan:
    """Parse and check a command's overrides.

    Args:
        overrides: The overrides, as the user typed them.
        name: The name of the primary config, as `--config-name` gives it.
        folder: The folder of the user's own configs, as `--config-dir` gives it.
        is_column: Returns whether the dataset has a column of a given name. It distinguishes a
            name that contains commas from a sweep over columns.
        values: Python values under flat keys. An override of the same key wins.

    Returns:
        The plan. Nothing has been read or written yet, apart from config files.

    Raises:
        UserError: If an override is malformed, or names an unknown choice or key.
    """
    target_overrides = [line for line in overrides if key_of(line).startswith(FOR_ONE_TARGET)]
    overrides = common = [line for line in overrides if line not in target_overrides]

    def remake(more: Sequence[str]) -> Plan:
        kept = [line for line in common if key_of(line) not in map(key_of, more)]
        return make_plan([*kept, *more], name, folder, is_column, values)

    registry = Registry()
    typed_keys = set(map(key_of, overrides))
    values = {key: value for key, value in (values or {}).items() if key not in typed_keys}
    loader = make_loader(folder, registry).with_values(values)
    overrides = loader.strip_redundant_plus(name, overrides)
    parsed = parse(overrides, loader)
    check_choices(parsed, loader)
    if any(
        override.key_or_group.startswith("tracking.") and override.is_sweep_override()
        for override in parsed
    ):
        raise UserError(
            "A sweep logs to one MLflow store and experiment. Give each tracking.* option a single "
            "value."
        )
    lines = [_without_unnamed_paid_models(override, registry) for override in parsed]
    for line in loader.overrides_to_repeat(lines):
        if re.search(rf"[=/]{re.escape(RERUN)}\b", line):
            raise UserError(
                f"{line} names a path inside a folder that textsweep empties when it reruns. Copy "
                "the input elsewhere, and use the copy."
            )
    config = loader.load_configuration(name, lines, RunMode.MULTIRUN)
    if (requoted := _quote_column_names(overrides, parsed, config, is_column)) != overrides:
        return make_plan([*requoted, *target_overrides], name, folder, values=values)
    options = validated_options(TrackingOptions, to_values(config.tracking), "tracking.")
    tracking = Tracking(options.uri, options.experiment, Path.cwd(), options.texts)
    if tracking.uri and redact(tracking.uri) != tracking.uri:
        lines = [line for line in lines if key_of(line) != "tracking.uri"]
        lines.append(f"tracking.uri={quoted(redact(tracking.uri))}")
    flags = ["--config-dir", folder] if folder else []
    if name != "config":
        flags += ["--config-name", name]
    for file in plugin_files():
        flags += ["--plugin", str(file)]
    composer = Composer(loader, name, tracking.start_folder)
    hydra = Hydra("textsweep", loader)
    return Plan(hydra, composer, flags, lines, config, tracking, registry, target_overrides, remake)


def _without_unnamed_paid_models(override: Override, registry: Registry) -> str:
    """Return an override's text. A pattern such as `model=glob(*)` never selects a paid model."""
    if override.key_or_group != "model" or override.value_type != ValueType.GLOB_CHOICE_SWEEP:
        return str(override.input_line)
    paid = [name for name, model in registry.of_kind("model").items() if "paid" in model.provides]
    names = [name for name in choices(override) if name not in paid]
    if not names:
        raise UserError(
            f"{override.input_line} matches no model that is free to run. A model whose "
            f"predictions cost money ({listing(paid)}) must be named in full."
        )
    return f"model={','.join(names)}"


def _quote_column_names(
    overrides: Sequence[str], parsed: Sequence[Override], config: DictConfig, is_column: IsColumn
) -> list[str]:
    """Return the overrides, with quotes around each column name that contains commas.

    Hydra would take such a name, for example a question from a form, for a sweep.
    """
    dataset: Any = OmegaConf.to_container(config.dataset)
    for override in parsed:
        if override.key_or_group.startswith("dataset.") and not override.is_sweep_override():
            dataset[override.key_or_group.removeprefix("dataset.")] = override.value()
    lines = []
    for line, override in zip(overrides, parsed, strict=True):
        key, _, value = line.partition("=")
        is_ambiguous = override.is_sweep_override() and may_be_one_column(key_of(line), value)
        lines.append(
            f"{key}={quoted(value)}" if is_ambiguous and is_column(value, dataset) else line
        )
    return lines
