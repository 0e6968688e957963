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
    """Run `textsweep suggest` with the arguments that follow the command's name."""
    description = (
        "Pick the rows that are most worth labelling next: varied rows on which the model has low "
        "confidence, without duplicates. The most useful rows come first."
    )
    parser = argparse.ArgumentParser("textsweep suggest", description=description)
    add_arguments(parser, needs_input=True)
    add = parser.add_argument
    add(
        "-n",
        type=int,
        default=50,
        metavar="ROWS",
        help="the number of rows to pick (default: %(default)s)",
    )
    add(
        "--random",
        action="store_true",
        help="pick the rows at random instead, so that they make an unbiased test set",
    )
    add(
        "-o",
        "--output",
        type=Path,
        help="a .csv, .tsv or .jsonl file to write (default: CSV on standard output)",
    )
    args = parser.parse_args(arguments)
    output = args.output and checked_output(args, WRITTEN_FORMATS)
    predictor = open_model(args.model, args.tracking_uri, args.device, args.target)
    with (
        open_texts(args.input, predictor, file_flags(args), say) as (columns, batches),
        progress("Reading the unlabelled texts"),
    ):
        test_texts = unrecorded_test_texts(predictor, args.model)
        picked = suggest_rows(
            predictor, batches, args.n, say, at_random=args.random, test_texts=test_texts
        )
    annotations = annotation_columns(predictor, columns, picked, at_random=args.random)
    names = output_names(columns)
    rows = [
        (suggestion.row, {name: column[position] for name, column in annotations.items()})
        for position, suggestion in enumerate(picked)
    ]
    cells = [[*row.cells[: len(columns)], *annotation.values()] for row, annotation in rows]
    if args.output is None:
        write_delimited(sys.stdout, [*names, *annotations], cells)
        return
    with output as draft:
        if args.output.suffix.lower() == ".jsonl":
            inputs = (row.values(columns) for row, _ in rows)
            renamed = (
                dict(zip(output_names(list(values)), values.values(), strict=True))
                for values in inputs
            )
            pairs = zip(renamed, rows, strict=True)
            write_records(draft, (record | annotation for record, (_, annotation) in pairs))
        else:
            write_table(draft, [*names, *annotations], cells)
    say(f"Wrote {len(rows):,} rows to {args.output}")
