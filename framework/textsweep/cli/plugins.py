"""`textsweep plugins [NAME]`: what is installed, or one plugin's options."""

import argparse

from rich import box
from rich.table import Column, Table

from textsweep.plugin.registration import KINDS
from textsweep.plugin.registry import Entry, Registry
from textsweep.system.errors import UserError, listing, near_miss
from textsweep.system.terminal import output


def main(arguments: list[str]) -> None:
    """Run `textsweep plugins` with the arguments that follow the command's name."""
    description = "List the installed datasets, embedders, models and explainers."
    parser = argparse.ArgumentParser("textsweep plugins", description=description)
    parser.add_argument("name", nargs="?", metavar="NAME", help="show this plugin's options")
    name, registry = parser.parse_args(arguments).name, Registry()
    entries = [entry for kind in KINDS for entry in registry.entries(kind)]
    if name is None:
        table = Table(
            Column("override", no_wrap=True), "description", "package", box=box.SIMPLE_HEAD
        )
        for entry in entries:
            table.add_row(_override(entry), entry.registration.help, entry.package)
        output().print(table)
        return
    matching = [entry for entry in entries if name in (entry.registration.name, _override(entry))]
    if not matching:
        known = [entry.registration.name for entry in entries]
        raise UserError(
            f"There is no plugin '{name}'. The installed plugins are {listing(known, 50)}."
            + near_miss(name, known, "textsweep plugins ")
        )
    for entry in matching:
        _describe(entry)


def _describe(entry: Entry) -> None:
    """Print a plugin's description, requirements and options."""
    from textsweep.config.reference import plugin_options

    console, plugin = output(), entry.registration
    console.print(f"{_override(entry)}, from {entry.package}", style="bold")
    console.print(plugin.help)
    facts = {
        "Needs": plugin.needs,
        "Provides": plugin.provides,
        "Install": plugin.requires.values(),
    }
    for title, names in facts.items():
        if names:
            console.print(f"{title}: {', '.join(names)}")
    wrapping_columns = (Column(title, overflow="fold") for title in ("type", "default", "help"))
    table = Table(Column("option", no_wrap=True), *wrapping_columns, box=box.SIMPLE_HEAD)
    for option in plugin_options(entry.kind, plugin):
        table.add_row(*option)
    console.print(table if table.rows else "This plugin has no options.")


def _override(entry: Entry) -> str:
    return f"{entry.kind}={entry.registration.name}"
