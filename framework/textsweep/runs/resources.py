"""Shares the cores and GPUs of one machine among the jobs that run on it at one time."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def limit_threads(threads: int) -> None:
    """Limit this worker process to a number of threads, for the rest of its life.

    Parallel jobs that each use every core run several times slower.
    """
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))  # for libraries loaded later
    threadpool_limits(threads)
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(threads)


@contextmanager
def exclusive_gpu(folder: Path) -> Iterator[None]:
    """Wait for a GPU that no other job is using, and make it torch's current device.

    The jobs of a sweep claim GPUs through lock files in `folder`.
    """
    import torch

    for index in cycle(range(torch.cuda.device_count())):
        lock = FileLock(folder / f".gpu-{index}.lock")
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
        time.sleep(0.2)
    try:
        with torch.cuda.device(index):
            yield
    finally:
        torch.cuda.empty_cache()
        lock.release()
