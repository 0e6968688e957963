"""A client of the Guardian's Content API that respects its rate limits."""

import hashlib
import json
import logging
import time
from datetime import date, timedelta
from typing import Any, Self

import requests
from filelock import FileLock

from textsweep import Context, UserError, atomic_path
from textsweep_plugins.datasets.expiry import PAGES, delete_expired_pages

PAGE_SIZE = 200
DEEPEST_RESULT = 30_000  # the API refuses pages past about 38,000 results
SECONDS_BETWEEN_CALLS = 1.0
TIMEOUT_SECONDS = 30.0
ATTEMPTS = 4
LONGEST_WAIT_SECONDS = 120  # a longer one means that the day's calls are used up


class ContentApi:
    """A rate-limited, caching client, to be used as a context manager.

    The API key is part of the URL, so no message may include a URL or an exception's text.
    """

    def __init__(self, url: str, key: str, body: bool, context: Context) -> None:
        self._url, self._key, self._body, self._context = url, key, body, context
        self._cache = context.cache_dir / PAGES
        self._lock = FileLock(context.cache_dir / "guardian.lock")  # parallel jobs share one rate
        self._session = requests.Session()
        self._next_call = 0.0

    def __enter__(self) -> Self:
        self._lock.acquire()
        logging.getLogger("urllib3.connectionpool").addFilter(self._without_key)
        delete_expired_pages(self._context.cache_dir)
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()
        self._lock.release()
        logging.getLogger("urllib3.connectionpool").removeFilter(self._without_key)

    def articles(self, section: str, first: date, last: date) -> list[dict[str, Any]]:
        """Return a section's articles from `first` to `last`, inclusive.

        A date range with more results than the API can page through is split in two.
        """
        query = {
            "section": section,
            "from-date": str(first),
            "to-date": str(last),
            "order-by": "oldest",  # so that a new article does not shift the pages
            "page-size": str(PAGE_SIZE),
        } | ({"show-fields": "bodyText"} if self._body else {})
        reply = self._page(query, 1)
        if reply["total"] > DEEPEST_RESULT and first < last:
            middle = first + (last - first) // 2
            earlier = self.articles(section, first, middle)
            return earlier + self.articles(section, middle + timedelta(days=1), last)
        results = list(reply["results"])
        with self._context.progress(f"Fetching {section}", reply["pages"] - 1) as advance:
            for page in range(2, reply["pages"] + 1):
                results += self._page(query, page)["results"]
                advance(1)
        return results

    def _page(self, query: dict[str, str], page: int) -> Any:
        """Return one page of results, from the cache if it is there."""
        query = query | {"page": str(page)}
        name = hashlib.sha256(json.dumps([self._url, query]).encode()).hexdigest()[:32]
        cached = self._cache / f"{name}.json"
        if not cached.exists():
            reply = self._call(query)
            with atomic_path(cached) as draft:
                draft.write_text(json.dumps(reply), encoding="utf-8")
        return json.loads(cached.read_text(encoding="utf-8"))

    def _call(self, query: dict[str, str]) -> Any:
        """Send a request, retrying with backoff after a network error, a 429 or a server error."""
        # urllib3's Retry is not used: every attempt must respect the rate limit, and Retry logs the
        # API key.
        for attempt in range(ATTEMPTS):
            time.sleep(max(0, self._next_call - time.monotonic()))
            wait = SECONDS_BETWEEN_CALLS * 2**attempt
            try:
                parameters = query | {"api-key": self._key}
                reply = self._session.get(self._url, params=parameters, timeout=TIMEOUT_SECONDS)
            except requests.RequestException as error:
                problem = f"{type(error).__name__}. Check the network"
            else:
                if reply.status_code != 429 and reply.status_code < 500:
                    self._next_call = time.monotonic() + SECONDS_BETWEEN_CALLS
                    return self._content(reply)
                problem = f"status {reply.status_code}. Try again later"
                wait = max(wait, _requested_wait(reply))
            self._next_call = time.monotonic() + wait
        raise UserError(
            f"The Guardian API failed {ATTEMPTS} times, last with {problem}, "
            "or give a saved export as dataset.path."
        )

    def _content(self, reply: requests.Response) -> Any:
        if reply.status_code in (401, 403):
            raise UserError("The Guardian API refused the key. Check GUARDIAN_API_KEY.")
        try:
            content = reply.json()["response"]
            if content["status"] == "ok":
                return {key: content[key] for key in ("total", "pages", "results")}
            cause = str(content["message"]).replace(self._key, "***")
        except (ValueError, KeyError, TypeError):
            cause = "its reply is not the API's JSON"
        raise UserError(
            f"The Guardian API answered {reply.status_code}: {cause}. "
            "Check dataset.sections, the dates and dataset.url."
        )

    def _without_key(self, record: logging.LogRecord) -> bool:
        """Return whether a log record is free of the API key, and so may be logged."""
        return "api-key" not in record.getMessage()


def _requested_wait(reply: requests.Response) -> float:
    """Return the seconds that a 429 reply asks to wait. Raise if the day's quota is used up."""
    header = reply.headers.get("ratelimit-reset", "") if reply.status_code == 429 else ""
    seconds = int(header) if header.isdecimal() else 0
    if seconds > LONGEST_WAIT_SECONDS:
        raise UserError(
            f"The Guardian key's quota of calls is used up for the next {seconds / 3600:.1f} "
            "hours. "
            "Run again then: pages fetched in the last 24 hours are not fetched again."
        )
    return seconds
