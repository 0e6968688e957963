"""The `textsweep` command: picks a subcommand, and reports a user's mistake with no traceback."""

import argparse
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from textsweep.system.cores import BLAS_SETTINGS
from textsweep.system.errors import UserError, near_miss

COMMANDS = (
    "discover",
    "label",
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
_PIP_NAMES = {
    "hydra": "hydra-core",
    "python_calamine": "python-calamine",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def command() -> int:
    """Run `main` as the console script, with garbage collection tuned for the whole process."""
    # Imports and texts create millions of objects that live until exit. With its defaults, the
    # garbage collector would scan them again and again, and once more at exit.
    gc.set_threshold(100_000, 100)
    os.environ.update(BLAS_SETTINGS | os.environ)
    if sys.argv[1:] in (["--help"], ["-h"]):
        # Composing this text takes Hydra a second, so `make docs` has saved it.
        print((Path(__file__).parent / "help.txt").read_text(encoding="utf-8"), end="")
        return 0
    try:
        return main()
    finally:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or else sys.argv, and return its exit status."""
    from textsweep.plugin.files import using_plugin_files
    from textsweep.system.signals import Terminated
    from textsweep.system.terminal import say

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
    except ModuleNotFoundError as error:  # as where only an export is installed
        module = (error.name or "").partition(".")[0]
        say(
            f"This command needs the package {_PIP_NAMES.get(module, module)}, which is not "
            "installed. Install it with pip. Training and `evaluate` need all of textsweep's "
            "dependencies, so for those, install textsweep from its repository rather than from "
            "an exported model.",
            "red",
        )
        return 1
    except KeyboardInterrupt as stop:
        say("Interrupted.")
        return 143 if isinstance(stop, Terminated) else 130
    return 0


def _take_plugin_files(arguments: list[str]) -> list[str]:
    """Remove each `--plugin FILE`, which every command accepts, and return the files."""
    parser = argparse.ArgumentParser("textsweep", add_help=False, allow_abbrev=False)
    parser.add_argument("--plugin", metavar="FILE", action="append", default=[])
    parsed, arguments[:] = parser.parse_known_args(arguments)
    return list(parsed.plugin)


def _take_command(arguments: list[str]) -> str:
    """Remove the subcommand's name from the arguments and return it. The default is "train"."""
    first = arguments[0] if arguments else "-"
    if first in COMMANDS:
        return arguments.pop(0)
    if first.isalpha():
        raise UserError(
            f"There is no command '{first}'. The commands are {', '.join(COMMANDS)}. To train, "
            "give no command, only overrides such as model=svm."
            + near_miss(first, COMMANDS, "textsweep ")
        )
    return "train"
