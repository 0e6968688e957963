"""A server on loopback with OpenAI's chat interface, whose replies a test or benchmark writes."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Response(NamedTuple):
    """A whole HTTP response, for when a plain reply will not do."""

    status: int
    body: object
    headers: tuple = ()


def completion(content, finish_reason="stop", **message):
    choice = {"finish_reason": finish_reason, "message": {"content": content, **message}}
    usage = {"prompt_tokens": 50, "completion_tokens": 5}
    return Response(200, {"choices": [choice], "usage": usage})


def error(status, message, code=None, **headers):
    headers = tuple((name.replace("_", "-"), value) for name, value in headers.items())
    return Response(status, {"error": {"message": message, "code": code}}, headers)


class ChatServer:
    """Answers each request with `reply(text)`, which gives a message's content or a `Response`.

    Attributes:
        requests: The body of every request so far.
        most_at_once: The largest number of requests that were under way at the same time.
    """

    key = "sk-test-0123456789abcdef"

    def __init__(self, reply=lambda text: ""):
        self.reply, self.requests, self.most_at_once = reply, [], 0
        self.current = threading.local()  # its `request` is the one that `reply` is answering
        self._under_way, self._lock = 0, threading.Lock()

    @property
    def texts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def __enter__(self):
        chat = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, body, headers = chat._respond(request, self.headers["Authorization"])
                content = body if isinstance(body, bytes) else json.dumps(body).encode()
                with suppress(OSError):  # the client may have timed out, or been killed
                    self.send_response(status)
                    self.send_header("Content-Type", "application/json")
                    for name, value in (("Content-Length", len(content)), *headers):
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(content)

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

            def handle_error(self, *_):
                pass

        self._server = Server(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.host}/v1"
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _respond(self, request, authorization):
        with self._lock:
            self.requests.append(request)
            self._under_way += 1
            self.most_at_once = max(self.most_at_once, self._under_way)
        try:
            if authorization != f"Bearer {self.key}":
                return error(401, f"Incorrect API key provided: {authorization}", "invalid_api_key")
            self.current.request = request
            reply = self.reply(request["messages"][-1]["content"])
            return reply if isinstance(reply, Response) else completion(reply)
        finally:
            with self._lock:
                self._under_way -= 1
