"""Reads a column of other answers, such as an LLM's, for `compare --column`."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from textsweep.data.answers import map_answer, unwrap
from textsweep.data.corpus import Label
from textsweep.data.feature_values import numbers_in
from textsweep.data.label_cells import find_names
from textsweep.data.label_objects import NotLabelsError
from textsweep.data.notation import NumberColumn, NumberOptions, read_number_columns
from textsweep.data.writing import without_formula_guard
from textsweep.system.errors import UserError, listing
from textsweep.targets.predictions import Predictions


def read_answers(
    cells: Sequence[str], like: Predictions, spelling: Mapping[str, str]
) -> tuple[list[Label], Counter[str]]:
    """Parse a column of answers into labels.

    A cell that cannot be parsed counts as a mistake, and on a scale as the largest possible
    mistake.

    Args:
        cells: The column's cell for each row.
        like: A model's predictions for the same rows, which give the target and the true labels.
        spelling: The spelling of each class, by its normalised name.

    Returns:
        Each row's label, and how often each unparsable cell occurs.
    """
    target, cells = like.target, [without_formula_guard(cell) for cell in cells]
    # `spelling` holds only one of two classes that differ in case, such as MS and ms.
    classes = tuple(dict.fromkeys([*spelling.values(), *target.labels]))
    if isinstance(like.truth[0], tuple):
        return _label_sets(cells, classes)
    answers: Sequence[Label | None]
    if not target.space.has_classes:
        answers = _numbers(cells)
    else:
        class_of = {cell: map_answer(cell, classes) for cell in set(cells)}
        answers = [class_of[cell] for cell in cells]

    wrong: list[Label] = [()] * len(cells)  # an empty label, which matches no class
    if target.space.has_distances:
        values = target.space.values(like.truth)
        low, high = like.truth[int(values.argmin())], like.truth[int(values.argmax())]
        wrong = [low if 2 * value > values.min() + values.max() else high for value in values]
    elif target.rule.positive and len(target.labels) == 2:
        # Use the opposite class. With no label, F1 would miss the mistakes on negative rows.
        wrong = [target.labels[label == target.labels[0]] for label in like.truth]
    pairs = zip(cells, answers, strict=True)
    unknown = Counter(cell.strip() for cell, answer in pairs if answer is None)
    scored = zip(answers, wrong, strict=True)
    return [worst if answer is None else answer for answer, worst in scored], unknown


def _numbers(cells: Sequence[str]) -> list[str | None]:
    unwrapped = [unwrap(cell, any_prefix=True) for cell in cells]
    column = NumberColumn("--column", unwrapped, lambda row: f"Scored row {row + 1}")
    (normalised,), _ = read_number_columns([column], NumberOptions(is_training=False))
    return [
        None if np.isnan(number) else f"{number:.15g}" for number in numbers_in(normalised, ".")
    ]


def _label_sets(cells: Sequence[str], classes: Sequence[str]) -> tuple[list[Label], Counter[str]]:
    unwrapped = {cell: unwrap(cell, any_prefix=cell not in classes) for cell in cells}
    try:
        parts = find_names(set(unwrapped.values()), None, True, sorted(classes), lambda _: None)
    except NotLabelsError as error:
        raise UserError(
            f"{listing(error.args, 1, 80)} in the --column is not a list of labels. Correct that "
            "cell."
        ) from None
    mapped = {
        cell: {map_answer(name, classes) for name in parts[unwrapped[cell]]} for cell in unwrapped
    }
    unknown = Counter(cell for cell in cells if None in mapped[cell])
    return [tuple(sorted(filter(None, mapped[cell]))) for cell in cells], unknown
