"""Prints results on standard output, and messages and progress bars on standard error."""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path

from rich import progress as bars
from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text

log = logging.getLogger("textsweep")
_stderr_console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
_redirects: list[Callable[[str, str], object]] = []
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Replace the control characters in a user's text, which a terminal would otherwise obey."""
    return _CONTROL.sub("\ufffd", text)


def output() -> Console:
    """Return a console that prints results on standard output."""
    # A file or a pipe has no width, so tables are not wrapped to fit one.
    width = None if sys.stdout.isatty() or "COLUMNS" in os.environ else 200
    return Console(markup=False, emoji=False, highlight=False, width=width)


def say(message: str, style: str = "") -> None:
    """Log a message and print it on standard error in a rich style, unless it is redirected."""
    if _redirects:
        _redirects[0](message, style)
        return
    log.info(message)
    _stderr_console.print(printable(message), style=style)


def redirect_messages(send: Callable[[str, str], object]) -> None:
    """Redirect `say` to `send` permanently, and turn off progress bars.

    This is for a worker process whose parent owns the terminal.
    """
    _redirects.append(send)


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Send textsweep's log, and no other library's, to a file while the block runs."""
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
    """Set a logger's level while the block runs."""
    previous_level = logger.level
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.setLevel(previous_level)


def close_logs_in(folder: Path) -> None:
    """Stop logging to the files in a folder that is about to be moved or deleted."""
    for logger in (log, logging.getLogger()):
        for handler in list(logger.handlers):
            if Path(getattr(handler, "baseFilename", "")).is_relative_to(folder):
                logger.removeHandler(handler)
                handler.close()


@lru_cache(maxsize=1)
def say_once(_sweep: object) -> Callable[..., None]:
    """Return a `say` that skips messages which an earlier job of the same sweep has printed.

    The argument identifies the sweep, and is used only as the cache key.
    """
    cached_say = cache(say)
    return lambda message, style="": cached_say(message, style)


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
        console=_stderr_console,
        transient=True,
        disable=bool(_redirects) or not _stderr_console.is_terminal,
        redirect_stdout=False,
    ) as display:
        task = display.add_task(printable(description), total=total)
        yield lambda amount: display.advance(task, amount)


@contextmanager
def live_display(content: RenderableType) -> Iterator[bool]:
    """Redraw `content` while the block runs. Yield False, and draw nothing, without a terminal."""
    if _redirects or not _stderr_console.is_terminal:
        yield False
        return
    with Live(content, console=_stderr_console, refresh_per_second=2, redirect_stdout=False):
        yield True


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Show a status line in the terminal while the block runs, and yield the function to set it."""
    with Live(
        console=_stderr_console, transient=True, auto_refresh=False, redirect_stdout=False
    ) as live:
        yield lambda text: live.update(Text(text), refresh=True)
