"""Calls functions in another process, which keeps its imports and can be killed at any moment."""

import dataclasses
import gc
import io
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing import Pipe
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import cloudpickle

from textsweep.system.cores import BLAS_SETTINGS
from textsweep.system.errors import MisfitError, OutOfTimeError, UserError, describe
from textsweep.system.memory import OutOfMemoryError, is_out_of_memory
from textsweep.system.terminal import redirect_messages, say

T = TypeVar("T")

_BOOT = "import sys; sys.path[:] = sys.argv[3:]; import {0}; {0}.serve(*map(int, sys.argv[1:3]))"
_NO_REPLY = object()


class KilledError(MisfitError):
    """The worker process was killed, because it took too long or used too much memory."""


class Worker:
    """A child process that runs functions, and is restarted on demand if it has been killed."""

    def __init__(self, warm_ups: Sequence[Callable[[], object]]) -> None:
        """Store the warm-up functions, which each new process calls while it waits for work."""
        self.say: Callable[[str, str], object] = say  # receives the worker's messages
        self._warm_ups = warm_ups
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Start the process, unless it is running."""
        if self._process and self._process.poll() is not None:  # it was killed while idle
            self.stop()
        if self._process:
            return
        self._pipe, child_pipe = Pipe()
        # Nothing is sent on this pipe. It closes when this process ends, which tells the worker.
        self._lifeline, child_lifeline = Pipe()
        handles = child_pipe.fileno(), child_lifeline.fileno()
        # Start the worker in its own session, so that Ctrl-C reaches only the parent.
        popen_options: dict[str, Any] = {
            "pass_fds": handles,
            "start_new_session": True,
        }
        if sys.platform == "win32":
            for handle in handles:
                os.set_handle_inheritable(handle, True)
            popen_options = {
                "close_fds": False,
                "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP,
            }
        boot_arguments = [_BOOT.format(__name__), *map(str, (*handles, *sys.path))]
        # A killed worker cannot delete its temporary files, so the parent owns their folder.
        self._scratch = TemporaryDirectory(ignore_cleanup_errors=True)
        popen_options["env"] = BLAS_SETTINGS | os.environ | {"TMPDIR": self._scratch.name}
        with child_pipe, child_lifeline:
            self._process = subprocess.Popen(
                [sys.executable, "-c", *boot_arguments], **popen_options
            )
        for function in self._warm_ups:
            self.meanwhile(function)

    def meanwhile(self, function: Callable[[], object]) -> None:
        """Queue a function in the worker without waiting. Its result or error is discarded."""
        self.start()
        with suppress(ConnectionError):  # the next `call` reports that the worker has died
            self._pipe.send_bytes(_dumps(partial(_call_without_reply, _dumps(function))))

    def call(self, function: Callable[[], T], seconds: float = math.inf) -> T:
        """Call a function in the worker, and return its result or raise its error.

        Raises:
            KilledError: If the call takes longer than `seconds`, or the worker dies.
        """
        payload, deadline = _dumps(function), time.time() + seconds
        try:
            self.start()
            self._pipe.send_bytes(payload)
            while (message := self._receive(deadline))[0] == "say":
                self.say(*message[1])
        except BaseException as error:
            self.stop()
            if isinstance(error, EOFError | ConnectionError):
                raise KilledError(
                    "The worker process was killed. Memory may have run out."
                ) from None
            raise
        if message[0] == "raise":
            if isinstance(message[1], OutOfMemoryError):
                self.stop()  # the next call gets a process that holds nothing from this one
            raise message[1]
        result: T = message[1]
        return result

    def stop(self) -> None:
        """Kill the worker process, and any process that it has started."""
        if process := self._process:
            self._process = None
            # Windows has no `os.killpg`.
            with suppress(AttributeError, ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
            self._pipe.close()
            self._lifeline.close()
            self._scratch.cleanup()

    def _receive(self, deadline: float) -> Any:
        """Wait for the worker's next message until the deadline, which is a `time.time()` value."""
        while not self._pipe.poll(min(1, max(0, deadline - time.time()))):
            if time.time() > deadline:
                raise KilledError(str(OutOfTimeError()))
            # The worker has died, but one of its children holds the pipe open.
            if self._process and self._process.poll() is not None:
                raise EOFError
        return pickle.loads(self._pipe.recv_bytes())


def serve(handle: int, lifeline: int) -> None:
    """Run the worker's loop: receive functions on the pipe `handle`, and send back each outcome."""
    gc.set_threshold(100_000, 100)  # as in the command's own process
    connection_class = type(Pipe()[0])
    pipe, send_lock = connection_class(handle), threading.Lock()

    def send(*message: object) -> None:
        data = _dumps(message)
        with send_lock:
            pipe.send_bytes(data)

    redirect_messages(lambda *arguments: send("say", arguments))
    threading.Thread(
        target=_exit_with_parent, args=[connection_class(lifeline)], daemon=True
    ).start()
    with suppress(OSError):  # if memory runs out, Linux should kill this process first
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(EOFError, ConnectionError):
        while payload := pipe.recv_bytes():
            try:
                outcome = "return", pickle.loads(payload)()
            except Exception as error:
                outcome = "raise", _picklable_error(error)
            sys.stdout.flush()
            if outcome[1] is not _NO_REPLY:
                send(*outcome)


def _call_without_reply(payload: bytes) -> object:
    with suppress(Exception):
        pickle.loads(payload)()
    return _NO_REPLY


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        if value is dataclasses.MISSING:  # in the fields of a class that a notebook has defined
            return getattr, (dataclasses, "MISSING")
        return super().reducer_override(value)


def _dumps(value: object) -> bytes:
    _Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


def _picklable_error(error: Exception) -> Exception:
    """Return a version of the error that can be sent to the parent process."""
    if is_out_of_memory(error):
        return OutOfMemoryError()
    worker_traceback = "".join(traceback.format_tb(error.__traceback__))
    try:
        error = pickle.loads(_dumps(error))
    except Exception:
        error = (UserError if isinstance(error, UserError) else RuntimeError)(describe(error))
    error.add_note(f"In the worker:\n{worker_traceback}")
    return error


def _exit_with_parent(lifeline: Any) -> None:
    """Wait until the parent process has gone, and then kill the worker and its children."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    with suppress(AttributeError):  # Windows has no `os.killpg`
        os.killpg(0, signal.SIGKILL)
    os._exit(1)
