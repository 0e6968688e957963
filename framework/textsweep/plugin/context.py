"""The `Context` that plugins get during a run, and the host's functions for managing it.

The host's operations are functions rather than methods, so that they are not part of the public
class.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from textsweep.plugin.meter import CallCount, Meter
from textsweep.system.errors import OutOfTimeError
from textsweep.system.signals import stopping_at
from textsweep.system.terminal import progress, say

DOWNLOADS = "downloads"  # the subfolder of the cache for downloaded files


@dataclass(frozen=True)
class Context:
    """What textsweep gives a plugin: the run's seed, device and cache, and reporting methods.

    Attributes:
        cache_dir: A folder for files that are worth keeping between runs.
        seed: The seed to use for every random choice.
        device: "cpu". A plugin that provides "gpu" may get "cuda" or "mps" instead.
        threads: The number of CPU cores that this job may use.
        notes: The messages that have been passed to `note`.
        metrics: Numbers to add to metrics.json and MLflow. Set them by name.
        bounded_dir: A folder for cached files that can be recomputed. The files count towards
            `cache_gb`. A file may be deleted whenever no process holds a `filelock` on the file's
            name plus ".lock".
        tags: Strings to add to run.json and MLflow, such as the version of a download.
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
    _kept_epochs: list[int] = field(default_factory=list)
    _deadline: float = math.inf  # as given by `time.time()`
    _seconds: dict[str, float] = field(default_factory=dict)  # by stage; shared by all copies
    _calls: CallCount = field(default_factory=CallCount)  # of a paid model; shared by all copies

    def note(self, message: str) -> None:
        """Tell the user something about their data or model, and store it with the run."""
        self.notes.append(message)
        if self._on_note:
            self._on_note(message)

    @contextmanager
    def progress(
        self, description: str, total: float | None = None
    ) -> Iterator[Callable[[float], None]]:
        """Show a progress bar while the block runs.

        Each update also checks the time, and stops the job if its sweep's budget has run out.

        Args:
            description: The text to show beside the bar.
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
        """Report the end of an epoch, counted from 1. MLflow gets the metrics as `epoch/*`."""
        if self._on_epoch:
            self._on_epoch(epoch=epoch, metrics=metrics)

    def epoch_kept(self, epoch: int) -> None:
        """Report the epoch whose weights the model keeps, counted from 1.

        A refit on the training and validation rows trains for about that many epochs.
        """
        self.metrics["model/best_epoch"] = epoch
        self._kept_epochs.append(epoch)

    def download(self, url: str, *, sha256: str | None = None, otherwise: str = "") -> Path:
        """Fetch a file into the cache, unless it is there already.

        Args:
            url: The file's address.
            sha256: The file's expected checksum, if known.
            otherwise: Advice for the user, added to the error message if the download fails.

        Returns:
            The path of the cached file.

        Raises:
            UserError: If the complete file cannot be fetched.
        """
        from textsweep.plugin.download import download

        with self.downloading():
            return download(url, self.cache_dir / DOWNLOADS, sha256, otherwise)

    def downloading(self) -> AbstractContextManager[None]:
        """Mark a `with` block as waiting for the network. A search does not count that time."""
        return timing("download", self)


@contextmanager
def timing(stage: str, context: Context) -> Iterator[None]:
    """Add the block's seconds to a stage, excluding the seconds of any nested stages."""
    started, recorded_before = time.perf_counter(), sum(context._seconds.values())
    try:
        yield
    finally:
        nested_seconds = sum(context._seconds.values()) - recorded_before
        _add_seconds(stage, time.perf_counter() - started - nested_seconds, context)


def _add_seconds(stage: str, seconds: float, context: Context) -> None:
    context._seconds[stage] = context._seconds.get(stage, 0) + seconds


def seconds_by_stage(context: Context) -> dict[str, float]:
    """Return the seconds spent in each stage, as metrics named `time/<stage>`."""
    return {f"time/{stage}": seconds for stage, seconds in context._seconds.items()}


def merge_process_report(
    metrics: Mapping[str, float], notes: Iterable[str], context: Context
) -> None:
    """Add the metrics and notes that another process reported for the same run.

    Stage times are added to this context's times. A metric that the context already has is kept.
    """
    for name, value in metrics.items():
        if name.startswith("time/") and name != "time/total":
            _add_seconds(name.removeprefix("time/"), value, context)
        context.metrics.setdefault(name, value)
    for note in notes:
        context.note(note)


def reporting_to(
    context: Context,
    note: Callable[[str], object] | None = None,
    epoch: Callable[..., object] | None = None,
) -> Context:
    """Return a copy of the context with other callbacks.

    Args:
        context: The context to copy.
        note: Called with each note. With None, notes are stored but not shown.
        epoch: Called with the keywords `epoch` and `metrics` after each epoch.
    """
    return replace(context, _on_note=note, _on_epoch=epoch)


def silent(context: Context) -> Context:
    """Return a copy whose notes, metrics and epochs do not reach the run, as a fold needs."""
    return replace(reporting_to(context), notes=[], metrics={}, _kept_epochs=[])


def with_kept_epochs(context: Context) -> tuple[Context, list[int]]:
    """Return a copy of the context, and a new list to which the copy's `epoch_kept` appends."""
    kept: list[int] = []
    return replace(context, _kept_epochs=kept), kept


def with_deadline(context: Context, deadline: float) -> Context:
    """Return a copy whose work stops at `deadline`, a time as given by `time.time()`."""
    return replace(context, _deadline=deadline)


def sharing_calls(context: Context, path: Path) -> Context:
    """Return a copy that counts paid calls together with every other context that has this file."""
    return replace(context, _calls=CallCount(path))


def new_meter(context: Context) -> Meter:
    """Return a meter for the paid calls of the context's run."""
    return Meter(context.cache_dir, count=context._calls)


def stopping_in_time(context: Context) -> AbstractContextManager[None]:
    """Return a context manager that raises `OutOfTimeError` in its block at the deadline."""
    return stopping_at(context._deadline)


def check_time(context: Context, needed: float = 0) -> None:
    """Raise `OutOfTimeError` if fewer than `needed` seconds remain before the deadline."""
    if time.time() + needed > context._deadline:
        raise OutOfTimeError
