"""Tells Hydra the type of every option, and the choices that depend on what is installed."""

from importlib import resources
from typing import Any

from hydra.core.config_store import ConfigStore

from textsweep.config.defaults import host_schema, part_weights, plugin_schema
from textsweep.config.sources import PREFERRED_EMBEDDERS, empty_store
from textsweep.plugin.registration import KINDS, Registration
from textsweep.plugin.registry import Registry
from textsweep.run_config import AUTO_KEY
from textsweep.system.errors import describe


def make_schemas(registry: Registry) -> ConfigStore:
    """Return a config store with the typed options of the host and of every plugin.

    The store also has each model's preferred embedder, and the choice `explainer=auto`. A plugin
    whose options Hydra cannot type is rejected from the registry.
    """
    store = empty_store()
    store.store("host", host_schema(), "schema", "_global_")
    for kind in KINDS:
        for entry in registry.entries(kind):
            try:
                _store_plugin(store, kind, entry.registration, registry)
            except Exception as error:
                registry.reject(
                    entry, f"Its options have a type that Hydra does not support. {describe(error)}"
                )

    for name, model in registry.of_kind("model").items():
        preferred = f"/embedder/{model.embedder}@_here_" if model.embedder else "_self_"
        store.store(name, {"defaults": [preferred]}, PREFERRED_EMBEDDERS)
    auto_explainers = [
        f"{name}@_here_"
        for name, explainer in registry.of_kind("explainer").items()
        if explainer.auto
    ]
    store.store("auto", {"defaults": [*auto_explainers, "_self_"], AUTO_KEY: True}, "explainer")
    return store


def _store_plugin(
    store: ConfigStore, kind: str, registration: Registration, registry: Registry
) -> None:
    """Store a plugin's schema, and a config that selects it if conf/ has no file for the plugin."""
    name = registration.name
    node: Any = plugin_schema(registration)
    if "embedders" in registration.needs:
        store.store(name, node, "schema/whole")
        node = _with_parts(name, registry)
    # Explainers come several at a time, so each has a node of its own.
    # A schema stored in the group itself would be an extra job in glob(*).
    store.store(name, {name: node} if kind == "explainer" else node, f"schema/{kind}")
    if not (resources.files("textsweep_conf") / kind / f"{name}.yaml").is_file():
        store.store(name, {"defaults": [f"/schema/{kind}/{name}@_here_"]}, kind)


def _with_parts(name: str, registry: Registry) -> dict[str, Any]:
    """Return a union's config, with a weighted node for every embedder that could be a part."""
    parts = part_weights(registry)
    # The typed nodes come last, since they take no new key.
    included = [*(f"/embedder/{part}@{part}" for part in parts), f"/schema/whole/{name}@_here_"]
    return {"defaults": ["_self_", *included], **parts}
