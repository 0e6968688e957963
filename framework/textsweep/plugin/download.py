"""Cached downloads that show progress, resume when interrupted, and appear only when complete."""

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
WAITS = (1, 3, 9)  # seconds to wait before each retry
_RETRYABLE_STATUSES = (408, 416, 429, 500, 502, 503, 504)
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head)\b", re.IGNORECASE)


class _WebPageError(Exception):
    """The server sent an HTML page instead of the file."""

    pass


def download(url: str, folder: Path, sha256: str | None, otherwise: str) -> Path:
    """Download a file into a folder, unless it is there already, and return its path.

    Args:
        url: The file's address.
        folder: The cache folder for downloads.
        sha256: The file's expected checksum, or None to skip that check.
        otherwise: Advice for the user, added to the error message if the download fails.

    Raises:
        UserError: If the download fails, is a web page instead, or has another checksum.
    """
    name = f"{hashlib.sha256(url.encode()).hexdigest()[:8]}-{Path(urlsplit(url).path).name}"
    folder.mkdir(parents=True, exist_ok=True)

    def fetch(url: str, output: str, _pooch: Any) -> None:
        _fetch_with_retries(url, folder / f".{name}.part").replace(output)

    try:
        with FileLock(folder / f".{name}.lock"), log_level(pooch.get_logger(), logging.WARNING):
            return Path(pooch.retrieve(url, sha256, fname=name, path=folder, downloader=fetch))
    except requests.HTTPError as error:
        cause = f"the server answered {error.response.status_code}"
    except requests.RequestException as error:
        cause = f"the connection failed or was cut ({type(error).__name__}). Check the network"
    except _WebPageError:
        cause = (
            "the server sent a web page instead of the file, such as a proxy's login page or an "
            "error page"
        )
    except ValueError:
        cause = "it is not the expected file (its checksum differs)"
    raise UserError(f"Cannot download {redact(url)}: {cause}. {otherwise}".strip())


def _fetch_with_retries(url: str, partial_file: Path) -> Path:
    """Download into `partial_file`, retrying after temporary failures, and return that path.

    After a failure, the bytes received so far are kept for the next attempt or the next command.
    """
    say(f"Downloading {redact(url)}")
    for wait in (*WAITS, None):
        try:
            _fetch_remaining_bytes(url, partial_file)
            break
        except requests.RequestException as error:
            is_permanent = (
                error.response is not None and error.response.status_code not in _RETRYABLE_STATUSES
            )
            if wait is None or is_permanent:
                raise
            say(f"The download was interrupted ({type(error).__name__}). Trying again in {wait} s.")
            time.sleep(wait)
    with partial_file.open("rb") as file:
        first_bytes = file.read(1_000)
    if _WEB_PAGE.match(first_bytes) and not urlsplit(url).path.endswith((".html", ".htm")):
        partial_file.unlink()
        raise _WebPageError
    return partial_file


def _fetch_remaining_bytes(url: str, partial_file: Path) -> None:
    """Make one request, which resumes from the end of `partial_file` if the server allows."""
    # With If-Range, the server sends the whole file if it has changed since the last attempt.
    version_file, headers = partial_file.with_suffix(".version"), {"Accept-Encoding": "identity"}
    if partial_file.exists() and version_file.exists() and version_file.read_text():
        headers |= {
            "Range": f"bytes={partial_file.stat().st_size}-",
            "If-Range": version_file.read_text(),
        }
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code == 416:  # Range Not Satisfiable: the partial file is unusable
            partial_file.unlink(missing_ok=True)
        response.raise_for_status()
        size = int(response.headers.get("content-length", 0)) or None
        with reporting_full_disk(partial_file.parent), progress("Downloading", size) as advance:
            if response.status_code != 206:  # not Partial Content, so start from the first byte
                partial_file.write_bytes(b"")
                version_file.write_text(
                    response.headers.get("etag", response.headers.get("last-modified", ""))
                )
            with partial_file.open("ab") as file:
                for chunk in response.iter_content(1 << 16):
                    advance(file.write(chunk))
    version_file.unlink(missing_ok=True)
