"""Commands that we print, quoted for the shell that the user will paste them into."""

import re
import shlex
import sys
from collections.abc import Iterable


def command_line(arguments: Iterable[str]) -> str:
    return " ".join(map(_for_windows if sys.platform == "win32" else shlex.quote, arguments))


def _for_windows(argument: str) -> str:
    """Double quotes, which are the only ones that both cmd and PowerShell take."""
    if re.fullmatch(r"[\w.:=/\\+-]+", argument):
        return argument
    # Backslashes are doubled where a quote follows, and only there.
    escaped = re.sub(r'(\\+)(?="|$)', r"\1\1", argument).replace('"', '""')
    return f'"{escaped}"'
