"""The arguments shared by the commands that apply a saved model to new texts."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from textsweep.api import reading_options
from textsweep.api.reading_options import ReadingOptions
from textsweep.api.second_models import open_with_fallback
from textsweep.classifier.new_texts import FileFlags
from textsweep.classifier.predictor import Predictor
from textsweep.cli.output_file import add_force
from textsweep.data.files import STDIN
from textsweep.data.reading.table import Dialect
from textsweep.system.devices import Device
from textsweep.system.quoting import command_line
from textsweep.system.redaction import redact


def add_model(parser: argparse.ArgumentParser) -> None:
    """Add the argument MODEL, and the options for opening it."""
    help_text = "the saved model: a model/ folder, an MLflow run id or an MLflow model URI"
    parser.add_argument("model", metavar="MODEL", help=help_text)
    add_model_options(parser)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """Add the options for opening a model: `--target`, `--device` and `--tracking-uri`."""
    add_target(parser)
    _add_device(parser)
    add_tracking_uri(parser)


def add_target(parser: argparse.ArgumentParser) -> None:
    """Add `--target`."""
    parser.add_argument(
        "--target", metavar="COLUMN", help="for a model with several targets, the one to use"
    )


def add_tracking_uri(parser: argparse.ArgumentParser) -> None:
    """Add `--tracking-uri`."""
    parser.add_argument(
        "--tracking-uri",
        metavar="URI",
        help="the MLflow store in which to look up a run id or model URI",
    )


def add_fallback(parser: argparse.ArgumentParser) -> None:
    """Add `--fallback`."""
    parser.add_argument(
        "--fallback",
        metavar="OTHER_MODEL",
        help="a second model, which answers the texts on which MODEL abstains: a saved model, or "
        "'model=llm model.name=NAME'",
    )


def add_call_options(parser: argparse.ArgumentParser, *, dry_run: bool = False) -> None:
    """Add the options for a model whose predictions cost money: `--max-calls`, and `--dry-run`."""
    parser.add_argument(
        "--max-calls",
        metavar="N",
        type=int,
        help="the limit on the calls of a paid model such as an LLM (default: its model.max_calls)",
    )
    if dry_run:
        parser.add_argument(
            "--dry-run",
            action="store_true",
            help="show the number of paid calls, their tokens and one prompt, and then stop",
        )


def model_loader(args: argparse.Namespace) -> Callable[[], Predictor]:
    """Return a function that opens MODEL with any fallback. A worker process can call it too."""
    return partial(
        open_with_fallback,
        args.model,
        args.fallback,
        args.max_calls,
        args.tracking_uri,
        args.device,
        args.target,
    )


def _add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=[*Device.__members__],
        default="auto",
        help="the device to run on, if the model can use a GPU (default: %(default)s)",
    )


def add_unlabelled_input(parser: argparse.ArgumentParser) -> None:
    """Add TEXTS, and the options for reading and embedding it, for a command without a model."""
    add = parser.add_argument
    add(
        "input",
        metavar="TEXTS",
        type=lambda name: STDIN if name == "-" else Path(name),
        help="the texts: any file that dataset=table reads, or a .txt file with one text on each "
        "line",
    )
    add(
        "--text-column",
        metavar="NAME",
        action="append",
        help="the column of texts: its name, or its position from 0 in a file with no header "
        "(default: detected). Repeat this option to join several columns",
    )
    add(
        "--encoder",
        metavar="NAME",
        action="append",
        help="a sentence-transformers model, as a name on the Hugging Face Hub or a folder "
        "(default: chosen for the texts' language). Repeat this option to concatenate several",
    )
    _add_device(parser)
    _add_format_options(parser)


def add_arguments(parser: argparse.ArgumentParser, *, needs_input: bool) -> None:
    """Add MODEL, INPUT and their options. INPUT is optional unless `needs_input` is true."""
    add_model(parser)
    add = parser.add_argument
    add(
        "input",
        metavar="INPUT",
        type=lambda name: STDIN if name == "-" else Path(name),
        help="the rows to read: any file that dataset=table reads, a .txt file with one text on "
        "each line, or - for standard input",
        **({} if needs_input else {"nargs": "?"}),  # type: ignore[arg-type]
    )
    add_input_options(parser)


def add_label_column(parser: argparse.ArgumentParser) -> None:
    """Add the options for reading labels."""
    help_text = (
        "the column of labels (default: as in training). If each label has its own 0/1 column, "
        "repeat this option for each column"
    )
    parser.add_argument("--label-column", metavar="NAME", action="append", help=help_text)
    help_text = (
        "a value in the label column that marks a row as unlabelled, in addition to the values "
        "given in training. Can be repeated"
    )
    parser.add_argument("--unlabelled", metavar="LABEL", action="append", help=help_text)
    help_text = (
        "treat an outlying label, such as 99 on a scale from 1 to 5, as a real value rather than a "
        "code for a missing answer"
    )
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
        help="the column of texts: its name, or its position from 0 in a file with no header "
        "(default: as in training). Repeat this option for each text column that the model reads",
    )
    _add_format_options(parser)
    add(
        "--decimal-mark",
        metavar="MARK",
        help="point or comma: the decimal mark, for a column of numbers in which it is ambiguous",
    )
    add(
        "--unit-rates",
        metavar="UNIT=RATE",
        action="append",
        help="a conversion rate for numbers that are written with a unit or currency, such as "
        "'€=1.1'. Repeat this option for each unit",
    )
    add_force(parser)


def _add_format_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--sheet", metavar="NAME", help="the sheet to read, if the input is a spreadsheet")
    add(
        "--encoding",
        help="the input's character encoding, if it is neither Unicode nor the encoding of the "
        "training file",
    )
    add(
        "--separator",
        metavar="MARK",
        help="the character between columns, such as @ or tab (default: detected)",
    )
    add(
        "--quote",
        metavar="MARK",
        help="the character that encloses a text, or none (default: detected)",
    )
    add(
        "--escape",
        metavar="MARK",
        help="the character that escapes a quote inside a text (default: detected)",
    )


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
