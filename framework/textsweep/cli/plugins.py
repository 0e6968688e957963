"""`textsweep plugins`: what is installed."""

import argparse

from rich import box
from rich.table import Column, Table

from textsweep.plugin.registration import KINDS
from textsweep.plugin.registry import Registry
from textsweep.terminal import output


def main(arguments: list[str]) -> None:
    description = "List the installed datasets, embedders, models and explainers."
    argparse.ArgumentParser("textsweep plugins", description=description).parse_args(arguments)
    registry = Registry()
    table = Table(Column("override", no_wrap=True), "what it is", "package", box=box.SIMPLE_HEAD)
    for kind in KINDS:
        for entry in registry.entries(kind):
            plugin = entry.registration
            table.add_row(f"{kind}={plugin.name}", plugin.help, entry.package)
        table.add_section()
    output().print(table)
