"""Splits delimited text into rows, as spreadsheets, programs and people write it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from textsweep.data.files import format_suffix
from textsweep.errors import UserError

Row = tuple[int, list[str]]  # the line that it starts on, and its cells

_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 1_000_000


def split_rows(head: list[str], rest: Iterator[str], path: Path, one_column: bool) -> Iterator[Row]:
    """The file's first lines, in `head`, show how it is written."""
    csv.field_size_limit(2**31 - 1)
    text, lines = "".join(head)[:_SAMPLE_CHARACTERS], chain(head, rest)
    usual = "\t" if format_suffix(path) == ".tsv" else ","
    delimiter = usual if one_column else _find_delimiter(text, usual)
    if delimiter == "\t":
        quoting = csv.QUOTE_MINIMAL if _uses_quotes(head) else csv.QUOTE_NONE
        return _rows(lines, path, delimiter="\t", quoting=quoting)
    # Typed by hand as `a, b`: then the space belongs to the delimiter, and quotes follow it.
    spaced = re.match(rf'\s*"?\w+"?{re.escape(delimiter)} ', text) is not None
    return _rows(lines, path, delimiter=delimiter, skipinitialspace=spaced)


def _find_delimiter(sample: str, usual: str) -> str:
    """The one that gives the most rows one width. Ties go to the one rarest in prose."""

    def regularity(delimiter: str) -> float:
        quote = None if delimiter == usual == "\t" else '"'
        lines = io.StringIO(sample, newline="")
        rows = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
        widths = Counter(len(row) for row in islice(filter(None, rows), _SAMPLE_ROWS))
        most = max((count for width, count in widths.items() if width > 1), default=0)
        return most / max(1, widths.total())

    scores = {delimiter: regularity(delimiter) for delimiter in "\t;|,"}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] > 0.2 else usual


def _uses_quotes(head: list[str]) -> bool:
    """Many tab files quote nothing, so that a quote which opens a text is part of it."""
    plain = list(csv.reader(head, delimiter="\t", quoting=csv.QUOTE_NONE))
    try:
        quoted = list(csv.reader(head, delimiter="\t", strict=True))
    except csv.Error as error:
        if "end of data" not in str(error):
            return False
        quoted = []  # the head may end within a quoted text
    widths = {len(cells) for cells in plain if cells}
    regular = len(widths) == 1 and widths != {1}
    return quoted != plain and not (regular and len(plain) != len(quoted))


def _rows(lines: Iterable[str], path: Path, **dialect: Any) -> Iterator[Row]:
    reader = csv.reader(lines, strict=True, **dialect)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line}: a quoted text is not closed properly ({error}). "
            'Put the whole text in quotes, and write a quote inside it as "".'
        ) from error
