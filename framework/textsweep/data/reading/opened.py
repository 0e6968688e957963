"""An open file, with as much of its start as a format needs to recognise it."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from textsweep.data.files import decoded_lines, format_suffix
from textsweep.data.limits import MAX_CHARACTERS
from textsweep.data.reading.table import Reading
from textsweep.system.errors import UserError

_HEAD_CHARACTERS = 900_000


@dataclass
class Opened:
    path: Path
    file: io.BufferedReader
    how: Reading

    @property
    def suffix(self) -> str:
        return format_suffix(self.path)

    def starts_with(self, *marks: bytes) -> bool:
        return self.file.peek(8).startswith(marks)

    @cached_property
    def head(self) -> list[str]:
        """The first lines. Asking for them takes the file for text."""
        head, size = [], 0
        while size < _HEAD_CHARACTERS and (line := next(self._lines, "")):
            head.append(line)
            size += len(line)
        if not any(map(str.strip, head)):
            raise UserError(f"{self.path} is empty.")
        return head

    def lines(self) -> Iterator[str]:
        """All of them, once."""
        return chain(self.head, self._lines)

    def whole_text(self) -> str:
        """For a file that is one text, and may be empty."""
        lines, size = [], 0
        for line in self._lines:
            lines.append(line)
            if (size := size + len(line)) > MAX_CHARACTERS:
                raise UserError(f"{self.path} is past the limit of {MAX_CHARACTERS:,} characters.")
        return "".join(lines)

    @cached_property
    def _lines(self) -> Iterator[str]:
        how = self.how
        usual = how.usual_encoding or (how.trained.encoding if how.trained else None)
        return decoded_lines(
            self.file, self.path, how.encoding, how.note, usual=usual, option=how.option("encoding")
        )
