"""Downloads, from a server on loopback."""

import hashlib

import pytest

from loopback import serving
from textsweep import UserError

FILE = bytes(range(256)) * 2_000


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("textsweep.plugin.download.WAITS", (0, 0))


def test_it_tries_again_and_goes_on_where_it_broke_off(context):
    asked = []

    def answer(path, headers):
        asked.append((headers.get("Range"), headers.get("If-Range")))
        if len(asked) == 1:
            return 503, {}, b""
        if len(asked) == 2:
            return 200, {"Content-Length": len(FILE), "ETag": '"v1"'}, FILE[: 2 << 16]
        return 206, {}, FILE[int(headers["Range"][6:-1]) :]

    with serving(answer, with_headers=True) as address:
        path = context.download(f"{address}/a.bin", sha256=hashlib.sha256(FILE).hexdigest())
    assert path.read_bytes() == FILE
    assert asked[2:] == [(f"bytes={2 << 16}-", '"v1"')]


def test_a_file_that_has_changed_is_fetched_from_its_start(context):
    replies = [(200, {"Content-Length": 10**6, "ETag": '"v1"'}, b"old" * 50_000), (200, {}, FILE)]
    with serving(lambda _: replies.pop(0)) as address:
        assert context.download(f"{address}/a.bin").read_bytes() == FILE


def test_a_web_page_is_not_taken_for_the_file_nor_kept(context):
    replies = [(200, {}, b"\n<!DOCTYPE html><title>Sign in</title>"), (200, {}, FILE)]
    with serving(lambda _: replies.pop(0)) as address:
        with pytest.raises(UserError, match="sent a web page instead of the file"):
            context.download(f"{address}/a.zip")
        assert context.download(f"{address}/a.zip").read_bytes() == FILE


def test_a_refusal_is_not_tried_again(context):
    replies = [(404, {}, b"")]
    with serving(lambda _: replies.pop(0)) as address, pytest.raises(UserError, match="404"):
        context.download(f"{address}/a.zip")
