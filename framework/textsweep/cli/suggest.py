"""`textsweep suggest`: the rows of an unlabelled pool that are most worth labelling."""

import argparse
import sys
from pathlib import Path

from textsweep.api.models import open_model, unrecorded_test_texts
from textsweep.classifier.new_texts import open_texts
from textsweep.cli.arguments import add_arguments, file_flags
from textsweep.cli.output_file import checked_output
from textsweep.data.writing import WRITTEN_FORMATS, write_delimited, write_records, write_table
from textsweep.evaluation.suggesting import annotation_columns, output_names, suggest_rows
from textsweep.system.terminal import progress, say


def main(arguments: list[str]) -> None:
    description = "Pick rows to label next: unsure, varied, and no copies. The best come first."
    parser = argparse.ArgumentParser("textsweep suggest", description=description)
    add_arguments(parser, needs_input=True)
    add = parser.add_argument
    add("-n", type=int, default=50, metavar="ROWS", help="how many; default: %(default)s")
    add("--random", action="store_true", help="draw them at random instead, for a fair test")
    add("-o", "--output", type=Path, help=".csv, .tsv or .jsonl; or else, CSV to standard output")
    args = parser.parse_args(arguments)
    output = args.output and checked_output(args, WRITTEN_FORMATS)
    predictor = open_model(args.model, args.tracking_uri, args.device)
    with (
        open_texts(args.input, predictor, file_flags(args), say) as (columns, batches),
        progress("Reading the pool"),
    ):
        tested = unrecorded_test_texts(predictor, args.model)
        picked = suggest_rows(
            predictor, batches, args.n, say, at_random=args.random, test_texts=tested
        )
    added = annotation_columns(predictor, columns, picked, at_random=args.random)
    names = output_names(columns)
    rows = [
        (one.row, {name: own[at] for name, own in added.items()}) for at, one in enumerate(picked)
    ]
    cells = [[*row.cells[: len(columns)], *more.values()] for row, more in rows]
    if args.output is None:
        write_delimited(sys.stdout, [*names, *added], cells)
        return
    with output as draft:
        if args.output.suffix.lower() == ".jsonl":
            inputs = (row.values(columns) for row, _ in rows)
            renamed = (dict(zip(output_names(list(v)), v.values(), strict=True)) for v in inputs)
            pairs = zip(renamed, rows, strict=True)
            write_records(draft, (record | more for record, (_, more) in pairs))
        else:
            write_table(draft, [*names, *added], cells)
    say(f"Wrote {len(rows):,} rows to {args.output}")
