"""The calls of a model whose predictions cost money: their limit, and what they have used."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from textsweep.system.errors import UserError
from textsweep.system.terminal import progress, say

_SECONDS_PER_HOUR = 3_600
_COUNT_LOCK = threading.Lock()  # not an attribute of `CallCount`, which must be picklable


class NoAnswer(NamedTuple):
    """Stands in for the answer to a text that got none.

    Attributes:
        reason: A few words for the user, such as "refused" or "cut off".
    """

    reason: str


class AnswersError(UserError):
    """A model had to stop before it had answered every text.

    Args:
        cause: What went wrong, and how to fix it. A server logs this, so it must quote no text.
        detail: More about the cause, such as a service's own message.

    Attributes:
        answers: What `answers` would have returned, with `NoAnswer` for the remaining texts. A
            fallback and an annotator still use the answers that were given.
    """

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(f"{cause} {detail}".strip())
        self.cause, self._detail = cause, detail
        self.answers: Sequence[str | NoAnswer] = ()

    def with_answers(self, answers: Sequence[str | NoAnswer]) -> "AnswersError":
        """Return a copy of the error that has these `answers`."""
        error = AnswersError(self.cause, self._detail)
        error.answers = answers
        return error


class Quote(NamedTuple):
    """What it would cost a model to answer some texts.

    Attributes:
        recipient: Who would get the texts, such as "gpt-4.1 at api.openai.com".
        calls: The number of calls, without those whose replies are cached.
        tokens: An estimate of the input tokens of those calls.
        example: One of the requests, as a person would read it.
    """

    recipient: str
    calls: int
    tokens: int
    example: str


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
class CallMeter:
    """What textsweep gives a model that provides "paid", to count its calls. It is thread-safe.

    Attributes:
        cache_dir: The folder under which the model should keep the replies that it has paid for.
        max_calls: The limit on the calls of the whole command, or of each hour in a service.
    """

    cache_dir: Path
    max_calls: int = 0
    # The other attributes are for the host.
    count: CallCount = field(default_factory=CallCount)
    usage: dict[str, Usage] = field(default_factory=dict)
    unmapped: dict[str, str] = field(default_factory=dict)  # each such reply, by its text
    is_announced: bool = False  # the user has already been told of all the calls
    quotes: list[Quote] | None = None  # in a rehearsal, which collects these and calls nothing

    @property
    def is_in_a_service(self) -> bool:
        """Whether the model answers requests for as long as its process runs."""
        return self.count.is_hourly

    def charge(self) -> None:
        """Count a call that is about to be made.

        Raises:
            AnswersError: If the limit has been reached. The call must then not be made.
        """
        if not self.count.add(1, self.max_calls):
            period = " in this hour" if self.count.is_hourly else ""
            raise AnswersError(
                f"The limit of {self.max_calls:,} calls{period} has been reached. To allow more, "
                "raise model.max_calls, or --max-calls for a saved model."
            )

    def refund(self) -> None:
        """Take back the charge for a call that cost nothing, such as one that was throttled."""
        self.count.add(-1, self.max_calls)

    def record(
        self, key: str, input_tokens: int, output_tokens: int, seconds: float, *, is_new: bool
    ) -> None:
        """Record a reply that was used, for the report. Each `key` counts once.

        Args:
            key: Identifies the request.
            input_tokens: The size of the request.
            output_tokens: The size of the reply.
            seconds: How long the call took when it was made.
            is_new: False if the reply came from the cache.
        """
        if not self.is_in_a_service:  # which writes no report, and would fill its memory
            self.usage.setdefault(key, Usage(input_tokens, output_tokens, seconds, is_new))

    def progress(self, total: int) -> AbstractContextManager[Callable[[float], None]]:
        """Return a context manager that shows a bar, and yields the function that advances it."""
        if self.is_in_a_service:
            return nullcontext(lambda _: None)
        return progress("Asking the model", total)

    def note(self, message: str) -> None:
        """Tell the user something."""
        say(message)
