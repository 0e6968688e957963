"""Prints config.md from the plugins' own options. `make docs` runs it, and a test compares."""

from collections.abc import Iterator

from textsweep.config.reference import Option, host_options, plugin_options
from textsweep.plugin.registration import KINDS
from textsweep.plugin.registry import Registry

INTRODUCTION = """# Config reference

Each key with its default. `textsweep plugins NAME` shows one plugin's, with their types.
`make docs` writes this page.

`dataset` is `demo`, `model` is `logreg`, and `embedder` and `explainer` are `auto` unless you set
them.

## Every run
"""


def table(options: list[Option]) -> Iterator[str]:
    for key, kind, default, meaning in options:
        allowed = kind.replace(" or ", ", ").split(", ")
        choices = [name for name in allowed if name != default and name not in meaning]
        listed = ", ".join(choices)
        others = f". The other allowed values are {listed}" if ", " in kind and choices else ""
        yield f"- `{key}={default}`: {meaning}{others}".replace("*", "\\*")


def lines() -> Iterator[str]:
    yield INTRODUCTION
    yield from table(host_options())
    for entry in (entry for kind in KINDS for entry in Registry().entries(kind)):
        if entry.package == "textsweep":
            plugin = entry.registration
            yield f"\n## `{entry.kind}={plugin.name}`\n\n{plugin.help}."
            if options := plugin_options(entry.kind, plugin):
                yield from ("", *table(options))


if __name__ == "__main__":
    print(*lines(), sep="\n")
