"""A run's CSV tables of predictions: for the test rows, and for the validation rows."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from textsweep.classifier.answer_rows import prediction_columns, prediction_rows
from textsweep.classifier.blind_spots import LONG_TEXT
from textsweep.data.corpus import Split, places
from textsweep.data.writing import without_formula_guard, write_table
from textsweep.records.answers import read_answers
from textsweep.records.layout import ANSWERS, PREDICTIONS
from textsweep.records.result import RunResult, Tag, target_in
from textsweep.system.errors import UserError
from textsweep.targets.predictions import Predictions

_ORIGIN_COLUMNS = ("file", "line", "row")


def write_predictions(
    predictions: Predictions, path: Path, long_texts: Sequence[bool] = ()
) -> None:
    """Write a CSV table with each row's text, label, prediction, other columns and origin.

    Args:
        predictions: The predictions, with their rows.
        path: The file to write.
        long_texts: Whether each text is flagged as long. If empty, that column is left out.
    """
    split, abstains = predictions.rows, predictions.least_confidence is not None
    header = ["text", "label", *prediction_columns(predictions.target, abstains=abstains)]
    context: dict[str, Sequence[object]] = dict(split.fields)
    for name, column in (("group", split.groups), ("time", split.times), ("id", split.ids)):
        if column:
            context[name] = column
    if predictions.nearness is not None:
        context["nearness"] = predictions.nearness.round(8).tolist()
    if long_texts:
        context[LONG_TEXT] = long_texts
    for name, column in split.features.items():
        is_taken = name in (*header, *context, *_ORIGIN_COLUMNS) or name.startswith("p_")
        context[f"feature_{name}" if is_taken else name] = column
    # A context field called "file", "line" or "row" keeps its name, so ours gets a prefix.
    origin_columns = [f"source_{name}" if name in context else name for name in _ORIGIN_COLUMNS]
    answers, origins = prediction_rows(predictions), places(split)

    def cells(row: int) -> list[object]:
        context_cells = [column[row] for column in context.values()]
        return [
            split.texts[row],
            split.labels[row],
            *answers[row],
            *context_cells,
            *origins[row][:3],
        ]

    write_table(path, [*header, *context, *origin_columns], map(cells, range(len(split))))


def read_columns(path: Path) -> Mapping[str, list[str]]:
    """Return the columns of a table of predictions by name. Without ids, "id" is all blank."""
    csv.field_size_limit(2**31 - 1)
    try:
        with path.open(encoding="utf-8", newline="") as file:
            header, *rows = csv.reader(file)
    except (OSError, ValueError, csv.Error) as error:
        raise UserError(f"{path} is missing or damaged. Name a finished run.") from error
    has_several_targets = header[0] == "text" and f"predicted_{''.join(header[1:2])}" in header
    is_ours = header[:3] == ["text", "label", "predicted"] or has_several_targets
    if not is_ours or {*map(len, rows)} != {len(header)}:
        raise UserError(f"{path} has been changed since its run wrote it. Name a finished run.")
    table: dict[str, list[str]] = {}
    for name, *cells in zip(header, *rows, strict=True):
        table.setdefault(name, list(map(without_formula_guard, cells)))
    return {"id": [""] * len(rows)} | table


def read_predictions(run: RunResult) -> Predictions:
    """Load a run's test predictions, with their texts."""
    table, target = read_columns(run.folder / PREDICTIONS), target_in(run)
    target = target.with_labels([name[2:] for name in table if name.startswith("p_")])
    # Prefer the target in answers.npz. An older run's file may lack the labels, and an
    # older evaluation has no such file.
    if (run.folder / ANSWERS).exists() and (
        stored_target := read_answers(run.folder / ANSWERS).target
    ).rule.metric:
        target = stored_target
    truth, predicted = (
        list(map(target.space.from_run_cell, table[name])) for name in ("label", "predicted")
    )
    return Predictions(
        target,
        predicted,
        target.rule.outputs_in(table),
        Split(table["text"], truth, groups=table.get("group"), ids=table["id"]),
        off_topic=run.tags.get(Tag.OFF_TOPIC),
    )
