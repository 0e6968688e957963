"""Stops work by a signal: at Ctrl-C, at SIGTERM, or at a deadline that the work never checks.

It also delays the first two where stopping would do harm.
"""

import math
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn

from textsweep.system.errors import OutOfTimeError

_GRACE_SECONDS = 0.5  # lets work that reports progress stop by itself first
_RETRY_SECONDS = 0.2  # until the next alarm, if one came at an unsafe moment


class Terminated(KeyboardInterrupt):
    """Raised on SIGTERM, so that the code which handles Ctrl-C handles SIGTERM too."""


@contextmanager
def stopping_on_sigterm() -> Iterator[None]:
    """Raise `Terminated` in the block on SIGTERM.

    An existing handler, such as that of the Slurm launcher, is left in place.
    """
    if not _in_main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Delay Ctrl-C and SIGTERM until the block ends."""
    deferred: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if _in_main_thread() else ()
    handled = (number for number in numbers if callable(signal.getsignal(number)))
    previous_handlers = {
        number: signal.signal(number, lambda n, _: deferred.append(n)) for number in handled
    }
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
        if deferred:
            signal.raise_signal(deferred[0])


@contextmanager
def recording_first_interrupt() -> Iterator[list[int]]:
    """Yield a list that records the first Ctrl-C. A second Ctrl-C stops the block as usual."""
    interrupts: list[int] = []
    if not _in_main_thread() or not callable(previous_handler := signal.getsignal(signal.SIGINT)):
        yield interrupts
        return

    def record_interrupt(number: int, _: object) -> None:
        interrupts.append(number)
        signal.signal(signal.SIGINT, previous_handler)

    signal.signal(signal.SIGINT, record_interrupt)
    try:
        yield interrupts
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _terminate(*_: object) -> NoReturn:
    raise Terminated("stopped by SIGTERM")


class _Alarm(BaseException):
    """Interrupts the block. Like Ctrl-C, it passes through any plugin's `except Exception`."""


@contextmanager
def stopping_at(deadline: float) -> Iterator[None]:
    """Raise OutOfTimeError in the block once `time.time()` has passed the deadline.

    It needs the main thread and a free SIGALRM; otherwise the block runs to its end. A call into
    compiled code is stopped only when it returns.
    """
    if deadline == math.inf or not _alarm_is_free():
        yield
        return
    previous_handler = signal.signal(signal.SIGALRM, _on_alarm)
    try:
        try:
            signal.setitimer(
                signal.ITIMER_REAL, max(0, deadline - time.time()) + _GRACE_SECONDS, _RETRY_SECONDS
            )
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except _Alarm:
        raise OutOfTimeError from None
    finally:
        signal.signal(signal.SIGALRM, previous_handler)


def _alarm_is_free() -> bool:
    if not _in_main_thread():
        return False
    return hasattr(signal, "setitimer") and signal.getitimer(signal.ITIMER_REAL)[0] == 0


def _on_alarm(_: int, frame: FrameType | None) -> None:
    # A module that was stopped half-way through its import may never load again.
    stack = traceback.walk_stack(frame)
    importing = any(f.f_code.co_filename.startswith("<frozen importlib") for f, _ in stack)
    already_stopping = isinstance(sys.exception(), _Alarm | OutOfTimeError | KeyboardInterrupt)
    if not importing and not already_stopping:
        raise _Alarm
