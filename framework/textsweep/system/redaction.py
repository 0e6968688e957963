"""Keeps passwords in URLs out of messages, config dumps and MLflow."""

import re

_USER_INFO = re.compile(r"(?<=://)(?:[^:/\s]+:\S*|[^/\s]+)@")
_SECRET_PARAMETER = re.compile(
    r"(?i)([?&;][\w-]*(?:password|pwd|token|key|secret|sig)\w*=)[^&\s'\"]+"
)


def redact(text: str) -> str:
    """Replace the credentials and secret query parameters of any URL in the text with `***`."""
    return _SECRET_PARAMETER.sub(r"\1***", _USER_INFO.sub("***@", text))
