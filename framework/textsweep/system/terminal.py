"""Results on standard output; messages and progress bars on standard error."""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path

from rich import progress as bars
from rich.console import Console
from rich.live import Live
from rich.text import Text

log = logging.getLogger("textsweep")
_messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
_elsewhere: list[Callable[[str, str], object]] = []
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return _CONTROL.sub("\ufffd", text)


def output() -> Console:
    # A file or a pipe has no width, so tables are not wrapped to fit one.
    width = None if sys.stdout.isatty() or "COLUMNS" in os.environ else 200
    return Console(markup=False, emoji=False, highlight=False, width=width)


def say(message: str, style: str = "") -> None:
    if _elsewhere:
        _elsewhere[0](message, style)
        return
    log.info(message)
    _messages.print(printable(message), style=style)


def say_through(send: Callable[[str, str], object]) -> None:
    """For good, in a process whose parent has the terminal. It then shows no progress."""
    _elsewhere.append(send)


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Our own logger alone, and only while the block runs."""
    handler, propagate = logging.FileHandler(path, encoding="utf-8"), log.propagate
    handler.setFormatter(logging.Formatter("%(asctime)s %(name)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    log.propagate = False
    try:
        with log_level(log, logging.INFO):
            yield
    finally:
        log.removeHandler(handler)
        handler.close()
        log.propagate = propagate


@contextmanager
def log_level(logger: logging.Logger, level: int) -> Iterator[None]:
    before = logger.level
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.setLevel(before)


def close_logs_in(folder: Path) -> None:
    """Stop logging to the files in a folder that is about to be moved or deleted."""
    for logger in (log, logging.getLogger()):
        for handler in list(logger.handlers):
            if Path(getattr(handler, "baseFilename", "")).is_relative_to(folder):
                logger.removeHandler(handler)
                handler.close()


@lru_cache(maxsize=1)
def say_once(_sweep: object) -> Callable[..., None]:
    """A `say` that leaves out what an earlier job of the sweep has said."""
    once = cache(say)
    return lambda message, style="": once(message, style)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar while the block runs, and yield the function that advances it."""
    time_left = [bars.TimeRemainingColumn(compact=True), bars.TextColumn("left")] if total else []
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        *time_left,
        console=_messages,
        transient=True,
        disable=bool(_elsewhere) or not _messages.is_terminal,
        redirect_stdout=False,
    ) as display:
        task = display.add_task(printable(description), total=total)
        yield lambda amount: display.advance(task, amount)


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Yield the function that rewrites a line, which a terminal shows while the block runs."""
    with Live(console=_messages, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        yield lambda text: live.update(Text(text), refresh=True)
