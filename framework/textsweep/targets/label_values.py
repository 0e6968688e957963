"""Reads and checks labels that are numbers or grades."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from textsweep.data.corpus import Corpus, Split, label_counts, where
from textsweep.data.feature_values import is_missing, numbers_in
from textsweep.data.numbers import parse_number
from textsweep.data.source import Source
from textsweep.data.spelling import label_key
from textsweep.system.errors import UserError, counted, listing
from textsweep.system.quoting import command_line


def read_numbers(rows: Split, source: Source, note: Callable[[str], None]) -> Split:
    """Return the rows that have a number, with each label in Python's notation."""
    values = numbers_in(rows.labels, source.decimal_mark)
    absent = np.flatnonzero(np.isnan(values)).tolist()
    for row in (row for row in absent if not is_missing(rows.labels[row])):
        raise UserError(
            f"{where(rows, row)}: '{rows.labels[row][:40]}' is not a number. Correct the value. "
            "If the value means that the row has no label, list it in dataset.unlabelled"
        )
    if absent:
        first = listing((where(rows, row) for row in absent), 3, 200)
        note(f"Left out {counted(len(absent), 'row')} without a number as the label ({first}).")
    spelt = replace(rows, labels=[f"{value + 0:.15g}" for value in values])
    return spelt.with_origins(rows.origins).take(np.flatnonzero(~np.isnan(values)).tolist())


def check_grades(rows: Split, grade_values: Mapping[str, float]) -> None:
    """Refuse a label that is not a grade. On a numeric scale, any number is accepted."""
    is_scale_numeric = all(grade_number(name) == value for name, value in grade_values.items())
    for row, label in enumerate(rows.labels):
        if label in grade_values or (is_scale_numeric and grade_number(label) is not None):
            continue
        raise UserError(
            f"{where(rows, row)}: '{label[:40]}' is not one of the grades: "
            f"{listing(grade_values)}. If the value means that the row has no grade, add "
            "--unlabelled=" + command_line([label[:40]])
        )


def grade_number(label: str) -> float | None:
    """Return the number that a grade's name spells, or None if it is not a number."""
    return parse_number(label, ".")


def order_of_grades(corpus: Corpus) -> list[str]:
    """Return the grades, lowest first and spelled as in the data.

    The order comes from `dataset.order`, or else from the grades' numeric values.
    """
    labels = sorted(label_counts(*corpus.splits.values()))
    if not corpus.order:
        words = [label for label in labels if grade_number(label) is None]
        if words and len(words) < len(labels) - len(words):
            raise UserError(
                f"{_first_place(corpus, words[0])}: '{words[0][:40]}' is not a number, unlike "
                "most of the other grades. If the value marks a missing answer, set "
                f"{_as_unlabelled(words)}. If the value is a grade, list all the grades in "
                "dataset.order, from lowest to highest."
            )
        if words:
            raise UserError(
                f"The labels ({listing(labels)}) are not all numbers. Give their order from "
                "lowest to highest, as in 'dataset.order=[low,medium,high]'"
            )
        return sorted(labels, key=lambda label: grade_number(label) or 0)
    spelling = {label_key(label): label for label in labels}
    order = [
        name if name in labels else spelling.get(label_key(name), name) for name in corpus.order
    ]
    if len(set(order)) < len(order):
        raise UserError(f"dataset.order names a grade twice: {listing(order)}.")
    if others := [label for label in labels if label not in order]:
        raise UserError(
            f"{_first_place(corpus, others[0])}: dataset.order lacks these labels of the data: "
            f"{listing(others)}. If the labels mark missing answers, set "
            f"{_as_unlabelled(others)}. If they are grades, add them to dataset.order"
        )
    return order


def _first_place(corpus: Corpus, label: str) -> str:
    split = next(split for split in corpus.splits.values() if label in split.labels)
    return where(split, split.labels.index(label))


def _as_unlabelled(labels: Sequence[str]) -> str:
    """Return the override that leaves out these labels, quoted for a shell."""
    names = (f'"{label}"' if "," in label else label for label in labels[:12])
    return command_line([f"dataset.unlabelled=[{','.join(names)}]"])
