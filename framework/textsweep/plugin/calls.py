"""What passes between the host and a model that gives answers, or that costs money."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

from textsweep.system.errors import UserError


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


class CallMeter(Protocol):
    """What textsweep gives a model that provides "paid", to count its calls. It is thread-safe.

    Attributes:
        cache_dir: The folder under which the model should keep the replies that it has paid for.
    """

    cache_dir: Path

    def charge(self) -> None:
        """Count a call that is about to be made.

        Raises:
            AnswersError: If the limit has been reached. The call must then not be made.
        """

    def refund(self) -> None:
        """Take back the charge for a call that cost nothing, such as one that was throttled."""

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

    def progress(self, total: int) -> AbstractContextManager[Callable[[float], None]]:
        """Return a context manager that shows a bar, and yields the function that advances it."""

    def note(self, message: str) -> None:
        """Tell the user something."""
