"""Starts MLflow's web interface on a store."""

import os
import socket
import subprocess
import sys

from textsweep.system.errors import UserError
from textsweep.system.redaction import redact
from textsweep.system.terminal import say
from textsweep.tracking.environment import SETTINGS
from textsweep.tracking.store import Store

HOST = "127.0.0.1"


def serve_ui(store: Store, experiment: str, port: int) -> None:
    """Replace this process with MLflow's server. For a remote server, only print its address."""
    if store.uri.startswith(("http:", "https:", "databricks")):
        say(f"Your runs are on a server, which has its own interface: {redact(store.uri)}")
        return
    store.require()
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise UserError(
            f"Port {port} cannot be used ({error}). Choose another with --port."
        ) from None
    say(f"Starting the MLflow UI for {redact(store.uri)}. Press Ctrl-C to stop it. Your runs:")
    say(f"http://{HOST}:{port}/{_runs_page(store, experiment)}", "bold")
    # Pass the URI in the environment, since other users could read a password in the arguments.
    settings = {
        "MLFLOW_BACKEND_STORE_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PYTHONSAFEPATH": "1",
    }
    options = ["--host", HOST, "--port", str(port), "--workers", "1"]
    # Neither Python nor uvicorn is to import a module that lies in the current folder.
    options += ["--uvicorn-opts", f"--no-access-log --app-dir {os.devnull}"]
    command = [sys.executable, "-m", "mlflow", "server", *options]
    environment = {**SETTINGS, **os.environ, **settings}
    if sys.platform == "win32":  # exec would return to the prompt, and Ctrl-C would stop nothing
        raise SystemExit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)


def _runs_page(store: Store, experiment: str) -> str:
    """Return the URL fragment of the page that lists the experiment's runs.

    MLflow's front page shows traces instead. If the experiment does not exist, the newest one is
    used.
    """
    client = store.client()
    with store.reporting():
        named = client.get_experiment_by_name(experiment)
        experiments = [named] if named else client.search_experiments(max_results=1)
    if not experiments:
        return ""
    return f"#/experiments/{experiments[0].experiment_id}/runs?workflowType=machine_learning"
