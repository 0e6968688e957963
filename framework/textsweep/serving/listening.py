"""Opens the socket that a server listens on."""

import socket

from textsweep.system.errors import UserError


def listen(host: str, port: int) -> socket.socket:
    """Return a listening socket, or raise a `UserError` if the address is taken or not valid."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise UserError(
            f"Cannot listen on {host}:{port} ({error}). Choose another port with --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or an answer waits 40 ms
    return listener
