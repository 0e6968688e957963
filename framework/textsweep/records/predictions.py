"""A run's tables of predictions: on test, and on the rows that were held out of its fits."""

from collections.abc import Sequence
from pathlib import Path

from textsweep.classifier.predictions import prediction_columns, prediction_rows
from textsweep.data.corpus import content_order, origin_cells, without_extras
from textsweep.data.writing import write_table
from textsweep.evaluation.scoring import Evaluation
from textsweep.records.layout import HELD_OUT, PREDICTIONS


def write_predictions(test: Evaluation, folder: Path) -> None:
    _write(folder / PREDICTIONS, test, range(len(test.split)))


def write_held_out(held_out: Evaluation, folder: Path) -> None:
    """In an order that depends on the rows alone, so that two runs' tables line up."""
    _write(folder / HELD_OUT, held_out, content_order(without_extras(held_out.split)).tolist())


def _write(path: Path, scored: Evaluation, order: Sequence[int]) -> None:
    split = scored.split
    context = dict(split.fields)
    if split.groups:
        context["group"] = split.groups
    # A context field keeps its name, even if that is one of these two.
    origin_columns = [f"source_{name}" if name in context else name for name in ("file", "line")]
    header = ["text", "label", *prediction_columns(scored.task.labels), *context, *origin_columns]
    answers, origins = prediction_rows(scored.predicted, scored.probabilities), split.origins

    def cells(row: int) -> list[object]:
        given = [column[row] for column in context.values()]
        example = [split.texts[row], split.labels[row]]
        return [*example, *answers[row], *given, *origin_cells(origins[row])]

    write_table(path, header, map(cells, order))
