"""The error for a user's mistake, and the wording that such errors share."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake that the user can mend. The message gives cause and cure, with no traceback."""


class MisfitError(UserError):
    """Plugins that cannot run together, or here. A sweep skips such a job."""


class FailedJobsError(UserError):
    """A sweep has ended, and some of its jobs failed."""


class OutOfTimeError(UserError):
    """A sweep's budget leaves no time for this job."""

    def __init__(self, message: str = "The budget left no time for it. Raise budget.") -> None:
        super().__init__(message)


def listing(items: Iterable[object], limit: int = 12, longest: int = 40) -> str:
    """The first few items, cut to a length that suits a message."""
    names = [str(item) for item in items]
    shown = ", ".join(n if len(n) <= longest else n[: longest - 3] + "..." for n in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def near_miss(name: str, known: Iterable[str], prefix: str) -> str:
    """' Try <prefix><the closest known name>', or nothing when none is close."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f" Try {prefix}{close[0]}" if close else ""


def describe(error: BaseException) -> str:
    """The cause of a failure in one message."""
    if isinstance(error, MemoryError):
        return f"Memory ran out. {error}".strip()
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
