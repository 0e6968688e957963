"""Quotes printed commands for the shell that the user will paste them into."""

import re
import shlex
import sys
from collections.abc import Iterable


def command_line(arguments: Iterable[str]) -> str:
    """Join arguments into a command, quoted for this platform's shell."""
    return " ".join(map(_quote_for_windows if sys.platform == "win32" else shlex.quote, arguments))


def _quote_for_windows(argument: str) -> str:
    """Quote an argument with double quotes, the only kind that both cmd and PowerShell accept."""
    if re.fullmatch(r"[\w.:=/\\+-]+", argument):
        return argument
    # Backslashes are doubled where a quote follows, and only there.
    escaped = re.sub(r'(\\+)(?="|$)', r"\1\1", argument).replace('"', '""')
    return f'"{escaped}"'


def override_value(value: object) -> str:
    """Return a path, a name or a list of them as the value of a Hydra override."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(override_value, value))}]"
    text = str(value)
    if re.fullmatch(r"[\w./-]+", text, re.ASCII):
        return text
    return "'" + text.replace("'", "\\'").replace("${", "\\${") + "'"
