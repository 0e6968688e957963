"""Finds plugins by entry point and in the user's files, and looks them up by kind and name."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import pluggy

from textsweep.plugin import hooks
from textsweep.plugin.conformity import check_names, implementation
from textsweep.plugin.files import import_plugin_file, plugin_files
from textsweep.plugin.registration import KINDS, Registration, import_target, target_module
from textsweep.system.devices import resolve_device
from textsweep.system.errors import MisfitError, UserError, describe, listing, near_miss
from textsweep.system.terminal import say


@dataclass(frozen=True)
class Entry:
    kind: str
    registration: Registration
    package: str


_EXPORTED = "exported.txt"
_registered: dict[tuple[str, str], Entry] = {}  # by `register`, for the life of this process


class Registry:
    """The installed and the registered plugins. One that fails to load is reported and left out."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self.rejected: dict[tuple[str, str], str] = {}  # by kind and name, the reason
        self._manager = _new_manager()
        self._entries: dict[tuple[str, str], Entry] = {}
        for point in sorted(entry_points(group="textsweep"), key=lambda point: point.value):
            self._add_installed(point)
        for file in plugin_files():
            self._add_file(file)
        self._entries |= _registered
        every = [entry.registration for entry in self._entries.values()]
        for entry in list(self._entries.values()):
            try:
                check_names(entry.registration, every)
            except UserError as error:
                self.reject(entry, str(error))

    @property
    def hook(self) -> pluggy.HookRelay:
        return self._manager.hook

    def entries(self, kind: str) -> list[Entry]:
        return [entry for key, entry in sorted(self._entries.items()) if key[0] == kind]

    def of_kind(self, kind: str) -> dict[str, Registration]:
        return {entry.registration.name: entry.registration for entry in self.entries(kind)}

    def get(self, kind: str, name: str) -> Registration:
        known = self.of_kind(kind)
        if name not in known:
            raise UserError(
                f"There is no {kind} '{name}'. Installed: {listing(known)}."
                + near_miss(name, known, f"{kind}=")
            )
        return known[name]

    def reject(self, entry: Entry, reason: str) -> None:
        """Leave out a plugin that turned out to be unusable."""
        name = entry.registration.name
        del self._entries[entry.kind, name]
        self.rejected[entry.kind, name] = reason
        self._report(name, entry.package, reason)

    @contextmanager
    def listening(self, listener: object) -> Iterator[None]:
        """Send the life-cycle hooks to `listener` too while the block runs."""
        self._manager.register(listener)
        try:
            yield
        finally:
            self._manager.unregister(listener)

    def _add_installed(self, point: EntryPoint) -> None:
        package = point.dist.name if point.dist else point.module
        try:
            plugin = point.load()
            entries = _entries_of(plugin, package)
        except (Exception, SystemExit) as error:
            self._report(point.name, package, describe(error))
            return
        self._add(plugin, entries, point.value, point.module)

    def _add_file(self, file: Path) -> None:
        """The user has asked for this file, so a mistake in it is an error and not a warning."""
        module = import_plugin_file(file)
        try:
            entries = _entries_of(module, file.name)
        except Exception as error:
            raise UserError(f"The plugin file {file} is broken. {describe(error)}") from error
        self._add(module, entries, str(file), module.__name__)

    def _add(self, plugin: object, entries: list[Entry], name: str, module: str) -> None:
        for entry in entries:
            first = self._entries.setdefault((entry.kind, entry.registration.name), entry)
            if first is not entry:
                raise UserError(
                    f"Two plugins add the {entry.kind} '{entry.registration.name}': one in "
                    f"{first.package}, one in {entry.package}. Rename or uninstall one of them."
                )
        self._manager.register(plugin, name=name)
        for entry in entries:
            self._check_if_imported(entry, module)

    def _check_if_imported(self, entry: Entry, module: str) -> None:
        """A target in another module is checked when it is chosen, since importing it is slow."""
        if callable(entry.registration.target) or target_module(entry.registration) == module:
            try:
                implementation(entry.kind, entry.registration)
            except MisfitError:  # a package is missing, which is said when it is chosen
                pass
            except UserError as error:
                self.reject(entry, str(error))

    def _report(self, name: str, package: str, reason: str) -> None:
        if not self._quiet:
            say(f"The plugin '{name}' of {package} is broken and left out. {reason}", "yellow")


def register(kind: str, registration: Registration) -> None:
    """Add a plugin for the life of this process, with no package: from a notebook or a script.

    Registering a name again replaces it. The plugin's work is never cached or resumed, since its
    code can change unseen. To load a model that uses it, register it first.

    Args:
        kind: "dataset", "embedder", "model" or "explainer".
        registration: Its description, with the class or function itself as the target.

    Raises:
        UserError: If an installed plugin has the name, a capability is misspelt, or the target
            lacks a method.

    Example:
        >>> register("model", Registration("mine", "My model", Options, MyModel))
        >>> run(["model=mine"])
    """
    if kind not in KINDS:
        raise UserError(f"There is no kind of plugin '{kind}'. The kinds: {listing(KINDS)}.")
    registry = Registry(quiet=True)
    if registration.name in registry.of_kind(kind) and (kind, registration.name) not in _registered:
        raise UserError(f"The {kind} '{registration.name}' is installed. Choose another name.")
    others = [other for each in KINDS for other in registry.of_kind(each).values()]
    check_names(registration, [registration, *others])
    registration = replace(registration, target=import_target(registration))
    implementation(kind, registration)
    _registered[kind, registration.name] = Entry(kind, registration, "this process")


def registered() -> Callable[[], None]:
    """What gives another process the plugins that came from `register`."""
    return partial(_adopt, dict(_registered))


def _adopt(entries: Mapping[tuple[str, str], Entry]) -> None:
    _registered.update(entries)


def is_installed(kind: str, name: str) -> bool:
    """False for a plugin that came from `register` or from a file."""
    for file in plugin_files():
        for entry in _entries_of(import_plugin_file(file), file.name):
            if (entry.kind, entry.registration.name) == (kind, name):
                return False
    return (kind, name) not in _registered


def plugin_class(kind: str, name: str) -> Any:
    """Import a plugin's implementation, for a plugin that is built on others.

    Args:
        kind: "dataset", "embedder", "model" or "explainer".
        name: The plugin's name.

    Returns:
        Its class, or for a dataset its function.

    Raises:
        UserError: If there is no such plugin, or it cannot be imported.

    Example:
        >>> plugin_class("embedder", "tfidf").fit(options, documents, context)
    """
    return implementation(kind, _required(kind, name))


def load_plugin(kind: str, name: str, folder: Path, device: str = "auto") -> Any:
    """Load a saved embedder or model, on a device if its `load` takes one.

    Args:
        kind: "embedder" or "model".
        name: The plugin's name.
        folder: What its `save` wrote.
        device: "auto", "cpu", "cuda" or "mps". A plugin that does not provide "gpu" gets "cpu".

    Returns:
        What the plugin's `load` returns.

    Raises:
        UserError: If there is no such plugin, or no such device.

    Example:
        >>> load_plugin("embedder", "tfidf", folder / "tfidf", device)
    """
    registration = _required(kind, name)
    if registration.exported and (folder / _EXPORTED).exists():
        return import_target(replace(registration, target=registration.exported, requires={})).load(
            folder
        )
    load = implementation(kind, registration).load
    if "device" not in inspect.signature(load).parameters:
        return load(folder)
    if "embedders" in registration.needs:  # it passes the choice on to each of its parts
        return load(folder, device=device)
    return load(folder, device=resolve_device(device, registration.provides))


def export_plugin(name: str, fitted: object, folder: Path, int8: bool) -> list[str]:
    """Export a fitted embedder or model, for a plugin that is built on others.

    Args:
        name: The plugin's name.
        fitted: It must follow `Exports`.
        folder: An empty one, which `load_plugin` then opens.
        int8: As for `Exports.export`.

    Returns:
        The packages that it needs, and its own.

    Raises:
        UserError: If it cannot be exported.

    Example:
        >>> export_plugin("tfidf", embedder, folder / "tfidf", int8)
        ['scipy', 'textsweep']
    """
    try:
        if not hasattr(fitted, "export"):
            raise UserError("It has no method `export`, which docs/plugins.md describes.")
        needed = list(fitted.export(folder, int8))
    except UserError as error:
        raise UserError(f"The plugin '{name}' cannot be exported. {error}") from error
    (folder / _EXPORTED).write_text("textsweep export wrote this folder.\n")
    entries = (
        entry for kind in ("embedder", "model") for entry in Registry(quiet=True).entries(kind)
    )
    installed = (e for e in entries if e.registration.name == name and is_installed(e.kind, name))
    return [*needed, *(entry.package for entry in installed)]


def _required(kind: str, name: str) -> Registration:
    registry = Registry(quiet=True)
    if reason := registry.rejected.get((kind, name)):
        raise UserError(reason)
    registration = registry.of_kind(kind).get(name)
    if registration is None:
        raise UserError(
            f"This needs the {kind} plugin '{name}'. Install its package, name its file with "
            "--plugin FILE, or give it to textsweep.register first. `textsweep plugins` shows what "
            "is installed."
        )
    return registration


def _new_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("textsweep")
    manager.add_hookspecs(hooks)
    return manager


def _entries_of(plugin: object, package: str) -> list[Entry]:
    # A manager of its own, so that an error can be blamed on this plugin.
    manager = _new_manager()
    manager.register(plugin)
    manager.check_pending()
    entries = []
    for kind in KINDS:
        for registrations in getattr(manager.hook, f"textsweep_{kind}s")():
            for registration in registrations:
                if not isinstance(registration, Registration):
                    raise TypeError(f"textsweep_{kind}s must return a list of Registration")
                entries.append(Entry(kind, registration, package))
    return entries
