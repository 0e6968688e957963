"""fastText's lines, which Flair and doccano also use: `__label__billing Charged twice`."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from textsweep.data.reading.opened import Opened
from textsweep.data.reading.table import Row, Table, in_position

# People put commas between labels, and one after the last.
_LABEL = re.compile(r"(?<![^\s,;])__label__([^\s,;]+)(?:[,;]\s*(?=__label__)|[,;]?\s|$)")
_OPENS, _QUOTED = re.compile(r'(__label__\S+\s+)+"'), re.compile(r'"([^"]|"")*"')


def recognises(opened: Opened) -> bool:
    """A table may have such labels in a column, but not at the start of its header."""
    first, *others = islice(filter(str.strip, opened.head), 20)
    if _LABEL.search(first):
        return True
    in_table = opened.suffix in (".csv", ".tsv") or "\t" in first
    return not in_table and 2 * sum(bool(_LABEL.match(line)) for line in others) > len(others)


def read(opened: Opened) -> Table:
    return Table(opened.path, ["text", "label"], in_position(_rows(opened.lines())))


def _rows(lines: Iterable[str]) -> Iterator[Row]:
    """Several labels make a JSON list."""
    for number, line in _whole_examples(lines):
        labels, text = sorted(set(_LABEL.findall(line))), _LABEL.sub("", line).strip()
        if ("\n" in text or '\t"' in line) and _QUOTED.fullmatch(text):  # as a table writes it
            text = text[1:-1].replace('""', '"')
        if line.strip():
            yield Row(number, [text, json.dumps(labels) if len(labels) > 1 else "".join(labels)])


def _whole_examples(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """A line each, or the lines of a text in quotes, which close before the next label."""
    waiting: list[tuple[int, str]] = []
    for number, line in enumerate(lines, 1):
        if _LABEL.match(line):
            yield from waiting
            waiting = []
        waiting.append((number, line))
        whole = "".join(own for _, own in waiting)
        if not (_OPENS.match(whole) and whole.count('"') % 2):
            yield waiting[0][0], whole
            waiting = []
    yield from waiting
