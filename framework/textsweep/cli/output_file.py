"""The file that a command's `-o` names."""

import argparse
import csv
import json
import re
from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from itertools import dropwhile
from pathlib import Path

from textsweep.classifier.blind_spots import LONG_TEXT
from textsweep.system.errors import UserError
from textsweep.system.ledger import ledger_of_file, refuse_inputs, refuse_obstacles, replacing_file

_AFTER_PREDICTED = re.compile(
    rf"(?s)p_.*|top\d+_(label|probability)|predicted_(low|high)|abstained|confidence|{LONG_TEXT}"
)


def add_force(parser: argparse.ArgumentParser) -> None:
    told = "replace files that textsweep did not write, or that have changed since"
    parser.add_argument("--force", action="store_true", help=told)


def checked_output(
    args: argparse.Namespace, formats: Collection[str], *, of_predictions: bool = False
) -> AbstractContextManager[Path]:
    """Refuse now what may not be replaced. Entering the result gives the path to write to."""
    path: Path = args.output
    if path.suffix.lower() not in formats or path.is_dir():
        raise UserError(f"Cannot write {path}. Name a file that ends in {', '.join(formats)}.")
    # A folder of inputs is read whole, so each file in it is one.
    is_read = args.input and path.resolve().is_relative_to(args.input.resolve())
    refuse_inputs([path] if is_read else [], [path], "--output")
    ledger, name = ledger_of_file(path), path.resolve().name
    is_free = args.force or (path.is_file() and path.stat().st_size == 0)
    if of_predictions and not ledger.path.exists():  # as when another machine wrote them
        is_free = is_free or _holds_predictions(path)
    if not is_free:
        refuse_obstacles(ledger.obstacles([name]), ledger.folder, "--output")
    return replacing_file(path, overwrite_any=is_free)


def _holds_predictions(path: Path) -> bool:
    """Whether its columns end as `predict` ends them, with none added since."""
    if not path.is_file():
        return False
    with suppress(ValueError, TypeError, StopIteration, csv.Error), path.open("rb") as file:
        first, suffix = file.readline().decode(), path.suffix.lower()
        if suffix == ".jsonl":
            names = [str(name) for name in json.loads(first)]
        else:
            names = next(csv.reader([first], delimiter="\t" if suffix == ".tsv" else ","))
        before = dropwhile(lambda n: _AFTER_PREDICTED.fullmatch(n), reversed(names))
        return next(before) == "predicted" != names[-1]
    return False
