"""Makes one call to a chat server, and deals with whatever the server does.

The `openai` client's own retries are turned off. They would repeat calls that the limit has not
counted, retry an exhausted quota, and let the other threads go on while one is throttled.
"""

import json
import random
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import openai

from textsweep import AnswersError, CallMeter
from textsweep_plugins.models import LlmOptions
from textsweep_plugins.models.llm.prompts import Prompt
from textsweep_plugins.models.llm.replies import Reply
from textsweep_plugins.models.llm.server import Server

_MAX_ATTEMPTS, _FIRST_BACKOFF_SECONDS = 4, 0.25
_MAX_THROTTLED_SECONDS, _MAX_BACKOFF_SECONDS = 300, 30  # for one text
_SECONDS_BLOCKED = 30  # for which a service makes no call after a bad key or an exhausted quota
_OUT_OF_CREDIT = re.compile(r"insufficient_quota|billing_hard_limit|billing_not_active", re.I)
_ABOUT_THE_TEXT = re.compile(
    r"context.(length|size|window)|content.(filter|policy)|invalid_prompt", re.I
)
_REJECTED_STATUSES, _TRANSIENT_STATUSES = (400, 413, 422), (408, 409)


class CallFailedError(AnswersError):
    """One text got no reply, even after several attempts. Other texts may still get one."""


class TextRejectedError(Exception):
    """The server will not take one text, as when the text is too long or is filtered."""


class ChatClient:
    """Calls one model on one server. Any number of threads may use it.

    Attributes:
        has_replied: Whether this client has had a reply.
        has_worked: Whether the model has ever replied, in this command or an earlier one. If so, a
            rejected request is put down to its text.
    """

    def __init__(self, server: Server, options: LlmOptions) -> None:
        self._server, self._options = server, options
        self._client = openai.OpenAI(
            base_url=server.url,
            api_key=server.key or "none",
            timeout=options.timeout,
            max_retries=0,
        )
        # What a request holds besides the messages. Whatever the server rejects is taken out.
        self._parameters = {"response_format", "temperature", "max_tokens"}
        self._slots = threading.BoundedSemaphore(options.concurrency)
        self.has_replied = False
        self._paused_until = 0.0
        self._blocked: tuple[float, AnswersError] | None = None
        self.has_worked = False

    def ask(self, prompt: Prompt, meter: CallMeter, stop: threading.Event) -> Reply | None:
        """Return the model's reply, or None if `stop` is set first.

        Raises:
            TextRejectedError: If the server will not take this text.
            CallFailedError: If every attempt failed.
            AnswersError: If no other call can succeed either.
        """
        failures, throttles, throttled_seconds = 0, 0, 0.0
        while True:
            with self._slots:
                if not self._wait_out_pause(stop):
                    return None
                parameters = self._parameters
                try:
                    return self._call(prompt, parameters, meter)
                except openai.APIStatusError as error:
                    meter.refund()
                    self._stop_if_hopeless(error)
                    if error.status_code in _REJECTED_STATUSES:
                        self._adapt_to(error, parameters)
                        continue
                    if error.status_code == 429:
                        throttled_seconds += self._pause(error, throttles, throttled_seconds)
                        throttles += 1
                        continue
                    problem = f"answered with status {error.status_code}"
                    detail, delay = self._message_of(error), _retry_after(error.response.headers)
                except openai.APITimeoutError:  # the server may have charged for it
                    problem = f"did not reply within {self._options.timeout:g} seconds"
                    detail, delay = "To wait longer, raise model.timeout.", None
                except openai.APIConnectionError as error:
                    if type(error.__cause__).__name__ == "ConnectError":  # nothing was sent
                        meter.refund()
                    problem = "could not be reached, or closed the connection"
                    detail, delay = "Check OPENAI_BASE_URL, and that the server is running.", None
                except _NotACompletionError:
                    problem = "sent something that is not a chat completion"
                    detail, delay = "Check OPENAI_BASE_URL, which usually ends in /v1.", None
            failures += 1
            if failures == _MAX_ATTEMPTS:
                raise CallFailedError(f"The server {self._server.host} {problem}.", detail)
            stop.wait(min(delay or _backoff(failures - 1), _MAX_BACKOFF_SECONDS))

    def _wait_out_pause(self, stop: threading.Event) -> bool:
        """Wait while the server throttles us. Return False if `stop` is set."""
        while (seconds := self._paused_until - time.monotonic()) > 0:
            if stop.wait(seconds):
                break
        if self._blocked and time.monotonic() < self._blocked[0]:
            raise self._blocked[1]
        return not stop.is_set()

    def _call(self, prompt: Prompt, parameters: set[str], meter: CallMeter) -> Reply:
        options = self._options
        schema = {"name": "classification", "strict": True, "schema": prompt.schema}
        values = {
            "response_format": {"type": "json_schema", "json_schema": schema},
            "temperature": 0,
            "max_tokens": options.max_tokens,
            "max_completion_tokens": options.max_tokens,
        }
        request: Any = {name: value for name, value in values.items() if name in parameters}
        request |= {"model": options.name, "messages": prompt.messages}
        meter.charge()
        started = time.perf_counter()
        # The client does not validate a reply, so its body is read here in any case.
        body = self._client.chat.completions.with_raw_response.create(**request).content
        reply = _reply_in(body, prompt, options.max_tokens, time.perf_counter() - started)
        self.has_replied = self.has_worked = True
        return reply._replace(text=self._server.without_secrets(reply.text))

    def _stop_if_hopeless(self, error: openai.APIStatusError) -> None:
        """Raise an `AnswersError` if the error means that every other call would fail too."""
        status, server = error.status_code, f"The server {self._server.host}"
        if status == 402 or _OUT_OF_CREDIT.search(str(error.body)):
            cause = f"{server} says that your quota or credit is used up. Check your account."
        elif status in (401, 403):
            cause = f"{server} did not accept the key (status {status}). Check OPENAI_API_KEY."
        elif status == 404:
            cause = (
                f"{server} has no model '{self._options.name}' at that address (status 404). Check "
                "model.name, and OPENAI_BASE_URL, which usually ends in /v1."
            )
        elif status >= 500 or status in (429, *_REJECTED_STATUSES, *_TRANSIENT_STATUSES):
            return
        else:
            cause = f"{server} answered with status {status}. Check OPENAI_BASE_URL."
        # A service may repeat a part of a bad key, which `without_secrets` would not recognise.
        stopped = AnswersError(cause, "" if status == 401 else self._message_of(error))
        self._blocked = time.monotonic() + _SECONDS_BLOCKED, stopped
        raise stopped from None

    def _adapt_to(self, error: openai.APIStatusError, parameters: set[str]) -> None:
        """Leave out what the server has rejected, or raise an error if nothing is left to try."""
        message = str(error.body)
        if parameters != self._parameters:  # another thread has already changed them
            return
        if _ABOUT_THE_TEXT.search(message) or self.has_replied:
            raise TextRejectedError from None
        if "max_completion_tokens" in message and "max_tokens" in parameters:
            self._parameters = parameters - {"max_tokens"} | {"max_completion_tokens"}
        elif "temperature" in message and "temperature" in parameters:
            self._parameters = parameters - {"temperature"}
        elif "response_format" in parameters:  # servers word this complaint in many ways
            self._parameters = parameters - {"response_format"}
        elif self.has_worked:
            raise TextRejectedError from None
        else:
            cause = (
                f"The server {self._server.host} rejected the request (status "
                f"{error.status_code}). Check model.name."
            )
            raise AnswersError(cause, self._message_of(error)) from None

    def _pause(self, error: openai.APIStatusError, throttles: int, waited: float) -> float:
        """Make every thread wait after a status 429, and return for how many seconds."""
        seconds = _retry_after(error.response.headers) or _backoff(throttles)
        if waited + seconds > _MAX_THROTTLED_SECONDS:
            cause = (
                f"The server {self._server.host} is limiting your rate (status 429), and would "
                f"keep a text waiting for {waited + seconds:,.0f} seconds. Try again later, or "
                "lower model.concurrency."
            )
            raise AnswersError(cause, self._message_of(error)) from None
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)
        return seconds

    def _message_of(self, error: openai.APIStatusError) -> str:
        body = error.body
        message = body.get("message") or body if isinstance(body, dict) else body
        text = " ".join(self._server.without_secrets(str(message or "")).split())
        return text and f"It said: {text[:300]}"


class _NotACompletionError(Exception):
    """The server's response has the status 200, but is something else, such as a web page."""


def _reply_in(body: bytes, prompt: Prompt, max_tokens: int, seconds: float) -> Reply:
    """Read a chat completion. Servers leave out many of its fields."""
    try:
        completion = json.loads(body)
        choice = completion["choices"][0]
        message, finish_reason = choice["message"], choice.get("finish_reason")
        text = message.get("content") or ""
        if isinstance(text, list):  # parts, of which some may be reasoning
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        text = text.encode(errors="replace").decode()
        usage = completion.get("usage") or {}
        input_tokens = int(usage.get("prompt_tokens") or prompt.estimated_tokens)
        output_tokens = int(usage.get("completion_tokens") or len(text) // 4)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _NotACompletionError from None
    ending = "complete"
    if message.get("refusal") or finish_reason == "content_filter":
        ending = "refused"
    elif finish_reason == "length":
        ending = "cut off"
    return Reply(text, ending, max_tokens, input_tokens, output_tokens, seconds)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that the server asks us to wait, which it may give as a date."""
    with suppress(KeyError, ValueError):
        return _positive(float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return _positive(float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return _positive(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def _positive(seconds: float) -> float | None:
    return seconds if seconds > 0 else None


def _backoff(earlier_attempts: int) -> float:
    """Return an exponential delay, with jitter so that threads do not retry together."""
    seconds = min(_FIRST_BACKOFF_SECONDS * 2.0**earlier_attempts, _MAX_BACKOFF_SECONDS)
    return seconds * random.SystemRandom().uniform(0.75, 1)
