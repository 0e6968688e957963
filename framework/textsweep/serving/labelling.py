"""Turns batches of a file's rows into the lines that `predict` writes."""

import io
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textsweep.classifier import blind_spots
from textsweep.classifier.answer_rows import (
    Cells,
    Top,
    answer,
    answer_columns,
    with_fallback_answers,
)
from textsweep.classifier.fallback import FALLBACK_FAILED
from textsweep.classifier.multi_target import each_target
from textsweep.classifier.new_texts import Batch, is_full
from textsweep.classifier.predictor import Predictor
from textsweep.data.reading.table import Row
from textsweep.data.writing import as_json, write_rows
from textsweep.text.documents import Documents

TEXTS = "texts"
_UNKNOWN = "Texts in which the model knows no word, so their predictions are unreliable"
_UNKNOWN_PAIRS = "Pairs with an empty text or no known word, so their predictions are unreliable"
_WITHOUT_LABEL = "Texts that get no label, because no label's probability reaches its threshold"
_ABSTAINED = "Texts on which the model abstains"
_PASSED_ON = "Texts that the fallback answers"
_FAILED = f"Texts that the fallback did not answer (marked in the column {FALLBACK_FAILED})"
REMARKS = (
    _UNKNOWN,
    _UNKNOWN_PAIRS,
    blind_spots.LONG_TEXTS,
    _WITHOUT_LABEL,
    _ABSTAINED,
    _PASSED_ON,
    _FAILED,
)


class Lines(NamedTuple):
    """The output for some rows, with the counts for the summary that `predict` prints."""

    text: str
    counts: Counter[
        str
    ]  # keyed by `TEXTS` and by each of `REMARKS`, perhaps with a target after it


@dataclass(frozen=True)
class Output:
    """The columns and the file format of the output.

    Attributes:
        given: The names of the input's columns, renamed where they clash with an added one.
        added: The names of the columns that hold the predictions.
        suffix: ".jsonl" for JSON Lines, ".tsv" for tab-separated values, and otherwise CSV.
        top: How many of the likeliest labels to list, or None for every probability.
    """

    given: Sequence[str]
    added: Sequence[str]
    suffix: str
    top: Top

    @classmethod
    def of(
        cls,
        predictor: Predictor,
        input_columns: Sequence[str],
        first_batch: Batch,
        suffix: str,
        top: Top,
    ) -> "Output":
        """Choose the output's columns from the model, the input's columns and its first batch."""
        added = answer_columns(predictor, top)
        is_long = blind_spots.find_long_texts(
            predictor, predictor.target.items(first_batch.documents).documents
        )
        # After a full batch there may be more rows, and some of them may be long.
        if is_long is not None and (is_long.any() or is_full(first_batch.rows)):
            added.append(blind_spots.LONG_TEXT)
        return cls(_rename_clashes(added, input_columns), added, suffix, top)

    @property
    def header(self) -> str:
        """The header line, which is empty for JSON Lines."""
        return "" if self.suffix == ".jsonl" else self._delimited([[*self.given, *self.added]])

    def lines(self, predictor: Predictor, rows: Sequence[Row], documents: Documents) -> Lines:
        """Predict the rows' documents, and return the output lines and their counts."""
        counts = Counter({TEXTS: len(rows)})
        answered = self._answer_rows(predictor, rows, documents, counts)
        if self.suffix == ".jsonl":
            return Lines("".join(self._json_line(*pair) for pair in answered), counts)
        width = len(self.given)
        return Lines(
            self._delimited(
                [[*row.cells[:width], *answer_cells] for row, answer_cells in answered]
            ),
            counts,
        )

    def _answer_rows(
        self, predictor: Predictor, rows: Sequence[Row], texts: Documents, counts: Counter[str]
    ) -> Iterator[tuple[Row, Cells]]:
        """Predict, update `counts`, and return each input row paired with its answer's cells.

        With a word-level model, a row is repeated for each of its words.
        """
        answered = with_fallback_answers(predictor, answer(predictor, texts, self.top))
        (documents, text_indices, _), by_target, answers = answered
        if FALLBACK_FAILED in self.added:
            counts[_FAILED] = sum(bool(cells[-1]) for cells in answers)
            counts[_PASSED_ON] = int((~answered.predictions.answered).sum()) - counts[_FAILED]
        if blind_spots.LONG_TEXT in self.added:
            is_long = blind_spots.find_long_texts(predictor, documents)
            assert is_long is not None
            counts[blind_spots.LONG_TEXTS] = int(is_long.sum())
            answers = [
                [*cells, flag] for cells, flag in zip(answers, is_long.tolist(), strict=True)
            ]

        unknown = blind_spots.unknown_text_finder(predictor)(documents, answered.outputs)
        with_known_word = {
            text_index for text_index, flag in zip(text_indices, unknown, strict=True) if not flag
        }
        if predictor.source.is_pair:
            reliable = sum(
                not blind_spots.is_empty(predictor, texts.texts[index]) for index in with_known_word
            )
            counts[_UNKNOWN_PAIRS] = len(rows) - reliable
        else:
            counts[_UNKNOWN] = len(rows) - len(with_known_word)
        for column, predictions in zip(each_target(predictor), by_target, strict=True):
            target = column and f" (target {column})"
            if predictions.least_confidence is not None:
                counts[_ABSTAINED + target] = int((~predictions.answered).sum())
            if predictions.has_outputs:
                counts[_WITHOUT_LABEL + target] = predictions.predicted.count(())
        if not predictor.target.item_columns:
            return zip(rows, answers, strict=True)

        by_text = defaultdict(list)
        for text_index, cells in zip(text_indices, answers, strict=True):
            by_text[text_index].append(cells)
        empty_cells: Cells = [None] * len(self.added)  # a text with no word still keeps its row
        return (
            (row, cells)
            for index, row in enumerate(rows)
            for cells in by_text[index] or [empty_cells]
        )

    def _delimited(self, rows: Sequence[Sequence[object]]) -> str:
        write_rows(text := io.StringIO(newline=""), rows, "\t" if self.suffix == ".tsv" else ",")
        return text.getvalue()

    def _json_line(self, row: Row, answer_cells: Cells) -> str:
        """Return a row as a line of JSON. Values read from JSON or Parquet keep their types."""
        names, values = self.given, row.cells[: len(self.given)]
        if row.record is not None:
            names, values = _rename_clashes(self.added, [*row.record]), [*row.record.values()]
        return (
            as_json(dict(zip([*names, *self.added], [*values, *answer_cells], strict=True))) + "\n"
        )


def _rename_clashes(added: Collection[str], input_columns: Sequence[str]) -> list[str]:
    """Return the input's column names, with "input_" before any name that is already taken."""
    names: list[str] = []
    for name in input_columns:
        while name in added or name in names:
            name = f"input_{name}"
        names.append(name)
    return names
