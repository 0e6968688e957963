"""Chooses where a model trains and predicts."""

import platform
import sys
from collections.abc import Collection
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path

from textsweep.system.errors import UserError

_CUDA = "cuda"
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
    if requested == Device.cpu or (requested == Device.auto and "gpu" not in capabilities):
        return "cpu"
    available = _available_gpus()
    if requested != Device.auto and requested not in available:
        raise UserError(
            f"device={requested} is not available to torch {version('torch')} on this machine. "
            "Try device=auto, or install a build of torch for your GPU."
        )
    for device in available if "gpu" in capabilities else ():
        is_supported = device == _CUDA or "cuda_only" not in capabilities
        if is_supported and requested in (device, Device.auto):
            return device
    return "cpu"


def _available_gpus() -> list[str]:
    """Return the kinds of GPU that torch can use on this machine, the faster first."""
    if not _may_have_a_gpu():
        return []
    import torch

    is_available = {_CUDA: torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [device for device, is_there in is_available.items() if is_there]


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
