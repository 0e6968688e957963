"""The type and default of every option, and a run's config built from them without Hydra."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from textsweep.config.values import set_values, to_values
from textsweep.plugin.registration import KINDS, Registration
from textsweep.plugin.registry import Registry
from textsweep.run_config import PLUGIN_KEY, RunConfig
from textsweep.settings import HostOptions
from textsweep.system.errors import UserError, describe


def config_from_defaults(
    plugins: Mapping[str, str], values: Mapping[str, Any], registry: Registry
) -> RunConfig:
    """Build a run's config as Hydra would, but with no experiment, user's file or explainer.

    Args:
        plugins: The names of the "dataset", "model" and "embedder". The embedder may be "auto".
        values: What differs from the defaults, under flat keys such as "model.C".
        registry: Where the plugins are looked up.

    Returns:
        The config, with relative paths read from the current folder.

    Raises:
        UserError: If there is no such plugin or key, or a value has the wrong type.
    """
    names = dict(plugins)
    if names["embedder"] == "auto":
        names["embedder"] = registry.get("model", names["model"]).embedder or ""
    config = host_schema()
    for kind, name in names.items():
        if name:
            config[kind] = _plugin_defaults(kind, registry.get(kind, name), registry)
    OmegaConf.set_struct(config, True)
    set_values(config, values)
    return RunConfig(to_values(config), Path.cwd())


def host_schema() -> DictConfig:
    """Return the typed options that belong to no plugin, and an empty node for each kind."""
    host: DictConfig = OmegaConf.structured(HostOptions)
    for section in fields(HostOptions):
        if is_dataclass(section.type):  # omegaconf cannot expand one with a union by itself
            host[section.name] = OmegaConf.structured(section.type)
    with open_dict(host):
        host.update({kind: {} for kind in KINDS})
    return host


def plugin_schema(registration: Registration) -> DictConfig:
    """Return a plugin's typed options, with the plugin's name among them."""
    node: DictConfig = OmegaConf.structured(registration.options)
    OmegaConf.set_readonly(node, False)  # or a frozen dataclass could not be overridden
    with open_dict(node):
        node[PLUGIN_KEY] = registration.name
    return node


def part_weights(registry: Registry) -> dict[str, Any]:
    """Return a node with the default weight for each embedder that can be part of a union."""
    return {
        part.name: {"weight": 1.0}
        for part in registry.of_kind("embedder").values()
        if "document_vectors" in part.provides and not part.needs
    }


def _plugin_defaults(kind: str, registration: Registration, registry: Registry) -> Any:
    """Return a plugin's typed options, with the defaults from its file in conf/ merged in."""
    try:
        schema = plugin_schema(registration)
    except OmegaConfBaseException as error:
        raise UserError(
            f"The options of the {kind} '{registration.name}' have a type that Hydra does not "
            f"support. {describe(error)}"
        ) from error
    node = OmegaConf.merge(schema, _shipped_values(f"{kind}/{registration.name}.yaml"))
    if "embedders" not in registration.needs:
        return node
    parts = {
        name: OmegaConf.merge(weight, _plugin_defaults(kind, registry.get(kind, name), registry))
        for name, weight in part_weights(registry).items()
    }
    return OmegaConf.merge(parts, node)  # the typed node comes last, since it takes no new key


def _shipped_values(file: str) -> Any:
    """Return the values in a file of conf/, if it exists, without its defaults list."""
    path = resources.files("textsweep_conf") / file
    values = OmegaConf.create(path.read_text(encoding="utf-8") if path.is_file() else "{}")
    assert isinstance(values, DictConfig)
    values.pop("defaults", None)
    return values
