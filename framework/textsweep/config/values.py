"""Writes Python values into an OmegaConf config, and reads them out. No text is parsed."""

import re
from collections.abc import Mapping
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import (
    ConfigAttributeError,
    ConfigKeyError,
    MissingMandatoryValue,
    OmegaConfBaseException,
)

from textsweep.plugin.registration import KINDS
from textsweep.run_config import PLUGIN_KEY, plain
from textsweep.system.errors import UserError, listing, near_miss
from textsweep.system.redaction import redact

OPTIONAL_GROUPS = ("candidate", "experiment", "sweep")  # no file of these is chosen by default
GROUPS = (*KINDS, *OPTIONAL_GROUPS)  # the keys whose value names a config file or a plugin


def set_values(config: DictConfig, values: Mapping[str, Any]) -> None:
    """Set flat keys such as "model.C". A string is taken literally, even if it holds `${...}`.

    Raises:
        UserError: If the config has no such key, or the value has the wrong type.
    """
    for given_key, value in values.items():
        key = given_key.lstrip("+")
        try:
            OmegaConf.update(config, key, escaped(plain(value)), force_add=key != given_key)
        except (ConfigAttributeError, ConfigKeyError):
            raise unknown_key(key, config) from None
        except OmegaConfBaseException as error:
            cause = str(error).splitlines()[0]
            raise UserError(redact(f"{key}={value!r} is not allowed. {cause}")) from None


def escaped(value: Any) -> Any:
    """Escape each `${` in a string or a list, which OmegaConf would take for an interpolation."""
    if isinstance(value, list):
        return [escaped(item) for item in value]
    if isinstance(value, str) and "${" in value:
        # Backslashes are special only in front of `${`, where they are doubled.
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    return value


def to_values(config: DictConfig, *, resolve: bool = True) -> Any:
    """Return a config as nested dicts.

    Raises:
        UserError: If a required value is missing, or an interpolation cannot be resolved.
    """
    try:
        return OmegaConf.to_container(
            config, resolve=resolve, throw_on_missing=True, enum_to_str=True
        )
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key} has no default. Add {error.full_key}=...") from error
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}") from error


def unknown_key(key: str, config: DictConfig) -> UserError:
    """Return the error for a key that the config lacks, with the keys that it has instead."""
    parent, _, name = key.rpartition(".")
    node = OmegaConf.select(config, parent, default=None)
    if not isinstance(node, DictConfig):
        return unknown_key(parent, config)
    known = [str(option) for option in node if not str(option).startswith("_")]
    owner = f"The {parent} '{node[PLUGIN_KEY]}'" if PLUGIN_KEY in node else parent or "textsweep"
    fix = near_miss(name, known, f"{parent}." if parent else "")
    if key.startswith("dataset.") and not known:
        fix = " For your own file, add dataset=table"
    return UserError(
        f"{owner} has no option '{name}'. Its options: {listing(known, 30) or 'none'}.{fix}"
    )
