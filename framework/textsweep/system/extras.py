"""Guards optional work, such as explanations, plots and pages, whose failure must not end a run."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from textsweep.system.errors import describe
from textsweep.system.redaction import redact
from textsweep.system.terminal import log


@contextmanager
def extra(description: str, note: Callable[[str], object]) -> Iterator[None]:
    """Run optional work. If the block fails, log the traceback, tell the user and continue.

    Args:
        description: What the block makes, as the subject of the message.
        note: Receives the message for the user.
    """
    try:
        yield
    except Exception as error:
        log.info(redact(traceback.format_exc()))
        note(f"{description} failed, and was skipped. {redact(describe(error))}")
