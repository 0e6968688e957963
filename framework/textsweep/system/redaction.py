"""Keeps passwords in addresses out of messages, config dumps and MLflow."""

import re

_USER_INFO = re.compile(r"(?<=://)(?:[^:/\s]+:\S*|[^/\s]+)@")
_SECRET_PARAMETER = re.compile(
    r"(?i)([?&;][\w-]*(?:password|pwd|token|key|secret|sig)\w*=)[^&\s'\"]+"
)


def redact(text: str) -> str:
    return _SECRET_PARAMETER.sub(r"\1***", _USER_INFO.sub("***@", text))
