"""Stops work at a deadline, even work that never looks at the clock."""

import math
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from textsweep.system.errors import OutOfTimeError

_GRACE_SECONDS = 0.5  # lets work that reports progress stop by itself first
_RETRY_SECONDS = 0.2  # until the next alarm, if one came at an unsafe moment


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
    if threading.current_thread() is not threading.main_thread():
        return False
    return hasattr(signal, "setitimer") and signal.getitimer(signal.ITIMER_REAL)[0] == 0


def _on_alarm(_: int, frame: FrameType | None) -> None:
    # A module that was stopped half-way through its import may never load again.
    stack = traceback.walk_stack(frame)
    importing = any(f.f_code.co_filename.startswith("<frozen importlib") for f, _ in stack)
    already_stopping = isinstance(sys.exception(), _Alarm | OutOfTimeError | KeyboardInterrupt)
    if not importing and not already_stopping:
        raise _Alarm
