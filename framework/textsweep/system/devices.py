"""Chooses where a model trains and predicts."""

import platform
import sys
from collections.abc import Collection
from enum import StrEnum
from pathlib import Path

from textsweep.system.errors import UserError

_GPUS = ["cuda", "mps"]
_LINUX_GPU_DRIVERS = (
    "/dev/nvidiactl",
    "/dev/kfd",
    "/dev/dxg",
    "/dev/nvmap",
)  # NVIDIA, AMD, WSL, Jetson


class Device(StrEnum):
    """The values of the `device` option."""

    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"
    mps = "mps"


def resolve_device(requested: str, capabilities: Collection[str] = ()) -> str:
    """Return the device to use: "cpu", "cuda" or "mps".

    Args:
        requested: A value of `Device`.
        capabilities: The plugins' capabilities, of which "gpu" and "cuda_only" matter here.

    Raises:
        UserError: If the device is unknown or unavailable, even for a model that would not use it.
    """
    if requested not in Device.__members__:
        raise UserError(f"There is no device '{requested}'. Choose from: {', '.join(Device)}.")
    usable = [] if "gpu" not in capabilities else ["cuda"] if "cuda_only" in capabilities else _GPUS
    if requested == Device.cpu or (requested == Device.auto and not usable):
        return "cpu"
    if requested == Device.auto and not _may_have_a_gpu():
        return "cpu"
    import torch

    is_available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if requested == Device.auto:
        return next((name for name in usable if is_available[name]), "cpu")
    if not is_available[requested]:
        raise UserError(
            f"device={requested} is not available to torch {torch.__version__} on this machine. "
            "Try device=auto, or install a build of torch for your GPU."
        )
    return str(requested) if requested in usable else "cpu"


def _may_have_a_gpu() -> bool:
    """Return False if there is plainly no GPU. Asking torch would take seconds, to import it."""
    if sys.platform != "linux" or "torch" in sys.modules:
        return True
    return any(Path(driver).exists() for driver in _LINUX_GPU_DRIVERS)


def device_name(device: str) -> str:
    """Return the GPU's name for "cuda", and the machine's architecture for any other device."""
    if device != "cuda":
        return platform.machine()
    import torch

    return torch.cuda.get_device_name()
