"""Streams the stars and text of each review from the formats that the releases come in.

Nothing else is taken from a record, so no user's id or name gets further than this file.
"""

import csv
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from textsweep import UserError, read_lines
from textsweep_plugins.datasets.amazon.cleaning import clean

Record = tuple[int, object, object]  # its first line, its score and its text

_BLOCK_KEY = re.compile(r"\s*((?:product|review)/\w+)\s*:", re.IGNORECASE)
_SCORE_NAMES = ("score", "overall", "rating")
_TEXT_NAMES = ("text", "reviewtext")
_STARS = re.compile(r"\s*([1-5])(?:[.,]0*)?\s*")
_TOP_LINES = 20  # in which the format must show


@dataclass
class Reviews:
    path: Path
    encoding: str | None
    _counts: Counter[str] = field(default_factory=Counter)
    _first_lines: dict[str, int] = field(default_factory=dict)

    def read(self, wanted: Collection[int]) -> Iterator[tuple[int, str]]:
        """The stars and cleaned text of the reviews with the wanted stars."""
        self._counts.clear()
        for line, score, text in self._records():
            self._counts["read"] += 1
            stars = _STARS.fullmatch(str(score))
            if not stars:
                self._skip("without a score from 1 to 5", line)
            elif int(stars[1]) not in wanted:
                self._counts["other stars"] += 1
            elif cleaned := clean("" if text is None else str(text)):
                # JSON can hold half of an emoji, which no file that we write could.
                yield int(stars[1]), cleaned.encode(errors="replace").decode()
            else:
                self._skip("without a text", line)

    def summary(self) -> str:
        """What the last reading found and left out."""
        counts = self._counts
        left = [f"{counts['other stars']:,} with other stars"] * bool(counts["other stars"])
        left += [f"{counts[why]:,} {why} (from line {at})" for why, at in self._first_lines.items()]
        found = f"{self.path} has {counts['read']:,} reviews."
        return f"{found} Left out: {'; '.join(left)}." if left else found

    def _skip(self, why: str, line: int) -> None:
        self._counts[why] += 1
        self._first_lines.setdefault(why, line)

    def _records(self) -> Iterator[Record]:
        rest = read_lines(self.path, self.encoding)
        top = list(islice(rest, _TOP_LINES))
        lines = chain(top, rest)
        for at, line in enumerate(top):
            if _BLOCK_KEY.match(line):
                return self._blocks(lines)
            if line.lstrip().startswith("{"):
                return self._json_lines(lines)
            for delimiter in ",;\t|":
                header = [_plain(name) for name in line.split(delimiter)]
                if set(header) & set(_SCORE_NAMES) and set(header) & set(_TEXT_NAMES):
                    return self._rows(islice(lines, at + 1, None), header, delimiter, at + 1)
        raise UserError(
            f"{self.path} is in no format of Amazon reviews: 'review/score: 5.0' lines, CSV with "
            "Score and Text, or JSON Lines with overall and reviewText or rating and text. "
            "For a file of texts and labels, use dataset=table"
        )

    def _blocks(self, lines: Iterable[str]) -> Iterator[Record]:
        """By key and not by position: releases differ in their keys, and have stray lines."""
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

    def _json_lines(self, lines: Iterable[str]) -> Iterator[Record]:
        for number, line in enumerate(lines, 1):
            if line.strip():
                try:
                    values = {_plain(name): value for name, value in json.loads(line).items()}
                except (ValueError, AttributeError):
                    raise UserError(
                        f"{self.path}, line {number} is not one JSON object. Mend or remove it."
                    ) from None
                yield _record(number, values)

    def _rows(
        self, lines: Iterable[str], header: list[str], delimiter: str, skipped: int
    ) -> Iterator[Record]:
        csv.field_size_limit(2**31 - 1)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        number = skipped + 1
        try:
            for cells in reader:
                if any(map(str.strip, cells[len(header) :])):
                    raise csv.Error(f"{len(cells)} values in a table of {len(header)} columns")
                if any(map(str.strip, cells)):
                    yield _record(number, dict(zip(header, cells, strict=False)))
                number = skipped + reader.line_num + 1
        except csv.Error as error:
            raise UserError(
                f"{self.path}, line {number}: {error}. Put the whole text in quotes, and write a "
                'quote inside it as "".'
            ) from error


def _record(line: int, values: dict[str, object]) -> Record:
    score, text = (
        next((values[name] for name in names if name in values), None)
        for names in (_SCORE_NAMES, _TEXT_NAMES)
    )
    return line, score, text


def _plain(name: str) -> str:
    return re.sub(r'[\s"_-]', "", name.lower())
