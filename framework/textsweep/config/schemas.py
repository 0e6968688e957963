"""Tells Hydra the type of every option, and the choices that depend on what is installed."""

from dataclasses import fields, is_dataclass
from importlib import resources
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf, open_dict

from textsweep.config.sources import empty_store
from textsweep.plugin.registration import KINDS, Registration
from textsweep.plugin.registry import Registry
from textsweep.settings import HostOptions
from textsweep.system.errors import describe

PLUGIN_KEY = "_plugin_"  # in a plugin's config node, its name
AUTO_KEY = "_auto_"  # under `explainer`: those that do not fit are skipped, not refused


def make_schemas(registry: Registry) -> ConfigStore:
    store = empty_store()
    host = OmegaConf.structured(HostOptions)
    for section in fields(HostOptions):
        if is_dataclass(section.type):  # omegaconf cannot expand one with a union by itself
            host[section.name] = OmegaConf.structured(section.type)
    with open_dict(host):
        host.update({kind: {} for kind in KINDS})
    store.store("host", host, "schema", "_global_")
    for kind in KINDS:
        for entry in registry.entries(kind):
            try:
                _store_plugin(store, kind, entry.registration, registry)
            except Exception as error:
                registry.reject(entry, f"Hydra cannot type its options. {describe(error)}")

    for name, model in registry.of_kind("model").items():
        preferred = f"/embedder/{model.embedder}@_here_" if model.embedder else "_self_"
        store.store(name, {"defaults": [preferred]}, "schema/preferred")
    cheap = [f"{name}@_here_" for name, r in registry.of_kind("explainer").items() if r.auto]
    store.store("auto", {"defaults": [*cheap, "_self_"], AUTO_KEY: True}, "explainer")
    return store


def _store_plugin(
    store: ConfigStore, kind: str, registration: Registration, registry: Registry
) -> None:
    name = registration.name
    node: Any = OmegaConf.structured(registration.options)
    OmegaConf.set_readonly(node, False)  # or a frozen dataclass could not be overridden
    with open_dict(node):
        node[PLUGIN_KEY] = name
    if "embedders" in registration.needs:
        store.store(name, node, "schema/whole")
        node = _with_parts(name, registry)
    # Explainers come several at a time, so each has a node of its own.
    # A schema stored in the group itself would be an extra job in glob(*).
    store.store(name, {name: node} if kind == "explainer" else node, f"schema/{kind}")
    if not (resources.files("textsweep_conf") / kind / f"{name}.yaml").is_file():
        store.store(name, {"defaults": [f"/schema/{kind}/{name}@_here_"]}, kind)


def _with_parts(name: str, registry: Registry) -> dict[str, Any]:
    """A union's config: a node, with a weight, for every embedder that could be a part of it."""
    parts = [
        part.name
        for part in registry.of_kind("embedder").values()
        if "document_vectors" in part.provides and not part.needs
    ]
    # The typed nodes come last, since they take no new key.
    included = [*(f"/embedder/{part}@{part}" for part in parts), f"/schema/whole/{name}@_here_"]
    return {"defaults": ["_self_", *included], **{part: {"weight": 1.0} for part in parts}}
