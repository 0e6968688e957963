"""The `serve` command with idle and slow clients, few open files, and a killed parent."""

import json
import signal
import socket
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
import requests

from loopback import closed_address
from processes import started, wait_for

MODEL = Path(__file__).parent / "saved_models/format2/tfidf_svm"
TIMEOUT = 20  # seconds; far above the limits that the tests set, and below the server's own 30
HALF_A_BODY = b'POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: 50\r\n\r\n{"texts": '
# The command, after setting the limit on open files and any of the server's time limits.
COMMAND = """
import contextlib, json, resource, sys
from textsweep.cli import command
resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
limits = json.loads(sys.argv.pop(1))
with contextlib.suppress(ImportError):
    from textsweep.serving import connections
    vars(connections).update(limits)
sys.exit(command())
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@contextmanager
def server(*options, **limits):
    """Yields the process, and a function that opens a connection and sends some bytes."""
    url = closed_address()
    port = int(url.rpartition(":")[2])

    def is_up():
        with suppress(requests.ConnectionError):
            return requests.get(f"{url}/health").ok

    def connect(data=b""):
        client = stack.enter_context(socket.socket())
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.settimeout(TIMEOUT)
        client.connect(("127.0.0.1", port))
        client.sendall(data)
        return client

    arguments = json.dumps(limits), "serve", MODEL, "--port", port, *options
    with started(sys.executable, "-c", COMMAND, *arguments) as process, ExitStack() as stack:
        wait_for(is_up, process)
        yield process, connect


def request_for(texts):
    body = json.dumps({"texts": texts}).encode()
    head = f"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def unread_answers(connect):
    """Opens a connection that asks for more than the system's buffers hold, and reads nothing."""
    client = connect(b"GET /docs HTTP/1.1\r\nHost: a\r\n\r\n" * 5_000)
    client.recv(1)
    return client


def read_until_closed(client):
    received = b""
    with suppress(ConnectionResetError):
        while chunk := client.recv(65536):
            received += chunk
    return received


def test_a_client_that_stalls_at_any_point_is_disconnected():
    with server(SECONDS_FOR_HEADERS=0.5, SECONDS_FOR_A_BODY=0.5) as (_, connect):
        silent = connect()
        half_the_headers = connect(b"POST /predict HTTP/1.1\r\nHo")
        half_a_body = connect(HALF_A_BODY)
        refused = connect(b"POST /nowhere HTTP/1.1\r\nHost: a\r\nContent-Length: 50\r\n\r\n")
        refused.recv(1)
        with suppress(ConnectionError):
            refused.sendall(b"more")  # which stops uvicorn's timer for an idle connection

        assert read_until_closed(silent) == read_until_closed(half_the_headers) == b""
        assert b" 408 " in read_until_closed(half_a_body)
        read_until_closed(refused)


def test_stalled_clients_neither_stop_the_answers_nor_delay_shutdown(capfd):
    limits = {"SECONDS_FOR_HEADERS": 600, "SECONDS_WHEN_FULL": 0.5, "SECONDS_AT_SHUTDOWN": 0.2}
    with server(**limits) as (process, connect):
        for data in (b"", HALF_A_BODY) * 75:  # more than it may open files
            connect(data)
        assert b" 200 " in connect(request_for(["soup"])).recv(100)

        unread_answers(connect)
        process.send_signal(signal.SIGTERM)
        assert process.wait(TIMEOUT) == 0
    assert "Traceback" not in capfd.readouterr().err


def test_workers_end_and_free_the_port_when_their_parent_is_killed():
    with server("--workers", 2) as (process, connect):
        address = connect().getpeername()
        process.kill()
        process.wait()
        for _ in range(20 * TIMEOUT):
            with suppress(OSError), socket.create_server(address):
                return
            time.sleep(0.05)
        pytest.fail("The port is still taken")


@pytest.mark.slow
def test_the_page_replaces_its_last_answer_when_a_request_fails(page):
    with server() as (process, connect):
        host, port = connect().getpeername()
        page.goto(f"http://{host}:{port}/docs")
        page.fill("#request", json.dumps({"texts": ["soup"]}))
        page.click("#send")
        page.locator("#answer", has_text="predicted").wait_for()
        process.kill()
        process.wait()
        page.click("#send")
        page.locator("#answer", has_text="The request failed").wait_for()
        assert "predicted" not in page.inner_text("#answer")
