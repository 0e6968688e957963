"""Chooses where a model trains and predicts."""

import platform
from collections.abc import Collection
from enum import StrEnum

from textsweep.system.errors import UserError

_GPUS = ["cuda", "mps"]


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"
    mps = "mps"


def resolve_device(asked: str, provides: Collection[str] = ()) -> str:
    """The device for plugins with these capabilities.

    Asking for an absent one is an error even for a model that would not use it.
    """
    if asked not in Device.__members__:
        raise UserError(f"There is no device '{asked}'. Choose from: {', '.join(Device)}.")
    usable = [] if "gpu" not in provides else ["cuda"] if "cuda_only" in provides else _GPUS
    if asked == Device.cpu or (asked == Device.auto and not usable):
        return "cpu"
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if asked == Device.auto:
        return next((name for name in usable if present[name]), "cpu")
    if not present[asked]:
        raise UserError(
            f"device={asked} is not available to torch {torch.__version__} on this machine. "
            "Try device=auto, or install a build of torch for your GPU."
        )
    return str(asked) if asked in usable else "cpu"


def device_name(device: str) -> str:
    if device != "cuda":
        return platform.machine()
    import torch

    return torch.cuda.get_device_name()
