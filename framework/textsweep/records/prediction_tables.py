"""A run's tables of predictions: on test, and on the rows that were held out of its fits."""

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from textsweep.classifier.answer_rows import prediction_columns, prediction_rows
from textsweep.classifier.long_texts import LONG_TEXT
from textsweep.classifier.task import Matrix
from textsweep.data.corpus import Label, origin_cells, pairing_order
from textsweep.data.writing import as_text, without_guard, write_table
from textsweep.evaluation.scoring import Evaluation
from textsweep.evaluation.selective import Selective, is_off_topic
from textsweep.records.layout import HELD_OUT, PREDICTIONS
from textsweep.system.errors import UserError

NEARNESS = "nearness"
_ORIGIN = ("file", "line", "row")


def write_predictions(
    test: Evaluation | Selective, folder: Path, long_texts: Sequence[bool] = ()
) -> None:
    _write(folder / PREDICTIONS, test, long_texts, in_pairing_order=False)


def write_held_out(held_out: Evaluation | Selective, folder: Path) -> None:
    """In an order that depends on the rows alone, so that two runs' tables line up."""
    _write(folder / HELD_OUT, held_out, (), in_pairing_order=True)


@dataclass(frozen=True)
class PredictionTable:
    """One of those tables, read back."""

    path: Path
    header: list[str]
    rows: list[list[str]]

    @classmethod
    def read(cls, path: Path) -> Self:
        csv.field_size_limit(2**31 - 1)
        try:
            with path.open(encoding="utf-8", newline="") as file:
                header, *rows = csv.reader(file)
        except (OSError, ValueError, csv.Error) as error:
            raise UserError(f"{path} is absent or damaged. Name a finished run.") from error
        if header[:3] != ["text", "label", "predicted"] or {*map(len, rows)} != {len(header)}:
            raise UserError(f"{path} is not as its run wrote it. Name a finished run.")
        return cls(path, header, rows)

    @property
    def classes(self) -> list[str]:
        return [name.removeprefix("p_") for name in self.header if name.startswith("p_")]

    @property
    def ids(self) -> list[str]:
        """Blank, if the run had no id column."""
        return self.column("id") if "id" in self.header else [""] * len(self.rows)

    def column(self, name: str) -> list[str]:
        at = self.header.index(name)
        return [without_guard(row[at]) for row in self.rows]

    def labels(self, name: str, several: bool) -> list[Label]:
        return [tuple(json.loads(cell)) if several else cell for cell in self.column(name)]

    def probabilities(self, labels: Sequence[str]) -> Matrix:
        probabilities = np.zeros((len(self.rows), len(labels)))  # a fit may have lacked a label
        for at, name in enumerate(prediction_columns(labels)[1:]):
            if name in self.header:
                column = self.header.index(name)
                probabilities[:, at] = [float(row[column]) for row in self.rows]
        return probabilities

    def on_topic(self, off_topic: str | None, several: bool) -> Self:
        pairs = zip(self.rows, self.labels("label", several), strict=True)
        return replace(
            self, rows=[row for row, label in pairs if not is_off_topic(label, off_topic)]
        )

    def holding(self, texts: Sequence[str]) -> Self:
        """Itself, if it has just these texts, in this order."""
        if [row[0] for row in self.rows] != list(map(as_text, texts)):
            raise UserError(f"{self.path} does not hold the rows that its run was scored on.")
        return self


def _write(
    path: Path, given: Evaluation | Selective, long_texts: Sequence[bool], *, in_pairing_order: bool
) -> None:
    scored, selective = (given.scored, given) if isinstance(given, Selective) else (given, None)
    split = scored.split
    sureness = (selective.confidence, ~selective.answered) if selective else None
    header = ["text", "label", *prediction_columns(scored.task.labels, abstains=bool(selective))]
    context: dict[str, Sequence[object]] = dict(split.fields)
    for name, column in (("group", split.groups), ("time", split.times), ("id", split.ids)):
        if column:
            context[name] = column
    if selective and selective.nearness is not None:
        context[NEARNESS] = selective.nearness.round(8).tolist()
    if long_texts:
        context[LONG_TEXT] = long_texts
    for name, column in split.features.items():
        is_taken = name in (*header, *context, *_ORIGIN) or name.startswith("p_")
        context[f"feature_{name}" if is_taken else name] = column
    # A context field keeps its name, even if that is one of these.
    origin_columns = [f"source_{name}" if name in context else name for name in _ORIGIN]
    header += [*context, *origin_columns]
    answers = prediction_rows(scored.predicted, scored.probabilities, sureness)
    origins = split.origins

    def cells(row: int) -> list[object]:
        beside = [column[row] for column in context.values()]
        example = [split.texts[row], split.labels[row]]
        return [*example, *answers[row], *beside, *origin_cells(origins[row])]

    write_table(
        path, header, map(cells, pairing_order(split) if in_pairing_order else range(len(split)))
    )
