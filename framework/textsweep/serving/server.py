"""Runs the HTTP interface in one process or several, until it is told to stop."""

import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from ipaddress import ip_address
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from uvicorn.supervisors import Multiprocess

from textsweep.classifier.answering import paid_meter
from textsweep.classifier.asking import limit_calls_hourly
from textsweep.classifier.fallback import last_model
from textsweep.classifier.predictor import Predictor
from textsweep.serving.app import make_app
from textsweep.serving.connections import Connection, ServerLoop
from textsweep.serving.listening import listen
from textsweep.serving.paid_prediction import announce_service
from textsweep.system.cores import limiting_threads, thread_count
from textsweep.system.errors import UserError
from textsweep.system.terminal import say

TOKEN = "TEXTSWEEP_TOKEN"


def serve(load_model: Callable[[], Predictor], host: str, port: int, workers: int) -> None:
    """Serve a model until stopped. On SIGTERM, the requests already accepted are finished.

    Args:
        load_model: Loads the model. It must be picklable, because each worker process calls it.
        host: The address to listen on.
        port: The port to listen on.
        workers: The number of server processes, which share the cores.
    """
    if not os.environ.get(TOKEN, "absent").strip():
        raise UserError(f"{TOKEN} is empty. Give it a value, or unset it to serve without a token.")
    with limiting_threads(max(1, thread_count() // workers)), ExitStack() as cleanup:
        # Load the model here even with several workers, so that a bad model fails only once.
        predictor, count_file = load_model(), None
        if meter := paid_meter(last_model(predictor).scorer):
            announce_service(predictor, meter)
            if workers > 1:
                count_file = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "calls")
        app: Starlette | Callable[[], Starlette] = _app_for(predictor, count_file)
        if workers > 1:
            app = partial(_worker_app, load_model, count_file)
        del predictor  # with several workers, this process needs no model
        # The access log is off, because it would hold the requests' query strings.
        config = uvicorn.Config(
            app,
            factory=workers > 1,
            workers=workers,
            http=Connection,
            loop=f"{ServerLoop.__module__}:{ServerLoop.__name__}",
            access_log=False,
            proxy_headers=False,  # nothing here reads the client's address
            log_level="warning",
            ws="none",
            timeout_worker_healthcheck=60,
        )
        with listen(host, port) as listener:
            _announce(*listener.getsockname()[:2])
            if workers > 1:
                Multiprocess(config, sockets=[listener]).run()
            else:
                uvicorn.Server(config).run([listener])


def _app_for(predictor: Predictor, count_file: Path | None) -> Starlette:
    """Return the application. Workers count any paid calls together, in `count_file`."""
    limit_calls_hourly(last_model(predictor), count_file)
    return make_app(predictor, os.environ.get(TOKEN, "").strip() or None)


def _worker_app(load_model: Callable[[], Predictor], count_file: Path | None) -> Starlette:
    threading.Thread(target=_stop_with_the_parent, daemon=True).start()
    return _app_for(load_model(), count_file)


def _stop_with_the_parent() -> None:
    """Shut this worker down once its parent has ended. After SIGKILL, nothing else would."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    signal.raise_signal(signal.SIGTERM)


def _announce(host: str, port: int) -> None:
    shown = f"[{host}]" if ":" in host else host
    say(f"Serving on http://{shown}:{port}. POST to /predict, or try the model at /docs.")
    if not ip_address(host).is_loopback and TOKEN not in os.environ:
        say(
            "Anyone who can reach that address can use the model. To require a token, set "
            f"{TOKEN}.",
            "yellow",
        )
