"""The command and MLflow's servers, in processes of their own."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from loopback import closed_address

TEXTSWEEP = (sys.executable, "-m", "textsweep")
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *("textsweep.cli.train", "textsweep.sweeps.driver", "textsweep.api.training"),
        *("mlflow.pyfunc", "mlflow.store.tracking.sqlalchemy_store", "sklearn.ensemble"),
    ]
)


@contextmanager
def started(*command, **environment):
    """It goes with the block, and all its children too."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    process = subprocess.Popen(
        list(map(str, command)),
        env=os.environ | {"PATH": path, **environment},
        start_new_session=True,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class _Forked(_FORKS.Process):
    """With as much of Popen as the tests use."""

    def poll(self):
        return self.exitcode

    def wait(self):
        self.join()
        return self.exitcode


def _command(arguments, folder, environment):
    from textsweep.cli import command

    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    multiprocessing.set_start_method(None, force=True)
    sys.argv[1:] = arguments
    status = command()
    sys.stdout.flush()
    os._exit(status)  # a fork would wait for joblib's idle workers


@contextmanager
def running(*arguments, **environment):
    """As `started(*TEXTSWEEP, ...)`, but forked from a process that has made the slow imports."""
    given = list(map(str, arguments)), Path.cwd(), dict(os.environ) | environment
    (process := _Forked(target=_command, args=given)).start()
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()


def wait_for(condition, process):
    deadline = time.monotonic() + 240
    while not condition():
        assert process.poll() is None, "The process ended first"
        assert time.monotonic() < deadline, "It did not happen in time"
        time.sleep(0.02)


@contextmanager
def mlflow_server(*arguments, address=None):
    """Yields its address on loopback, and its process."""
    address = address or closed_address()

    def answers():
        with suppress(requests.ConnectionError):
            return requests.get(f"{address}/health", timeout=60).ok

    place = ("--host", "127.0.0.1", "--port", address.rpartition(":")[2])
    command = (sys.executable, "-m", "mlflow", *arguments, *place, "--workers", "1")
    with started(*command, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as process:
        wait_for(answers, process)
        yield address, process
