"""`textsweep discover`: the classes in a file of unlabelled texts."""

import argparse
from pathlib import Path

from textsweep.api.discovering import DiscoveryOptions, discover_and_report
from textsweep.api.models import open_model
from textsweep.cli.arguments import (
    add_target,
    add_tracking_uri,
    add_unlabelled_input,
    file_flags,
    redacted_command_line,
)
from textsweep.cli.output_file import add_force
from textsweep.records.layout import new_output_folder


def main(arguments: list[str]) -> None:
    """Run `textsweep discover` with the arguments that follow the command's name."""
    description = "Find classes in unlabelled texts, and name each one after its key phrases."
    parser = argparse.ArgumentParser("textsweep discover", description=description)
    add = parser.add_argument
    add("-k", type=int, metavar="N", help="the number of classes (default: chosen from the data)")
    add("--model", metavar="MODEL", help="find only the classes that this model does not know")
    add_target(parser)
    add_tracking_uri(parser)
    add(
        "-o",
        "--output",
        type=Path,
        help="a folder for the results (default: a new folder in outputs/)",
    )
    add_unlabelled_input(parser)
    add_force(parser)
    args = parser.parse_args(arguments)

    predictor = (
        open_model(args.model, args.tracking_uri, args.device, args.target) if args.model else None
    )
    output = args.output or new_output_folder()
    command = redacted_command_line("discover", arguments)
    options = DiscoveryOptions(
        args.k, args.encoder or (), args.device, output.expanduser(), args.force, command
    )
    discover_and_report(args.input, file_flags(args), predictor, options)
