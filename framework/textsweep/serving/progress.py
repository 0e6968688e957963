"""Reports how fast a file is being labelled, and how long the rest will take."""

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

_FIRST_AFTER = 2  # seconds before the first report
_SECONDS_BETWEEN_LOG_LINES = 10  # when stderr is not a terminal


@contextmanager
def pace(path: Path, done_before: int) -> Iterator[Callable[[int, Row], None]]:
    """Yield a function that reports progress.

    Call the function with the total number of texts done, and the last row that was done.

    Args:
        path: The input file, whose length is used to estimate the remaining time.
        done_before: How many texts were done before resuming. They do not count towards the rate.
    """
    started = time.monotonic()
    next_report, line_count = started + _FIRST_AFTER, cache(partial(_count_lines, path))

    with status_line() as show:

        def report(done: int, last_row: Row) -> None:
            nonlocal next_report
            if (now := time.monotonic()) < next_report:
                return
            rate = (done - done_before) / (now - started)
            line = f"Labelled {done:,} texts, {rate:,.0f} per second"
            if line_count() and last_row.line <= line_count():
                seconds_left = done * (line_count() / max(1, last_row.line) - 1) / rate
                line += f"; about {timedelta(seconds=round(seconds_left))} left"
            if sys.stderr.isatty():
                show(f"{line}.")
            else:
                say(f"{line}.")
                next_report = now + _SECONDS_BETWEEN_LOG_LINES

        yield report


def _count_lines(path: Path) -> int:
    """Return a file's length in the unit of `Row.line`: lines, or rows for Parquet.

    Returns 0 for a pipe, and for a format whose length cannot be counted.
    """
    if path is STDIN or not path.expanduser().is_file():
        return 0
    with open_file(path) as file:
        if file.peek(4).startswith(b"PAR1"):
            from pyarrow.parquet import read_metadata

            return int(read_metadata(file).num_rows)
        if b"\0" in file.peek(4096):
            return 0
        return sum(chunk.count(b"\n") for chunk in iter(partial(file.read, 2**20), b""))
