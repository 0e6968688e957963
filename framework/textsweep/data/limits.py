"""Sizes well above real use, past which the cause is nearly always a misread file."""

from collections.abc import Iterable

from textsweep.errors import UserError

MAX_CLASSES = 5_000
MAX_CHARACTERS = 10_000_000  # in one text; a long novel has 3 million


def check_lengths(texts: Iterable[str]) -> None:
    if len(longest := max(texts, key=len, default="")) > MAX_CHARACTERS:
        raise UserError(
            f"The text that begins '{longest[:40]}' has {len(longest):,} characters, and the limit "
            f"is {MAX_CHARACTERS:,}. Split it, or check the file for an unclosed quote."
        )
