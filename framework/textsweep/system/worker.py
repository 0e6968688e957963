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

from textsweep.system.errors import MisfitError, OutOfTimeError, UserError, describe
from textsweep.system.memory import OutOfMemoryError, is_out_of_memory
from textsweep.system.terminal import say, say_through

T = TypeVar("T")

_BOOT = "import sys; sys.path[:] = sys.argv[2:]; import {0}; {0}.serve(int(sys.argv[1]))"
_NO_ANSWER = object()


class KilledError(MisfitError):
    """The other process took too long, or too much memory."""


class Worker:
    """It starts again if it has been killed."""

    def __init__(self, first: Sequence[Callable[[], object]]) -> None:
        """Each new process calls `first` while it waits for work."""
        self.say: Callable[[str, str], object] = say  # which gets what the other process says
        self._first = first
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Start the process, unless it is running."""
        if self._process and self._process.poll() is not None:  # it was killed while idle
            self.stop()
        if self._process:
            return
        self._pipe, theirs = Pipe()
        # In a session of its own, so that Ctrl-C reaches only this process.
        apart: dict[str, Any] = {"pass_fds": [theirs.fileno()], "start_new_session": True}
        if sys.platform == "win32":
            os.set_handle_inheritable(theirs.fileno(), True)
            apart = {"close_fds": False, "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        boot = [_BOOT.format(__name__), str(theirs.fileno()), *map(str, sys.path)]
        self._scratch = TemporaryDirectory(ignore_cleanup_errors=True)  # since it cannot tidy up
        apart["env"] = os.environ | {"TMPDIR": self._scratch.name}
        with theirs:
            self._process = subprocess.Popen([sys.executable, "-c", *boot], **apart)
        for function in self._first:
            self.meanwhile(function)

    def meanwhile(self, function: Callable[[], object]) -> None:
        """Have it call this before its next work. What it returns or raises is dropped."""
        self.start()
        with suppress(ConnectionError):  # the next call says that it has died
            self._pipe.send_bytes(_dumps(partial(_unanswered, _dumps(function))))

    def call(self, function: Callable[[], T], seconds: float = math.inf) -> T:
        """Raises what it raises; KilledError after these seconds, or if it dies."""
        work, end = _dumps(function), time.time() + seconds
        try:
            self.start()
            self._pipe.send_bytes(work)
            while (message := self._receive(end))[0] == "say":
                self.say(*message[1])
        except BaseException as error:
            self.stop()
            if isinstance(error, EOFError | ConnectionError):
                raise KilledError("Its process was killed. Memory may have run out.") from None
            raise
        if message[0] == "raise":
            if isinstance(message[1], OutOfMemoryError):
                self.stop()  # the next call gets a process that holds nothing from this one
            raise message[1]
        result: T = message[1]
        return result

    def stop(self) -> None:
        """With any process that it has started."""
        if process := self._process:
            self._process = None
            with suppress(AttributeError, ProcessLookupError, PermissionError):  # Windows has none
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
            self._pipe.close()
            self._scratch.cleanup()

    def _receive(self, end: float) -> Any:
        while not self._pipe.poll(min(1, max(0, end - time.time()))):
            if time.time() > end:
                raise KilledError(str(OutOfTimeError()))
            if self._process and self._process.poll() is not None:  # a child holds its end open
                raise EOFError
        return pickle.loads(self._pipe.recv_bytes())


def serve(handle: int) -> None:
    """The other process's side."""
    gc.set_threshold(100_000, 100)  # as in the command's own process
    pipe, sending = type(Pipe()[0])(handle), threading.Lock()

    def send(*message: object) -> None:
        data = _dumps(message)
        with sending:
            pipe.send_bytes(data)

    say_through(lambda *said: send("say", said))
    threading.Thread(target=_end_with_the_parent, args=[os.getppid()], daemon=True).start()
    with suppress(OSError):  # where memory runs out, Linux takes this one first
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(EOFError, ConnectionError):
        while work := pipe.recv_bytes():
            try:
                outcome = "return", pickle.loads(work)()
            except Exception as error:
                outcome = "raise", _portable(error)
            sys.stdout.flush()
            if outcome[1] is not _NO_ANSWER:
                send(*outcome)


def _unanswered(work: bytes) -> object:
    with suppress(Exception):
        pickle.loads(work)()
    return _NO_ANSWER


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        if value is dataclasses.MISSING:  # in the fields of a class that a notebook has defined
            return getattr, (dataclasses, "MISSING")
        return super().reducer_override(value)


def _dumps(value: object) -> bytes:
    _Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


def _portable(error: Exception) -> Exception:
    if is_out_of_memory(error):
        return OutOfMemoryError()
    where = "".join(traceback.format_tb(error.__traceback__))
    try:
        error = pickle.loads(_dumps(error))
    except Exception:
        error = (UserError if isinstance(error, UserError) else RuntimeError)(describe(error))
    error.add_note(f"In the worker:\n{where}")
    return error


def _end_with_the_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os.killpg(0, signal.SIGKILL)
