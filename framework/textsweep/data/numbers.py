"""Reads numbers as people and spreadsheets write them: 1,234.5 or 1.234,5 or $12 or 15%.

These functions read single cells. `notation.py` decides how a whole column is to be read.
"""

import math
import re
import unicodedata
from collections.abc import Iterable

_DECORATION = re.compile(r"[\s'’$€£¥₹%]")
_FORMS = {
    ".": re.compile(r"[+-]?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d*)?([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d*)?([eE][+-]?\d+)?"),
}


class TypedNumber(str):
    """A cell such as 1.359 that its file stores as a number, so that the point is a decimal one."""

    __slots__ = ()


def typed_number(text: str) -> str:
    """Return the cell for a stored number, marked if it looks like grouped thousands."""
    return TypedNumber(text) if text[-4:-3] == "." else text


def parse_number(cell: str, decimal_mark: str) -> float | None:
    """Return the number in the cell, or None if it holds none.

    Both decimal marks are accepted. `decimal_mark` only settles a cell that is valid with either,
    such as 1,234.
    """
    other = "," if decimal_mark == "." else "."
    number = parse_with_mark(cell, decimal_mark)
    return parse_with_mark(cell, other) if number is None else number


def find_decimal_mark(cells: Iterable[str]) -> str:
    """Return the decimal mark with which more distinct cells are numbers. A tie gives the point."""
    distinct = set(cells)
    return max(
        _FORMS, key=lambda mark: sum(parse_with_mark(cell, mark) is not None for cell in distinct)
    )


def parse_with_mark(cell: str, mark: str) -> float | None:
    """Return the number if it is valid with this decimal mark, and otherwise None."""
    bare = _DECORATION.sub("", unicodedata.normalize("NFKC", cell)).replace("−", "-")
    if bare.startswith("(") and bare.endswith(")"):  # as accountants write a loss
        bare = f"-{bare[1:-1]}"
    if not _FORMS[mark].fullmatch(bare):
        return None
    try:
        number = float(bare.replace("," if mark == "." else ".", "").replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
