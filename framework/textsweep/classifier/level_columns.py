"""The output columns that a model adds when its labels are paths, such as `Billing > Refund`."""

from collections.abc import Sequence

from textsweep.targets.label_paths import is_within
from textsweep.targets.levels import confident_labels, level_answers
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target

CONFIDENT_LABEL = "confident_label"


def level_columns(target: Target, *, abstains: bool) -> list[str]:
    """Return the names of the columns, which come after a prediction's other columns."""
    names = [f"predicted_level{level}" for level in target.paths.levels]
    return [*names, CONFIDENT_LABEL] if names and abstains else names


def level_cells(predictions: Predictions) -> list[list[str]]:
    """Return the cells of each of the `level_columns`."""
    columns = [level_answers(predictions, level) for level in predictions.target.paths.levels]
    if columns and predictions.least_confidence is not None:
        columns.append(confident_labels(predictions))
    return columns


def with_levels_of(label: object, cells: Sequence[object], target: Target) -> list[object]:
    """Return an abstaining model's cells, with the levels changed to those of a fallback's label.

    The model's confident label stays, unless the fallback contradicts it.
    """
    if not (levels := target.paths.levels):
        return list(cells)
    confident = cells[-1] if is_within(str(label), str(cells[-1])) else ""
    ancestors = [target.paths.ancestor(label, level) for level in levels]
    return [*cells[: -len(levels) - 1], *ancestors, confident]
