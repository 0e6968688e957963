"""What `predict` and `explain` share: their arguments, and their input in batches."""

import argparse
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from textsweep.classifier.classifier import Classifier
from textsweep.data import columns
from textsweep.data.delimited import Row
from textsweep.data.files import STDIN
from textsweep.data.tables import Reading, Table, open_table
from textsweep.devices import Device
from textsweep.errors import UserError
from textsweep.terminal import say

_BATCH_ROWS, _BATCH_CHARACTERS = 10_000, 4_000_000


@dataclass(frozen=True)
class Batch:
    cells: list[list[str]]
    texts: list[str]
    fields: dict[str, list[str]]


def add_arguments(parser: argparse.ArgumentParser, *, needs_input: bool) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model/ folder, an MLflow run id or a model URI")
    add(
        "input",
        metavar="INPUT",
        type=lambda name: STDIN if name == "-" else Path(name),
        help="any file that dataset=table reads; .txt, a text a line; or -, standard input",
        **({} if needs_input else {"nargs": "?"}),  # type: ignore[arg-type]
    )
    add("--text-column", metavar="NAME", help="a name, or a number from 0 in a file with no header")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--encoding", help="the input's, if not UTF-8, UTF-16 or Windows-1252")
    add(
        "--device",
        choices=[*Device.__members__],
        default="auto",
        help="for a model that can use a GPU",
    )
    add("--tracking-uri", metavar="URI", help="the MLflow store that a run id or model URI is in")


def check_output(args: argparse.Namespace, formats: Collection[str]) -> None:
    if args.output and args.output.suffix.lower() not in formats:
        raise UserError(f"Cannot write {args.output}. End its name in {', '.join(formats)}.")
    if args.output and args.input and args.output.resolve() == args.input.resolve():
        raise UserError(f"{args.output} is the input, and would be overwritten. Rename one.")


@contextmanager
def open_texts(
    args: argparse.Namespace, classifier: Classifier
) -> Iterator[tuple[list[str], Iterator[Batch]]]:
    """The input's columns, and its rows with the context fields that the classifier reads."""
    # A word-level model makes its fields from each sentence.
    fields = classifier.fields if classifier.window is None else ()
    name = args.text_column
    names = [*([] if name is None else [name]), *columns.TEXT_NAMES, *columns.LABEL_NAMES]
    how = Reading(names, args.encoding, args.sheet, say, bare_lines=name is None)
    with open_table(args.input, how) as table:
        chunks = _chunks(iter(table.rows))
        first = next(chunks, [])
        text = _text_column(replace(table, rows=first), name)
        if absent := [field for field in fields if field not in table.columns]:
            say(f"{table.path} lacks these context columns, taken as empty: {', '.join(absent)}.")

        def batch(rows: list[Row]) -> Batch:
            part = replace(table, rows=rows)
            context = {f: part.column(part.columns.index(f)) for f in fields if f not in absent}
            return Batch([cells for _, cells in rows], part.column(text), context)

        yield table.columns, map(batch, chain([first], chunks))


def _chunks(rows: Iterator[Row]) -> Iterator[list[Row]]:
    chunk, size = [], 0
    for row in rows:
        chunk.append(row)
        size += sum(map(len, row[1]))
        if len(chunk) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _text_column(table: Table, name: str | None) -> int:
    if name is not None:
        return columns.find_column(table, name, "--text-column ")
    position = columns.guess_text(table)
    if position is None:
        raise columns.unclear_column(table, "text", "--text-column ")
    if table.columns != ["text"]:
        say(f"{table.path}: texts from the column '{table.columns[position]}'.")
    return position
