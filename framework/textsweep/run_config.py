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
from textsweep.plugin.options import Choice, checked
from textsweep.plugin.protocols import Part
from textsweep.plugin.registration import Registration, check_installed, file_options
from textsweep.plugin.registry import Registry
from textsweep.settings import HostOptions, Settings
from textsweep.system.devices import resolve_device
from textsweep.system.errors import UserError, listing
from textsweep.system.redaction import redact

PLUGIN_KEY = "_plugin_"  # in a plugin's config node, its name
AUTO_KEY = "_auto_"  # under `explainer`: those that do not fit are skipped, not refused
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
            teacher = _from_values(teacher_values, self.start_folder, registry)
        return replace(_from_values(self.values, self.start_folder, registry), teacher=teacher)


@dataclass
class _Weighted:
    weight: Annotated[float, Gt(0)]


def plain(value: Any) -> Any:
    """Convert numpy's and pandas' values, tuples and paths to those that a config holds."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _from_values(values: Values, start_folder: Path, registry: Registry) -> Settings:
    values = copy.deepcopy(values)
    automatic = AUTO_KEY in values["explainer"]
    settle_plugins(values, registry)
    flat = _flat_settings(values)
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


def check_learners(values: Values, registry: Registry) -> tuple[Registration, Registration | None]:
    """Return the model and the embedder that the values name, if they fit together."""
    model = _named("model", values["model"], registry)
    embedder = _named("embedder", values["embedder"], registry) if values["embedder"] else None
    check_pair(model, embedder, registry)
    return model, embedder


def settle_plugins(values: Values, registry: Registry) -> None:
    """Check that the plugins fit together, and take out the options of those that will not run."""
    model, embedder = check_learners(values, registry)
    if embedder and "embedders" in embedder.needs:
        _settle_parts(values["embedder"], registry)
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


def _flat_settings(values: Values) -> Values:
    """Return each value under the key that overrides it, as hooks and records get them."""
    flat = {}
    for key, value in _leaves(values):
        parent, _, name = key.rpartition(".")
        if name == PLUGIN_KEY:
            if "." not in parent:  # not a union's part, or one of the explainers
                flat[parent] = value
        elif not key.startswith("guess."):
            flat[key] = redact(value) if isinstance(value, str) else value
    return flat


def _leaves(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in node.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
