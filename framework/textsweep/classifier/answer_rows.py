"""Formats predictions as rows, in the same way for a run's folder, `predict` and the server."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textsweep.classifier.blind_spots import LONG_TEXT, find_long_texts
from textsweep.classifier.fallback import FALLBACK, FALLBACK_COLUMNS, MODEL, WithFallback
from textsweep.classifier.level_columns import level_cells, level_columns, with_levels_of
from textsweep.classifier.multi_target import MultiTargetPredictor, side_by_side
from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Label
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Items, Target
from textsweep.text.documents import Documents

Cells = list[object]
Top = int | None  # how many of the likeliest labels to give, in place of every probability


class Answered(NamedTuple):
    """The predictions for some texts, with the items (texts or words) and their output rows."""

    items: Items
    by_target: Sequence[Predictions]
    rows: list[Cells]  # one for each item, under `answer_columns`

    @property
    def predictions(self) -> Predictions:
        """The predictions of a model that has one target."""
        (predictions,) = self.by_target
        return predictions

    @property
    def outputs(self) -> NDArray[np.float64]:
        """What the model's `probabilities` gives for the items."""
        return np.hstack([predictions.outputs for predictions in self.by_target])


def prediction_columns(target: Target, *, abstains: bool, top: Top = None) -> dict[str, type]:
    """Return the name and the Python type of each column that `prediction_rows` gives.

    Args:
        target: What the model predicts.
        abstains: Whether to add the columns `confidence` and `abstained`.
        top: How many of the likeliest labels to list. With None, the target's detail columns are
            given, such as every label's probability.
    """
    columns = {"predicted": target.space.python_type}
    if abstains:
        columns |= {"confidence": float, "abstained": bool}
    if top is None:
        columns |= dict.fromkeys(target.rule.detail_columns, float)
    for rank in range(1, 1 + target.top_count(top or 0)):
        columns |= {f"top{rank}_label": str, f"top{rank}_probability": float}
    return columns | dict.fromkeys(level_columns(target, abstains=abstains), str)


def prediction_rows(
    predictions: Predictions,
    typed: Callable[[Label], object] = lambda label: label,
    top: Top = None,
) -> list[Cells]:
    """Return a row of cells for each prediction, in the order of `prediction_columns`.

    Args:
        predictions: The predictions to format.
        typed: Converts a label to the Python type that the user gets.
        top: As for `prediction_columns`.
    """
    target, outputs = predictions.target, predictions.outputs
    columns: list[Any] = [map(typed, predictions.predicted_labels)]
    if predictions.least_confidence is not None:
        columns += [_rounded(predictions.confidence), (~predictions.answered).tolist()]
    if top is None:
        columns += _rounded(target.rule.details(outputs).T, target.rule.digits)
    if top:
        for label_indices in np.argsort(-outputs, axis=1, kind="stable").T[: target.top_count(top)]:
            columns += [[typed(target.labels[index]) for index in label_indices]]
            columns += [_rounded(outputs[np.arange(len(label_indices)), label_indices])]
    return list(map(list, zip(*columns, *level_cells(predictions), strict=True)))


def answer_columns(predictor: Predictor, top: Top = None) -> list[str]:
    """Return the names of the columns of `Answered.rows`: the item's, then the prediction's."""
    return [*predictor.target.item_columns, *column_types(predictor, top)]


def column_types(predictor: Predictor, top: Top = None) -> dict[str, type]:
    """Return the name and the Python type of each column of a model's predictions."""
    if isinstance(predictor, MultiTargetPredictor):
        members = predictor.members.items()
        return side_by_side({name: column_types(m, _top_for(m, top)) for name, m in members})
    target = predictor.target
    columns = prediction_columns(target, abstains=predictor.abstention is not None, top=top)
    if predictor.source.typed_labels and columns["predicted"] is str:
        columns["predicted"] = type(predictor.typed(target.labels[0]))
    return columns | FALLBACK_COLUMNS if isinstance(predictor, WithFallback) else columns


def answer(predictor: Predictor, documents: Documents, top: Top = None) -> Answered:
    """Predict each text, or each word with a word-level model, and format the output rows."""
    items = predictor.target.items(documents)
    if isinstance(predictor, MultiTargetPredictor):
        return _answer_each_target(predictor, items, top)
    predictions = predictor.predict(items.documents)
    rows = prediction_rows(predictions, predictor.typed, top)
    if predictor.target.item_columns:
        rows = [
            [*item_cells, *prediction_cells]
            for item_cells, prediction_cells in zip(items.cells, rows, strict=True)
        ]
    return Answered(items, [predictions], rows)


def _answer_each_target(predictor: MultiTargetPredictor, items: Items, top: Top) -> Answered:
    """Return rows with the cells of all the targets, in the order of `side_by_side`."""
    by_target = list(predictor.predict_each(items.documents).values())
    rows_by_target = [
        prediction_rows(predictions, model.typed, _top_for(model, top))
        for predictions, model in zip(by_target, predictor.by_target.values(), strict=True)
    ]
    rows = [
        [*(cells[0] for cells in row), *(cell for cells in row for cell in cells[1:])]
        for row in zip(*rows_by_target, strict=True)
    ]
    return Answered(items, by_target, rows)


def _top_for(member: Predictor, top: Top) -> Top:
    """Return `top` for one of several targets. A number has its interval in place of labels."""
    return None if top and not member.target.space.has_classes else top


def with_fallback_answers(predictor: Predictor, answered: Answered) -> Answered:
    """Complete the result of `answer` for a model that has a fallback, which may take seconds.

    Only `predicted` and its levels change. The confidence and the probabilities stay those of the
    first model.
    """
    if not isinstance(predictor, WithFallback):
        return answered
    passed_on, rows = predictor.passed_on(answered.items.documents, answered.predictions), []
    for row, (guess, *details) in enumerate(answered.rows):
        if passed_on.get(row) is None:
            rows.append([guess, *details, MODEL, row in passed_on])
        else:
            cells = with_levels_of(passed_on[row], details, predictor.target)
            rows.append([passed_on[row], *cells, FALLBACK, False])
    return answered._replace(rows=rows)


def served_table(
    predictor: Predictor, documents: Documents, top: Top = None
) -> tuple[list[str], list[Cells]]:
    """Predict, and return the columns and rows that `served_rows` gives."""
    return served_rows(predictor, answer(predictor, documents, top), top)


def served_rows(
    predictor: Predictor, answered: Answered, top: Top = None
) -> tuple[list[str], list[Cells]]:
    """Return the columns and rows that a server sends. A word's row has its text's index."""
    items, rows = answered.items, answered.rows
    columns = answer_columns(predictor, top)
    if predictor.target.item_columns:
        columns = ["row", *columns]
        rows = [[text_index, *cells] for text_index, cells in zip(items.owners, rows, strict=True)]
    is_long = find_long_texts(predictor, items.documents)
    if is_long is not None and is_long.any():
        columns = [*columns, LONG_TEXT]
        rows = [[*cells, flag] for cells, flag in zip(rows, is_long.tolist(), strict=True)]
    return columns, rows


def _rounded(values: NDArray[np.float64], digits: int = 8) -> Any:
    """Round to `digits` significant digits. Later digits depend on the order of summation."""
    scale = 10.0 ** (digits - 1 - np.floor(np.log10(abs(values).clip(1e-15))))
    return ((values * scale).round() / scale).tolist()
