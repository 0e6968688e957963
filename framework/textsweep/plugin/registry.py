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
    """A plugin in the registry.

    Attributes:
        kind: "dataset", "embedder", "model" or "explainer".
        registration: The plugin's description.
        package: Where it came from: a distribution's name, a file's name, or "this process".
    """

    kind: str
    registration: Registration
    package: str


_EXPORT_MARKER = "exported.txt"  # its presence shows that a folder holds an export
# The plugins that `register` has added to this process, by kind and name.
_registered: dict[tuple[str, str], Entry] = {}


class Registry:
    """Every available plugin: installed, named with `--plugin`, or added by `register`.

    An installed plugin that fails to load is reported and left out.

    Args:
        quiet: Do not print warnings about broken plugins.
    """

    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self.rejected: dict[tuple[str, str], str] = {}  # the reason, by kind and name
        self._manager = _new_manager()
        self._entries: dict[tuple[str, str], Entry] = {}
        for entry_point in sorted(
            entry_points(group="textsweep"), key=lambda entry_point: entry_point.value
        ):
            self._add_installed(entry_point)
        for file in plugin_files():
            self._add_file(file)
        self._entries |= _registered
        registrations = [entry.registration for entry in self._entries.values()]
        for entry in list(self._entries.values()):
            try:
                check_names(entry.registration, registrations)
            except UserError as error:
                self.reject(entry, str(error))

    @property
    def hook(self) -> pluggy.HookRelay:
        """Pluggy's hook relay, which calls a hook on every plugin that implements it."""
        return self._manager.hook

    def entries(self, kind: str) -> list[Entry]:
        """Return the plugins of one kind, sorted by name."""
        return [entry for key, entry in sorted(self._entries.items()) if key[0] == kind]

    def of_kind(self, kind: str) -> dict[str, Registration]:
        """Return the registrations of one kind, by name."""
        return {entry.registration.name: entry.registration for entry in self.entries(kind)}

    def get(self, kind: str, name: str) -> Registration:
        """Return a plugin's registration, or raise a `UserError` that lists the installed names."""
        installed = self.of_kind(kind)
        if name not in installed:
            raise UserError(
                f"There is no {kind} '{name}'. Installed: {listing(installed)}."
                + near_miss(name, installed, f"{kind}=")
            )
        return installed[name]

    def reject(self, entry: Entry, reason: str) -> None:
        """Leave out a plugin that turned out to be unusable."""
        name = entry.registration.name
        del self._entries[entry.kind, name]
        self.rejected[entry.kind, name] = reason
        self._warn_broken(name, entry.package, reason)

    @contextmanager
    def listening(self, listener: object) -> Iterator[None]:
        """Send the life-cycle hooks to `listener` too while the block runs."""
        self._manager.register(listener)
        try:
            yield
        finally:
            self._manager.unregister(listener)

    def _add_installed(self, entry_point: EntryPoint) -> None:
        package = entry_point.dist.name if entry_point.dist else entry_point.module
        try:
            plugin = entry_point.load()
            entries = _entries_of(plugin, package)
        except (Exception, SystemExit) as error:
            self._warn_broken(entry_point.name, package, describe(error))
            return
        self._add(plugin, entries, entry_point.value, entry_point.module)

    def _add_file(self, file: Path) -> None:
        """Add a file's plugins. The user named the file, so a fault is an error, not a warning."""
        module = import_plugin_file(file)
        try:
            entries = _entries_of(module, file.name)
        except Exception as error:
            raise UserError(f"The plugin file {file} is broken. {describe(error)}") from error
        self._add(module, entries, str(file), module.__name__)

    def _add(self, plugin: object, entries: list[Entry], name: str, module: str) -> None:
        for entry in entries:
            existing = self._entries.setdefault((entry.kind, entry.registration.name), entry)
            if existing is not entry:
                raise UserError(
                    f"Two plugins add the {entry.kind} '{entry.registration.name}': one in "
                    f"{existing.package}, one in {entry.package}. Rename or uninstall one of them."
                )
        self._manager.register(plugin, name=name)
        for entry in entries:
            self._check_if_imported(entry, module)

    def _check_if_imported(self, entry: Entry, module: str) -> None:
        """Check a plugin's methods now, if its implementation is imported already.

        A target in another module is checked when it is chosen, since importing it is slow.
        """
        if callable(entry.registration.target) or target_module(entry.registration) == module:
            try:
                implementation(entry.kind, entry.registration)
            except MisfitError:  # a missing package is reported when the plugin is chosen
                pass
            except UserError as error:
                self.reject(entry, str(error))

    def _warn_broken(self, name: str, package: str, reason: str) -> None:
        if not self._quiet:
            say(f"The plugin '{name}' of {package} is broken and left out. {reason}", "yellow")


def register(kind: str, registration: Registration) -> None:
    """Add a plugin for the life of this process, with no package: from a notebook or a script.

    Registering a name again replaces it. The plugin's work is never cached or resumed, since its
    code can change undetected. To load a model that uses the plugin, register the plugin first.

    Args:
        kind: "dataset", "embedder", "model" or "explainer".
        registration: The plugin's description, with the class or function itself as the target.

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
        raise UserError(
            f"The {kind} '{registration.name}' is installed already. Choose another name."
        )
    others = [other for other_kind in KINDS for other in registry.of_kind(other_kind).values()]
    check_names(registration, [registration, *others])
    registration = replace(registration, target=import_target(registration))
    implementation(kind, registration)
    _registered[kind, registration.name] = Entry(kind, registration, "this process")


def registration_replayer() -> Callable[[], None]:
    """Return a function that, run in another process, adds the plugins from `register` there."""
    return partial(_add_registered, dict(_registered))


def _add_registered(entries: Mapping[tuple[str, str], Entry]) -> None:
    _registered.update(entries)


def is_installed(kind: str, name: str) -> bool:
    """Return False for a plugin that came from `register` or from a file, and otherwise True."""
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
        The plugin's class, or a dataset's function.

    Raises:
        UserError: If there is no such plugin, or it cannot be imported.

    Example:
        >>> plugin_class("embedder", "tfidf").fit(options, documents, context)
    """
    return implementation(kind, _required_registration(kind, name))


def load_plugin(kind: str, name: str, folder: Path, device: str = "auto") -> Any:
    """Load a saved embedder or model, on a device if its `load` takes one.

    Args:
        kind: "embedder" or "model".
        name: The plugin's name.
        folder: The folder that the plugin's `save` or `export` wrote.
        device: "auto", "cpu", "cuda" or "mps". A plugin that does not provide "gpu" gets "cpu".

    Returns:
        What the plugin's `load` returns.

    Raises:
        UserError: If there is no such plugin, or no such device.

    Example:
        >>> load_plugin("embedder", "tfidf", folder / "tfidf", device)
    """
    registration = _required_registration(kind, name)
    if registration.exported and (folder / _EXPORT_MARKER).exists():
        return import_target(replace(registration, target=registration.exported, requires={})).load(
            folder
        )
    load = implementation(kind, registration).load
    if "device" not in inspect.signature(load).parameters:
        return load(folder)
    if "embedders" in registration.needs:  # each of its parts resolves the device for itself
        return load(folder, device=device)
    return load(folder, device=resolve_device(device, registration.provides))


def export_plugin(name: str, fitted: object, folder: Path, int8: bool) -> list[str]:
    """Export a fitted embedder or model, for a plugin that is built on others.

    Args:
        name: The plugin's name.
        fitted: The fitted embedder or model, which must follow `Exports`.
        folder: An empty folder to write to, which `load_plugin` can then open.
        int8: As for `Exports.export`.

    Returns:
        The packages that the export needs, including the plugin's own package.

    Raises:
        UserError: If the plugin cannot be exported.

    Example:
        >>> export_plugin("tfidf", embedder, folder / "tfidf", int8)
        ['scipy', 'textsweep']
    """
    try:
        if not hasattr(fitted, "export"):
            raise UserError("The plugin has no method `export`, which docs/plugins.md describes.")
        packages = list(fitted.export(folder, int8))
    except UserError as error:
        raise UserError(f"The plugin '{name}' cannot be exported. {error}") from error
    (folder / _EXPORT_MARKER).write_text("textsweep export wrote this folder.\n")
    entries = (
        entry for kind in ("embedder", "model") for entry in Registry(quiet=True).entries(kind)
    )
    installed = (
        entry
        for entry in entries
        if entry.registration.name == name and is_installed(entry.kind, name)
    )
    return [*packages, *(entry.package for entry in installed)]


def _required_registration(kind: str, name: str) -> Registration:
    """Return the registration of a plugin that a saved model or another plugin depends on."""
    registry = Registry(quiet=True)
    if reason := registry.rejected.get((kind, name)):
        raise UserError(reason)
    registration = registry.of_kind(kind).get(name)
    if registration is None:
        raise UserError(
            f"The {kind} plugin '{name}' is needed, but is not available. Install its package, "
            "name its file with --plugin FILE, or pass it to textsweep.register first. `textsweep "
            "plugins` shows what is installed."
        )
    return registration


def _new_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("textsweep")
    manager.add_hookspecs(hooks)
    return manager


def _entries_of(plugin: object, package: str) -> list[Entry]:
    """Call a plugin module's registration hooks, and return an entry for each result."""
    # Use a separate manager, so that any error can be attributed to this plugin.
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
