"""Reads a column of other answers, such as an LLM's, for `compare --column`."""

from collections.abc import Mapping, Sequence

import numpy as np

from textsweep.data.answer_sets import labels_in_answers
from textsweep.data.answers import map_answer, unwrap
from textsweep.data.corpus import Label
from textsweep.data.feature_values import numbers_in
from textsweep.data.label_objects import NotLabelsError
from textsweep.data.notation import NumberColumn, NumberOptions, read_number_columns
from textsweep.data.writing import without_formula_guard
from textsweep.system.errors import UserError, listing
from textsweep.targets.answer_rule import worst_answers
from textsweep.targets.predictions import Predictions


def read_answers(
    cells: Sequence[str], like: Predictions, spelling: Mapping[str, str]
) -> tuple[list[Label], list[bool]]:
    """Parse a column of answers into labels.

    A cell that cannot be parsed counts as a mistake, and on a scale as the largest possible
    mistake.

    Args:
        cells: The column's cell for each row.
        like: A model's predictions for the same rows, which give the target and the true labels.
        spelling: The spelling of each class, by its normalised name.

    Returns:
        Each row's label, and whether its cell could not be parsed.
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

    scored = zip(answers, worst_answers(target.rule, like.truth), strict=True)
    labels = [worst if answer is None else answer for answer, worst in scored]
    return labels, [answer is None for answer in answers]


def _numbers(cells: Sequence[str]) -> list[str | None]:
    unwrapped = [unwrap(cell, any_prefix=True) for cell in cells]
    column = NumberColumn("--column", unwrapped, lambda row: f"Scored row {row + 1}")
    (normalised,), _ = read_number_columns([column], NumberOptions(is_training=False))
    return [
        None if np.isnan(number) else f"{number:.15g}" for number in numbers_in(normalised, ".")
    ]


def _label_sets(cells: Sequence[str], classes: Sequence[str]) -> tuple[list[Label], list[bool]]:
    try:
        mapped = labels_in_answers(cells, classes)
    except NotLabelsError as error:
        raise UserError(
            f"{listing(error.args, 1, 80)} in the --column is not a list of labels. Correct that "
            "cell."
        ) from None
    unparsed = [None in mapped[cell] for cell in cells]
    return [tuple(sorted(filter(None, mapped[cell]))) for cell in cells], unparsed
