"""Downloads that happen once, show progress, go on after a break, and are whole or absent."""

import hashlib
import logging
import re
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pooch
import requests
from filelock import FileLock

from textsweep.system.errors import UserError
from textsweep.system.full_disk import reporting_full_disk
from textsweep.system.redaction import redact
from textsweep.system.terminal import log_level, progress, say

TIMEOUT_SECONDS = 30
WAITS = (1, 3, 9)  # seconds before each further attempt
_PASSING = (408, 416, 429, 500, 502, 503, 504)  # statuses after which it is worth trying again
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head)\b", re.IGNORECASE)


class _WebPageError(Exception):
    pass


def download(url: str, folder: Path, sha256: str | None, otherwise: str) -> Path:
    name = f"{hashlib.sha256(url.encode()).hexdigest()[:8]}-{Path(urlsplit(url).path).name}"
    folder.mkdir(parents=True, exist_ok=True)

    def fetch(url: str, output: str, _pooch: Any) -> None:
        _fetch(url, folder / f".{name}.part").replace(output)

    try:
        with FileLock(folder / f".{name}.lock"), log_level(pooch.get_logger(), logging.WARNING):
            return Path(pooch.retrieve(url, sha256, fname=name, path=folder, downloader=fetch))
    except requests.HTTPError as error:
        cause = f"the server answered {error.response.status_code}"
    except requests.RequestException as error:
        cause = f"the connection failed or was cut ({type(error).__name__}). Check the network"
    except _WebPageError:
        cause = "a web page came in its place, such as a proxy's login page or an error page"
    except ValueError:
        cause = "it is not the expected file (its checksum differs)"
    raise UserError(f"Cannot download {redact(url)}: {cause}. {otherwise}".strip())


def _fetch(url: str, part: Path) -> Path:
    """What has come stays in `part`, for the next attempt or the next command."""
    say(f"Downloading {redact(url)}")
    for wait in (*WAITS, None):
        try:
            _fetch_the_rest(url, part)
            break
        except requests.RequestException as error:
            is_refusal = error.response is not None and error.response.status_code not in _PASSING
            if wait is None or is_refusal:
                raise
            say(f"The download broke off ({type(error).__name__}). Trying again in {wait} s.")
            time.sleep(wait)
    with part.open("rb") as file:
        start = file.read(1_000)
    if _WEB_PAGE.match(start) and not urlsplit(url).path.endswith((".html", ".htm")):
        part.unlink()
        raise _WebPageError
    return part


def _fetch_the_rest(url: str, part: Path) -> None:
    # With If-Range, a server whose file has changed meanwhile sends all of it.
    version, headers = part.with_suffix(".version"), {"Accept-Encoding": "identity"}
    if part.exists() and version.exists() and version.read_text():
        headers |= {"Range": f"bytes={part.stat().st_size}-", "If-Range": version.read_text()}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as reply:
        if reply.status_code == 416:  # the part is no beginning of this file
            part.unlink(missing_ok=True)
        reply.raise_for_status()
        size = int(reply.headers.get("content-length", 0)) or None
        with reporting_full_disk(part.parent), progress("Downloading", size) as advance:
            if reply.status_code != 206:
                part.write_bytes(b"")
                version.write_text(
                    reply.headers.get("etag", reply.headers.get("last-modified", ""))
                )
            with part.open("ab") as file:
                for chunk in reply.iter_content(1 << 16):
                    advance(file.write(chunk))
    version.unlink(missing_ok=True)
