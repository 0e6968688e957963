"""Reports which folder's disk is full, since the operating system's error does not say."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from textsweep.system.errors import UserError

_MIN_FREE_BYTES = 100_000  # with less free space, a disk counts as full


class FullDiskError(UserError, OSError):
    """The disk is full. This is also an OSError, so that code which catches those still works."""


@contextmanager
def reporting_full_disk(folder: Path) -> Iterator[None]:
    """Turn an error that a full disk causes in the block into a `FullDiskError` for the folder."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        if not is_full_disk(error, folder):
            raise
        disk_error = FullDiskError(
            f"No space is left on the disk of {folder}. Free some space, or choose another folder."
        )
        disk_error.errno = errno.ENOSPC
        raise disk_error from error


def is_full_disk(error: Exception, folder: Path) -> bool:
    """Return whether an error from writing in the folder means that the disk or quota is full."""
    if isinstance(error, OSError) and error.errno is not None:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    # numpy, torch, safetensors and SQLite each raise their own error, with no errno.
    if "No space left" in str(error) or "disk is full" in str(error):
        return True
    with suppress(OSError):
        return shutil.disk_usage(folder).free < _MIN_FREE_BYTES
    return False
