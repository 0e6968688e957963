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
    description = "Write a model that predicts and serves without the packages of training."
    parser = argparse.ArgumentParser("textsweep export", description=description)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model/ folder, an MLflow run id or a model URI")
    add("-o", "--output", metavar="FOLDER", type=Path, required=True)
    help_text = "smaller and quicker, for a few changed answers; default: if its limits need it"
    add("--int8", action=argparse.BooleanOptionalAction, help=help_text)
    add("--texts", metavar="FILE", help="to compare the two models on; default: its run's test")
    add("--tracking-uri", metavar="URI", help="the MLflow store that a run id or model URI is in")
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
    say(f"Where it is to run: {install} && {serve}")
