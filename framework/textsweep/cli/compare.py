"""`textsweep compare`: a leaderboard for runs and sweeps, or for saved models on one file."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from textsweep.cli.arguments import (
    add_call_options,
    add_input_options,
    add_label_column,
    add_model_options,
    file_flags,
    redacted_command_line,
)
from textsweep.cli.stores import take_tracking
from textsweep.settings import Metric, Tracking
from textsweep.system.errors import UserError
from textsweep.system.terminal import say

if TYPE_CHECKING:
    from textsweep.api.reporting import ComparisonOptions
    from textsweep.report.comparison import SystemComparison

_EXIT_REQUIREMENT_NOT_MET = 3  # no error exits with this status


def main(arguments: list[str]) -> None:
    """Run `textsweep compare`. Exit with status 3 if `--require` is not met."""
    args = _parse(arguments)
    from textsweep.api.reporting import ComparisonOptions, compare_on

    output = args.output and args.output.expanduser()
    command = redacted_command_line("compare", arguments)
    options = ComparisonOptions(
        args.metric,
        args.require,
        args.margin,
        output,
        command,
        args.force,
        args.assume_new,
        args.pass_on,
        args.max_calls,
        args.target,
    )
    tracking, names = take_tracking(args.names)
    tracking = replace(tracking, uri=args.tracking_uri or tracking.uri)
    comparison: SystemComparison | None
    if args.on:
        flags = file_flags(args)
        comparison = compare_on(
            names, args.on, flags, options, args.save_cascade, tracking.uri, args.device
        )
    elif args.slice_column or args.save_cascade or args.pass_on is not None:
        raise UserError("--column, --pass-on and --save-cascade need labelled rows. Add --on FILE")
    else:
        comparison = _compare_results(names, tracking, options)
    if comparison and comparison.requirement and not comparison.requirement.is_met:
        raise SystemExit(_EXIT_REQUIREMENT_NOT_MET)


def _parse(arguments: list[str]) -> argparse.Namespace:
    description = (
        "Compare runs, or with --on compare saved models on a labelled file, and test which "
        "differences are statistically significant."
    )
    parser = argparse.ArgumentParser("textsweep compare", description=description)
    add, metrics = parser.add_argument, [name for name in Metric.__members__ if name != "auto"]
    add(
        "names",
        nargs="*",
        metavar="NAME",
        help="the runs, sweeps or evaluations to compare, as folders or MLflow run ids. With --on, "
        "the saved models to compare (default: every run that has the same test rows as the latest "
        "run)",
    )
    add("-o", "--output", type=Path, help="a folder for the report and the leaderboard")
    add(
        "--metric",
        choices=metrics,
        help="the metric to compare by (default: the metric that the models were selected by)",
    )
    add("--on", metavar="FILE", type=Path, help="a file of labelled rows to score the models on")
    add(
        "--column",
        metavar="NAME",
        dest="slice_column",
        action="append",
        help="a column of the --on file that holds another system's predictions, such as an LLM's, "
        "to compare with the models. Can be repeated",
    )
    add(
        "--require",
        choices=("better", "no-worse"),
        help=f"exit with status {_EXIT_REQUIREMENT_NOT_MET} unless the last model is shown to be "
        "better than the first, or no worse than the first",
    )
    add(
        "--margin",
        type=float,
        help="the gain in the metric that --require better needs (default: 0), or the loss that "
        "--require no-worse allows (default: 0.02, scaled to the labels for an error such as mae)",
    )
    add(
        "--assume-new",
        action="store_true",
        help="confirm that the models were not trained on these rows. This is needed for a model "
        "with no record of its training rows, such as an exported model",
    )
    add(
        "--save-cascade",
        metavar="FOLDER",
        type=Path,
        help="save a copy of the last model that abstains on low-confidence texts, where the "
        "--column system does better",
    )
    add(
        "--pass-on",
        metavar="SHARE",
        type=float,
        help="the share of texts, such as 0.3, that a cascade passes on to the --column system "
        "(default: the share that scores best)",
    )
    add_call_options(parser)
    add_label_column(parser)
    add_model_options(parser)
    add_input_options(parser)
    return parser.parse_intermixed_args(arguments)


def _compare_results(
    names: list[str], tracking: Tracking, options: "ComparisonOptions"
) -> "SystemComparison | None":
    """Compare recorded runs, sweeps or evaluations, and report the result.

    An evaluation has no dev rows to be ranked on. So if there is an evaluation among the results,
    they are all compared as models on a file are, and that comparison is returned. Otherwise they
    are ranked in a leaderboard, and None is returned.
    """
    from textsweep.analyses.evaluations import systems_from_results
    from textsweep.api.reporting import check_output, compare_and_report
    from textsweep.records.layout import COMPARISON
    from textsweep.records.result import RunResult, Tag
    from textsweep.report.sweep_report import print_leaderboard, write_leaderboard
    from textsweep.sweeps.comparison import compare, gather
    from textsweep.tracking.fetching import fetch_predictions
    from textsweep.tracking.orphans import close_orphans
    from textsweep.tracking.store import Store

    check_output(COMPARISON, options.output, [], options.force)
    with tempfile.TemporaryDirectory() as temporary_folder:
        scratch, store = Path(temporary_folder), Store.of(tracking)
        close_orphans(store)
        results = gather(names, store, tracking.experiment, scratch, options.target)
        if any(Tag.EVALUATED in result.tags for result in results):
            results = [result for result in results if result.status == "FINISHED"]
            for result in (run for run in results if run.folder.is_relative_to(scratch)):
                fetch_predictions(store, result)
            options = options._replace(metric=options.metric or results[0].metric)
            return compare_and_report(systems_from_results(results, say), options)
        if options.require:
            raise UserError(
                "--require cannot be used on training runs. Give saved models with --on FILE, or "
                "give the folders that `textsweep evaluate` wrote."
            )
        board = compare(results, options.metric, store, scratch)
    print_leaderboard(board)
    if folder := options.output:
        comparison = RunResult(folder=folder, name="Comparison", tags={"command": options.command})
        with COMPARISON.ledger(folder).replacing(COMPARISON.names, force=options.force) as draft:
            write_leaderboard(board, comparison, (), say, draft)
        say(f"Wrote {folder / 'report.html'} and leaderboard.csv")
    return None
