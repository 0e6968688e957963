"""What the host lends a plugin for the length of a run."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from textsweep.system.errors import OutOfTimeError
from textsweep.system.signals import stopping_at
from textsweep.system.terminal import progress, say

DOWNLOADS = "downloads"  # within the cache


@dataclass(frozen=True)
class Context:
    """What the host gives a plugin: the run's seed, device and cache, and the ways to report.

    Attributes:
        cache_dir: A folder for what is worth keeping between runs.
        seed: For every random choice.
        device: "cpu", or for a plugin that provides "gpu", perhaps "cuda" or "mps".
        threads: This job's share of the cores.
        notes: What `note` has been given.
        metrics: Numbers to add to metrics.json and MLflow. Set them by name.
        bounded_dir: A folder for files that only save time. They count towards `cache_gb`, and
            one may be deleted whenever nobody holds a `filelock` on its name with ".lock" added.
        tags: Texts to add to run.json and MLflow, such as the version of what was fetched.
    """

    cache_dir: Path
    seed: int = 0
    device: str = "cpu"
    threads: int = 1
    notes: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    bounded_dir: Path | None = None
    tags: dict[str, str] = field(default_factory=dict)
    _on_note: Callable[[str], object] | None = say
    _on_epoch: Callable[..., object] | None = None
    _kept: list[int] = field(default_factory=list)
    _deadline: float = math.inf
    _seconds: dict[str, float] = field(default_factory=dict)  # by stage; every copy shares it

    def note(self, message: str) -> None:
        """Tell the user something about their data or model. It is kept with the run."""
        self.notes.append(message)
        if self._on_note:
            self._on_note(message)

    @contextmanager
    def progress(
        self, description: str, total: float | None = None
    ) -> Iterator[Callable[[float], None]]:
        """Show a progress bar while the block runs.

        This is also where a job stops when its sweep's budget runs out.

        Args:
            description: What is under way.
            total: The amount of work, if it is known.

        Yields:
            The function to call with each amount of work that is done.

        Example:
            >>> with context.progress("Reading", len(files)) as advance:
            ...     for file in files:
            ...         advance(1)
        """
        check_time(self)
        with progress(description, total) as show:

            def advance(amount: float) -> None:
                show(amount)
                check_time(self)

            yield advance

    def epoch_ended(self, epoch: int, metrics: Mapping[str, float]) -> None:
        """Report a pass over the data, counted from 1. MLflow gets its metrics as `epoch/*`."""
        if self._on_epoch:
            self._on_epoch(epoch=epoch, metrics=metrics)

    def epoch_kept(self, epoch: int) -> None:
        """Say which pass the model keeps, counted from 1. A refit makes about as many."""
        self.metrics["model/best_epoch"] = epoch
        self._kept.append(epoch)

    def download(self, url: str, *, sha256: str | None = None, otherwise: str = "") -> Path:
        """Fetch a file into the cache, unless it is there already.

        Args:
            url: Its address.
            sha256: Its checksum, if that is known.
            otherwise: What the user can do if the download fails.

        Returns:
            The path of the cached file.

        Raises:
            UserError: If it cannot be fetched whole.
        """
        from textsweep.plugin.download import download

        with self.downloading():
            return download(url, self.cache_dir / DOWNLOADS, sha256, otherwise)

    def downloading(self) -> AbstractContextManager[None]:
        """For a block that waits for the network. A search does not count that time."""
        return timing("download", self)


@contextmanager
def timing(stage: str, context: Context) -> Iterator[None]:
    """Add the block's seconds to a stage, but for those that stages within it have taken."""
    started, taken = time.perf_counter(), sum(context._seconds.values())
    try:
        yield
    finally:
        within = sum(context._seconds.values()) - taken
        _add(stage, time.perf_counter() - started - within, context)


def _add(stage: str, seconds: float, context: Context) -> None:
    context._seconds[stage] = context._seconds.get(stage, 0) + seconds


def seconds_by_stage(context: Context) -> dict[str, float]:
    return {f"time/{stage}": seconds for stage, seconds in context._seconds.items()}


def continue_from(metrics: Mapping[str, float], notes: Iterable[str], context: Context) -> None:
    """Take in what another process has reported of the same run."""
    for name, value in metrics.items():
        if name.startswith("time/") and name != "time/total":
            _add(name.removeprefix("time/"), value, context)
        context.metrics.setdefault(name, value)
    for note in notes:
        context.note(note)


def reporting_to(
    context: Context,
    note: Callable[[str], object] | None = None,
    epoch: Callable[..., object] | None = None,
) -> Context:
    """A copy that shows its notes through one function, and gives its epochs to the other."""
    return replace(context, _on_note=note, _on_epoch=epoch)


def silent(context: Context) -> Context:
    """A copy whose notes, metrics and epochs do not reach the run, as for a fold."""
    return replace(reporting_to(context), notes=[], metrics={}, _kept=[])


def with_kept_epochs(context: Context) -> tuple[Context, list[int]]:
    """A copy, and the list that its `epoch_kept` adds to."""
    kept: list[int] = []
    return replace(context, _kept=kept), kept


def until(context: Context, deadline: float) -> Context:
    """A copy whose work stops at this moment."""
    return replace(context, _deadline=deadline)


def stopping_in_time(context: Context) -> AbstractContextManager[None]:
    return stopping_at(context._deadline)


def check_time(context: Context, needed: float = 0) -> None:
    if time.time() + needed > context._deadline:
        raise OutOfTimeError
