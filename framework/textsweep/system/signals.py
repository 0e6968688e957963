"""Makes SIGTERM stop a run as Ctrl-C does, and delays both where stopping would do harm."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


class Terminated(KeyboardInterrupt):
    pass


@contextmanager
def stopping_on_sigterm() -> Iterator[None]:
    """A handler that is already there, such as Slurm's launcher's, is left alone."""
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
    held: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if _in_main_thread() else ()
    handled = (number for number in numbers if callable(signal.getsignal(number)))
    before = {number: signal.signal(number, lambda n, _: held.append(n)) for number in handled}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])


@contextmanager
def noting_one_interrupt() -> Iterator[list[int]]:
    """A first Ctrl-C only adds to the list. A second stops the block as usual."""
    pressed: list[int] = []
    if not _in_main_thread() or not callable(before := signal.getsignal(signal.SIGINT)):
        yield pressed
        return

    def note(number: int, _: object) -> None:
        pressed.append(number)
        signal.signal(signal.SIGINT, before)

    signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, before)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _terminate(*_: object) -> NoReturn:
    raise Terminated("stopped by SIGTERM")
