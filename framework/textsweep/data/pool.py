"""Texts without labels. They are streamed, and only a sample is kept."""

import hashlib
import heapq
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from statistics import fmean

from textsweep.data import columns
from textsweep.data.answers import unwrap
from textsweep.data.duplicates import plain
from textsweep.data.labelling import LabelOptions
from textsweep.data.reading.table import Note, Row, Table
from textsweep.data.roles import Named
from textsweep.data.selection import sampling_columns
from textsweep.data.spelling import identity
from textsweep.data.writing import without_guard
from textsweep.system.errors import UserError, listing
from textsweep.text.cleaning import clean_texts
from textsweep.text.tokenizer import joined_text

_ROWS_TO_LOOK_AT = 2_000


@dataclass
class Sample:
    """Those with the lowest hashes, so that neither order nor copies change which they are."""

    size: int
    cleans_markup: bool = True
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
        is_guarded = any(map(columns.is_a_models, table.columns))  # textsweep wrote it
        for row in rows:
            parts = [row.cells[position] for position in text]
            whole = joined_text(clean_texts(parts) if self.cleans_markup else parts)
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


@dataclass(frozen=True)
class _Cells:
    """By `identity`: the named classes, and the values that stand for no label."""

    classes: Collection[str]
    blanks: Collection[str]

    def is_filled(self, cell: str) -> bool:
        return bool(cell.strip()) and identity(cell[:200]) not in self.blanks

    def share_of_classes(self, table: Table, at: int) -> float:
        """Among a column's cells that are filled; 1 if none is."""
        cells = list(filter(self.is_filled, table.column(at)))
        is_class = {cell: self._is_class(cell) for cell in set(cells)}
        return fmean(map(is_class.__getitem__, cells)) if cells else 1

    def _is_class(self, cell: str) -> bool:
        """It may be wrapped, as an LLM's answer is. A sentence about a class may be a text."""
        return identity(unwrap(cell, any_prefix=True)[:200]) in self.classes


def sift(
    table: Table, named: Named, labels: LabelOptions | None, pool: Sample, note: Note
) -> Sifted:
    """Give the pool each row that has no label. Without `labels`, that is every row."""
    rows = iter(table.rows)
    head = replace(table, rows=list(islice(rows, _ROWS_TO_LOOK_AT)))
    text = _text_columns(head, named, note)
    if labels is None:
        pool.add_rows(table, chain(head.rows, rows), text)
        return Sifted(replace(table, rows=[]), text, [])
    cells = _Cells({*map(identity, labels.known)}, {*map(identity, labels.unlabelled)})
    possible = _possible_labels(head, named, text, cells, note)
    kept: list[Row] = []

    def has_label(row: Row, among: Sequence[int]) -> bool:
        return any(cells.is_filled(row.cells[at]) for at in among)

    def unlabelled() -> Iterator[Row]:
        for row in chain(head.rows, rows):
            if has_label(row, possible):
                kept.append(row)
            else:
                yield row

    pool.add_rows(table, unlabelled(), text)
    label = possible
    if not named.label:
        label = _label_column(replace(table, rows=kept), possible, cells)
    pool.add_rows(table, (row for row in kept if not has_label(row, label)), text)
    return Sifted(replace(table, rows=[r for r in kept if has_label(r, label)]), text, label)


def _text_columns(head: Table, named: Named, note: Note) -> list[int]:
    if named.text:
        return [columns.find_column(head, name, "dataset.text_column=") for name in named.text]
    text = columns.guess_text(head, [columns.guess_column(head, columns.LABEL_NAMES)])
    if text is None:
        raise columns.unclear_column(head, "text", "dataset.text_column=")
    if len(head.own_columns) > 1:
        note(f"{head.path}: texts from the column '{head.columns[text]}'.")
    return [text]


def _possible_labels(
    head: Table, named: Named, text: list[int], cells: _Cells, note: Note
) -> list[int]:
    """The named columns; or those with a usual name, and any that may hold classes."""
    if named.label:
        return columns.find_columns(head, named.label, "dataset.label_column=")
    if sum(identity(name) in cells.classes for name in head.columns) == len(cells.classes):
        raise UserError(
            f"{head.path} has a column for each class, and named classes are for one label a text. "
            "Leave out dataset.classes and dataset.classes_path."
        )
    possible, taken = [], [*text, *sampling_columns(head)]
    for at in head.answers or range(len(head.own_columns)):
        name = head.columns[at]
        if at in taken or columns.is_a_models(name):
            continue
        share = cells.share_of_classes(head, at)
        if share >= 0.5 or _has_a_usual_name(head, at):
            possible.append(at)
        elif share:
            note(
                f"{head.path}: '{name}' holds some named classes, but mostly other values, so it "
                f"is not read. For labels from it, set dataset.label_column={name}"
            )
    return possible


def _label_column(table: Table, possible: Sequence[int], cells: _Cells) -> list[int]:
    filled = [at for at in possible if any(map(cells.is_filled, table.column(at)))]
    usual = [at for at in possible if _has_a_usual_name(table, at)]
    fitting = [at for at in filled if at in usual and cells.share_of_classes(table, at)]
    fitting = fitting or [at for at in filled if cells.share_of_classes(table, at) >= 0.5]
    if fitting[1:]:
        raise columns.unclear_column(table, "label", "dataset.label_column=")
    if not fitting and (others := [at for at in usual if at in filled]):
        values = sorted(set(filter(cells.is_filled, table.column(others[0]))))
        raise UserError(
            f"The column '{table.columns[others[0]]}' of {table.path} holds none of the named "
            f"classes, but {listing(values, 5)}. Give each text one class, spelt as it is named; "
            "or rename the column, if it holds no labels."
        )
    return fitting or usual[:1]


def _has_a_usual_name(table: Table, at: int) -> bool:
    usual = (columns.LABEL_NAMES, columns.LABELS_NAMES)
    return at in table.answers or any(columns.guess_column(table, own) == at for own in usual)
