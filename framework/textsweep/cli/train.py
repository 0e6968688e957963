"""`textsweep [-m] key=value ...`: a run or a sweep, with Hydra's own flags."""

import io
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import replace
from importlib.metadata import version

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.plugins import Plugins

from textsweep.cli.output_file import add_force
from textsweep.config.data_check import check_data
from textsweep.config.help_flags import print_config
from textsweep.config.loader import CONFIG_PATH, VERSION_BASE
from textsweep.config.plan import Plan, make_plan
from textsweep.config.schemas import make_schemas
from textsweep.config.sources import as_global_store
from textsweep.config.target_plans import target_columns_of
from textsweep.data.examples import is_column
from textsweep.plugin.registry import Registry
from textsweep.system.errors import UserError
from textsweep.system.redaction import redact
from textsweep.tracking.head_start import head_start
from textsweep.tracking.store import Store


def main(arguments: list[str]) -> None:
    """Run a training command, or print the version, help or config that a flag asks for."""
    if "--version" in arguments:
        print(f"textsweep {version('textsweep')}")
        return
    parser = get_args_parser()
    parser.usage = "textsweep [-m] [key=value ...]; see textsweep --help"
    add_force(parser)
    parser.add_argument("--dry-run", action="store_true")
    args = parser.parse_intermixed_args(arguments)
    if args.help or args.hydra_help or args.cfg or args.info or args.shell_completion:
        with _without_secrets():
            if args.help or args.cfg or args.info:
                print_config(args)
            else:
                _delegate_to_hydra([argument for argument in arguments if argument != "--force"])
        return

    started, folder = time.time(), args.config_dir or args.config_path
    plan = make_plan(args.overrides, args.config_name or "config", folder, is_column)
    plan = replace(plan, force=args.force, is_dry_run=args.dry_run)
    columns = target_columns_of(plan)
    if not columns:
        check_data(plan)
    elif args.dry_run:
        print("A model with several targets makes no paid call. Nothing was trained.")
        return
    with nullcontext() if args.dry_run else head_start(Store.of(plan.tracking).database):
        try:
            _train(plan, columns, started, is_sweep=args.multirun or plan.is_sweep)
        except MemoryError as error:
            raise UserError(
                "Memory ran out. Free some memory, or train on fewer rows by setting "
                "split.max_rows."
            ) from error


def _train(plan: Plan, columns: list[str], started: float, *, is_sweep: bool) -> None:
    if columns:
        from textsweep.api.training import train_targets_and_print

        trained = train_targets_and_print(plan, columns, started, is_sweep, own_logging=True)
        if trained.failure:
            raise trained.failure
    elif is_sweep:
        from textsweep.config.multirun import launch_sweep
        from textsweep.report.sweep_report import print_sweep

        launch_sweep(plan, started, print_sweep, own_logging=True)
    elif plan.is_dry_run:
        from textsweep.config.dry_run import show_calls

        show_calls(plan, [[line for line in plan.overrides if not line.startswith("hydra")]])
    else:
        from textsweep.api.training import run_and_print

        run_and_print(plan, own_logging=True)


@contextmanager
def _without_secrets() -> Iterator[None]:
    """Capture the block's output, and print it with secrets removed.

    A password may come from an override, a config file or the environment.
    """
    out, err = io.StringIO(), io.StringIO()
    try:
        with redirect_stdout(out), redirect_stderr(err):
            yield
    finally:
        sys.stdout.write(redact(out.getvalue()))
        sys.stderr.write(redact(err.getvalue()))


def _delegate_to_hydra(arguments: list[str]) -> None:
    """Let Hydra itself handle `--hydra-help` and shell completion."""
    sys.argv[1:] = arguments
    Plugins.instance()  # registers the launchers' configs before the store is swapped
    with as_global_store(make_schemas(Registry())):
        hydra.main(CONFIG_PATH, "config", VERSION_BASE)(lambda _: None)()
