"""`textsweep export`: a model folder that needs no torch."""

import argparse
from pathlib import Path

from textsweep.api.exporting import export
from textsweep.classifier.model_files import megabytes_in
from textsweep.cli.output_file import add_force
from textsweep.system.quoting import command_line
from textsweep.system.terminal import say


def main(arguments: list[str]) -> None:
    """Run `textsweep export` with the arguments that follow the command's name."""
    description = (
        "Export a model to a folder that can predict and serve without the packages that training "
        "needs, such as torch."
    )
    parser = argparse.ArgumentParser("textsweep export", description=description)
    add = parser.add_argument
    add(
        "model",
        metavar="MODEL",
        help="the saved model: a model/ folder, an MLflow run id or an MLflow model URI",
    )
    add(
        "-o",
        "--output",
        metavar="FOLDER",
        type=Path,
        required=True,
        help="the folder to write the exported model to",
    )
    help_text = (
        "quantise the weights to 8 bits, which makes the model smaller and faster but changes a "
        "few predictions (default: only if the model needs it to meet its limit.* options)"
    )
    add("--int8", action=argparse.BooleanOptionalAction, help=help_text)
    add(
        "--texts",
        metavar="FILE",
        help="texts on which to check the export against the original model (default: the test "
        "texts of the model's run)",
    )
    add(
        "--tracking-uri",
        metavar="URI",
        help="the MLflow store in which to look up a run id or model URI",
    )
    add_force(parser)
    args = parser.parse_args(arguments)
    export(
        args.model,
        args.output,
        int8=args.int8,
        texts=args.texts,
        tracking_uri=args.tracking_uri,
        force=args.force,
    )
    install = command_line(["pip", "install", "-r", str(args.output / "requirements.txt")])
    serve = command_line(["textsweep", "serve", str(args.output)])
    say(f"Wrote {args.output} ({megabytes_in(args.output.expanduser()):,.1f} MB).")
    say(f"To serve the model, run this on the target machine: {install} && {serve}")
