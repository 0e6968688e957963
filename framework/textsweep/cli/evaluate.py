"""`textsweep evaluate`: a saved model's scores on a new labelled file."""

import argparse
from pathlib import Path

from textsweep.api.models import evaluate_and_print
from textsweep.cli.arguments import add_arguments, add_call_options, add_label_column, file_flags
from textsweep.settings import Tracking


def main(arguments: list[str]) -> None:
    """Run `textsweep evaluate` with the arguments that follow the command's name."""
    description = (
        "Score a saved model on new labelled rows, and compare the scores with its original test "
        "scores."
    )
    parser = argparse.ArgumentParser("textsweep evaluate", description=description)
    add_arguments(parser, needs_input=True)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        help="a folder for the results (default: a new folder in outputs/)",
    )
    add_label_column(parser)
    add(
        "--slice-column",
        metavar="NAME",
        action="append",
        help="a column to break the scores down by (default: as in training). Can be repeated",
    )
    add(
        "--experiment",
        metavar="NAME",
        default="textsweep",
        help="the MLflow experiment to log to (default: %(default)s)",
    )
    add("--no-texts", action="store_true", help="do not send any of your texts to MLflow")
    add_call_options(parser)
    args = parser.parse_args(arguments)
    tracking = Tracking(
        args.tracking_uri, args.experiment, Path.cwd(), False if args.no_texts else None
    )
    flags = file_flags(args)
    evaluate_and_print(
        args.model,
        args.input,
        flags,
        args.output,
        tracking,
        args.device,
        arguments,
        args.force,
        args.max_calls,
        args.target,
    )
