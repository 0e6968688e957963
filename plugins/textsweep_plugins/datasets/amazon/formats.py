"""Streams the stars and text of each review from the formats that the releases come in.

Nothing else is taken from a record, so no user's id or name gets further than this file.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from textsweep import open_file, read_columns, read_lines
from textsweep_plugins.datasets.amazon.cleaning import clean

Record = tuple[int, str | None, str | None]  # its first line, its score and its text

_BLOCK_KEY = re.compile(r"\s*((?:product|review)/\w+)\s*:", re.IGNORECASE)
_SCORE_NAMES = ("Score", "overall", "rating")
_TEXT_NAMES = ("Text", "reviewText")
_STARS = re.compile(r"\s*([1-5])(?:[.,]0*)?\s*")
_TOP_LINES, _TOP_BYTES = 20, 4096  # how much of a file is searched for the block format


@dataclass
class Reviews:
    """A file of reviews: either blocks of "key: value" lines, or a table."""

    path: Path
    encoding: str | None
    _counts: Counter[str] = field(default_factory=Counter)
    _notes: list[str] = field(default_factory=list)
    _first_lines: dict[str, int] = field(default_factory=dict)

    def read(self, wanted: Collection[int]) -> Iterator[tuple[int, int, str]]:
        """Yield the line number, stars and cleaned text of each review with the wanted stars."""
        self._counts.clear()
        self._notes.clear()
        for line, score, text in self._records():
            self._counts["read"] += 1
            stars = _STARS.fullmatch(score or "")
            if not stars:
                self._skip("without a score from 1 to 5", line)
            elif int(stars[1]) not in wanted:
                self._counts["other stars"] += 1
            elif cleaned := clean(text or ""):
                yield line, int(stars[1]), cleaned
            else:
                self._skip("without a text", line)

    def summary(self) -> str:
        """Describe how many reviews the last `read` found, and which it left out."""
        counts = self._counts
        skipped = [f"{counts['other stars']:,} with other stars"] if counts["other stars"] else []
        skipped += [
            f"{counts[reason]:,} {reason} (from line {line})"
            for reason, line in self._first_lines.items()
        ]
        total = " ".join([*self._notes, f"{self.path} has {counts['read']:,} reviews."])
        return f"{total} Left out: {'; '.join(skipped)}." if skipped else total

    def _skip(self, reason: str, line: int) -> None:
        self._counts[reason] += 1
        self._first_lines.setdefault(reason, line)

    def _records(self) -> Iterator[Record]:
        with open_file(self.path) as file:
            # The keys are ASCII, in any encoding.
            head = file.read(_TOP_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
        if any(map(_BLOCK_KEY.match, head.splitlines()[:_TOP_LINES])):
            return self._blocks(read_lines(self.path, self.encoding))
        wanted = (_SCORE_NAMES, _TEXT_NAMES)
        rows = read_columns(self.path, wanted, self._notes.append, encoding=self.encoding)
        return ((line, score, text) for line, (score, text) in rows)

    def _blocks(self, lines: Iterable[str]) -> Iterator[Record]:
        """Parse blocks by key, not position: releases differ in their keys and have stray lines."""
        record: dict[str, str] = {}
        start, key = 0, ""
        for number, line in enumerate(lines, 1):
            if match := _BLOCK_KEY.match(line):
                key = match[1].lower()
                if key in record or (record and key == "product/productid"):
                    yield start, record.get("review/score"), record.get("review/text")
                    record = {}
                start = start if record else number
                record[key] = line[match.end() :]
            elif not line.strip():
                key = ""
            elif key == "review/text":
                record[key] += line
            else:  # in the releases, these are the second halves of users' names
                self._skip("stray lines", number)
        yield start, record.get("review/score"), record.get("review/text")
