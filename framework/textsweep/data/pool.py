"""Texts without labels. They are streamed, and only a sample is kept."""

import hashlib
import heapq
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from textsweep.data import columns
from textsweep.data.duplicates import plain
from textsweep.data.reading.table import Note, Row, Table
from textsweep.data.roles import Named
from textsweep.data.spelling import identity
from textsweep.data.writing import without_guard
from textsweep.system.errors import UserError, listing
from textsweep.text.tokenizer import joined_text

GUESSES = ("guess_1", "guess_2", "guess_3")  # the columns that `suggest` adds
_ROWS_TO_LOOK_AT = 2_000


@dataclass
class Sample:
    """Those with the lowest hashes, so that neither order nor copies change which they are."""

    size: int
    seen: int = 0
    blank: int = 0
    _texts: dict[int, str] = field(default_factory=dict)  # by the negative of the hash
    _heap: list[int] = field(default_factory=list)

    def add(self, text: str) -> None:
        if not (key := plain(text)):
            self.blank += 1
            return
        self.seen += 1
        rank = -int.from_bytes(hashlib.blake2b(key.encode(errors="replace")).digest()[:8])
        if rank not in self._texts:
            heapq.heappush(self._heap, rank)
        self._texts[rank] = min(text, self._texts.get(rank, text))
        if len(self._heap) > self.size:
            del self._texts[heapq.heappop(self._heap)]

    def add_rows(self, table: Table, rows: Iterable[Row], text: Sequence[int]) -> None:
        is_guarded = not {"predicted", GUESSES[0]}.isdisjoint(table.columns)  # textsweep wrote it
        for row in rows:
            whole = joined_text([row.cells[at] for at in text])
            self.add(without_guard(whole) if is_guarded else whole)

    @property
    def texts(self) -> list[str]:
        """Any number of the first are a random sample too."""
        return [self._texts[rank] for rank in sorted(self._texts, reverse=True)]

    def tell(self, note: Note) -> None:
        if self.blank:
            note(f"Unlabelled rows with no text, left out: {self.blank:,}.")
        if len(self._texts) < self.seen:
            which = "a random sample" if len(self._texts) == self.size else "those that differ"
            note(f"Of {self.seen:,} unlabelled texts, the pool has {which}: {len(self._texts):,}.")


@dataclass(frozen=True)
class Sifted:
    table: Table  # with only the rows that have a label
    text: list[int]
    label: list[int]  # empty if it has no such column


def sift(table: Table, named: Named, classes: Collection[str], pool: Sample, note: Note) -> Sifted:
    """Give the pool each row that has no label. Without `classes`, that is every row."""
    rows = iter(table.rows)
    head = replace(table, rows=list(islice(rows, _ROWS_TO_LOOK_AT)))
    text = _text_columns(head, named, note)
    known = set(map(identity, classes))
    possible = _possible_labels(head, named, text, known) if classes else []
    kept = []
    for row in chain(head.rows, rows):
        if any(row.cells[at].strip() for at in possible):
            kept.append(row)
        else:
            pool.add_rows(table, [row], text)
    filled = replace(table, rows=kept)
    label = possible if named.label else _label_column(filled, possible, known)
    has_label = [any(row.cells[at].strip() for at in label) for row in kept]
    pool.add_rows(table, (row for row, has in zip(kept, has_label, strict=True) if not has), text)
    labelled = [row for row, has in zip(kept, has_label, strict=True) if has]
    return Sifted(replace(table, rows=labelled), text, label)


def _text_columns(head: Table, named: Named, note: Note) -> list[int]:
    if named.text:
        return [columns.find_column(head, name, "dataset.text_column=") for name in named.text]
    if (
        text := columns.guess_text(head, [columns.guess_column(head, columns.LABEL_NAMES)])
    ) is None:
        raise columns.unclear_column(head, "text", "dataset.text_column=")
    if len(head.own_columns) > 1:
        note(f"{head.path}: texts from the column '{head.columns[text]}'.")
    return [text]


def _possible_labels(head: Table, named: Named, text: list[int], known: set[str]) -> list[int]:
    """The named columns, or those with a usual name; or else any that may hold classes."""
    if named.label:
        return columns.find_columns(head, named.label, "dataset.label_column=")
    free = [at for at in head.answers or range(len(head.own_columns)) if at not in text]
    free = [at for at in free if head.columns[at] not in ("predicted", *GUESSES)]
    return [
        at
        for at in free
        if _share_of_classes(head, at, known) >= 0.5 or _has_a_usual_name(head, at)
    ]


def _label_column(table: Table, possible: Sequence[int], known: set[str]) -> list[int]:
    filled = [at for at in possible if any(map(str.strip, table.column(at)))]
    fitting = [at for at in filled if _share_of_classes(table, at, known) > 0]
    usual = [at for at in possible if _has_a_usual_name(table, at)]
    fitting = [at for at in fitting if at in usual] or fitting
    if fitting[1:]:
        raise columns.unclear_column(table, "label", "dataset.label_column=")
    if not fitting and (others := [at for at in usual if at in filled]):
        values = sorted(set(filter(str.strip, table.column(others[0]))))
        raise UserError(
            f"The column '{table.columns[others[0]]}' of {table.path} holds none of the named "
            f"classes, but {listing(values, 5)}. Give each text one class, spelt as it is named; "
            "or rename the column, if it holds no labels."
        )
    return fitting or usual[:1]


def _has_a_usual_name(table: Table, at: int) -> bool:
    usual = (columns.LABEL_NAMES, columns.LABELS_NAMES)
    return at in table.answers or any(columns.guess_column(table, own) == at for own in usual)


def _share_of_classes(table: Table, at: int, known: set[str]) -> float:
    """Among its cells that are filled; 1 if none is."""
    cells = [cell for cell in table.column(at) if cell.strip()]
    return sum(identity(cell[:200]) in known for cell in cells) / len(cells) if cells else 1
