"""Chooses the explainer for a saved model, where there is no run to configure one."""

from functools import lru_cache

from hydra.types import RunMode

from textsweep.config.convert import choose, to_values
from textsweep.config.loader import Loader
from textsweep.config.schemas import store_schemas
from textsweep.config.settings import Choice
from textsweep.errors import UserError, listing
from textsweep.plugin.fitting import check_explainer, fits, preference
from textsweep.plugin.registry import Registry


@lru_cache(maxsize=16)
def token_explainer(name: str, model_name: str, embedder_name: str | None) -> Choice:
    """The named one with its default options, or for "auto" the best that fits."""
    registry = Registry(quiet=True)
    store_schemas(registry)
    model = registry.get("model", model_name)
    embedder = registry.get("embedder", embedder_name) if embedder_name else None
    local = {n: e for n, e in registry.of_kind("explainer").items() if "tokens" in e.provides}
    if name == "auto":
        name = min((e for e in local.values() if fits(e, model, embedder)), key=preference).name
    if name not in local:
        raise UserError(f"'{name}' is no explainer of single texts. These are: {listing(local)}.")
    check_explainer(local[name], model, embedder, registry)
    config = Loader(None).load_configuration("config", [f"explainer={name}"], RunMode.RUN)
    return choose("explainer", to_values(config.explainer[name]), f"explainer.{name}", registry)
