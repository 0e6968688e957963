"""A Chromium tab for the tests of pages."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def chromium():
    """Start a browser that can reach loopback and files, and nothing else."""
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    closed = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_api.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=[closed])


@contextmanager
def browser_tab(browser):
    """Open a tab that shares no cookies or storage with any other."""
    with browser.new_page() as tab:
        tab.set_default_timeout(120_000)
        tab.route("**/assistant/**", lambda route: route.abort())
        yield tab
