"""Collects the pool of unlabelled texts. They are streamed, and only a sample is kept."""

import hashlib
import heapq
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from statistics import fmean

from textsweep.data import columns
from textsweep.data.answers import unwrap
from textsweep.data.duplicates import normalised_text
from textsweep.data.labelling import LabelOptions
from textsweep.data.reading.table import Note, Row, Table
from textsweep.data.roles import NamedColumns
from textsweep.data.spelling import label_key
from textsweep.data.writing import without_formula_guard
from textsweep.system.errors import UserError, counted, listing
from textsweep.text.cleaning import clean_texts
from textsweep.text.tokenizer import joined_text

_ROWS_TO_INSPECT = 2_000


@dataclass
class Sample:
    """A random sample of distinct texts from a stream (bottom-k sampling).

    The texts with the lowest hashes are kept, so neither order nor copies change the sample.

    Attributes:
        size: The most texts to keep.
        cleans_markup: Whether `add_rows` reduces HTML and mail to their text.
        seen: How many texts were added, counting copies but not blanks.
        blank: How many blank texts were skipped.
    """

    size: int
    cleans_markup: bool = True
    seen: int = 0
    blank: int = 0
    _texts: dict[int, str] = field(default_factory=dict)  # by the negative of the hash
    _heap: list[int] = field(default_factory=list)

    def add(self, text: str) -> None:
        """Add a text, and drop the one with the highest hash if the sample is then too large."""
        if not (key := normalised_text(text)):
            self.blank += 1
            return
        self.seen += 1
        rank = -int.from_bytes(hashlib.blake2b(key.encode(errors="replace")).digest()[:8])
        if rank not in self._texts:
            heapq.heappush(self._heap, rank)
        self._texts[rank] = min(text, self._texts.get(rank, text))
        if len(self._heap) > self.size:
            del self._texts[heapq.heappop(self._heap)]

    def add_rows(self, table: Table, rows: Iterable[Row], text_columns: Sequence[int]) -> None:
        """Add the text of each row, joined from the columns at the positions `text_columns`."""
        is_guarded = columns.has_formula_guards(table)
        for row in rows:
            parts = [row.cells[position] for position in text_columns]
            text = joined_text(clean_texts(parts) if self.cleans_markup else parts)
            self.add(without_formula_guard(text) if is_guarded else text)

    @property
    def texts(self) -> list[str]:
        """The sampled texts, in order of their hashes. Any prefix is a random sample too."""
        return [self._texts[rank] for rank in sorted(self._texts, reverse=True)]

    def note_omissions(self, note: Note) -> None:
        """Tell the user how many texts were left out as blank, as copies or by sampling."""
        if self.blank:
            note(f"Left out {counted(self.blank, 'unlabelled row')} with no text.")
        if len(self._texts) < self.seen:
            is_sampled = len(self._texts) == self.size
            which = "a random sample" if is_sampled else "duplicates are left out"
            note(f"Using {len(self._texts):,} of the {self.seen:,} unlabelled texts ({which}).")


@dataclass(frozen=True)
class LabelledRows:
    """What remains of a table after its unlabelled rows have been moved to the pool."""

    table: Table  # with only the rows that have a label
    text: list[int]  # the positions of the text columns
    label: list[int]  # the positions of the label columns; empty if there are none


@dataclass(frozen=True)
class _LabelValues:
    """The named classes, and the values that stand for no label, each as its `label_key`."""

    classes: Collection[str]
    blanks: Collection[str]

    def is_filled(self, cell: str) -> bool:
        """Return whether the cell is neither blank nor a value that stands for no label."""
        return bool(cell.strip()) and label_key(cell[:200]) not in self.blanks

    def share_of_classes(self, table: Table, position: int) -> float:
        """Return the share of a column's filled cells that are classes, or 1 if none is filled."""
        filled = list(filter(self.is_filled, table.column(position)))
        is_class = {cell: self._is_class(cell) for cell in set(filled)}
        return fmean(map(is_class.__getitem__, filled)) if filled else 1

    def _is_class(self, cell: str) -> bool:
        """Return whether the cell is a class name, perhaps wrapped as an LLM's answer is.

        A sentence that mentions a class does not count, since it may be a text.
        """
        return label_key(unwrap(cell, any_prefix=True)[:200]) in self.classes


def move_unlabelled_to_pool(
    table: Table, named: NamedColumns, labels: LabelOptions | None, pool: Sample, note: Note
) -> LabelledRows:
    """Add each row that has no label to the pool, and return the labelled rows.

    Args:
        table: The table, whose rows may be a stream.
        named: The columns that the user has named.
        labels: How labels are read. With None, every row is unlabelled.
        pool: The sample that receives the unlabelled texts.
        note: Receives messages for the user.
    """
    rows = iter(table.rows)
    head = replace(table, rows=list(islice(rows, _ROWS_TO_INSPECT)))
    text_columns = _text_columns(head, named, note)
    if labels is None:
        pool.add_rows(table, chain(head.rows, rows), text_columns)
        return LabelledRows(replace(table, rows=[]), text_columns, [])
    label_values = _LabelValues(
        {*map(label_key, labels.known)}, {*map(label_key, labels.unlabelled)}
    )
    candidates = _label_candidates(head, named, text_columns, label_values, note)
    kept: list[Row] = []

    def has_label(row: Row, positions: Sequence[int]) -> bool:
        return any(label_values.is_filled(row.cells[position]) for position in positions)

    def unlabelled() -> Iterator[Row]:
        for row in chain(head.rows, rows):
            if has_label(row, candidates):
                kept.append(row)
            else:
                yield row

    pool.add_rows(table, unlabelled(), text_columns)
    label_columns = candidates
    if not named.label:
        label_columns = _label_column(replace(table, rows=kept), candidates, label_values)
    pool.add_rows(table, (row for row in kept if not has_label(row, label_columns)), text_columns)
    return LabelledRows(
        replace(table, rows=[r for r in kept if has_label(r, label_columns)]),
        text_columns,
        label_columns,
    )


def _text_columns(head: Table, named: NamedColumns, note: Note) -> list[int]:
    if named.text:
        return [columns.find_column(head, name, "dataset.text_column=") for name in named.text]
    text = columns.guess_text(head, [columns.guess_column(head, columns.LABEL_NAMES)])
    if text is None:
        raise columns.unclear_column(head, "text", "dataset.text_column=")
    if len(head.own_columns) > 1:
        note(f"{head.path}: reading texts from the column '{head.columns[text]}'.")
    return [text]


def _label_candidates(
    head: Table,
    named: NamedColumns,
    text_columns: list[int],
    label_values: _LabelValues,
    note: Note,
) -> list[int]:
    """Return the named label columns, or else those with a usual name or mostly named classes."""
    if named.label:
        return columns.find_columns(head, named.label, "dataset.label_column=")
    if sum(label_key(name) in label_values.classes for name in head.columns) == len(
        label_values.classes
    ):
        raise UserError(
            f"{head.path} has a column for each class, as multi-label data does, but class names "
            "can be given only for data with one label per text. Leave out dataset.classes and "
            "dataset.classes_path."
        )
    candidates, taken = [], [*text_columns, *columns.bookkeeping_columns(head)]
    for position in head.answers or range(len(head.own_columns)):
        name = head.columns[position]
        if position in taken or columns.is_model_output(name):
            continue
        share = label_values.share_of_classes(head, position)
        if share >= 0.5 or _has_a_usual_name(head, position):
            candidates.append(position)
        elif share:
            note(
                f"{head.path}: the column '{name}' holds some of the named classes, but mostly "
                "other values, so it is ignored. To read labels from that column, set "
                f"dataset.label_column={name}"
            )
    return candidates


def _label_column(table: Table, candidates: Sequence[int], label_values: _LabelValues) -> list[int]:
    """Choose the label column among the candidates. The list has one position, or none."""
    filled = [
        position
        for position in candidates
        if any(map(label_values.is_filled, table.column(position)))
    ]
    with_usual_name = [position for position in candidates if _has_a_usual_name(table, position)]
    with_classes = [
        position
        for position in filled
        if position in with_usual_name and label_values.share_of_classes(table, position)
    ]
    with_classes = with_classes or [
        position for position in filled if label_values.share_of_classes(table, position) >= 0.5
    ]
    if with_classes[1:]:
        raise columns.unclear_column(table, "label", "dataset.label_column=")
    if not with_classes and (
        others := [position for position in with_usual_name if position in filled]
    ):
        values = sorted(set(filter(label_values.is_filled, table.column(others[0]))))
        raise UserError(
            f"The column '{table.columns[others[0]]}' of {table.path} holds none of the named "
            f"classes. Its values are {listing(values, 5)}. Give each text one class, spelt as in "
            "your list of classes. If the column does not hold labels, rename it."
        )
    return with_classes or with_usual_name[:1]


def _has_a_usual_name(table: Table, position: int) -> bool:
    name_lists = (columns.LABEL_NAMES, columns.LABELS_NAMES)
    return position in table.answers or any(
        columns.guess_column(table, names) == position for names in name_lists
    )
