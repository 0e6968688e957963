"""How many cores a process may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_ASKED = "OMP_NUM_THREADS"


def thread_count() -> int:
    """The cores that this process may use, for a plugin that starts threads when it predicts.

    Returns:
        OMP_NUM_THREADS if that is set. Otherwise the cores that it may run on, or a container's
        quota if that is less.

    Example:
        >>> ThreadPoolExecutor(thread_count())
    """
    from joblib import cpu_count

    named = os.environ.get(_ASKED, "")
    return int(named) if named.isdecimal() and int(named) else int(cpu_count())


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """For the libraries that are loaded, and for the models and processes that the block opens."""
    from threadpoolctl import threadpool_limits

    before, os.environ[_ASKED] = os.environ.get(_ASKED), str(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        if before is None:
            del os.environ[_ASKED]
        else:
            os.environ[_ASKED] = before
