"""What to tell a user when an MLflow store fails, or keeps them waiting."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from textsweep.system.redaction import redact
from textsweep.system.terminal import say

PATIENCE_SECONDS = 10

# MLflow wraps every error in one class of its own, so errors are recognised by their text.
_SERVER_CAUSES_AND_FIXES = {
    r"\b401\b|UNAUTHENTICATED|not authenticated": (
        "the server requires a login, or refused the login that was given",
        "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN.",
    ),
    r"\b403\b|PERMISSION_DENIED|Permission denied'": (
        "the server does not allow this action",
        "Ask for permission to edit the experiment, or set another tracking.experiment. A server "
        "also refuses a host name that is not among its --allowed-hosts.",
    ),
    r"SSLError": (
        "a trusted connection to the server could not be made",
        "Check whether the server uses http or https. If it has a self-signed certificate, set "
        "MLFLOW_TRACKING_SERVER_CERT_PATH.",
    ),
    r"ReadTimeout|Read timed out|timeout exception": (
        "the server took too long to answer",
        "The server may have hung. If it is only slow, raise MLFLOW_HTTP_REQUEST_TIMEOUT "
        "(seconds).",
    ),
    r"too many 429|error code 429": ("the server is limiting requests", "Run fewer jobs at once."),
    r"too many 5\d\d|error code 5\d\d|INTERNAL_ERROR": (
        "the server had an internal error",
        "The server's log has the cause. Its disk or its artifact store may be full or "
        "unreachable.",
    ),
    r"Max retries exceeded": (
        "the server does not answer",
        "Check tracking.uri or MLFLOW_TRACKING_URI, and that the server is running.",
    ),
    r"error code 40[45]|ENDPOINT_NOT_FOUND|not in a valid JSON": (
        "the server at that address is not MLflow 3",
        "Check the port and the path in tracking.uri. A proxy may have sent its login page.",
    ),
}
_GENERAL_FIXES = {
    r"RESOURCE_DOES_NOT_EXIST|not found": "Check the id, and that you named the right MLflow "
    "store.",
    r"database is locked": "Another program has locked the database. To run many jobs at once, use "
    "an MLflow server.",
    r"No module named|[Cc]redentials": (
        "This server expects clients to write directly to its artifact store. Install that store's "
        "package and set its credentials, or start the server with --serve-artifacts."
    ),
}


def failure_message(error: Exception, uri: str, *, is_server: bool) -> str:
    """Return a message, without secrets, that gives the cause of an MLflow error and a fix.

    Args:
        error: What MLflow or its database driver raised.
        uri: The store's address.
        is_server: Whether the store is reached over HTTP, so that HTTP causes apply.
    """
    text = redact(str(error))
    cause = text.partition("\n")[0][:400]
    fix = next((fix for pattern, fix in _GENERAL_FIXES.items() if re.search(pattern, text)), "")
    for pattern, advice in _SERVER_CAUSES_AND_FIXES.items():
        if is_server and re.search(pattern, text):
            cause, fix = advice
            break
    return f"MLflow at {redact(uri)} failed: {cause}\n{fix or 'Check tracking.uri.'}"


@contextmanager
def announcing_slow_call(uri: str) -> Iterator[None]:
    """Tell the user that MLflow is being waited for, if the block outlasts `PATIENCE_SECONDS`."""
    timer = threading.Timer(PATIENCE_SECONDS, say, [f"Waiting for MLflow at {redact(uri)}"])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
