"""What the host lends a plugin for the length of a run."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from textsweep import terminal


@dataclass(frozen=True)
class Context:
    """The run's seed, device and cache, and the ways to report, free of Hydra and MLflow."""

    cache_dir: Path
    seed: int = 0
    device: str = "cpu"
    notes: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)  # join metrics.json and MLflow
    on_epoch: Callable[..., object] | None = None

    def note(self, message: str) -> None:
        """Tell the user something about their data or model. It is kept with the run."""
        self.notes.append(message)
        terminal.say(message)

    def progress(
        self, description: str, total: float | None = None
    ) -> AbstractContextManager[Callable[[float], None]]:
        """`with context.progress("Reading", total) as advance: ... advance(1)`"""
        return terminal.progress(description, total)

    def epoch_ended(self, epoch: int, metrics: Mapping[str, float]) -> None:
        if self.on_epoch:
            self.on_epoch(epoch=epoch, metrics=metrics)

    def download(self, url: str, *, sha256: str | None = None, otherwise: str = "") -> Path:
        """The cached copy of `url`, fetched once. `otherwise` is the cure if that fails."""
        from textsweep.data.download import download

        return download(url, self.cache_dir / "downloads", sha256, otherwise)
