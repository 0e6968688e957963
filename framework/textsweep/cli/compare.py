"""`textsweep compare`: a leaderboard for any runs and sweeps."""

import argparse
import tempfile
from pathlib import Path

from textsweep.cli.output_file import add_force
from textsweep.cli.stores import take_tracking
from textsweep.settings import Metric
from textsweep.system.errors import UserError
from textsweep.system.quoting import command_line
from textsweep.system.redaction import redact
from textsweep.system.terminal import say
from textsweep.system.written import refuse_obstacles
from textsweep.tracking.store import Store


def main(arguments: list[str]) -> None:
    description = "Rank runs on dev, and test each against the winner on the same test rows."
    parser = argparse.ArgumentParser("textsweep compare", description=description)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="RUN_OR_SWEEP",
        help="folders or MLflow run ids, and tracking.uri=URI if need be. Default: every run on "
        "the latest run's test rows",
    )
    parser.add_argument("-o", "--output", type=Path, help="a folder for the report and the table")
    metrics = [name for name in Metric.__members__ if name != "auto"]
    parser.add_argument(
        "--metric", choices=metrics, help="default: the one the runs were chosen by"
    )
    add_force(parser)
    args = parser.parse_intermixed_args(arguments)

    from textsweep.records.layout import COMPARISON, SWEEP
    from textsweep.records.result import RECORD, RunResult
    from textsweep.report.sweep_report import print_leaderboard, write_leaderboard
    from textsweep.sweeps.comparison import compare

    if args.output and any((args.output / name).exists() for name in (RECORD, SWEEP.record)):
        raise UserError(f"{args.output} holds a run or a sweep. Name a new folder.")
    if args.output and not args.force:
        refuse_obstacles(COMPARISON.obstacles(args.output), args.output, COMPARISON.key)
    tracking, names = take_tracking(args.names)
    with tempfile.TemporaryDirectory() as scratch:
        board = compare(names, args.metric, Store.of(tracking), tracking.experiment, Path(scratch))
    print_leaderboard(board)
    if args.output:
        tags = {"command": redact(command_line(["textsweep", "compare", *arguments]))}
        comparison = RunResult(folder=args.output, name="Comparison", tags=tags)
        ledger = COMPARISON.ledger(args.output)
        with ledger.replacing(COMPARISON.names, force=args.force) as draft:
            write_leaderboard(board, comparison, (), say, draft)
        say(f"Wrote {args.output / 'report.html'} and leaderboard.csv")
