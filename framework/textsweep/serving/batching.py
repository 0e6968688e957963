"""Answers concurrent requests in batches, with one call of the model for each batch.

No request waits for others to arrive. A batch is whatever has arrived while the last one ran.
"""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial

# A larger request gains little from a batch, and would hold up the small ones in it.
_MAX_BATCHED_BYTES = 4_000
_MAX_BATCH_SIZE = 128
_MAX_WAIT_SECONDS = 0.05  # a batch that takes longer does not hold up the next

Outcome = str | Exception


class Batcher:
    """Collects request bodies, and hands them to a pool of threads in batches."""

    def __init__(
        self,
        respond: Callable[[Sequence[bytes]], list[Outcome]],
        threads: Executor,
        *,
        is_enabled: bool,
        is_quick: bool = False,
    ) -> None:
        """Create a batcher.

        Args:
            respond: Returns the response, or the error, for each body of a batch.
            threads: Runs `respond`.
            is_enabled: If False, every request is answered on its own.
            is_quick: Whether a batch takes only milliseconds. It then runs in the event loop's own
                thread, because two threads would lose more time in passing the GIL back and forth.
        """
        self._respond, self._threads, self._is_enabled = respond, threads, is_enabled
        self._is_quick = is_quick
        self._waiting: list[tuple[bytes, asyncio.Future[Outcome]]] = []
        self._running = 0
        self._timer: asyncio.TimerHandle | None = None

    async def response(self, body: bytes) -> str:
        """Return the response to a request's body, or raise its error."""
        loop = asyncio.get_running_loop()
        if self._is_enabled and len(body) <= _MAX_BATCHED_BYTES:
            future: asyncio.Future[Outcome] = loop.create_future()
            self._waiting.append((body, future))
            if self._is_quick:
                if len(self._waiting) == 1:  # after the other requests that have been read
                    loop.call_soon(self._answer_in_this_thread)
            elif not self._running or len(self._waiting) == _MAX_BATCH_SIZE:
                self._start_batch()
            elif self._timer is None:
                self._timer = loop.call_later(_MAX_WAIT_SECONDS, self._start_batch)
            outcome = await future
        else:
            (outcome,) = await loop.run_in_executor(self._threads, self._respond, [body])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _answer_in_this_thread(self) -> None:
        batch, self._waiting = self._waiting, []
        bodies, futures = zip(*batch, strict=True)
        _deliver(futures, self._respond(bodies))

    def _start_batch(self) -> None:
        if self._timer:
            self._timer.cancel()
        batch, self._waiting, self._timer = self._waiting, [], None
        if not batch:
            return
        self._running += 1
        bodies, futures = zip(*batch, strict=True)
        running = asyncio.get_running_loop().run_in_executor(self._threads, self._respond, bodies)
        running.add_done_callback(partial(self._end_batch, futures))

    def _end_batch(
        self, futures: Sequence[asyncio.Future[Outcome]], running: asyncio.Future[list[Outcome]]
    ) -> None:
        self._running -= 1
        _deliver(futures, running.result())
        self._start_batch()


def _deliver(futures: Sequence[asyncio.Future[Outcome]], outcomes: Sequence[Outcome]) -> None:
    for future, outcome in zip(futures, outcomes, strict=True):
        if not future.cancelled():
            future.set_result(outcome)
