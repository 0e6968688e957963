"""`textsweep predict`: labels and probabilities for a stream of texts."""

import argparse
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain
from pathlib import Path

from textsweep.classifier.answering import paid_meter, report_calls, show_dry_run
from textsweep.classifier.fallback import last_model
from textsweep.classifier.new_texts import open_texts
from textsweep.cli.arguments import (
    add_arguments,
    add_call_options,
    add_fallback,
    file_flags,
    model_loader,
)
from textsweep.cli.output_file import checked_output
from textsweep.data.writing import WRITTEN_FORMATS
from textsweep.serving.labelling import REMARKS, TEXTS, Lines, Output
from textsweep.serving.paid_prediction import announce_prediction, quote_pieces
from textsweep.serving.parallel_prediction import Piece, pieces_of, predict_pieces
from textsweep.serving.partial_output import open_partial_output, resume_key
from textsweep.serving.progress import pace
from textsweep.system.cores import limiting_threads, thread_count
from textsweep.system.linking import link_or_copy
from textsweep.system.signals import stopping_on_sigterm
from textsweep.system.terminal import say

PredictPieces = Callable[[], Iterator[tuple[Piece, Lines]]]


def main(arguments: list[str]) -> None:
    """Run `textsweep predict` with the arguments that follow the command's name."""
    args = _parse(arguments)
    replacing = args.output and checked_output(args, WRITTEN_FORMATS, of_predictions=True)
    load_model = model_loader(args)
    with limiting_threads(thread_count()):  # libraries ignore a container's CPU quota
        predictor = load_model()
        with open_texts(args.input, predictor, file_flags(args), say) as (columns, batches):
            first_batch, suffix = (
                next(batches),
                args.output.suffix.lower() if args.output else ".csv",
            )
            output = Output.of(predictor, columns, first_batch, suffix, args.top)
            pieces = pieces_of(chain([first_batch], batches), predictor)
            if meter := paid_meter(last_model(predictor).scorer):
                all_pieces = list(pieces)  # the calls can be counted only from the whole input
                quote, pieces = quote_pieces(all_pieces, output, predictor, meter), iter(all_pieces)
                if args.dry_run:
                    show_dry_run(quote, meter)
                    return
                announce_prediction(quote, predictor, meter)
            elif args.dry_run:
                print("This command would make no paid call. Nothing was written.")
                return
            predict = partial(predict_pieces, pieces, output, predictor, load_model)
            if replacing:
                key = resume_key(predictor, output, args.device)
                counts = _to_file(args, replacing, key, output.header, pieces, predict)
            else:
                counts = _to_standard_output(args.input, output.header, predict)

    if meter:
        report_calls(meter, say)
    if not predictor.is_calibrated:
        say(
            "The probabilities are uncalibrated, because the model had too few labelled rows to "
            "calibrate on. Treat them as only a rough guide to how often the model is correct."
        )
    for remark in REMARKS:
        for key in (key for key in counts if key.startswith(remark) and counts[key]):
            say(f"{key}: {counts[key]:,} of {counts[TEXTS]:,}.")


def _parse(arguments: list[str]) -> argparse.Namespace:
    description = (
        "Predict a label for every row. The output has the input's columns, then `predicted`, then "
        "a probability `p_<label>` for each label."
    )
    parser = argparse.ArgumentParser("textsweep predict", description=description)
    add_arguments(parser, needs_input=True)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        help="a .csv, .tsv or .jsonl file to write (default: CSV on standard output)",
    )
    add(
        "--resume",
        action="store_true",
        help="continue from where an interrupted run of the same command stopped",
    )
    add_fallback(parser)
    add_call_options(parser, dry_run=True)
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--top",
        metavar="K",
        type=int,
        help="write the K most probable labels and their probabilities, instead of every p_<label>",
    )
    add(
        "--no-probabilities",
        dest="top",
        action="store_const",
        const=0,
        help="write only the predictions, without the p_<label> columns",
    )
    args = parser.parse_args(arguments)
    if args.resume and not args.output:
        parser.error("--resume needs the --output of the command that was stopped")
    return args


def _to_standard_output(source: Path, header: str, predict: PredictPieces) -> Counter[str]:
    """Write the predictions to standard output, and return the counts of texts and remarks."""
    counts = Counter[str]()
    sys.stdout.write(header)
    with pace(source, 0) as report_progress:
        for piece, lines in predict():
            sys.stdout.write(lines.text)
            counts += lines.counts
            if piece.rows and not sys.stdout.isatty():
                report_progress(counts[TEXTS], piece.rows[-1])
    return counts


def _to_file(
    args: argparse.Namespace,
    replacing: AbstractContextManager[Path],
    key: str,
    header: str,
    pieces: Iterator[Piece],
    predict: PredictPieces,
) -> Counter[str]:
    """Write the predictions to a partial output that can be resumed, and then put it in place.

    Args:
        args: The parsed arguments.
        replacing: The result of `checked_output`.
        key: The result of `resume_key`.
        header: The output's header line.
        pieces: The input. `predict` reads the same iterator, so a piece that is skipped here on
            resuming is not predicted again.
        predict: Yields each remaining piece with its output lines.

    Returns:
        The counts of texts and remarks.
    """
    with (
        stopping_on_sigterm(),
        open_partial_output(args.output, key) as (partial_output, partial_path),
    ):
        if not (args.resume and partial_output.skip_done(pieces)):
            partial_output.start(header)
        with pace(args.input, partial_output.counts[TEXTS]) as report_progress:
            for piece, lines in predict():
                partial_output.add(piece, lines)
                if piece.rows:
                    report_progress(partial_output.counts[TEXTS], piece.rows[-1])
        partial_output.close()
        with replacing as draft:
            if draft.exists():  # a pipe or a device
                with partial_path.open("rb") as source, draft.open("wb") as sink:
                    shutil.copyfileobj(source, sink)
            else:
                link_or_copy(str(partial_path), str(draft), suffixes=("",))
    say(f"Wrote {args.output}")
    return partial_output.counts
