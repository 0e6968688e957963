"""`textsweep predict`: labels and probabilities for a stream of texts."""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from textsweep.api.models import open_model
from textsweep.classifier import blind_spots
from textsweep.classifier.answer_rows import Cells, answer, answer_columns
from textsweep.classifier.new_texts import Batch, is_full, open_texts
from textsweep.classifier.predictor import Predictor
from textsweep.cli.arguments import add_arguments, file_flags
from textsweep.cli.output_file import checked_output
from textsweep.data.reading.table import Row
from textsweep.data.writing import WRITTEN_FORMATS, write_delimited, write_records, write_table
from textsweep.system.terminal import progress, say

_UNKNOWN = "Texts in which the model knows no word, so that their label says little"
_WITHOUT_LABEL = "Texts that get no label, as none reaches its threshold"
_ABSTAINED = "Texts on which the model abstains"


def main(arguments: list[str]) -> None:
    description = "Write the input's columns, then `predicted` and `p_<label>`, for every row."
    parser = argparse.ArgumentParser("textsweep predict", description=description)
    add_arguments(parser, needs_input=True)
    parser.add_argument(
        "-o", "--output", type=Path, help=".csv, .tsv or .jsonl; or else, CSV to standard output"
    )
    args = parser.parse_args(arguments)
    output = args.output and checked_output(args, WRITTEN_FORMATS, of_predictions=True)
    predictor = open_model(args.model, args.tracking_uri, args.device)
    added, counts = answer_columns(predictor), Counter[str]()
    with open_texts(args.input, predictor, file_flags(args), say) as (columns, batches):
        first = next(batches)
        marks_long = _may_have_long_texts(predictor, first)
        added += [blind_spots.LONG_TEXT] if marks_long else []
        answered = _answered(predictor, chain([first], batches), marks_long, counts)
        header = [*_without_clashes(added, columns), *added]
        rows = ([*row.cells[: len(columns)], *own] for row, own in answered)
        if args.output is None:
            write_delimited(sys.stdout, header, rows)
        else:
            with progress("Predicting"), output as draft:
                if args.output.suffix.lower() == ".jsonl":
                    write_records(draft, _records(answered, header, added))
                else:
                    write_table(draft, header, rows)
            say(f"Wrote {args.output}")
    for what in (_UNKNOWN, blind_spots.LONG_TEXTS, _WITHOUT_LABEL, _ABSTAINED):
        if counts[what]:
            say(f"{what}: {counts[what]:,} of {counts['texts']:,}.")


def _may_have_long_texts(predictor: Predictor, first: Batch) -> bool:
    """The header is written before any later batch is read."""
    long = blind_spots.find_long_texts(predictor, predictor.target.items(first.documents).documents)
    return long is not None and (bool(long.any()) or is_full(first.rows))


def _answered(
    predictor: Predictor, batches: Iterable[Batch], marks_long: bool, counts: Counter[str]
) -> Iterator[tuple[Row, Cells]]:
    find_unknown = blind_spots.unknown_text_finder(predictor)
    nothing: Cells = [None] * (len(answer_columns(predictor)) + marks_long)
    for batch in batches:
        (documents, owners, _), found, rows = answer(predictor, batch.documents)
        if marks_long and (long := blind_spots.find_long_texts(predictor, documents)) is not None:
            counts[blind_spots.LONG_TEXTS] += int(long.sum())
            rows = [[*own, flag] for own, flag in zip(rows, long.tolist(), strict=True)]
        by_text, known = defaultdict(list), set()
        unknown = find_unknown(documents, found.probabilities)
        for owner, own, is_unknown in zip(owners, rows, unknown, strict=True):
            by_text[owner].append(own)
            if not is_unknown:
                known.add(owner)
        counts["texts"] += len(batch.rows)
        counts[_UNKNOWN] += len(batch.rows) - len(known)
        counts[_ABSTAINED] += int((~found.answered).sum()) if predictor.abstention else 0
        counts[_WITHOUT_LABEL] += found.predicted.count(())
        for at, row in enumerate(batch.rows):
            # Where a word-level model finds no word, the text still keeps its row.
            yield from ((row, own) for own in by_text[at] or [nothing])


def _records(
    answered: Iterable[tuple[Row, Cells]], header: Sequence[str], added: Sequence[str]
) -> Iterator[dict[str, object]]:
    """The values of JSON and Parquet keep their types."""
    given, taken = header[: -len(added)], set(added)
    for row, own in answered:
        names, values = given, row.cells[: len(given)]
        if row.record is not None:
            names, values = _without_clashes(taken, list(row.record)), list(row.record.values())
        yield dict(zip([*names, *added], [*values, *own], strict=True))


def _without_clashes(added: Collection[str], given: Sequence[str]) -> list[str]:
    """The input's column names, changed where one is taken, so that no column is lost."""
    names: list[str] = []
    for name in given:
        while name in added or name in names:
            name = f"input_{name}"
        names.append(name)
    return names
