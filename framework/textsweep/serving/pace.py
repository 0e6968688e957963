"""Tells how quickly a file is being labelled, and how long the rest will take."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache, partial
from pathlib import Path

from textsweep.data.files import STDIN, open_file
from textsweep.data.reading.table import Row
from textsweep.system.terminal import say, status_line

_FIRST_AFTER = 2  # seconds
_IN_A_LOG_EVERY = 10


@contextmanager
def pace(path: Path, done_before: int) -> Iterator[Callable[[int, Row], None]]:
    """Yields what to call with all the texts that are done, and the last of their rows."""
    started = time.monotonic()
    due, length = started + _FIRST_AFTER, cache(partial(_lines_in, path))

    with status_line() as show:

        def tell(done: int, last: Row) -> None:
            nonlocal due
            if (now := time.monotonic()) < due:
                return
            rate = (done - done_before) / (now - started)
            line = f"Labelled {done:,} texts, {rate:,.0f} a second"
            if length() and last.line <= length():
                left = done * (length() / max(1, last.line) - 1) / rate
                line += f"; about {timedelta(seconds=round(left))} left"
            if sys.stderr.isatty():
                show(f"{line}.")
            else:
                say(f"{line}.")
                due = now + _IN_A_LOG_EVERY

        yield tell


def _lines_in(path: Path) -> int:
    """In the unit of `Row.line`; 0 for a pipe, and for a format that does not tell."""
    if path is STDIN or not path.expanduser().is_file():
        return 0
    with open_file(path) as file:
        if file.peek(4).startswith(b"PAR1"):
            from pyarrow.parquet import read_metadata

            return int(read_metadata(file).num_rows)
        if b"\0" in file.peek(4096):
            return 0
        return sum(chunk.count(b"\n") for chunk in iter(partial(file.read, 2**20), b""))
