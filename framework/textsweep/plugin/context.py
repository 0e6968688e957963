"""What the host lends a plugin for the length of a run."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from textsweep.errors import OutOfTimeError
from textsweep.terminal import progress, say


@dataclass(frozen=True)
class Context:
    """The run's seed, device and cache, and the ways to report, free of Hydra and MLflow."""

    cache_dir: Path
    seed: int = 0
    device: str = "cpu"
    threads: int = 1  # this job's share of the cores
    notes: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)  # join metrics.json and MLflow
    _on_note: Callable[[str], object] | None = say
    _on_epoch: Callable[..., object] | None = None
    _deadline: float = math.inf

    def note(self, message: str) -> None:
        """Tell the user something about their data or model. It is kept with the run."""
        self.notes.append(message)
        if self._on_note:
            self._on_note(message)

    @contextmanager
    def progress(
        self, description: str, total: float | None = None
    ) -> Iterator[Callable[[float], None]]:
        """`with context.progress("Reading", total) as advance: ... advance(1)`

        This is also where a job stops when its sweep's budget runs out.
        """
        check_time(self)
        with progress(description, total) as show:

            def advance(amount: float) -> None:
                show(amount)
                check_time(self)

            yield advance

    def epoch_ended(self, epoch: int, metrics: Mapping[str, float]) -> None:
        if self._on_epoch:
            self._on_epoch(epoch=epoch, metrics=metrics)

    def download(self, url: str, *, sha256: str | None = None, otherwise: str = "") -> Path:
        """The cached copy of `url`, fetched once. `otherwise` is the cure if that fails."""
        from textsweep.plugin.download import download

        return download(url, self.cache_dir / "downloads", sha256, otherwise)


def silent(context: Context) -> Context:
    """For work whose notes, metrics and epochs are not the run's own, such as a fold."""
    return replace(context, notes=[], metrics={}, _on_note=None, _on_epoch=None)


def check_time(context: Context, needed: float = 0) -> None:
    if time.time() + needed > context._deadline:
        raise OutOfTimeError
