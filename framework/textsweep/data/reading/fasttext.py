"""Reads fastText's format, which Flair and doccano also use: `__label__billing Charged twice`."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from textsweep.data.reading.opened import OpenedFile
from textsweep.data.reading.table import Row, Table, with_positions

# Hand-written files may have commas between the labels, and after the last label.
_LABEL = re.compile(r"(?<![^\s,;])__label__([^\s,;]+)(?:[,;]\s*(?=__label__)|[,;]?\s|$)")
_OPENS_QUOTE, _QUOTED = re.compile(r'(__label__\S+\s+)+"'), re.compile(r'"([^"]|"")*"')


def recognises(opened: OpenedFile) -> bool:
    """Return whether the first line has a fastText label, or most of the next lines start with one.

    A table may have such labels in a column, but not in its header. So only the first line counts
    in a file that looks like a table.
    """
    first_line, *other_lines = islice(filter(str.strip, opened.head), 20)
    if _LABEL.search(first_line):
        return True
    in_table = opened.suffix in (".csv", ".tsv") or "\t" in first_line
    return not in_table and 2 * sum(bool(_LABEL.match(line)) for line in other_lines) > len(
        other_lines
    )


def read(opened: OpenedFile) -> Table:
    """Read the file as a table with the columns `text` and `label`."""
    return Table(opened.path, ["text", "label"], with_positions(_rows(opened.lines())))


def _rows(lines: Iterable[str]) -> Iterator[Row]:
    """Yield a row for each example. Several labels are written as a JSON list."""
    for number, line in _examples(lines):
        labels, text = sorted(set(_LABEL.findall(line))), _LABEL.sub("", line).strip()
        if ("\n" in text or '\t"' in line) and _QUOTED.fullmatch(text):  # quoted as in a CSV file
            text = text[1:-1].replace('""', '"')
        if line.strip():
            yield Row(number, [text, json.dumps(labels) if len(labels) > 1 else "".join(labels)])


def _examples(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield each example with the number of its first line.

    An example is one line, or several lines if its text is in quotes that close before the next
    label.
    """
    pending: list[tuple[int, str]] = []
    for number, line in enumerate(lines, 1):
        if _LABEL.match(line):
            yield from pending
            pending = []
        pending.append((number, line))
        example = "".join(pending_line for _, pending_line in pending)
        if not (_OPENS_QUOTE.match(example) and example.count('"') % 2):
            yield pending[0][0], example
            pending = []
    yield from pending
