"""One run's configuration as plain values, and the checks that turn it into `Settings`.

Nothing here knows about Hydra or override strings. `config/` makes a `RunConfig` from the user's
overrides, and the search and the ensemble derive theirs from it with `with_values`.
"""

import copy
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Self, get_args, get_type_hints

from annotated_types import Gt

from textsweep.plugin.compatibility import cheap_explainers, check_explainer, check_pair, fits
from textsweep.plugin.options import Choice, validated_options
from textsweep.plugin.protocols import Part
from textsweep.plugin.registration import Registration, check_installed, file_options
from textsweep.plugin.registry import Registry
from textsweep.settings import HostOptions, Settings
from textsweep.system.devices import resolve_device
from textsweep.system.errors import UserError, listing
from textsweep.system.redaction import redact

PLUGIN_KEY = "_plugin_"  # the key in a plugin's config node that holds the plugin's name
AUTO_KEY = "_auto_"  # under `explainer`: skip incompatible explainers instead of refusing them
LEARNER_KINDS = ("embedder", "model")  # the nodes in which a teacher differs from its student

Values = dict[str, Any]


@dataclass(frozen=True)
class RunConfig:
    """Every value of one run. It can be sent to a process that has other devices and no Hydra.

    Attributes:
        values: Nested as `textsweep --cfg job` shows them, with interpolations already resolved.
        start_folder: Where the command was given. Relative paths are read from there.
        teacher: The `embedder` and `model` nodes of a teacher, which shares all other values.
    """

    values: Values = field(repr=False)  # an address may hold a password
    start_folder: Path
    teacher: Values | None = field(default=None, repr=False)

    def with_values(self, changes: Mapping[str, object]) -> Self:
        """Return a copy with these values, given under flat keys such as "model.C"."""
        values = copy.deepcopy(self.values)
        for key, value in changes.items():
            *parents, name = key.split(".")
            node = values
            for parent in parents:
                node = node.get(parent, {})
            if name not in node:
                raise UserError(f"The chosen plugins have no option {key}.")
            node[name] = plain(value)
        return replace(self, values=values)

    def taught_by(self, teacher: "RunConfig") -> Self:
        """Return a copy whose teacher has the embedder and model of another config."""
        return replace(self, teacher={kind: teacher.values[kind] for kind in LEARNER_KINDS})

    @property
    def has_secrets(self) -> bool:
        """Whether any value is an address with a password or a token."""
        nodes = {"run": self.values, "teacher": self.teacher}
        return any(redact(str(value)) != str(value) for _, value in _leaves(nodes))

    def settings(self, registry: Registry) -> Settings:
        """Check the values, look up the plugins, and choose a device on this machine.

        Raises:
            UserError: If a value is out of bounds, or the plugins do not fit together.
        """
        teacher = None
        if self.teacher:
            teacher_values: Values = self.values | self.teacher | {"explainer": {}}
            teacher = _settings_from_values(teacher_values, self.start_folder, registry)
        return replace(
            _settings_from_values(self.values, self.start_folder, registry), teacher=teacher
        )


@dataclass
class _PartWeight:
    """The bounds of the weight that each part of a combined embedder has."""

    weight: Annotated[float, Gt(0)]


def plain(value: Any) -> Any:
    """Convert numpy's and pandas' values, tuples and paths to those that a config holds."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _settings_from_values(values: Values, start_folder: Path, registry: Registry) -> Settings:
    values = copy.deepcopy(values)
    automatic_explainers = AUTO_KEY in values["explainer"]
    check_and_prune_plugins(values, registry)
    flat = _flat_settings(values)
    choose = partial(_make_choice, registry=registry, start_folder=start_folder)
    dataset, model = (choose(kind, values[kind], kind) for kind in ("dataset", "model"))
    embedder = choose("embedder", values["embedder"], "embedder") if values["embedder"] else None
    explainers = [
        choose("explainer", node, f"explainer.{name}") for name, node in values["explainer"].items()
    ]
    flat["embedder"] = embedder.name if embedder else "none"
    flat["explainer"] = ",".join(explainer.name for explainer in explainers) or "none"
    host = validated_options(HostOptions, values, "")
    if host.costs and not Path(host.costs).expanduser().exists():  # as under hydra.job.chdir
        host.costs = str(start_folder / host.costs)
    learners = [model, *([embedder, *embedder.parts] if embedder else [])]
    device = resolve_device(
        host.device, {name for learner in learners for name in learner.registration.provides}
    )
    return Settings(host, dataset, embedder, model, explainers, automatic_explainers, device, flat)


def check_learners(values: Values, registry: Registry) -> tuple[Registration, Registration | None]:
    """Return the registrations of the model and of the embedder, if any, that the values name.

    Raises:
        UserError: If either is not installed, or the two are not compatible.
    """
    model = _registration_of("model", values["model"], registry)
    embedder = (
        _registration_of("embedder", values["embedder"], registry) if values["embedder"] else None
    )
    check_pair(model, embedder, registry)
    return model, embedder


def check_and_prune_plugins(values: Values, registry: Registry) -> None:
    """Check that the plugins are compatible, and remove the options of those that will not run.

    `values` is changed in place. It loses the unused parts of a combined embedder and, under
    `explainer=auto`, the explainers that are incompatible or needlessly slow.
    """
    model, embedder = check_learners(values, registry)
    if embedder and "embedders" in embedder.needs:
        _keep_chosen_parts(values["embedder"], registry)
    is_automatic, nodes = values["explainer"].pop(AUTO_KEY, False), values["explainer"]
    explainers = [_registration_of("explainer", node, registry) for node in nodes.values()]
    if is_automatic and "answers" in model.provides:  # there are no scores to explain
        values["explainer"] = {}
    elif is_automatic:
        cheap_names = cheap_explainers(
            explainer for explainer in explainers if fits(explainer, model, embedder)
        )
        values["explainer"] = {name: nodes[name] for name in cheap_names}
    else:
        for explainer in explainers:
            check_explainer(explainer, model, embedder, registry)


def _make_choice(
    kind: str, node: Values, key: str, registry: Registry, start_folder: Path
) -> Choice:
    """Return the plugin that a config node names, with validated options.

    `key` is the node's flat key, for error messages.
    """
    registration = _registration_of(kind, node, registry)
    node = _without_empty_paths(node, registration, key)
    node = _with_paths_from(start_folder, node, registration)
    options: Any = validated_options(registration.options, node, f"{key}.")
    if "embedders" not in registration.needs:
        return Choice(kind, registration, options)
    parts = [
        _make_choice(kind, node[name], f"{key}.{name}", registry, start_folder)
        for name in node["parts"]
    ]
    weights = [
        validated_options(_PartWeight, node[part.name], f"{key}.{part.name}.").weight
        for part in parts
    ]
    weighted_parts = [
        Part(part.name, part.options, weight) for part, weight in zip(parts, weights, strict=True)
    ]
    return Choice(kind, registration, replace(options, parts=weighted_parts), parts)


def _without_empty_paths(node: Values, registration: Registration, key: str) -> Values:
    """Replace empty paths with None, or refuse them if the option is not optional.

    A script gives an empty path, such as `dataset.dev_path=`, when a shell variable is unset.
    """
    empty = [name for name in registration.files or () if node.get(name) == ""]
    types = get_type_hints(registration.options) if empty else {}
    for name in empty:
        if NoneType not in get_args(types[name]):
            raise UserError(f"{key}.{name} is empty. Give it a value.")
    return node | dict.fromkeys(empty)


def _with_paths_from(start_folder: Path, node: Values, registration: Registration) -> Values:
    """Prefix `start_folder` to relative paths that exist there but not in the current folder.

    `hydra.job.chdir=true` changes the current folder, and a path must still name the user's file.
    """

    def from_start(path: object) -> object:
        if isinstance(path, list):
            return list(map(from_start, path))
        with suppress(OSError):  # the value may be too long to be a path
            if path and isinstance(path, str) and not Path(path).exists():
                return str(start_folder / path) if (start_folder / path).exists() else path
        return path

    return node | {
        name: from_start(node[name]) for name in file_options(registration) if name in node
    }


def _registration_of(kind: str, node: Values, registry: Registry) -> Registration:
    """Return the registration that a config node names, if its packages are installed."""
    if PLUGIN_KEY not in node:
        raise UserError(f"The config names no {kind} plugin. Choose one with {kind}=NAME")
    registration = registry.get(kind, node[PLUGIN_KEY])
    check_installed(registration)
    return registration


def _keep_chosen_parts(node: Values, registry: Registry) -> None:
    """Check a combined embedder's `parts`, and delete the nodes of the parts that it omits."""
    available = [name for name, value in node.items() if isinstance(value, dict)]
    chosen = list(map(str, node["parts"]))
    if not chosen or len(chosen) != len(set(chosen) & set(available)):
        raise UserError(
            f"embedder.parts=[{','.join(chosen)}] must name one or more of these embedders, "
            f"without repeats: {listing(available)}."
        )
    for name in available:
        if name in chosen:
            _registration_of("embedder", node[name], registry)
        else:
            del node[name]


def _flat_settings(values: Values) -> Values:
    """Return each value under the key that overrides it, as hooks and records get them."""
    flat = {}
    for key, value in _leaves(values):
        parent, _, name = key.rpartition(".")
        if name == PLUGIN_KEY:
            if "." not in parent:  # skip the names of a union's parts and of explainers
                flat[parent] = value
        elif not key.startswith("guess."):
            flat[key] = redact(value) if isinstance(value, str) else value
    return flat


def _leaves(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and the value of everything in a nested mapping."""
    for name, value in node.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
