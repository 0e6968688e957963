"""MLflow takes its settings from the environment. The caller's own come back after each call."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from textsweep.system.terminal import log_level

URI = "MLFLOW_TRACKING_URI"
# MLflow's defaults keep a user waiting for minutes on a mistyped address, and for a quarter of an
# hour on a server that hangs. One that the user has set stays.
SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def using_mlflow() -> Iterator[None]:
    """Import and call it only within this block."""
    with _ONE_AT_A_TIME, preserving(*SETTINGS), ExitStack() as levels:
        os.environ.update({name: SETTINGS[name] for name in SETTINGS.keys() - os.environ.keys()})
        import mlflow  # noqa: F401 - it sets its own log level as it is imported

        for talkative in ("mlflow", "alembic"):
            levels.enter_context(log_level(logging.getLogger(talkative), logging.WARNING))
        levels.enter_context(log_level(logging.getLogger("urllib3.connectionpool"), logging.ERROR))
        yield


@contextmanager
def preserving(*names: str) -> Iterator[None]:
    """These variables of the environment."""
    before = {name: os.environ[name] for name in names if name in os.environ}
    try:
        yield
    finally:
        for name in set(names) - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)
