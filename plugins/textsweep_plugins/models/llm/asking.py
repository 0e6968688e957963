"""Gets the answers to many prompts: from the cache where possible, and else by concurrent calls."""

import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from functools import cached_property
from typing import TYPE_CHECKING

from textsweep import AnswersError, CallMeter, NoAnswer
from textsweep_plugins.models import LlmOptions
from textsweep_plugins.models.llm.prompts import Prompt
from textsweep_plugins.models.llm.replies import Reply, ReplyCache, cache_key
from textsweep_plugins.models.llm.server import Server

if TYPE_CHECKING:
    from textsweep_plugins.models.llm.client import ChatClient

# If more texts than this share get no reply, the server is at fault, and scores would be wrong.
_MAX_FAILED_SHARE = 0.1
_MAX_FAILURES_IN_A_ROW = 3
NOT_ASKED = NoAnswer("not asked")


class Asker:
    """Answers prompts with one model on one server. Any number of threads may use it."""

    def __init__(self, server: Server, options: LlmOptions, meter: CallMeter) -> None:
        self.server, self._options = server, options
        self._cache = ReplyCache(meter.cache_dir, meter.note)
        self._client_lock = threading.Lock()

    def key_of(self, prompt: Prompt) -> str:
        """Return the key that identifies a prompt's reply."""
        return cache_key(self.server.identity, str(self._options.name), prompt)

    def cached(self, key: str) -> Reply | None:
        """Return a reply that has already been paid for, or None."""
        return self._cache.get(key, self._options.max_tokens)

    def answers(
        self, prompts: Mapping[str, Prompt], meter: CallMeter
    ) -> tuple[dict[str, str | NoAnswer], AnswersError | None]:
        """Return the answer to each prompt by its key, and the error if one stopped the calls."""
        answers: dict[str, str | NoAnswer] = dict.fromkeys(prompts, NOT_ASKED)
        missing = []
        for key in prompts:
            if reply := self.cached(key):
                answers[key] = _used(key, reply, meter, is_new=False)
            else:
                missing.append(key)
        if not missing:
            return answers, None
        if problem := self.server.key_problem():
            return answers, AnswersError(problem)
        with self._client_lock:
            self._client.has_worked |= len(missing) < len(prompts)
        return answers, self._call_all({key: prompts[key] for key in missing}, answers, meter)

    @cached_property
    def _client(self) -> "ChatClient":
        # Importing `openai` takes a second, which a command with only cached replies is spared.
        from textsweep_plugins.models.llm.client import ChatClient

        return ChatClient(self.server, self._options)

    def _call_all(
        self, prompts: Mapping[str, Prompt], answers: dict[str, str | NoAnswer], meter: CallMeter
    ) -> AnswersError | None:
        """Put each prompt's answer in `answers`, and return the error if the calls had to stop."""
        from textsweep_plugins.models.llm.client import CallFailedError, TextRejectedError

        stop, failures, failures_in_a_row = threading.Event(), 0, 0
        error: AnswersError | None = None

        def answer(key: str) -> str | NoAnswer:
            try:
                return self._answer(key, prompts[key], meter, stop)
            except TextRejectedError:
                return NoAnswer("rejected by the server")
            except CallFailedError:
                raise
            except AnswersError:
                stop.set()  # here, so that this thread does not start on another text
                raise

        threads = ThreadPoolExecutor(min(self._options.concurrency, len(prompts)))
        try:
            with meter.progress(len(prompts)) as advance:
                keys = {}
                for key in prompts:
                    keys[threads.submit(answer, key)] = key
                    if len(keys) == 1 and not self._client.has_replied:
                        wait(keys)  # so that a bad key costs one request
                for future in as_completed(keys):
                    try:
                        answers[keys[future]], failures_in_a_row = future.result(), 0
                    except CallFailedError as failure:
                        answers[keys[future]] = NoAnswer("the call failed")
                        failures, failures_in_a_row = failures + 1, failures_in_a_row + 1
                        is_down = failures_in_a_row >= _MAX_FAILURES_IN_A_ROW
                        if is_down or failures > _MAX_FAILED_SHARE * len(answers):
                            error = error or failure
                            stop.set()
                    except AnswersError as stopped:
                        error = error or stopped
                    advance(1)
        finally:  # even after Ctrl-C, wait for the calls under way, so that they are cached
            stop.set()
            threads.shutdown(cancel_futures=True)
        return error

    def _answer(
        self, key: str, prompt: Prompt, meter: CallMeter, stop: threading.Event
    ) -> str | NoAnswer:
        if stop.is_set():
            return NOT_ASKED
        with self._cache.locked(key):
            if reply := self.cached(key):  # another job has just paid for it
                return _used(key, reply, meter, is_new=False)
            if reply := self._client.ask(prompt, meter, stop):
                self._cache.put(key, reply)
                return _used(key, reply, meter, is_new=True)
        return NOT_ASKED


def _used(key: str, reply: Reply, meter: CallMeter, *, is_new: bool) -> str | NoAnswer:
    """Record that a reply was used, and return its answer."""
    meter.record(key, reply.input_tokens, reply.output_tokens, reply.seconds, is_new=is_new)
    return reply.answer
