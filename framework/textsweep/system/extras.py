"""Work that a result is whole without: explanations, plots and pages."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from textsweep.system.errors import describe
from textsweep.system.redaction import redact
from textsweep.system.terminal import log


@contextmanager
def extra(what: str, note: Callable[[str], object]) -> Iterator[None]:
    """If the block fails, say so in a note and go on. The log gets the traceback."""
    try:
        yield
    except Exception as error:
        log.info(redact(traceback.format_exc()))
        note(f"{what} failed, and is left out. {redact(describe(error))}")
