"""Finds and limits the number of cores that a process may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_THREADS_VARIABLE = "OMP_NUM_THREADS"

# NumPy and SciPy each have a pool of OpenBLAS threads. By default these spin for 2**26 cycles after
# each call, and take the cores from each other and from an encoder. OpenBLAS reads this on import.
BLAS_SETTINGS = {"OPENBLAS_THREAD_TIMEOUT": "16"}


def thread_count() -> int:
    """Return how many cores this process may use, for a plugin that starts threads to predict.

    Returns:
        The value of OMP_NUM_THREADS, if that is set. Otherwise the number of cores that the process
        may run on, or a container's CPU quota if that is lower.

    Example:
        >>> ThreadPoolExecutor(thread_count())
    """
    from joblib import cpu_count

    requested = os.environ.get(_THREADS_VARIABLE, "")
    return int(requested) if requested.isdecimal() and int(requested) else int(cpu_count())


@contextmanager
def limiting_threads(count: int) -> Iterator[None]:
    """Limit the number of threads while the block runs.

    The limit applies to libraries that are already loaded, and to the models and processes that the
    block opens.
    """
    from threadpoolctl import threadpool_limits

    previous, os.environ[_THREADS_VARIABLE] = os.environ.get(_THREADS_VARIABLE), str(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        if previous is None:
            del os.environ[_THREADS_VARIABLE]
        else:
            os.environ[_THREADS_VARIABLE] = previous
