"""The arguments shared by the commands that apply a saved model to new texts."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from textsweep.api import reading_options
from textsweep.api.reading_options import ReadingOptions
from textsweep.classifier.new_texts import FileFlags
from textsweep.cli.output_file import add_force
from textsweep.data.files import STDIN
from textsweep.data.reading.table import Dialect
from textsweep.system.devices import Device
from textsweep.system.quoting import command_line
from textsweep.system.redaction import redact


def add_model(parser: argparse.ArgumentParser) -> None:
    """Add the argument MODEL, and the options for opening it."""
    help_text = "a model/ folder, an MLflow run id or a model URI"
    parser.add_argument("model", metavar="MODEL", help=help_text)
    add_model_options(parser)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """Add the options for opening a model: `--device` and `--tracking-uri`."""
    add, devices = parser.add_argument, [*Device.__members__]
    add("--device", choices=devices, default="auto", help="for a model that can use a GPU")
    add("--tracking-uri", metavar="URI", help="the MLflow store that a run id or model URI is in")


def add_arguments(parser: argparse.ArgumentParser, *, needs_input: bool) -> None:
    """Add MODEL, INPUT and their options. INPUT is optional unless `needs_input` is true."""
    add_model(parser)
    add = parser.add_argument
    add(
        "input",
        metavar="INPUT",
        type=lambda name: STDIN if name == "-" else Path(name),
        help="any file that dataset=table reads; .txt, a text a line; or -, standard input",
        **({} if needs_input else {"nargs": "?"}),  # type: ignore[arg-type]
    )
    add_input_options(parser)


def add_label_column(parser: argparse.ArgumentParser) -> None:
    """Add the options for reading labels."""
    help_text = "default: as in training. Give it once for each of several 0/1 columns"
    parser.add_argument("--label-column", metavar="NAME", action="append", help=help_text)
    help_text = "a label that means no label, besides those of training; give it again for another"
    parser.add_argument("--unlabelled", metavar="LABEL", action="append", help=help_text)
    help_text = "a label such as 99 on a scale from 1 to 5 is real, and no code for no answer"
    parser.add_argument("--keep-outliers", action="store_true", help=help_text)


def redacted_command_line(command: str, arguments: list[str]) -> str:
    """Return a subcommand's whole command line, quoted for a shell and without secrets."""
    return redact(command_line(["textsweep", command, *arguments]))


def add_input_options(parser: argparse.ArgumentParser) -> None:
    """Add the options for reading an input file, and `--force`."""
    add = parser.add_argument
    add(
        "--text-column",
        metavar="NAME",
        action="append",
        help="a name, or a number from 0 in a file with no header; default: as in training. Give "
        "it again for each further column that the model reads",
    )
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--encoding", help="the input's, if neither Unicode nor that of the training file")
    add("--separator", metavar="MARK", help="between columns, such as @ or tab, if it is not found")
    add("--quote", metavar="MARK", help="the character around a text, or none; likewise")
    add("--escape", metavar="MARK", help="the character before a quote within a text; likewise")
    add("--decimal-mark", metavar="MARK", help="point or comma, if a column does not show which")
    add(
        "--unit-rates",
        metavar="UNIT=RATE",
        action="append",
        help="what to multiply a unit by, such as '€=1.1'; give it again for another unit",
    )
    add_force(parser)


def file_flags(args: argparse.Namespace) -> FileFlags:
    """Return how to read the input. A command that reads no labels has no label flags."""
    arguments = vars(args)
    reading: Any = {
        name: arguments[name] for name in ReadingOptions.__annotations__ if name in arguments
    }
    flags = reading_options.file_flags(
        args.text_column, arguments.get("label_column"), arguments.get("slice_column"), reading
    )
    dialect = Dialect(args.separator, args.quote, args.escape)
    return replace(flags, encoding=args.encoding, sheet=args.sheet, dialect=dialect)
