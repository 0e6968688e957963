"""Turns batches of a file's rows into the lines that `predict` writes."""

import io
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textsweep.classifier import blind_spots
from textsweep.classifier.answer_rows import Cells, Top, answer, answer_columns
from textsweep.classifier.new_texts import Batch, is_full
from textsweep.classifier.predictor import Predictor
from textsweep.data.reading.table import Row
from textsweep.data.writing import as_json, write_rows
from textsweep.text.documents import Documents

TEXTS = "texts"
_UNKNOWN = "Texts in which the model knows no word, so that their label says little"
_WITHOUT_LABEL = "Texts that get no label, as none reaches its threshold"
_ABSTAINED = "Texts on which the model abstains"
REMARKS = (_UNKNOWN, blind_spots.LONG_TEXTS, _WITHOUT_LABEL, _ABSTAINED)


class Lines(NamedTuple):
    text: str
    counts: Counter[str]  # of TEXTS and REMARKS


@dataclass(frozen=True)
class Output:
    """The form of the lines."""

    given: Sequence[str]  # the input's columns
    added: Sequence[str]
    suffix: str
    top: Top

    @classmethod
    def of(
        cls, predictor: Predictor, given: Sequence[str], first: Batch, suffix: str, top: Top
    ) -> "Output":
        added = answer_columns(predictor, top)
        long = blind_spots.find_long_texts(
            predictor, predictor.target.items(first.documents).documents
        )
        if long is not None and (long.any() or is_full(first.rows)):  # later rows may be long
            added.append(blind_spots.LONG_TEXT)
        return cls(_without_clashes(added, given), added, suffix, top)

    @property
    def header(self) -> str:
        return "" if self.suffix == ".jsonl" else self._delimited([[*self.given, *self.added]])

    def lines(self, predictor: Predictor, rows: Sequence[Row], documents: Documents) -> Lines:
        counts = Counter({TEXTS: len(rows)})
        answered = self._answered(predictor, rows, documents, counts)
        if self.suffix == ".jsonl":
            return Lines("".join(self._record(*pair) for pair in answered), counts)
        width = len(self.given)
        return Lines(self._delimited([[*row.cells[:width], *own] for row, own in answered]), counts)

    def _answered(
        self, predictor: Predictor, rows: Sequence[Row], texts: Documents, counts: Counter[str]
    ) -> Iterator[tuple[Row, Cells]]:
        (documents, owners, _), found, answers = answer(predictor, texts, self.top)
        if blind_spots.LONG_TEXT in self.added:
            long = blind_spots.find_long_texts(predictor, documents)
            assert long is not None
            counts[blind_spots.LONG_TEXTS] = int(long.sum())
            answers = [[*own, flag] for own, flag in zip(answers, long.tolist(), strict=True)]

        unknown = blind_spots.unknown_text_finder(predictor)(documents, found.outputs)
        known = {owner for owner, flag in zip(owners, unknown, strict=True) if not flag}
        counts[_UNKNOWN] = len(rows) - len(known)
        counts[_ABSTAINED] = int((~found.answered).sum()) if predictor.abstention else 0
        counts[_WITHOUT_LABEL] = found.predicted.count(())
        if not predictor.target.item_columns:
            return zip(rows, answers, strict=True)

        by_text = defaultdict(list)
        for owner, own in zip(owners, answers, strict=True):
            by_text[owner].append(own)
        nothing: Cells = [None] * len(self.added)  # a text with no word still keeps its row
        return ((row, own) for at, row in enumerate(rows) for own in by_text[at] or [nothing])

    def _delimited(self, rows: Sequence[Sequence[object]]) -> str:
        write_rows(text := io.StringIO(newline=""), rows, "\t" if self.suffix == ".tsv" else ",")
        return text.getvalue()

    def _record(self, row: Row, own: Cells) -> str:
        """The values of JSON and Parquet keep their types."""
        names, values = self.given, row.cells[: len(self.given)]
        if row.record is not None:
            names, values = _without_clashes(self.added, [*row.record]), [*row.record.values()]
        return as_json(dict(zip([*names, *self.added], [*values, *own], strict=True))) + "\n"


def _without_clashes(added: Collection[str], given: Sequence[str]) -> list[str]:
    """The input's column names, changed where one is taken, so that no column is lost."""
    names: list[str] = []
    for name in given:
        while name in added or name in names:
            name = f"input_{name}"
        names.append(name)
    return names
