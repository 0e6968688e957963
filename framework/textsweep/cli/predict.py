"""`textsweep predict`: labels and probabilities for the texts in a file."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from textsweep.api import load
from textsweep.data import columns
from textsweep.data.files import format_suffix, open_file
from textsweep.data.tables import Table, read_table, read_text
from textsweep.data.writing import WRITTEN_FORMATS, rounded, write_delimited, write_table
from textsweep.errors import UserError
from textsweep.pipeline.classifier import Classifier, prediction_columns
from textsweep.terminal import progress, say

Row = list[object]


def main(arguments: list[str]) -> None:
    args = _parser().parse_args(arguments)
    _check_output(args.output, args.input)
    table, text = _read(args.input, args.text_column, args.encoding)
    classifier = load(args.model, tracking_uri=args.tracking_uri)
    with progress(f"Predicting {len(table.rows):,} texts"):
        answer = _label_texts if classifier.window is None else _mark_words
        added, rows = answer(classifier, table, text)
    header = [*_apart_from(added, table.columns), *added]
    if args.output is None:
        write_delimited(sys.stdout, header, rows)
    else:
        write_table(args.output, header, rows)
        say(f"Wrote {len(rows):,} rows to {args.output}")


def _label_texts(classifier: Classifier, table: Table, text: int) -> tuple[list[str], list[Row]]:
    """The added columns, and a row for each of the input's."""
    present = [name for name in classifier.fields if name in table.columns]
    if absent := [name for name in classifier.fields if name not in present]:
        say(f"{table.path} lacks these context columns, taken as empty: {', '.join(absent)}.")
    fields = {name: table.column(table.columns.index(name)) for name in present}
    probabilities = classifier.predict_proba(table.column(text), fields=fields)
    answers = zip(table.rows, classifier.decide(probabilities), probabilities, strict=True)
    rows: list[Row] = [[*cells, label, *rounded(p)] for (_, cells), label, p in answers]
    return prediction_columns(classifier.labels), rows


def _mark_words(classifier: Classifier, table: Table, text: int) -> tuple[list[str], list[Row]]:
    """The added columns, and a row for each word. A text without one keeps its row."""
    added = ["position", "word", *prediction_columns(classifier.labels)]
    rows: list[Row] = []
    marked = classifier.predict_words(table.column(text))
    for (_, cells), words in zip(table.rows, marked, strict=True):
        rows += [
            [*cells, at, word, label, *rounded(p)] for at, (word, label, p) in enumerate(words)
        ]
        if not words:
            rows.append([*cells, *[None] * len(added)])
    return added, rows


def _parser() -> argparse.ArgumentParser:
    description = "Write the input's columns, then `predicted` and `p_<label>`, for every row."
    parser = argparse.ArgumentParser("textsweep predict", description=description)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model/ folder, an MLflow run id or a model URI")
    add(
        "input",
        metavar="INPUT",
        type=Path,
        help="CSV, TSV, JSON Lines, Parquet, or .txt: a text a line",
    )
    add("-o", "--output", type=Path, help=".csv, .tsv or .jsonl (default: CSV on standard output)")
    add("--text-column", metavar="NAME", help="a name, or a number from 0 in a file with no header")
    add("--encoding", help="the input's, if not UTF-8, UTF-16 or Windows-1252")
    add("--tracking-uri", metavar="URI", help="the MLflow store that a run id or model URI is in")
    return parser


def _check_output(output: Path | None, source: Path) -> None:
    if output and output.suffix.lower() not in WRITTEN_FORMATS:
        raise UserError(f"Cannot write {output}. End its name in {', '.join(WRITTEN_FORMATS)}.")
    if output and output.resolve() == source.resolve():
        raise UserError(f"{output} is the input, and would be overwritten. Choose another name.")


def _read(path: Path, name: str | None, encoding: str | None) -> tuple[Table, int]:
    """The input, and the position of its text column."""
    if format_suffix(path) == ".txt" and name is None:
        with open_file(path) as file:
            lines = io.StringIO(read_text(path, file.read(), encoding, say), newline=None)
        return Table(path, ["text"], [(n, [s.rstrip("\n")]) for n, s in enumerate(lines, 1)]), 0
    table = read_table(path, [name] if name else columns.TEXT_NAMES, encoding, say)
    if name is not None:
        return table, columns.find_column(table, name, "--text-column ")
    position = columns.guess_column(table, columns.TEXT_NAMES)
    if position is None:
        raise columns.unclear_column(table, "text", "--text-column ")
    return table, position


def _apart_from(added: Sequence[str], given: Sequence[str]) -> list[str]:
    """The input's column names, changed where one is taken, so that no column is lost."""
    names: list[str] = []
    for name in given:
        while name in added or name in names:
            name = f"input_{name}"
        names.append(name)
    return names
