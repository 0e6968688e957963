"""`textsweep [-m] key=value ...`: a run or a sweep, with Hydra's own flags."""

import sys
from importlib.metadata import version

import hydra
from hydra._internal.utils import get_args_parser

from textsweep.config.loader import CONFIG_PATH, VERSION_BASE
from textsweep.config.schemas import store_schemas
from textsweep.plugin.registry import Registry


def main(arguments: list[str]) -> None:
    if "--version" in arguments:
        print(f"textsweep {version('textsweep')}")
        return
    parser = get_args_parser()
    parser.usage = "textsweep [-m] [key=value ...]; see textsweep --help"
    args = parser.parse_intermixed_args(arguments)
    if args.help or args.hydra_help or args.cfg or args.info or args.shell_completion:
        _show(arguments)
        return

    from textsweep.config.launch import launch_command

    folder = args.config_dir or args.config_path
    launch_command(args.overrides, args.multirun, args.config_name or "config", folder)


def _show(arguments: list[str]) -> None:
    """Leave to Hydra the flags that only print."""
    store_schemas(Registry())
    sys.argv[1:] = arguments
    hydra.main(CONFIG_PATH, "config", VERSION_BASE)(lambda _: None)()
