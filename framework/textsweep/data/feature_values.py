"""Parses the cells of a feature column, so that a value is the same in every file format."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from textsweep.data.notation import are_plain_numbers, is_number
from textsweep.data.numbers import parse_number
from textsweep.data.spelling import label_key

_MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n", "-", "?")
_FLAGS = {"true": "1", "false": "0"}
_CODE = re.compile(r"0\d+|true|false", re.IGNORECASE)  # a postcode or a flag is a category
_LEAST_SHARE_OF_NUMBERS = 0.9  # among the values of a column of numbers
_TIMESTAMP = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[t ](\d\d:\d\d)(:\d\d)?(\.\d+)?)? ?(?:z|utc|\+00:?00)?"
)


def is_missing(cell: str) -> bool:
    """Return whether the cell is blank or a usual spelling of a missing value, such as `N/A`."""
    return cell.strip().casefold() in _MISSING


def holds_numbers(cells: Sequence[str]) -> bool:
    """Return whether a feature column holds numbers, and not categories."""
    if are_plain_numbers(cells):
        return any(cells) and not any(_CODE.fullmatch(cell) for cell in cells if cell[:1] == "0")
    filled = {cell: count for cell, count in Counter(cells).items() if not is_missing(cell)}
    if not filled or any(_CODE.fullmatch(cell.strip()) for cell in filled):
        return False
    number_count = sum(count for cell, count in filled.items() if is_number(cell))
    return number_count >= _LEAST_SHARE_OF_NUMBERS * sum(filled.values())


def is_date(cell: str) -> bool:
    """Return whether the cell is an ISO date, with or without a time of day."""
    return bool(_TIMESTAMP.fullmatch(label_key(cell)))


def value_of(cell: str) -> str:
    """Return a canonical spelling of the cell's value.

    The result is equal for `True` and `1`, `007` and `7.0`, a date and its midnight, and `NaN` and
    a blank.
    """
    normalised = label_key(cell)
    if is_missing(normalised):
        return ""
    if timestamp := _TIMESTAMP.fullmatch(normalised):
        day, minute, second, fraction = timestamp.groups()
        return f"{day} {minute or '00:00'}{second or ':00'}{(fraction or '').rstrip('.0')}"
    if normalised.isdecimal():  # a float would lose the last digits of a long code
        return normalised.lstrip("0") or "0"
    if re.fullmatch(r"-?\d*\.\d+(e[+-]?\d+)?", normalised):
        return f"{without_float32_noise([float(normalised)])[0]:.15g}"
    return _FLAGS.get(normalised, normalised)


def numbers_in(cells: Sequence[str], decimal_mark: str) -> NDArray[np.float64]:
    """Return the number in each cell, or NaN where there is none. `true` is 1 and `false` is 0."""
    position = {cell: index for index, cell in enumerate(dict.fromkeys(cells))}
    parsed = [parse_number(_FLAGS.get(c.strip().casefold(), c), decimal_mark) for c in position]
    return without_float32_noise(parsed)[[position[cell] for cell in cells]]


def without_float32_noise(values: Sequence[float | None]) -> NDArray[np.float64]:
    """Return the values as floats, without the extra digits that come from storage as float32.

    For example, 0.1 in a 32-bit column is read as 0.10000000149, and becomes 0.1 again.
    """
    numbers = np.array(values, float)
    with np.errstate(over="ignore"):
        as_float32 = numbers.astype(np.float32)
    is_noisy = (as_float32 == numbers) & (numbers != numbers.round())
    numbers[is_noisy] = as_float32[is_noisy].astype(str).astype(float)
    return numbers
