"""Finds plugins by entry point, and looks them up by kind and name."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from textsweep.errors import UserError, describe, listing, near_miss
from textsweep.plugin import hooks
from textsweep.plugin.registration import KINDS, Registration, implementation
from textsweep.terminal import say


@dataclass(frozen=True)
class Entry:
    kind: str
    registration: Registration
    package: str


class Registry:
    """The installed plugins. One that fails to load is reported and left out."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self._manager = _new_manager()
        self._entries: dict[tuple[str, str], Entry] = {}
        for point in sorted(entry_points(group="textsweep"), key=lambda point: point.value):
            self._add(point)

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
        self._report(name, entry.package, reason)

    @contextmanager
    def listening(self, listener: object) -> Iterator[None]:
        """Send the life-cycle hooks to `listener` too while the block runs."""
        self._manager.register(listener)
        try:
            yield
        finally:
            self._manager.unregister(listener)

    def _add(self, point: EntryPoint) -> None:
        package = point.dist.name if point.dist else point.module
        try:
            plugin = point.load()
            entries = [Entry(kind, found, package) for kind, found in _registrations(plugin)]
        except (Exception, SystemExit) as error:
            self._report(point.name, package, describe(error))
            return
        for entry in entries:
            first = self._entries.setdefault((entry.kind, entry.registration.name), entry)
            if first is not entry:
                raise UserError(
                    f"Two plugins add the {entry.kind} '{entry.registration.name}': one in "
                    f"{first.package}, one in {package}. Rename or uninstall one of them."
                )
        self._manager.register(plugin, name=point.value)

    def _report(self, name: str, package: str, reason: str) -> None:
        if not self._quiet:
            say(f"The plugin '{name}' of {package} is broken and left out. {reason}", "yellow")


def plugin_class(kind: str, name: str) -> Any:
    """The implementation of an installed plugin, such as ("embedder", "tfidf")."""
    registration = Registry(quiet=True).of_kind(kind).get(name)
    if registration is None:
        raise UserError(
            f"This needs the {kind} plugin '{name}'. Install its package; "
            "`textsweep plugins` shows what is installed."
        )
    return implementation(registration)


def _new_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("textsweep")
    manager.add_hookspecs(hooks)
    return manager


def _registrations(plugin: object) -> Iterator[tuple[str, Registration]]:
    # A manager of its own, so that what goes wrong is known to be this plugin's fault.
    manager = _new_manager()
    manager.register(plugin)
    manager.check_pending()
    for kind in KINDS:
        for registrations in getattr(manager.hook, f"textsweep_{kind}s")():
            for registration in registrations:
                if not isinstance(registration, Registration):
                    raise TypeError(f"textsweep_{kind}s must return a list of Registration")
                yield kind, registration
