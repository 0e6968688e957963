"""Counts the calls of a paid model against their limit, and records what they have used."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from textsweep.plugin.calls import AnswersError, Quote
from textsweep.system.terminal import progress, say

_SECONDS_PER_HOUR = 3_600
_COUNT_LOCK = threading.Lock()  # not an attribute of `CallCount`, which must be picklable


class Usage(NamedTuple):
    """What one reply cost when it was first received, and whether this command paid for it."""

    input_tokens: int
    output_tokens: int
    seconds: float
    is_new: bool


@dataclass
class CallCount:
    """The number of calls that a command has made.

    Attributes:
        path: A file that holds the count, if several processes share it.
        is_hourly: Whether the count starts again from 0 every hour.
    """

    path: Path | None = None
    is_hourly: bool = False
    _calls: int = 0
    _started: float = 0

    def add(self, calls: int, limit: int) -> bool:
        """Add to the count unless it would then exceed the limit. Return whether it was added."""
        with self._updated():
            if calls > 0 and self._calls + calls > limit:
                return False
            self._calls = max(0, self._calls + calls)
            return True

    def value(self) -> int:
        """Return the count."""
        with self._updated():
            return self._calls

    @contextmanager
    def _updated(self) -> Iterator[None]:
        """Hold the locks, with the count read from its file before the block and written after."""
        with _COUNT_LOCK, self._file_lock():
            if self.path and self.path.exists():
                self._calls, self._started = json.loads(self.path.read_bytes())
            if self.is_hourly and time.time() >= self._started + _SECONDS_PER_HOUR:
                self._calls, self._started = 0, time.time()
            yield
            if self.path:
                draft = self.path.with_suffix(".draft")
                draft.write_text(json.dumps([self._calls, self._started]), encoding="utf-8")
                draft.replace(self.path)

    def _file_lock(self) -> AbstractContextManager[object]:
        if self.path is None:
            return nullcontext()
        from filelock import FileLock

        self.path.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path.with_suffix(".lock"))


@dataclass
class Meter:
    """The host's `CallMeter`, for one paid model in one command.

    Attributes:
        cache_dir: textsweep's cache folder.
        max_calls: The limit on the calls of the whole command, or of each hour in a service.
        count: The calls so far, which several meters may share.
        usage: What each reply that was used had cost, by the key of its request.
        unmapped: Each reply that gave no class, by its text.
        is_announced: Whether the user has already been told of all the calls.
        quotes: In a rehearsal, which makes no call, the quotes so far. Otherwise None.
    """

    cache_dir: Path
    max_calls: int = 0
    count: CallCount = field(default_factory=CallCount)
    usage: dict[str, Usage] = field(default_factory=dict)
    unmapped: dict[str, str] = field(default_factory=dict)
    is_announced: bool = False
    quotes: list[Quote] | None = None

    @property
    def is_in_a_service(self) -> bool:
        """Whether the model answers requests for as long as its process runs."""
        return self.count.is_hourly

    def charge(self) -> None:
        if not self.count.add(1, self.max_calls):
            period = " in this hour" if self.count.is_hourly else ""
            raise AnswersError(
                f"The limit of {self.max_calls:,} calls{period} has been reached. To allow more, "
                "raise model.max_calls, or --max-calls for a saved model."
            )

    def refund(self) -> None:
        self.count.add(-1, self.max_calls)

    def record(
        self, key: str, input_tokens: int, output_tokens: int, seconds: float, *, is_new: bool
    ) -> None:
        if not self.is_in_a_service:  # which writes no report, and would fill its memory
            self.usage.setdefault(key, Usage(input_tokens, output_tokens, seconds, is_new))

    def progress(self, total: int) -> AbstractContextManager[Callable[[float], None]]:
        if self.is_in_a_service:
            return nullcontext(lambda _: None)
        return progress("Asking the model", total)

    def note(self, message: str) -> None:
        say(message)
