"""`textsweep shares`: each class's estimated share of a file of unlabelled texts."""

import argparse
from pathlib import Path

from textsweep.api.models import open_model
from textsweep.cli.arguments import (
    add_arguments,
    add_label_column,
    file_flags,
    redacted_command_line,
)
from textsweep.records.layout import new_output_folder


def main(arguments: list[str]) -> None:
    """Run `textsweep shares` with the arguments that follow the command's name."""
    description = (
        "Estimate each class's share of a file of unlabelled texts, corrected for the model's "
        "known error rates."
    )
    parser = argparse.ArgumentParser("textsweep shares", description=description)
    add_arguments(parser, needs_input=True)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        help="a folder for the results (default: a new folder in outputs/)",
    )
    add(
        "--by",
        metavar="COLUMN",
        help="estimate the shares separately for each value of this column, or for each day, week, "
        "month, quarter or year",
    )
    add(
        "--time-column",
        metavar="NAME",
        help="the column of dates, when --by names a period (default: the only column that holds "
        "dates)",
    )
    add(
        "--day-first",
        action=argparse.BooleanOptionalAction,
        help="whether 01/02/2024 means 1 February. This is needed only if every date is ambiguous",
    )
    add(
        "--labelled",
        metavar="FILE",
        type=Path,
        help="a labelled random sample of INPUT, which is used to correct the estimates",
    )
    add_label_column(parser)
    args = parser.parse_args(arguments)
    predictor = open_model(args.model, args.tracking_uri, args.device, args.target)

    from textsweep.analyses.shares import ShareOptions
    from textsweep.api.reporting import estimate_and_report_shares

    options = ShareOptions(args.by, args.time_column, args.day_first, args.labelled)
    output = args.output or new_output_folder()
    command = redacted_command_line("shares", arguments)
    estimate_and_report_shares(
        predictor, args.input, file_flags(args), options, output.expanduser(), command, args.force
    )
