"""How much of a CUDA GPU's memory and time an epoch used."""

import importlib.util
import time

import torch

_SECONDS_BETWEEN_SAMPLES = 0.5


class GpuUsage:
    """Measures peak memory and utilisation on a CUDA device. It does nothing on other devices."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._on_cuda = device, device.type == "cuda"
        # torch asks the driver through nvidia-ml-py, which a bare machine may lack.
        self._sampling = self._on_cuda and importlib.util.find_spec("pynvml") is not None
        self._samples: list[int] = []
        self._sampled_at = 0.0
        if self._on_cuda:
            torch.cuda.reset_peak_memory_stats(device)

    def sample(self) -> None:
        """Record the current utilisation, unless the last sample is very recent."""
        due = not self._samples or time.monotonic() - self._sampled_at > _SECONDS_BETWEEN_SAMPLES
        if self._sampling and due:
            self._sampled_at = time.monotonic()
            try:
                self._samples.append(torch.cuda.utilization(self._device))
            except Exception:  # a shared or partitioned GPU does not report this; keep training
                self._sampling = False

    def read(self) -> dict[str, float]:
        """Return the peak memory so far, and the mean utilisation since the last call."""
        if not self._on_cuda:
            return {}
        usage = {"gpu_peak_memory_mb": torch.cuda.max_memory_allocated(self._device) / 1e6}
        if self._samples:
            usage["gpu_utilisation_percent"] = sum(self._samples) / len(self._samples)
            self._samples.clear()
        return usage
