"""When two cells of a feature column hold the same value, whatever format each came from."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from textsweep.data.notation import are_plain_numbers, is_number
from textsweep.data.numbers import parse_number
from textsweep.data.spelling import identity

_MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n", "-", "?")
_FLAGS = {"true": "1", "false": "0"}
_CODE = re.compile(r"0\d+|true|false", re.IGNORECASE)  # a postcode or a flag is a category
_LEAST_SHARE_OF_NUMBERS = 0.9  # among the values of a column of numbers
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:[t ](\d\d:\d\d)(:\d\d)?(\.\d+)?)? ?(?:z|utc|\+00:?00)?")


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in _MISSING


def holds_numbers(cells: Sequence[str]) -> bool:
    """Whether a feature column holds numbers, and not categories."""
    if are_plain_numbers(cells):
        return any(cells) and not any(_CODE.fullmatch(cell) for cell in cells if cell[:1] == "0")
    filled = {cell: count for cell, count in Counter(cells).items() if not is_missing(cell)}
    if not filled or any(_CODE.fullmatch(cell.strip()) for cell in filled):
        return False
    numbers = sum(count for cell, count in filled.items() if is_number(cell))
    return numbers >= _LEAST_SHARE_OF_NUMBERS * sum(filled.values())


def is_date(cell: str) -> bool:
    return bool(_MOMENT.fullmatch(identity(cell)))


def value_of(cell: str) -> str:
    """Equal for `True` and `1`, `007` and `7.0`, a date and its midnight, `NaN` and a blank."""
    plain = identity(cell)
    if is_missing(plain):
        return ""
    if moment := _MOMENT.fullmatch(plain):
        day, minute, second, fraction = moment.groups()
        return f"{day} {minute or '00:00'}{second or ':00'}{(fraction or '').rstrip('.0')}"
    if plain.isdecimal():  # a float would lose the last digits of a long code
        return plain.lstrip("0") or "0"
    if re.fullmatch(r"-?\d*\.\d+(e[+-]?\d+)?", plain):
        return f"{without_float32_noise([float(plain)])[0]:.15g}"
    return _FLAGS.get(plain, plain)


def numbers_in(cells: Sequence[str], decimal_mark: str) -> NDArray[np.float64]:
    """NaN where there is none."""
    position = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
    found = [parse_number(_FLAGS.get(c.strip().casefold(), c), decimal_mark) for c in position]
    return without_float32_noise(found)[[position[cell] for cell in cells]]


def without_float32_noise(given: Sequence[float | None]) -> NDArray[np.float64]:
    """0.1 in a column of 32 bits is read as 0.10000000149. That becomes 0.1 again."""
    numbers = np.array(given, float)
    with np.errstate(over="ignore"):
        short = numbers.astype(np.float32)
    is_noisy = (short == numbers) & (numbers != numbers.round())
    numbers[is_noisy] = short[is_noisy].astype(str).astype(float)
    return numbers
