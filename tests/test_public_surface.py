"""The names that programs may rely on: those that the user docs show.

A change that breaks one needs its upgrade step in CHANGELOG.md. To write the list anew:
python tests/test_public_surface.py
"""

import argparse
import dataclasses
import importlib
import inspect
import re
from pathlib import Path
from unittest import mock

import textsweep
from textsweep import epochs, testing
from textsweep.cli import COMMANDS
from textsweep.config.reference import host_options, plugin_options
from textsweep.plugin import capabilities, hooks
from textsweep.plugin.registration import KINDS
from textsweep.plugin.registry import Registry

ROOT = Path(__file__).parents[1]
PINNED = ROOT / "tests/public_surface.txt"


def call(function):
    """Its parameters' names and kinds, and which may be left out."""
    parameters = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in inspect.signature(function).parameters.values()
        if not p.name.startswith("_") and p.name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def python_names():
    for module in (textsweep, epochs, testing):
        for name in module.__all__:
            value, name = getattr(module, name), f"{module.__name__}.{name}"
            made = dataclasses.is_dataclass(value) or hasattr(value, "_fields")
            yield name + (call(value) if made or inspect.isfunction(value) else "")
            fields = getattr(value, "_fields", getattr(value, "__dataclass_fields__", ()))
            for member in vars(value) if inspect.isclass(value) else ():
                if not member.startswith(("_", "set_")) and member not in fields:  # scikit-learn's
                    attribute = getattr(value, member)
                    yield f"{name}.{member}{call(attribute) if callable(attribute) else ''}"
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
    assert surface() == set(PINNED.read_text().splitlines())


def test_the_docs_show_every_public_name():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    inside = {"architecture.md", "development.md"}
    docs = "".join(page.read_text() for page in pages if page.name not in inside)
    docs += f"```{inspect.getsource(capabilities)}```"  # the page on plugins sends readers there
    words = set(re.findall(r"\w+", "".join(re.findall(r"(?s)```.*?```|`.*?`", docs))))
    names = {line.partition("(")[0] for line in python_names()}
    absent = {name for name in names if re.split(r"[. ]", name)[-1] not in words}
    assert not absent, sorted(absent)


if __name__ == "__main__":
    PINNED.write_text("".join(sorted(f"{line}\n" for line in surface())))
