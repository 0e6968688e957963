"""`textsweep export`: a model folder that needs no torch."""

import argparse
from pathlib import Path

from textsweep.api.exporting import export
from textsweep.cli.output_file import add_force
from textsweep.system.terminal import say


def main(arguments: list[str]) -> None:
    description = "Write a model that predicts and serves without the packages of training."
    parser = argparse.ArgumentParser("textsweep export", description=description)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model/ folder, an MLflow run id or a model URI")
    add("-o", "--output", metavar="FOLDER", type=Path, required=True)
    add("--int8", action="store_true", help="smaller and quicker, for a few changed answers")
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
    size = sum(file.stat().st_size for file in args.output.expanduser().rglob("*"))
    say(f"Wrote {args.output} ({size / 1e6:,.1f} MB). Its requirements.txt lists what it needs.")
