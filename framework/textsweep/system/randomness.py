"""Keeps textsweep from changing the state of the caller's global random generators."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def preserving_random_state() -> Iterator[None]:
    """Restore the state of Python's, numpy's and torch's generators when the block ends."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    torch = sys.modules.get("torch")  # a caller who has not imported it has not seeded it
    cpu_state = torch.get_rng_state() if torch else None
    gpu_states = torch.cuda.get_rng_state_all() if torch and torch.cuda.is_initialized() else []
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
        if torch:
            torch.set_rng_state(cpu_state)
            torch.cuda.set_rng_state_all(gpu_states)
