"""What programs may rely on. A line of public_surface.txt may be added, and never taken away.

A function may gain a parameter that its callers can leave out.
To add the new lines: python tests/test_public_surface.py
"""

import argparse
import ast
import dataclasses
import importlib
import inspect
import re
from pathlib import Path
from unittest import mock

import pytest

import textsweep
from textsweep import epochs, testing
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
    for module in (textsweep, epochs, testing):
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


def parameters(line):
    """The positional parameters in order, the names of all, and those that must be given."""
    (function,) = ast.parse(f"def f{line[line.index('(') :]}: pass").body
    given = function.args
    positional = [p.arg for p in (*given.posonlyargs, *given.args)]
    keywords = {p.arg: d for p, d in zip(given.kwonlyargs, given.kw_defaults, strict=True)}
    required = {*positional[: len(positional) - len(given.defaults)]}
    required |= {name for name, default in keywords.items() if default is None}
    return positional, {*positional, *keywords}, required


def keeps(promised, offered):
    """Whether every call that the promised line allows is allowed by the offered one."""
    if promised == offered:
        return True
    if "(" not in promised or not offered.startswith(re.match(r".*?\(", promised)[0]):
        return False
    (order, names, required), (new_order, new_names, new_required) = map(
        parameters, (promised, offered)
    )
    return new_order[: len(order)] == order and names <= new_names and new_required <= required


@pytest.mark.parametrize(
    ("offered", "kept"),
    [
        ("f(a, b=..., *, c=..., d=...)", True),
        ("f(a, b=..., d=..., *, c=...)", True),
        ("f(a, d=..., b=..., *, c=...)", False),
        ("f(a, b=..., *, c=..., d)", False),
        ("f(a, b, *, c=...)", False),
        ("f(a, *, b=..., c=...)", False),
        ("f(a, b=...)", False),
        ("g(a, b=..., *, c=...)", False),
    ],
)
def test_only_a_new_optional_parameter_keeps_a_promise(offered, kept):
    assert keeps("f(a, b=..., *, c=...)", offered) == kept


def test_the_public_surface_is_the_pinned_one():
    pinned, offered = set(PINNED.read_text().splitlines()), surface()
    broken = {line for line in pinned - offered if not any(keeps(line, new) for new in offered)}
    assert broken == set(), "These were promised"
    assert offered - pinned == set(), "Pin these, if they are to be kept for good"


if __name__ == "__main__":
    PINNED.write_text(
        "".join(sorted(f"{x}\n" for x in surface() | {*PINNED.read_text().splitlines()}))
    )
