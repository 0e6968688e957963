"""Sets MLflow's environment variables for each call, and restores the caller's afterwards."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from textsweep.system.terminal import log_level

URI = "MLFLOW_TRACKING_URI"
# MLflow's defaults keep a user waiting for minutes on a mistyped address, and for a quarter of an
# hour on a server that hangs. A variable that the user has set is not overridden.
SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
_MLFLOW_LOCK = threading.RLock()


@contextmanager
def using_mlflow() -> Iterator[None]:
    """Apply `SETTINGS` and quieten MLflow's logs within the block, for one thread at a time.

    Import and call MLflow only within this block.
    """
    with _MLFLOW_LOCK, preserving(*SETTINGS), ExitStack() as levels:
        os.environ.update({name: SETTINGS[name] for name in SETTINGS.keys() - os.environ.keys()})
        import mlflow  # noqa: F401 - it sets its own log level as it is imported

        for logger_name in ("mlflow", "alembic"):
            levels.enter_context(log_level(logging.getLogger(logger_name), logging.WARNING))
        levels.enter_context(log_level(logging.getLogger("urllib3.connectionpool"), logging.ERROR))
        yield


@contextmanager
def preserving(*names: str) -> Iterator[None]:
    """Restore the named environment variables when the block ends."""
    before = {name: os.environ[name] for name in names if name in os.environ}
    try:
        yield
    finally:
        for name in set(names) - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)
