"""Limits on the size of input, well above real use. Past them, a file is usually misread."""

from collections.abc import Iterable
from typing import Any

from textsweep.system.errors import UserError

MAX_CLASSES = 5_000
MAX_CHARACTERS = 10_000_000  # in one text; a long novel has 3 million
MAX_COLUMNS = 20_000  # Excel has 16,384
MAX_DEPTH = 100  # of JSON
MAX_LINE_BYTES = 50_000_000
MAX_PIECE_BYTES = 250_000_000  # of what is read in one piece, such as JSON on one line


def check_lengths(texts: Iterable[str]) -> None:
    """Raise a `UserError` if any text has more than `MAX_CHARACTERS` characters."""
    if len(longest := max(texts, key=len, default="")) > MAX_CHARACTERS:
        raise UserError(
            f"The text that begins '{longest[:40]}' has {len(longest):,} characters, and the "
            f"limit is {MAX_CHARACTERS:,}. Split the text, or check the file for an unclosed "
            "quote."
        )


def check_width(columns: int, where: object) -> None:
    """Raise a `UserError` for more than `MAX_COLUMNS` columns. `where` names the table."""
    if columns > MAX_COLUMNS:
        raise UserError(
            f"{where} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Save only the "
            "columns that you need, with one row per text."
        )


def too_deep(where: object) -> UserError:
    """Return the error for a value that is nested too deeply. `where` names its place."""
    return UserError(f"{where} is nested more deeply than the limit of {MAX_DEPTH} levels.")


def is_too_deep(value: Any) -> bool:
    """Return whether lists and dicts are nested more than `MAX_DEPTH` levels deep in the value."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        inner = (
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)
        )
        if not (level := [item for items in inner for item in items]):
            return False
    return True
