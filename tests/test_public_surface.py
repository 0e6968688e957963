"""What programs may rely on. A line of public_surface.txt may be added, and never taken away.

To add the new lines: python tests/test_public_surface.py
"""

import argparse
import dataclasses
import importlib
import inspect
from pathlib import Path
from unittest import mock

import textsweep
from textsweep import testing
from textsweep.cli import COMMANDS
from textsweep.config.reference import host_options, plugin_options
from textsweep.plugin import hooks
from textsweep.plugin.registration import KINDS
from textsweep.plugin.registry import Registry

PINNED = Path(__file__).with_name("public_surface.txt")


def call(function):
    """Its parameters' names and kinds, and which may be left out."""
    parameters = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in inspect.signature(function).parameters.values()
        if not p.name.startswith("_") and p.name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def python_names():
    for module in (textsweep, testing):
        for name in module.__all__:
            value, name = getattr(module, name), f"{module.__name__}.{name}"
            made = dataclasses.is_dataclass(value) or hasattr(value, "_fields")
            yield name + (call(value) if made or inspect.isfunction(value) else "")
            fields = getattr(value, "_fields", getattr(value, "__dataclass_fields__", ()))
            for member in vars(value) if inspect.isclass(value) else ():
                if not member.startswith("_") and member not in fields:
                    found = getattr(value, member)
                    yield f"{name}.{member}{call(found) if callable(found) else ''}"
    for name in (name for name in vars(hooks) if name.startswith("textsweep_")):
        yield f"hook {name}{call(getattr(hooks, name))}"


class Parsed(Exception):
    pass


def commands():
    def stop(parser, *_, **__):
        raise Parsed(parser)

    for command in COMMANDS:
        parsing = {"parse_args": stop, "parse_intermixed_args": stop}
        try:
            with mock.patch.multiple(argparse.ArgumentParser, **parsing):
                importlib.import_module(f"textsweep.cli.{command}").main([])
        except Parsed as stopped:
            for action in stopped.args[0]._actions[1:]:
                yield f"command {command} {' '.join(action.option_strings) or action.metavar}"


def config():
    yield from (f"key {option.key}" for option in host_options())
    for entry in (
        e for kind in KINDS for e in Registry().entries(kind) if e.package == "textsweep"
    ):
        yield (choice := f"choice {entry.kind}={entry.registration.name}")
        yield from (f"{choice} {o.key}" for o in plugin_options(entry.kind, entry.registration))
    conf = Path(importlib.import_module("textsweep_conf").__file__).parent
    for group in ("experiment", "candidate", "sweep"):
        yield from (f"choice {group}={path.stem}" for path in (conf / group).glob("*.yaml"))


def surface():
    return {*python_names(), *commands(), *config()}


def test_the_public_surface_is_the_pinned_one():
    pinned = set(PINNED.read_text().splitlines())
    assert pinned - surface() == set(), "These were promised"
    assert surface() - pinned == set(), "Pin these, if they are to be kept for good"


if __name__ == "__main__":
    PINNED.write_text(
        "".join(sorted(f"{x}\n" for x in surface() | {*PINNED.read_text().splitlines()}))
    )
