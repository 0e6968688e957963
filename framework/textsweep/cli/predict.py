"""`textsweep predict`: labels and probabilities for a stream of texts."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from textsweep.api import load
from textsweep.classifier.classifier import Classifier, prediction_columns
from textsweep.cli.texts import Batch, add_arguments, check_output, open_texts
from textsweep.data.writing import WRITTEN_FORMATS, rounded, write_delimited, write_table
from textsweep.terminal import progress, say

Row = list[object]


def main(arguments: list[str]) -> None:
    description = "Write the input's columns, then `predicted` and `p_<label>`, for every row."
    parser = argparse.ArgumentParser("textsweep predict", description=description)
    add_arguments(parser, needs_input=True)
    parser.add_argument(
        "-o", "--output", type=Path, help=".csv, .tsv or .jsonl; or else, CSV to standard output"
    )
    args = parser.parse_args(arguments)
    check_output(args, WRITTEN_FORMATS)
    classifier = load(args.model, tracking_uri=args.tracking_uri)
    by_word = classifier.window is not None
    added = [*["position", "word"] * by_word, *prediction_columns(classifier.labels)]
    with open_texts(args, () if by_word else classifier.fields) as (columns, batches):
        header, answer = [*_apart_from(added, columns), *added], _words if by_word else _texts
        rows = (row for batch in batches for row in answer(classifier, batch))
        if args.output is None:
            write_delimited(sys.stdout, header, rows)
            return
        with progress("Predicting"):
            write_table(args.output, header, rows)
    say(f"Wrote {args.output}")


def _texts(classifier: Classifier, batch: Batch) -> list[Row]:
    probabilities = classifier.predict_proba(batch.texts, fields=batch.fields)
    answers = zip(
        batch.cells, classifier.decide(probabilities), rounded(probabilities), strict=True
    )
    return [[*cells, label, *shares] for cells, label, shares in answers]


def _words(classifier: Classifier, batch: Batch) -> Iterator[Row]:
    """A row for each word. A text without one keeps its row."""
    for cells, words in zip(batch.cells, classifier.predict_words(batch.texts), strict=True):
        shares = rounded(np.array([word.probabilities for word in words]))
        for position, (word, label, _) in enumerate(words):
            yield [*cells, position, word, label, *shares[position]]
        if not words:
            yield [*cells, *[None] * (3 + len(classifier.labels))]


def _apart_from(added: Sequence[str], given: Sequence[str]) -> list[str]:
    """The input's column names, changed where one is taken, so that no column is lost."""
    names: list[str] = []
    for name in given:
        while name in added or name in names:
            name = f"input_{name}"
        names.append(name)
    return names
