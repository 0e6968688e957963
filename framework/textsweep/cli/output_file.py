"""Checks and replaces the file that a command's `-o` option names."""

import argparse
import csv
import json
import re
from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from itertools import dropwhile
from pathlib import Path

from textsweep.classifier.blind_spots import LONG_TEXT
from textsweep.classifier.level_columns import CONFIDENT_LABEL
from textsweep.system.errors import UserError
from textsweep.system.ledger import ledger_of_file, refuse_inputs, refuse_obstacles, replacing_file

_COLUMN_AFTER_PREDICTED = re.compile(
    rf"(?s)p_.*|top\d+_(label|probability)|predicted_(low|high)|abstained|confidence|{LONG_TEXT}"
    rf"|predicted_level\d+|{CONFIDENT_LABEL}"
)


def add_force(parser: argparse.ArgumentParser) -> None:
    """Add the option `--force`."""
    help_text = (
        "overwrite files that textsweep did not write, or that were edited after it wrote them"
    )
    parser.add_argument("--force", action="store_true", help=help_text)


def checked_output(
    args: argparse.Namespace, formats: Collection[str], *, of_predictions: bool = False
) -> AbstractContextManager[Path]:
    """Check, before any work is done, that the output file may be written.

    Args:
        args: The parsed arguments, with `input`, `output` and `force`.
        formats: The file suffixes that are allowed.
        of_predictions: Also allow replacing a file that looks like the output of `predict`, if
            there is no ledger to tell who wrote it.

    Returns:
        A context manager that yields the path to write to, and then replaces the output with it.

    Raises:
        UserError: If the suffix is wrong, or the file is an input or may not be replaced.
    """
    path: Path = args.output
    if path.suffix.lower() not in formats or path.is_dir():
        raise UserError(f"Cannot write {path}. Name a file that ends in {', '.join(formats)}.")
    # An input folder is read whole, so any file inside it counts as an input.
    is_input = args.input and path.resolve().is_relative_to(args.input.resolve())
    refuse_inputs([path] if is_input else [], [path], "--output")
    ledger, name = ledger_of_file(path), path.resolve().name
    may_overwrite = args.force or (path.is_file() and path.stat().st_size == 0)
    if of_predictions and not ledger.path.exists():  # as when another machine wrote the file
        may_overwrite = may_overwrite or _holds_predictions(path)
    if not may_overwrite:
        refuse_obstacles(ledger.obstacles([name]), ledger.folder, "--output")
    return replacing_file(path, overwrite_any=may_overwrite)


def _holds_predictions(path: Path) -> bool:
    """Return whether a file's last columns are those that `predict` writes, with none added."""
    if not path.is_file():
        return False
    with suppress(ValueError, TypeError, StopIteration, csv.Error), path.open("rb") as file:
        first_line, suffix = file.readline().decode(), path.suffix.lower()
        if suffix == ".jsonl":
            names = [str(name) for name in json.loads(first_line)]
        else:
            names = next(csv.reader([first_line], delimiter="\t" if suffix == ".tsv" else ","))
        earlier_names = dropwhile(
            lambda name: _COLUMN_AFTER_PREDICTED.fullmatch(name), reversed(names)
        )
        return next(earlier_names) == "predicted" != names[-1]
    return False
