"""Each option's type, default and help, for `textsweep plugins NAME` and the config reference."""

import dataclasses
import inspect
import json
import re
import types
import typing
from enum import Enum
from importlib import resources
from typing import Any, NamedTuple

from omegaconf import OmegaConf

from textsweep.config.defaults import host_schema
from textsweep.plugin.registration import Registration
from textsweep.settings import HostOptions

_TRAILING_COMMENT = re.compile(r"^ *(\w+):.*? # (.*)$", re.MULTILINE)
_COMMENT_ABOVE = re.compile(r"((?:^ *#: .*\n)+) *(\w+):", re.MULTILINE)


class Option(NamedTuple):
    """One row of an option table: the full key, and its type, default and help as text."""

    key: str
    type: str
    default: str
    help: str


def plugin_options(kind: str, registration: Registration) -> list[Option]:
    """Read defaults and help from the plugin's file in conf/, or else from its dataclass."""
    name, options = registration.name, registration.options
    defaults = OmegaConf.to_container(OmegaConf.structured(options), enum_to_str=True)
    file = resources.files("textsweep_conf") / kind / f"{name}.yaml"
    if file.is_file():
        source = file.read_text(encoding="utf-8")
        defaults = _parse_yaml(source)[name] if kind == "explainer" else _parse_yaml(source)
    else:
        source = _source_of(options)
    prefix = f"{kind}.{name}." if kind == "explainer" else f"{kind}."
    return _describe_options(options, defaults, source, prefix)


def host_options() -> list[Option]:
    """Describe the options that belong to no plugin."""
    defaults = OmegaConf.to_container(host_schema(), enum_to_str=True)
    return _describe_options(HostOptions, defaults, _source_of(HostOptions), "")


def _source_of(options: type) -> str:
    try:
        return inspect.getsource(options)
    except (OSError, TypeError):  # a class from a notebook has no source file
        return ""


def _parse_yaml(source: str) -> Any:
    return OmegaConf.to_container(OmegaConf.create(source))


def _describe_options(options: type, defaults: Any, source: str, prefix: str) -> list[Option]:
    """Describe each field of a dataclass, and those of the dataclasses nested in it."""
    help_by_name, described = _help_texts(source), []
    for name, hint in typing.get_type_hints(options).items():
        if dataclasses.is_dataclass(hint):
            section = typing.cast(type, hint)
            described += _describe_options(
                section, defaults[name], _source_of(section), f"{prefix}{name}."
            )
        else:
            value = defaults[name]
            shown = value if isinstance(value, str) else json.dumps(value).replace('"', "")
            shown = "(required)" if shown == "???" else shown
            described.append(
                Option(prefix + name, _type_name(hint), shown, help_by_name.get(name, ""))
            )
    return described


def _help_texts(source: str) -> dict[str, str]:
    """Return each option's comment: at the end of its line, or in `#:` lines above it."""
    helps = dict(reversed(_TRAILING_COMMENT.findall(source)))
    for comment, name in _COMMENT_ABOVE.findall(source):
        helps[name] = " ".join(line.strip().removeprefix("#: ") for line in comment.splitlines())
    return helps


def _type_name(hint: Any) -> str:
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        return " or ".join(map(_type_name, typing.get_args(hint)))
    if isinstance(hint, type) and issubclass(hint, Enum):
        return ", ".join(hint.__members__)
    return "null" if hint is types.NoneType else str(getattr(hint, "__name__", hint))
