"""fastText's lines, which Flair and doccano also use: `__label__billing Charged twice`."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from textsweep.data.reading.opened import Opened
from textsweep.data.reading.table import Row, Table, in_position

# People put commas between labels, and one after the last.
_LABEL = re.compile(r"(?<![^\s,;])__label__([^\s,;]+)(?:[,;]\s*(?=__label__)|[,;]?\s|$)")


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
    for number, line in enumerate(lines, 1):
        labels = sorted(set(_LABEL.findall(line)))
        if line.strip():
            cell = json.dumps(labels) if len(labels) > 1 else "".join(labels)
            yield Row(number, [_LABEL.sub("", line).strip(), cell])
