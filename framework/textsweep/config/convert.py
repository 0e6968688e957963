"""Turns a composed config into checked Settings."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from pydantic import ConfigDict, TypeAdapter, ValidationError

from textsweep.config.device import resolve_device
from textsweep.config.schemas import AUTO_KEY, PLUGIN_KEY
from textsweep.config.settings import Choice, HostOptions, Settings
from textsweep.errors import UserError, listing
from textsweep.plugin.registration import Registration
from textsweep.plugin.registry import Registry
from textsweep.redaction import redact

T = TypeVar("T")


def to_settings(config: DictConfig, registry: Registry) -> Settings:
    values = plain(config)

    def choose(kind: str, node: Mapping[str, Any], key: str) -> Choice:
        if PLUGIN_KEY not in node:
            raise UserError(f"'{key}' names no plugin. Choose one with {kind}=NAME")
        registration = registry.get(kind, node[PLUGIN_KEY])
        return Choice(registration, checked(registration.options, node, f"{key}."))

    model = choose("model", values["model"], "model")
    embedder = choose("embedder", values["embedder"], "embedder") if values["embedder"] else None
    _check_pair(model.registration, embedder.registration if embedder else None, registry)
    automatic = values["explainer"].pop(AUTO_KEY, False)
    explainers = [choose("explainer", n, f"explainer.{k}") for k, n in values["explainer"].items()]
    for explainer in list(explainers):
        if not set(explainer.registration.needs) <= set(model.registration.provides):
            if not automatic:
                raise _explainer_misfit(explainer.registration, model.name, registry)
            explainers.remove(explainer)
            del values["explainer"][explainer.name]
    flat = dict(_flatten(values, ""))
    flat["embedder"] = embedder.name if embedder else "none"
    flat["explainer"] = ",".join(explainer.name for explainer in explainers) or "none"
    dataset = choose("dataset", values["dataset"], "dataset")
    host = checked(HostOptions, values, "")
    can_use_gpu = any(part and "gpu" in part.registration.provides for part in (embedder, model))
    device = resolve_device(host.device, can_use_gpu)
    return Settings(host, dataset, embedder, model, explainers, device, flat)


def plain(config: DictConfig) -> Any:
    try:
        return OmegaConf.to_container(config, resolve=True, throw_on_missing=True, enum_to_str=True)
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key} has no default. Add {error.full_key}=...") from error
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}") from error


def checked(options: type[T], values: Mapping[str, Any], prefix: str) -> T:
    """An instance of the dataclass, held to the bounds that its fields are annotated with."""
    # A dataclass takes its validation settings from what holds it, hence the list.
    adapter = TypeAdapter(list[options], config=ConfigDict(allow_inf_nan=False))  # type: ignore[valid-type]
    try:
        return adapter.validate_python([values])[0]
    except ValidationError as error:
        first = error.errors()[0]
        key = prefix + ".".join(map(str, first["loc"][1:]))
        where = f"{key}={first['input']}" if first["loc"][1:] else key.rstrip(".")
        raise UserError(f"{where} is not allowed. {first['msg']}.") from error


def _check_pair(model: Registration, embedder: Registration | None, registry: Registry) -> None:
    if embedder and not model.needs:
        raise UserError(
            f"The model '{model.name}' reads the text itself and takes no embedder. "
            f"Leave out embedder={embedder.name}"
        )
    if not set(model.needs) <= set(embedder.provides if embedder else ()):
        embedders = registry.of_kind("embedder").values()
        fitting = [other.name for other in embedders if set(model.needs) <= set(other.provides)]
        lacks = f"the embedder '{embedder.name}' gives none" if embedder else "has no embedder"
        needs = listing(model.needs).replace("_", " ")
        raise UserError(
            f"The model '{model.name}' needs {needs}, and {lacks}. "
            f"Set embedder to one of: {listing(fitting) or 'none is installed'}."
        )


def _explainer_misfit(explainer: Registration, model: str, registry: Registry) -> UserError:
    models = registry.of_kind("model").values()
    fitting = [other.name for other in models if set(explainer.needs) <= set(other.provides)]
    return UserError(
        f"The explainer '{explainer.name}' cannot explain the model '{model}'; it fits: "
        f"{listing(fitting) or 'no installed model'}. Try explainer=auto"
    )


def _flatten(node: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        elif key != PLUGIN_KEY:
            yield f"{prefix}{key}", redact(value) if isinstance(value, str) else value
        elif not prefix.startswith("explainer."):
            yield prefix.rstrip("."), value
