"""`textsweep predict`: labels and probabilities for a stream of texts."""

import argparse
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from textsweep.api.models import load
from textsweep.classifier.answer_rows import Row as Answer
from textsweep.classifier.answer_rows import answer_columns, answer_rows
from textsweep.classifier.classifier import Classifier
from textsweep.classifier.given import read_given
from textsweep.classifier.long_texts import LONG_TEXT, LONG_TEXTS, find_long_texts
from textsweep.classifier.new_texts import Batch, is_full, open_texts
from textsweep.classifier.vocabulary import unknown_text_counter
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
    classifier = load(args.model, tracking_uri=args.tracking_uri, device=args.device)
    added, counts = answer_columns(classifier), Counter[str]()
    with open_texts(args.input, classifier, file_flags(args), say) as (columns, batches):
        first = next(batches)
        marks_long = _may_have_long_texts(classifier, first)
        added += [LONG_TEXT] if marks_long else []
        answered = _answered(classifier, chain([first], batches), marks_long, counts)
        header = [*_without_clashes(added, columns), *added]
        rows = ([*row.cells[: len(columns)], *answer] for row, answer in answered)
        if args.output is None:
            write_delimited(sys.stdout, header, rows)
        else:
            with progress("Predicting"), output as draft:
                if args.output.suffix.lower() == ".jsonl":
                    write_records(draft, _records(answered, header, added))
                else:
                    write_table(draft, header, rows)
            say(f"Wrote {args.output}")
    for what in (_UNKNOWN, LONG_TEXTS, _WITHOUT_LABEL, _ABSTAINED):
        if counts[what]:
            say(f"{what}: {counts[what]:,} of {counts['texts']:,}.")


def _may_have_long_texts(classifier: Classifier, first: Batch) -> bool:
    """The header is written before any later batch is read."""
    long = find_long_texts(classifier, read_given(classifier, first.columns, {})[0])
    return (
        classifier.window is None and long is not None and (bool(long.any()) or is_full(first.rows))
    )


def _answered(
    classifier: Classifier, batches: Iterable[Batch], marks_long: bool, counts: Counter[str]
) -> Iterator[tuple[Row, Answer]]:
    count_unknown, width = unknown_text_counter(classifier), len(answer_columns(classifier))
    for batch in batches:
        answers = answer_rows(classifier, batch.columns)
        if classifier.window is None and answers:
            texts = read_given(classifier, batch.columns, {})[0]
            probabilities = np.array([own[-len(classifier.labels) :] for (own,) in answers])
            counts[_UNKNOWN] += count_unknown(texts, probabilities)
            counts[_ABSTAINED] += sum(own[2] is True for (own,) in answers)
            counts[_WITHOUT_LABEL] += sum(own[0] == [] for (own,) in answers)
            counts["texts"] += len(texts)
            if marks_long and (long := find_long_texts(classifier, texts)) is not None:
                counts[LONG_TEXTS] += int(long.sum())
                for (own,), is_long in zip(answers, long.tolist(), strict=True):
                    own.append(is_long)
        for row, found in zip(batch.rows, answers, strict=True):
            # Where a word-level model finds no word, the text still keeps its row.
            for answer in found or [[None] * width]:
                yield row, answer


def _records(
    answered: Iterable[tuple[Row, Answer]], header: Sequence[str], added: Sequence[str]
) -> Iterator[dict[str, object]]:
    """The values of JSON and Parquet keep their types."""
    given, taken = header[: -len(added)], set(added)
    for row, answer in answered:
        names, values = given, row.cells[: len(given)]
        if row.record is not None:
            names, values = _without_clashes(taken, list(row.record)), list(row.record.values())
        yield dict(zip([*names, *added], [*values, *answer], strict=True))


def _without_clashes(added: Collection[str], given: Sequence[str]) -> list[str]:
    """The input's column names, changed where one is taken, so that no column is lost."""
    names: list[str] = []
    for name in given:
        while name in added or name in names:
            name = f"input_{name}"
        names.append(name)
    return names
