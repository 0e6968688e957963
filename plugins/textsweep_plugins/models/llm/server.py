"""The address and the key of the chat server. They come only from the environment."""

import os
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from textsweep import UserError

_DEFAULT_URL = "https://api.openai.com/v1"
_MIN_SECRET_LENGTH = 6  # a shorter key is a placeholder, and may also be an ordinary word


@dataclass(frozen=True)
class Server:
    """A server with OpenAI's chat interface."""

    url: str = field(repr=False)  # it may hold a password
    key: str = field(repr=False)

    @classmethod
    def from_environment(cls) -> Self:
        """Read OPENAI_BASE_URL and OPENAI_API_KEY.

        Raises:
            UserError: If the address is not valid. An empty address is probably a script's mistake,
                so it does not stand for OpenAI's service.
        """
        server = cls(
            os.environ.get("OPENAI_BASE_URL", _DEFAULT_URL).strip(),
            os.environ.get("OPENAI_API_KEY", "").strip(),
        )
        try:
            parts = urlsplit(server.url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise UserError(
                "OPENAI_BASE_URL is not a valid address. Set it to your server's, such as "
                "http://127.0.0.1:8000/v1, or unset it to use OpenAI's service."
            )
        return server

    @property
    def host(self) -> str:
        """The host and any port, without credentials."""
        return urlsplit(self.url).netloc.rpartition("@")[2].lower()

    @property
    def identity(self) -> str:
        """What tells this server's cached replies from another's."""
        return self.host + urlsplit(self.url).path.rstrip("/")

    def key_problem(self) -> str | None:
        """Return why the key cannot be used, or None. A server of the user's own may need none."""
        if not self.key and self.url == _DEFAULT_URL:
            return (
                "OPENAI_API_KEY is not set. Set it to use OpenAI's service, or set OPENAI_BASE_URL "
                "to the address of another server."
            )
        if not (self.key.isascii() and self.key.isprintable()):
            return "OPENAI_API_KEY holds a character that no key has. Copy the key again."
        return None

    def without_secrets(self, text: str) -> str:
        """Return what the server said, without the key or the password if it repeated them."""
        for secret in (self.key, urlsplit(self.url).password or ""):
            if len(secret) >= _MIN_SECRET_LENGTH:
                text = text.replace(secret, "***")
        return text
