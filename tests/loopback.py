"""A web server on loopback whose answers a test writes."""

import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import uvicorn

from textsweep.serving.app import make_app


@contextmanager
def serving(answer, with_headers=False):
    """`answer(path)` gives status, headers and body. Yields the server's address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = (
                answer(self.path, self.headers) if with_headers else answer(self.path)
            )
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def closed_address():
    """The address of a server of ours that has stopped."""
    with serving(None) as address:
        return address


class Relay:
    """Passes connections on to a server of ours. While it is cut, that seems to have gone."""

    def __init__(self, address):
        self.is_cut, self._port = False, int(address.rpartition(":")[2])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", self._port))
                for ends in ((client, server), (server, client)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, sink):
        with source, suppress(OSError):
            while (data := source.recv(65_536)) and not self.is_cut:
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


@contextmanager
def served(predictor, token=None):
    server = uvicorn.Server(uvicorn.Config(make_app(predictor, token), log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
