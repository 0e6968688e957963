"""Seeds torch within a block, and restores its generators afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed torch's generators of the CPU and of one device, and restore them when the block ends.

    Unlike `torch.manual_seed`, it touches no other GPU's generator.

    Args:
        seed: Any integer.
        device: "cpu", "cuda" for the current CUDA GPU, or "mps".

    Example:
        >>> with seeded(context.seed):
        ...     network = torch.nn.Linear(100, 2)
    """
    gpu = None if device == "cpu" else torch.get_device_module(device)
    cpu_state, gpu_state = torch.get_rng_state(), gpu.get_rng_state() if gpu else None
    try:
        torch.default_generator.manual_seed(seed)
        if gpu:
            gpu.manual_seed(seed)
        yield
    finally:
        torch.set_rng_state(cpu_state)
        if gpu:
            gpu.set_rng_state(gpu_state)
