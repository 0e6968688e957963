"""Keeps idle and slow clients from using up the server's connections or delaying its shutdown.

uvicorn limits only the idle time between two requests, and asyncio accepts connections until the
process has no file descriptor left. `Connection` measures how long a client has kept the server
waiting, and `Acceptor` closes the connections that have done so for too long.
"""

import asyncio
import json
import socket
import sys
import time
from collections.abc import Callable
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# How long a client may keep the server waiting, in seconds:
SECONDS_FOR_HEADERS = 10
SECONDS_FOR_A_BODY = 30  # of a request or of a response
SECONDS_AT_SHUTDOWN = 3
SECONDS_WHEN_FULL = 1  # while there is no room for another connection

_SLOWEST_TRANSFER = 1_000  # bytes a second; a body that moves this fast is not counted as waiting
_SECONDS_BETWEEN_CHECKS = 0.2
_MAX_CONNECTIONS = 10_000
_RESERVED_FILES = 64  # for the model, lazy imports and the event loop

_TIMEOUT_BODY = json.dumps({"error": "The request's body did not arrive in time."}).encode()
_TIMEOUT_RESPONSE = (
    b"HTTP/1.1 408 Request Timeout\r\ncontent-type: application/json\r\nconnection: close\r\n"
    b"content-length: %d\r\n\r\n%b" % (len(_TIMEOUT_BODY), _TIMEOUT_BODY)
)


class Connection(HttpToolsProtocol):
    """uvicorn's HTTP protocol, with a clock that runs while the server waits for the client."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.last_response_time = 0.0
        self._waiting_since = time.monotonic()
        self._unsent_bytes = 0

    def on_headers_complete(self) -> None:
        """Restart the clock for the request's body."""
        self._waiting_since = time.monotonic()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        """Count the bytes as progress, unless the request has been refused already."""
        if self._is_receiving_body():
            self._add_progress(len(body))
        super().on_body(body)

    def on_response_complete(self) -> None:
        """Restart the clock for the client to read the response and send another request."""
        self._waiting_since = self.last_response_time = time.monotonic()
        self._unsent_bytes = self.transport.get_write_buffer_size()
        super().on_response_complete()

    def is_waiting(self) -> bool:
        """Return whether the server is waiting for the client, and not for the model."""
        if self.cycle is None or self.cycle.response_complete:
            return True
        return self._is_receiving_body() or self.transport.get_write_buffer_size() > 0

    def seconds_waited(self) -> float:
        """Return how long the client has kept the server waiting; 0 while the model is at work."""
        unsent_bytes = self.transport.get_write_buffer_size()
        if unsent_bytes < self._unsent_bytes:
            self._add_progress(self._unsent_bytes - unsent_bytes)
        self._unsent_bytes = unsent_bytes
        return time.monotonic() - self._waiting_since if self.is_waiting() else 0

    def seconds_allowed(self) -> float:
        """Return how long the server waits for what the client has to do next."""
        if self._is_receiving_body() or self.transport.get_write_buffer_size():
            return SECONDS_FOR_A_BODY
        return SECONDS_FOR_HEADERS

    def drop(self) -> None:
        """Close the connection now, with status 408 if a request's body is incomplete."""
        if self._is_receiving_body() and not self.transport.is_closing():
            self.transport.write(_TIMEOUT_RESPONSE)
        self.transport.abort()  # `close` would wait for the client to read what is unsent

    def _is_receiving_body(self) -> bool:
        # With pipelining, `cycle` is the newest request, which is not read until its turn comes.
        if self.cycle is None or self.pipeline:
            return False
        return self.cycle.more_body and not self.cycle.response_started

    def _add_progress(self, byte_count: int) -> None:
        earned = byte_count / _SLOWEST_TRANSFER
        self._waiting_since = min(time.monotonic(), self._waiting_since + earned)


class Acceptor:
    """Accepts as many connections as the limit on open files allows, and drops stalled ones.

    It takes the place of `asyncio.Server`, whose `close` and `wait_closed` uvicorn calls.
    """

    def __init__(self, listener: socket.socket, make_connection: Callable[[], Connection]) -> None:
        self._listener = listener
        self._make_connection = make_connection
        self._connections: set[Any] = make_connection().connections  # uvicorn keeps it up to date
        self._capacity = connection_capacity()
        self._closed_since: float | None = None
        self._loop = asyncio.get_running_loop()
        self._accepting = self._loop.create_task(self._accept())
        self._checking = self._loop.create_task(self._drop_stalled())

    def close(self) -> None:
        """Stop accepting, and give the clients that are connected a few more seconds."""
        self._closed_since = time.monotonic()
        self._loop.remove_reader(self._listener)
        self._accepting.cancel()
        self._listener.close()

    async def wait_closed(self) -> None:
        """Stop checking the connections. uvicorn calls this once they have all ended."""
        self._checking.cancel()

    async def _accept(self) -> None:
        while True:
            while len(self._connections) >= self._capacity:
                await self._make_room()
            try:
                client, _ = await self._loop.sock_accept(self._listener)
                await self._loop.connect_accepted_socket(self._make_connection, client)
            except ConnectionError:  # the client has gone already
                continue
            except OSError:  # something else has used up the file descriptors or the memory
                await self._make_room()

    async def _make_room(self) -> None:
        """Drop the connection that has stalled longest. If none has, new clients must queue."""
        slowest = max(self._connections, key=Connection.seconds_waited, default=None)
        if slowest is not None and slowest.seconds_waited() > SECONDS_WHEN_FULL:
            slowest.drop()
            await asyncio.sleep(0)  # its socket is closed in the loop's next iteration
        else:
            await asyncio.sleep(0.01)

    async def _drop_stalled(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_CHECKS)
            for connection in list(self._connections):
                if self._is_overdue(connection):
                    connection.drop()

    def _is_overdue(self, connection: Connection) -> bool:
        if connection.seconds_waited() > connection.seconds_allowed():
            return True
        if self._closed_since is None or not connection.is_waiting():
            return False
        # Progress no longer counts, or a slow and steady client could delay shutdown for hours.
        stopping_since = max(self._closed_since, connection.last_response_time)
        return time.monotonic() - stopping_since > SECONDS_AT_SHUTDOWN


class ServerLoop(asyncio.SelectorEventLoop):
    """The event loop for uvicorn, which has no other way to change how each worker accepts."""

    async def create_server(  # type: ignore[override]
        self,
        protocol_factory: Callable[[], Connection],
        *,
        sock: socket.socket,
        backlog: int,
        ssl: None = None,
    ) -> Acceptor:
        """Start accepting connections on a bound socket."""
        sock.setblocking(False)
        sock.listen(backlog)
        return Acceptor(sock, protocol_factory)


def connection_capacity() -> int:
    """Return how many connections this process can hold and still open other files."""
    if sys.platform == "win32":
        return 512 - _RESERVED_FILES  # `select` takes no more sockets there
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY:
        return _MAX_CONNECTIONS
    return min(_MAX_CONNECTIONS, max(limit // 2, limit - _RESERVED_FILES))
