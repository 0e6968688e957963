"""Reads a column of other answers, such as an LLM's, for `compare --column`."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from textsweep.data.corpus import Label
from textsweep.data.feature_values import numbers_in
from textsweep.data.label_cells import find_names
from textsweep.data.label_objects import NotLabelsError
from textsweep.data.numbers import find_decimal_mark
from textsweep.data.spelling import identity
from textsweep.data.writing import without_guard
from textsweep.system.errors import UserError, listing
from textsweep.targets.predictions import Predictions

_AROUND_AN_ANSWER = " \t\r\n\"'`*“”"


def read_answers(
    cells: Sequence[str], like: Predictions, spelling: Mapping[str, str]
) -> tuple[list[Label], Counter[str]]:
    """With the cells that name no answer. Those are wrong, and on a scale as wrong as can be."""
    target, cells = like.target, [without_guard(cell) for cell in cells]
    bare = [cell.strip(_AROUND_AN_ANSWER) for cell in cells]
    known = {*spelling.values()}

    def named(name: str) -> str | None:
        return name if name in known else spelling.get(identity(name))

    found: list[Label | None]
    if target.label_type is float:
        found = [
            None if np.isnan(n) else f"{n:.15g}" for n in numbers_in(bare, find_decimal_mark(bare))
        ]
    elif isinstance(like.truth[0], tuple):
        try:
            parts = find_names(set(cells), None, True, sorted(known), lambda _: None)
        except NotLabelsError as error:
            raise UserError(f"{listing(error.args, 1, 80)} is no list of labels.") from None
        found = [tuple(sorted({named(name) or "" for name in parts[cell]})) for cell in cells]
        unknown = Counter(cell for cell, own in zip(cells, found, strict=True) if "" in (own or ()))
        return [tuple(filter(None, own or ())) for own in found], unknown
    else:
        found = [named(cell) or named(own) for cell, own in zip(cells, bare, strict=True)]

    wrong: list[Label] = [()] * len(cells)  # no label at all, so that it is of no class
    if "against truth" in target.sections:
        values = target.values(like.truth)
        low, high = like.truth[int(values.argmin())], like.truth[int(values.argmax())]
        wrong = [low if 2 * value > values.min() + values.max() else high for value in values]
    elif target.positive and len(target.labels) == 2:  # or F1 would miss those of the other class
        wrong = [target.labels[label == target.labels[0]] for label in like.truth]
    unknown = Counter(cell.strip() for cell, own in zip(cells, found, strict=True) if own is None)
    return [worst if own is None else own for own, worst in zip(found, wrong, strict=True)], unknown
