"""Expires cached Guardian pages, since its terms allow content to be kept for only a day."""

import time
from contextlib import suppress
from pathlib import Path

PAGES = "guardian"  # the subfolder of the cache
SECONDS_KEPT = 24 * 3600


def delete_expired_pages(cache_dir: Path) -> None:
    """Delete the cached API pages that are at least 24 hours old."""
    for page in (cache_dir / PAGES).glob("*.json"):
        with suppress(OSError):  # another job may have deleted the page first
            if time.time() - page.stat().st_mtime >= SECONDS_KEPT:
                page.unlink()
