"""Splits delimited text into rows, as spreadsheets, programs and people write it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from textsweep.data.files import format_suffix
from textsweep.errors import UserError

Row = tuple[int, list[str]]  # the line that it starts on, and its cells

_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 1_000_000


def split_rows(text: str, path: Path) -> list[Row]:
    csv.field_size_limit(2**31 - 1)
    delimiter = _find_delimiter(text[:_SAMPLE_CHARACTERS], format_suffix(path))
    if delimiter == "\t":
        return _tab_rows(text, path)
    # Typed by hand as `a, b`: then the space belongs to the delimiter, and quotes follow it.
    spaced = re.match(rf'\s*"?\w+"?{re.escape(delimiter)} ', text) is not None
    return list(_rows(text, path, delimiter=delimiter, skipinitialspace=spaced))


def _find_delimiter(sample: str, suffix: str) -> str:
    """The one that gives the most rows one width. Ties go to the one rarest in prose."""

    def regularity(delimiter: str) -> float:
        quote = None if delimiter == "\t" and suffix == ".tsv" else '"'
        lines = io.StringIO(sample, newline="")
        rows = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
        widths = Counter(len(row) for row in islice(filter(None, rows), _SAMPLE_ROWS))
        most = max((count for width, count in widths.items() if width > 1), default=0)
        return most / max(1, widths.total())

    scores = {delimiter: regularity(delimiter) for delimiter in "\t;|,"}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] > 0.2 else "\t" if suffix == ".tsv" else ","


def _tab_rows(text: str, path: Path) -> list[Row]:
    """Many tab files quote nothing, so that a quote which opens a text is part of it."""
    plain = list(_rows(text, path, delimiter="\t", quoting=csv.QUOTE_NONE))
    try:
        quoted = list(_rows(text, path, delimiter="\t"))
    except UserError:
        return plain
    regular = len({len(cells) for _, cells in plain if cells}) == 1 and len(plain[0][1]) > 1
    return plain if regular and len(plain) != len(quoted) else quoted


def _rows(text: str, path: Path, **dialect: Any) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), strict=True, **dialect)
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
