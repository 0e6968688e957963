"""Makes SIGTERM stop a run as Ctrl-C does, and delays both where stopping would do harm."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


class Terminated(KeyboardInterrupt):
    """Raised on SIGTERM, so that the code which handles Ctrl-C handles SIGTERM too."""

    pass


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
def noting_one_interrupt() -> Iterator[list[int]]:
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
