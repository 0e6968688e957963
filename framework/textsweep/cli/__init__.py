"""The `textsweep` command: picks a subcommand, and turns a user's mistake into a few lines."""

import argparse
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

from textsweep.plugin.files import using_plugin_files
from textsweep.system.errors import UserError, near_miss
from textsweep.system.signals import Terminated
from textsweep.system.terminal import say

COMMANDS = (
    "predict",
    "explain",
    "evaluate",
    "suggest",
    "export",
    "serve",
    "compare",
    "shares",
    "upload",
    "ui",
    "plugins",
)
_PACKAGES = {
    "hydra": "hydra-core",
    "python_calamine": "python-calamine",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def command() -> int:
    """As a process of its own."""
    # Imports and texts make millions of objects that live to the end, and Python's collector would
    # look through them again and again, and once more at exit.
    gc.set_threshold(100_000, 100)
    try:
        return main()
    finally:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # users' text may not fit the locale's
    try:
        with using_plugin_files(_take_plugin_files(arguments)):
            importlib.import_module(f"textsweep.cli.{_take_command(arguments)}").main(arguments)
    except BrokenPipeError:  # as in `| head`; the flush at exit would raise it again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        if os.environ.get("HYDRA_FULL_ERROR") == "1":
            raise
        say(str(error), "red")
        return 1
    except ModuleNotFoundError as error:  # as where only an exported model's needs are installed
        module = (error.name or "").partition(".")[0]
        say(
            f"This needs the package {_PACKAGES.get(module, module)}, which is not installed. "
            "Install it with pip. Training and `evaluate` need all of textsweep's packages: for "
            "those, install textsweep from its repository, and not from an export.",
            "red",
        )
        return 1
    except KeyboardInterrupt as stop:
        say("Interrupted.")
        return 143 if isinstance(stop, Terminated) else 130
    return 0


def _take_plugin_files(arguments: list[str]) -> list[str]:
    """Remove each `--plugin FILE` from the arguments, since every command takes that option."""
    parser = argparse.ArgumentParser("textsweep", add_help=False, allow_abbrev=False)
    parser.add_argument("--plugin", metavar="FILE", action="append", default=[])
    known, arguments[:] = parser.parse_known_args(arguments)
    return list(known.plugin)


def _take_command(arguments: list[str]) -> str:
    first = arguments[0] if arguments else "-"
    if first in COMMANDS:
        return arguments.pop(0)
    if first.isalpha():
        raise UserError(
            f"There is no command '{first}'. The commands: {', '.join(COMMANDS)}; to train, give "
            "only overrides such as model=svm." + near_miss(first, COMMANDS, "textsweep ")
        )
    return "train"
