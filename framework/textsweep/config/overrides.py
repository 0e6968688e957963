"""Reads overrides before Hydra does, to mend or explain what it would refuse."""

import re
from collections.abc import Sequence

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from textsweep.config.as_typed import as_plain_text, as_typed, quoted
from textsweep.plugin.registration import KINDS
from textsweep.system.errors import UserError, listing, near_miss
from textsweep.system.redaction import redact

GROUPS = (*KINDS, "candidate", "experiment", "sweep")
OF_THE_MODEL = re.compile(r"candidate$|(model|embedder)\b")  # the keys that say what is trained


def key_of(line: str) -> str:
    return line.partition("=")[0].lstrip("+~")


def parse(overrides: Sequence[str], loader: ConfigLoader) -> list[Override]:
    """Parse overrides, quoting a path or address that Hydra's grammar refuses bare."""
    parser = OverridesParser.create(config_loader=loader)
    parsed = []
    for line in overrides:
        key, equals, value = line.partition("=")
        if not equals and not line.startswith("~"):
            raise UserError(f"'{redact(line)}' is not an override. Write key=value, or see --help.")
        try:
            parsed += parser.parse_overrides(
                [f"{key}={as_typed(key_of(line), value)}" if equals else line]
            )
        except HydraException as error:
            if (text := as_plain_text(key_of(line), value)) is None:
                cause = str(error).splitlines()[0]
                raise UserError(
                    f"Hydra cannot read {redact(line)} ({redact(cause)}). If the value is plain "
                    f'text, quote it: "{key}={quoted(redact(value))}"'
                ) from None
            parsed += parser.parse_overrides([f"{key}={text}"])
    return parsed


def choices(override: Override) -> list[str]:
    """Every value that an override names, whether one, a list or a sweep."""
    if override.is_sweep_override():
        values = list(override.sweep_string_iterator())
    else:
        value = override.value()
        values = [str(item) for item in value] if isinstance(value, list) else [str(value)]
    return [name.strip("'\" ") for value in values for name in value.strip("[]").split(",")]


def check_choices(overrides: Sequence[Override], loader: ConfigLoader) -> None:
    for override in overrides:
        group = override.key_or_group
        if group in GROUPS and not override.is_delete():
            known = loader.get_group_options(group)
            for name in choices(override):
                if name not in known:
                    raise UserError(
                        f"There is no {group} '{name}'. Choose from: {listing(known, 30)}."
                        + near_miss(name, known, f"{group}=")
                    )


def unknown_key(key: str, config: DictConfig) -> UserError:
    parent, _, name = key.rpartition(".")
    node = OmegaConf.select(config, parent, default=None)
    if not isinstance(node, DictConfig):
        return unknown_key(parent, config)
    known = [str(option) for option in node if not str(option).startswith("_")]
    owner = f"The {parent} '{node._plugin_}'" if "_plugin_" in node else parent or "textsweep"
    cure = near_miss(name, known, f"{parent}." if parent else "")
    if key.startswith("dataset.") and not known:
        cure = " For your own file, add dataset=table"
    return UserError(
        f"{owner} has no option '{name}'. Its options: {listing(known, 30) or 'none'}.{cure}"
    )
