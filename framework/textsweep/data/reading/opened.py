"""An open file, with as much of its start as a format needs to recognise it."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from textsweep.data.files import decoded_lines, format_suffix
from textsweep.data.limits import MAX_CHARACTERS
from textsweep.data.reading.table import ReadOptions
from textsweep.system.errors import UserError

_HEAD_CHARACTERS = 900_000


@dataclass
class OpenedFile:
    """An open file, which formats can inspect without consuming its content.

    Attributes:
        path: The file's path, for its suffix and for messages.
        file: The binary stream.
        options: The options for reading it.
    """

    path: Path
    file: io.BufferedReader
    options: ReadOptions

    @property
    def suffix(self) -> str:
        """The suffix that indicates the file's format."""
        return format_suffix(self.path)

    def starts_with(self, *prefixes: bytes) -> bool:
        """Return whether the file begins with any of these byte strings."""
        return self.file.peek(8).startswith(prefixes)

    @cached_property
    def head(self) -> list[str]:
        """The first lines. Accessing them starts to decode the file as text."""
        head, size = [], 0
        while size < _HEAD_CHARACTERS and (line := next(self._lines, "")):
            head.append(line)
            size += len(line)
        if not any(map(str.strip, head)):
            raise UserError(f"{self.path} is empty.")
        return head

    def lines(self) -> Iterator[str]:
        """Return all lines, including the head. They can be iterated over only once."""
        return chain(self.head, self._lines)

    def whole_text(self) -> str:
        """Return the content of a file that holds a single text, which may be empty."""
        lines, size = [], 0
        for line in self._lines:
            lines.append(line)
            if (size := size + len(line)) > MAX_CHARACTERS:
                raise UserError(
                    f"{self.path} is read as one text, and is longer than the limit of "
                    f"{MAX_CHARACTERS:,} characters. Split the file."
                )
        return "".join(lines)

    @cached_property
    def _lines(self) -> Iterator[str]:
        options = self.options
        fallback_encoding = options.usual_encoding or (
            options.trained.encoding if options.trained else None
        )
        return decoded_lines(
            self.file,
            self.path,
            options.encoding,
            options.note,
            usual=fallback_encoding,
            option=options.option("encoding"),
        )
