"""Finds a code for "no answer", such as 99 or -999, among numbers or grades."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping

_CODE = re.compile(r"\s*(-?(?:9+[6-9]|[89]|6{2,}|7{2,}|8{2,})|-[1-9])(?:\.0+)?\s*")
_TOP_OF_A_SCALE = 10
_FEWEST_REPEATS = 3  # a real outlier seldom has exactly the same value again
_FEWEST_ROWS = 10


def find_missing_code(cells: Iterable[str], *, are_grades: bool) -> tuple[str, float, float] | None:
    """Return a cell that holds such a code, with the lowest and highest of the real values.

    The cells are in Python's notation. A code is one of the customary values that lies far outside
    the others, and either they form a small scale or the code recurs.
    """
    counts = Counter(cells)
    candidates = {cell: float(cell) for cell in counts if _CODE.fullmatch(cell)}
    if not candidates:
        return None
    numbers = Counter[float]()
    for cell, count in counts.items():
        try:
            numbers[float(cell)] += count
        except ValueError:
            continue
    codes = set(candidates.values())
    ordinary = [number for number in numbers if number not in codes] or [math.nan]
    lowest, highest = min(ordinary), max(ordinary)
    # Try the code furthest from 0 first. Another code, such as 98 beside 99, is not a real value.
    for cell, code in sorted(candidates.items(), key=lambda item: -abs(item[1])):
        excluded = {other for other in candidates.values() if _could_mask(other, code)}
        if lowest <= code <= highest:  # as 99 is among prices
            continue
        real = {n: count for n, count in numbers.items() if n not in excluded and n == n}
        is_enough = len(real) > 1 and sum(real.values()) >= _FEWEST_ROWS
        if is_enough and _is_code(code, numbers[code], real, are_grades):
            return cell, min(real), max(real)
    return None


def _could_mask(other: float, code: float) -> bool:
    """Return whether `other` must be left out of the real values while `code` is checked."""
    return other == code or abs(other) > _TOP_OF_A_SCALE or (other < -5 and code < -5)


def _is_code(code: float, count: int, real: Mapping[float, int], are_grades: bool) -> bool:
    """Return whether a value that occurs `count` times is a code, given the real values' counts."""
    low, high = min(real), max(real)
    if low <= code <= high:
        return False
    is_scale = low >= -_TOP_OF_A_SCALE / 2 and high <= _TOP_OF_A_SCALE
    repeats = count >= _FEWEST_REPEATS
    distance = low - code if code < low else code - high
    if abs(code) > _TOP_OF_A_SCALE:
        if is_scale or (are_grades and distance > high - low):
            return True
        if code < 0:
            return low >= 0 or (repeats and distance > high - low)
        return repeats and distance > 2 * (high - low) and count > _usual_count(real, high)
    # A single digit may be the tail of a count, which thins out before it ends.
    is_integer_scale = is_scale and all(number.is_integer() for number in real)
    if code < 0 <= low and high >= 3:
        return (is_scale and (are_grades or distance >= 2)) or (
            repeats and count > 2 * real[low] and not is_integer_scale
        )
    ends_abruptly = real[high] >= 0.05 * sum(real.values())
    return (
        code > 0
        and is_scale
        and distance >= 2
        and (are_grades or (is_integer_scale and ends_abruptly))
    )


def _usual_count(real: Mapping[float, int], high: float) -> float:
    """Return how often a high value occurs. In a price list, every price recurs."""
    upper = [count for number, count in real.items() if number >= high / 2] or [0]
    return sum(upper) / len(upper)
