"""Turns a composed config into checked Settings."""

import copy
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, get_args, get_type_hints

from annotated_types import Gt
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from textsweep.config.overrides import OF_THE_MODEL, key_of
from textsweep.config.schemas import AUTO_KEY, PLUGIN_KEY
from textsweep.plugin.compatibility import cheap_explainers, check_explainer, check_pair, fits
from textsweep.plugin.options import Choice, checked
from textsweep.plugin.protocols import Part
from textsweep.plugin.registration import Registration, check_installed, file_options
from textsweep.plugin.registry import Registry
from textsweep.settings import HostOptions, Settings
from textsweep.system.devices import resolve_device
from textsweep.system.errors import UserError, listing
from textsweep.system.redaction import redact

Values = dict[str, Any]


@dataclass
class _Weighted:
    weight: Annotated[float, Gt(0)]


def settings_for_later(
    config: DictConfig, start_folder: Path, compose: Callable[[Sequence[str]], DictConfig]
) -> Callable[[Registry], Settings]:
    """For another process, which may have other devices, and has none of Hydra's resolvers."""
    values = to_values(config)
    if not values["teacher"]:
        return partial(_from_values, values, start_folder)
    teacher = to_values(compose(_teachers_overrides(values["teacher"])))
    plugins = {kind: teacher[kind] for kind in ("embedder", "model")}
    return partial(_with_teacher, values, values | plugins | {"explainer": {}}, start_folder)


def _teachers_overrides(given: str) -> list[str]:
    try:
        lines = shlex.split(given)
    except ValueError as error:
        raise UserError(f"Cannot read teacher={given} ({error}).") from None
    if others := [line for line in lines if not OF_THE_MODEL.match(key_of(line))]:
        raise UserError(
            f"A teacher has its own model and embedder, and shares the rest. Leave {others[0]} out "
            "of it. For example: \"teacher='embedder=sentence model=logreg'\""
        )
    return lines


def _with_teacher(own: Values, teachers: Values, folder: Path, registry: Registry) -> Settings:
    teacher = _from_values(teachers, folder, registry)
    return replace(_from_values(own, folder, registry), teacher=teacher)


def _from_values(values: Values, start_folder: Path, registry: Registry) -> Settings:
    values = copy.deepcopy(values)
    automatic = AUTO_KEY in values["explainer"]
    settle_plugins(values, registry)
    flat = {key: value for key, value in _flatten(values, "") if not key.startswith("guess.")}
    choose = partial(_choose, registry=registry, start_folder=start_folder)
    dataset, model = (choose(kind, values[kind], kind) for kind in ("dataset", "model"))
    embedder = choose("embedder", values["embedder"], "embedder") if values["embedder"] else None
    explainers = [
        choose("explainer", node, f"explainer.{name}") for name, node in values["explainer"].items()
    ]
    flat["embedder"] = embedder.name if embedder else "none"
    flat["explainer"] = ",".join(explainer.name for explainer in explainers) or "none"
    host = checked(HostOptions, values, "")
    if host.costs and not Path(host.costs).expanduser().exists():  # as under hydra.job.chdir
        host.costs = str(start_folder / host.costs)
    workers = [model, *([embedder, *embedder.parts] if embedder else [])]
    device = resolve_device(
        host.device, {name for c in workers for name in c.registration.provides}
    )
    return Settings(host, dataset, embedder, model, explainers, automatic, device, flat)


def settle_plugins(values: Values, registry: Registry) -> None:
    """Check that the plugins fit together, and take out the options of those that will not run."""
    model, node = _named("model", values["model"], registry), values["embedder"]
    embedder = _named("embedder", node, registry) if node else None
    check_pair(model, embedder, registry)
    if embedder and "embedders" in embedder.needs:
        _settle_parts(node, registry)
    automatic, nodes = values["explainer"].pop(AUTO_KEY, False), values["explainer"]
    explainers = [_named("explainer", node, registry) for node in nodes.values()]
    if automatic:
        cheap = cheap_explainers(e for e in explainers if fits(e, model, embedder))
        values["explainer"] = {name: nodes[name] for name in cheap}
    else:
        for explainer in explainers:
            check_explainer(explainer, model, embedder, registry)


def _choose(kind: str, node: Values, key: str, registry: Registry, start_folder: Path) -> Choice:
    registration = _named(kind, node, registry)
    node = _without_empty_paths(node, registration, key)
    node = _with_paths_from(start_folder, node, registration)
    options: Any = checked(registration.options, node, f"{key}.")
    if "embedders" not in registration.needs:
        return Choice(kind, registration, options)
    parts = [
        _choose(kind, node[name], f"{key}.{name}", registry, start_folder) for name in node["parts"]
    ]
    weights = [checked(_Weighted, node[part.name], f"{key}.{part.name}.").weight for part in parts]
    given = [Part(p.name, p.options, weight) for p, weight in zip(parts, weights, strict=True)]
    return Choice(kind, registration, replace(options, parts=given), parts)


def to_values(config: DictConfig, *, resolve: bool = True) -> Any:
    try:
        return OmegaConf.to_container(
            config, resolve=resolve, throw_on_missing=True, enum_to_str=True
        )
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key} has no default. Add {error.full_key}=...") from error
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}") from error


def _without_empty_paths(node: Values, registration: Registration, key: str) -> Values:
    """`dataset.dev_path=` names no file, as a script's unset variable gives it."""
    empty = [name for name in registration.files or () if node.get(name) == ""]
    types = get_type_hints(registration.options) if empty else {}
    for name in empty:
        if NoneType not in get_args(types[name]):
            raise UserError(f"{key}.{name} is empty. Give it a value.")
    return node | dict.fromkeys(empty)


def _with_paths_from(start_folder: Path, node: Values, registration: Registration) -> Values:
    """Under hydra.job.chdir=true, a relative path still names the file that the user saw."""

    def from_start(path: object) -> object:
        if isinstance(path, list):
            return list(map(from_start, path))
        with suppress(OSError):  # the value may be too long to be a path
            if path and isinstance(path, str) and not Path(path).exists():
                return str(start_folder / path) if (start_folder / path).exists() else path
        return path

    return node | {n: from_start(node[n]) for n in file_options(registration) if n in node}


def _named(kind: str, node: Values, registry: Registry) -> Registration:
    if PLUGIN_KEY not in node:
        raise UserError(f"The config names no {kind} plugin. Choose one with {kind}=NAME")
    registration = registry.get(kind, node[PLUGIN_KEY])
    check_installed(registration)
    return registration


def _settle_parts(node: Values, registry: Registry) -> None:
    offered = [name for name, value in node.items() if isinstance(value, dict)]
    names = list(map(str, node["parts"]))
    if not names or len(names) != len(set(names) & set(offered)):
        raise UserError(
            f"embedder.parts=[{','.join(names)}] must name one or more, each once, of: "
            f"{listing(offered)}."
        )
    for name in offered:
        if name in names:
            _named("embedder", node[name], registry)
        else:
            del node[name]


def _flatten(node: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        elif key != PLUGIN_KEY:
            yield f"{prefix}{key}", redact(value) if isinstance(value, str) else value
        elif prefix.count(".") == 1:
            yield prefix.rstrip("."), value
