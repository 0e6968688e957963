"""Says which folder's disk is full. The system's own error names none."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from textsweep.system.errors import UserError

_NEARLY_NOTHING = 100_000  # bytes


class FullDiskError(UserError, OSError):
    """A user can mend it, and a program that catches OSError still does."""


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        if not is_full_disk(error, folder):
            raise
        full = FullDiskError(
            f"No space is left on the disk of {folder}. Free some, or choose another folder."
        )
        full.errno = errno.ENOSPC
        raise full from error


def is_full_disk(error: Exception, folder: Path) -> bool:
    if isinstance(error, OSError) and error.errno is not None:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    # numpy, torch, safetensors and SQLite each have an error of their own, with no number.
    if "No space left" in str(error) or "disk is full" in str(error):
        return True
    with suppress(OSError):
        return shutil.disk_usage(folder).free < _NEARLY_NOTHING
    return False
