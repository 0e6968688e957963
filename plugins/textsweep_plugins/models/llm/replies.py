"""A chat model's replies, and the cache that keeps them so that none is paid for twice."""

import hashlib
import json
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from textsweep import NoAnswer, atomic_path
from textsweep_plugins.models.llm.prompts import Prompt


class Reply(NamedTuple):
    """What a call returned. The cache stores these fields by name, so they must not be renamed.

    Attributes:
        text: The message, which may be empty.
        ending: "complete", "refused", or "cut off" if the reply reached `max_tokens`.
        max_tokens: The limit on the reply's length that the call had.
        input_tokens: As the server counted them, or else an estimate.
        output_tokens: As the server counted them, or else an estimate.
        seconds: How long the call took.
    """

    text: str
    ending: str
    max_tokens: int
    input_tokens: int
    output_tokens: int
    seconds: float

    @property
    def answer(self) -> str | NoAnswer:
        """The text, if it is whole. The start of one class's name may be another class's name."""
        if self.ending == "cut off":
            return NoAnswer("cut off; raise model.max_tokens")
        if self.ending == "refused":
            return NoAnswer("refused")
        return self.text if self.text.strip() else NoAnswer("empty reply")


def cache_key(server: str, model: str, prompt: Prompt) -> str:
    """Return the key of a reply. It must stay the same in every version of textsweep."""
    messages = [[message["role"], message["content"]] for message in prompt.messages]
    return hashlib.sha256(json.dumps([server, model, messages]).encode()).hexdigest()


class ReplyCache:
    """Replies, each in a file of its own. They are never deleted to make room.

    Args:
        cache_dir: textsweep's cache folder.
        note: Is told if replies cannot be stored, as on a read-only disk.
    """

    def __init__(self, cache_dir: Path, note: Callable[[str], None]) -> None:
        self._folder, self._note = cache_dir / "llm", note
        self._is_writable = True

    def get(self, key: str, max_tokens: int) -> Reply | None:
        """Return a stored reply, unless it was cut off at fewer tokens than are now allowed."""
        try:
            reply = Reply(**json.loads(self._path(key).read_bytes()))
        except (OSError, ValueError, TypeError):  # absent, or damaged by a power cut
            return None
        return None if reply.ending == "cut off" and reply.max_tokens < max_tokens else reply

    def locked(self, key: str) -> AbstractContextManager[object]:
        """Take the lock that stops two jobs from paying for the same reply at the same time."""
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            self._path(key).parent.mkdir(exist_ok=True)
            return FileLock(self._path(key).with_name(f"{key[2:3]}.lock")).acquire()
        except OSError as error:
            self._note_failure(error)
            return nullcontext()

    def put(self, key: str, reply: Reply) -> None:
        """Store a reply. Call this while holding its lock."""
        try:
            with atomic_path(self._path(key)) as draft:
                draft.write_text(json.dumps(reply._asdict()), encoding="utf-8")
        except OSError as error:
            self._note_failure(error)

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.json"

    def _note_failure(self, error: OSError) -> None:
        if self._is_writable:
            self._is_writable = False
            self._note(
                f"Replies cannot be cached in {self._folder} ({error.strerror}), so repeating this "
                "command will pay for them again."
            )
