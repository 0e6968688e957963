"""Downloads that happen once, show progress, and are whole or absent."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pooch
import requests
from filelock import FileLock

from textsweep.errors import UserError
from textsweep.full_disk import writing_in
from textsweep.redaction import redact
from textsweep.terminal import progress, say

TIMEOUT_SECONDS = 30


def download(url: str, folder: Path, sha256: str | None, otherwise: str) -> Path:
    name = f"{hashlib.sha256(url.encode()).hexdigest()[:8]}-{Path(urlsplit(url).path).name}"
    folder.mkdir(parents=True, exist_ok=True)
    pooch.get_logger().setLevel("WARNING")
    try:
        with FileLock(folder / f".{name}.lock"):
            return Path(pooch.retrieve(url, sha256, fname=name, path=folder, downloader=_fetch))
    except requests.HTTPError as error:
        cause = f"the server answered {error.response.status_code}"
    except requests.RequestException as error:
        cause = f"the connection failed or was cut ({type(error).__name__}). Check the network"
    except ValueError:
        cause = "it is not the expected file (its checksum differs)"
    raise UserError(f"Cannot download {redact(url)}: {cause}. {otherwise}".strip())


def _fetch(url: str, output: str, _pooch: Any) -> None:
    say(f"Downloading {redact(url)}")
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as reply:
        reply.raise_for_status()
        size = int(reply.headers.get("content-length", 0)) or None
        with progress("Downloading", size) as advance:
            _save(reply, Path(output), advance)


def _save(reply: requests.Response, path: Path, advance: Callable[[float], None]) -> None:
    with writing_in(path.parent), path.open("wb") as file:
        for chunk in reply.iter_content(1 << 18):
            advance(file.write(chunk))
