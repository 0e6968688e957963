"""Recognises that memory has run out, which each library reports in a different way."""

import errno

from textsweep.system.errors import MisfitError

# Messages from torch, C++ libraries, threads, and imports under an address-space limit.
_MESSAGES = (
    "can't allocate memory",
    "cannot allocate memory",
    "bad_alloc",
    "can't start new thread",
    "failed to map segment",
)


class OutOfMemoryError(MisfitError):
    """Memory ran out, and the process lived to report it."""

    def __init__(self, message: str = "Memory ran out.") -> None:
        super().__init__(message)


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether an error means that memory ran out."""
    if isinstance(error, MemoryError | OutOfMemoryError):
        return True
    if isinstance(error, OSError) and error.errno == errno.ENOMEM:
        return True
    if isinstance(error, RuntimeError | ImportError):
        return any(message in str(error).lower() for message in _MESSAGES)
    return False
