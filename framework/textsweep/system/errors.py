"""Defines the errors for a user's mistakes, and helpers for wording their messages."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake that the user can fix. The message gives cause and remedy, with no traceback."""


class MisfitError(UserError):
    """The plugins cannot run together, or cannot run on this machine. A sweep skips such a job."""


class FailedJobsError(UserError):
    """A sweep has ended, and some of its jobs failed."""


class OutOfTimeError(UserError):
    """A sweep's budget leaves no time for this job."""

    def __init__(
        self, message: str = "The budget left no time for this job. Raise budget."
    ) -> None:
        super().__init__(message)


def listing(items: Iterable[object], limit: int = 12, longest: int = 40) -> str:
    """Join items with commas for a message, shortening a long list with "and 3 more".

    Args:
        items: The items to list.
        limit: The maximum number of items to show.
        longest: The maximum number of characters of each item.
    """
    names = [str(item) for item in items]
    shown = ", ".join(n if len(n) <= longest else n[: longest - 3] + "..." for n in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def counted(count: int, noun: str) -> str:
    """Return a count with its noun for a message, as in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def closest_name(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that `name` is most likely a misspelling of, if any is close."""
    matches = difflib.get_close_matches(name, list(known), n=1)
    return matches[0] if matches else None


def near_miss(name: str, known: Iterable[str], prefix: str) -> str:
    """Return " Try <prefix><the closest known name>", or "" if no known name is close."""
    closest = closest_name(name, known)
    return "" if closest is None else f" Try {prefix}{closest}"


def describe(error: BaseException) -> str:
    """Return a message for an error, which names its type if the error is unexpected."""
    if isinstance(error, MemoryError):
        return f"Memory ran out. {error}".strip()
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
