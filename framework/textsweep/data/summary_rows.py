"""Leaves out the row of totals that a spreadsheet has below its data."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from textsweep.data.notation import is_number
from textsweep.data.numbers import find_decimal_mark, parse_number
from textsweep.data.reading.table import Note, Row, Table
from textsweep.data.spelling import label_key

_SUMMARY = re.compile(
    r"\W*(?:(?:grand|sub|overall)[ -]?)?"
    r"(?:totals?|sum|average|avg|mean|median|count|min|max|gesamt(?:summe|ergebnis)?|summe"
    r"|insgesamt|ergebnis|mittelwert|durchschnitt|totale|totaal|somme|moyenne|suma|soma|summa|razem"
    r"|toplam|итого|всего|合计|总计|合計|総計|합계)"
    r"(?: (?:general|général|geral|amount|price|rows|all))?\W*(?:\(.*\)\W*|\d+ \w+)?"
)
_LAST_ROWS = 6  # totals may have an average and a footnote below them
_FEWEST_ADDENDS = 10


def without_summary_rows(
    table: Table, text_columns: Sequence[int], label_columns: Sequence[int], note: Note
) -> Table:
    """Return the table without summary rows such as `Total` at its end, and note their lines."""
    rows = list(table.rows)
    body, tail = rows[:-_LAST_ROWS], rows[-_LAST_ROWS:]
    kept = []
    for row in tail:
        title = _summary_title(row, rows, text_columns, label_columns)
        if title is None:
            kept.append(row)
        else:
            note(
                f"{table.path}, line {row.line} ({title}) summarises the other rows, so it is left "
                "out."
            )
    return table if len(kept) == len(tail) else replace(table, rows=body + kept)


def _summary_title(
    row: Row, rows: Sequence[Row], text_columns: Sequence[int], label_columns: Sequence[int]
) -> str | None:
    """Return the row's words and numbers for a message if it is a summary, and otherwise None.

    A word such as "Average" is not enough, since a review may read the same.
    """
    texts = [text for column in text_columns if (text := row.cells[column].strip())]
    labels = [label for column in label_columns if (label := row.cells[column].strip())]
    if any(len(text) > 40 for text in texts):
        return None
    titles = [cell.strip() for cell in row.cells if _SUMMARY.fullmatch(label_key(cell[:40]))]
    if not all(is_number(label) or label in titles for label in labels):
        return None
    description = ", ".join(f"'{cell}'" for cell in dict.fromkeys([*titles, *texts, *labels]))
    if titles and all(text in titles or is_number(text) for text in texts):
        has_new_label = any(_is_unique(row, column, rows) for column in label_columns)
        return description if has_new_label or not labels else None
    is_short = sum(len(text.split()) for text in texts) <= 3
    if is_short and len(labels) == len(label_columns) == 1 and _is_sum(row, label_columns[0], rows):
        return description
    return None


def _is_unique(row: Row, column: int, rows: Sequence[Row]) -> bool:
    cell = row.cells[column]
    return all(other.cells[column] != cell for other in rows if other is not row)


def _is_sum(row: Row, column: int, rows: Sequence[Row]) -> bool:
    """Return whether the cell is the sum of the cells above it, whatever the row is called."""
    if len(rows) <= _FEWEST_ADDENDS or not _is_unique(row, column, rows):
        return False
    cell = row.cells[column]
    # A sum is larger than its parts, which rules out most rows at once.
    mark = find_decimal_mark(other.cells[column] for other in rows[-100:])
    total = parse_number(cell, mark) or 0
    first = [parse_number(other.cells[column], mark) or 0 for other in rows[:_FEWEST_ADDENDS]]
    if total <= 0 or total < sum(first) or sum(map(bool, first)) < 2:
        return False
    above = (other.cells[column] for other in rows if other.line < row.line)
    return math.isclose(total, sum(parse_number(c, mark) or 0 for c in above), rel_tol=1e-4)
