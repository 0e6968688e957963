"""Gives each row of a dataset's files its label or labels. The files are judged together."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from textsweep.data.corpus import Label
from textsweep.data.label_cells import Names, find_names, is_range, lists_among
from textsweep.data.label_objects import NotLabelsError
from textsweep.data.reading.table import Gap, Note, Table, gap
from textsweep.data.roles import NAME_THE_CLASSES, NO, YES
from textsweep.data.spelling import identity
from textsweep.data.writing import without_guard
from textsweep.system.errors import UserError, listing

Rows = list[Names | Gap]

_WITHOUT_LABEL = gap("without a label")
_REJECTED = gap("whose 'label' says that they are not of their category")
_DECLARED = gap("that dataset.unlabelled marks")


@dataclass(frozen=True)
class LabelOptions:
    multilabel: bool | None  # None finds out
    separator: str | None
    unlabelled: Collection[str]  # the labels that stand for no label
    known: Collection[str] = ()  # those of a model, for whose new rows this is


@dataclass(frozen=True)
class LabelColumns:
    table: Table
    positions: list[int]

    @cached_property
    def has_ticks(self) -> bool:
        """Whether each column is a label and holds 0 and 1, and not the names of labels."""
        cells = (
            [identity(cell) for cell in self.cells if cell.strip()] if self.positions[1:] else []
        )
        return len(self.positions) > 1 and 2 * sum(c in YES or c in NO for c in cells) >= len(cells)

    @property
    def cells(self) -> list[str]:
        return [cell for at in self.positions for cell in self.table.column(at)]


def read_labels(
    files: Sequence[LabelColumns], options: LabelOptions, note: Note
) -> list[list[Label | None]]:
    """For each file, each row's label. It is None for a row that is to be left out."""
    unlabelled = set(map(identity, options.unlabelled))
    names_of = _names_by_cell(files, options, unlabelled, note)
    pairs = [
        (file, _ticked(file, unlabelled) if file.has_ticks else _looked_up(file, names_of))
        for file in files
    ]
    several = _are_several(pairs, note) if options.multilabel is None else options.multilabel
    return [_labels(file, rows, several, options, note) for file, rows in pairs]


def _names_by_cell(
    files: Sequence[LabelColumns], options: LabelOptions, unlabelled: set[str], note: Note
) -> dict[str, Names | Gap]:
    every = {cell for f in files if not f.has_ticks for cell in f.cells}
    cells = {without_guard(cell) for cell in every if identity(cell) not in unlabelled}
    try:
        if options.multilabel is False:
            found: dict[str, Names] = {cell: (cell,) if identity(cell) else () for cell in cells}
            found |= {} if all(map(is_range, cells)) else lists_among(cells, note)
        else:
            found = find_names(
                cells, options.separator, bool(options.multilabel), options.known, note
            )
    except NotLabelsError as error:
        raise _not_labels(files, error.args[0]) from None

    def without_unlabelled(names: Names | None) -> Names | Gap:
        kept = tuple(name for name in names or () if identity(name) not in unlabelled)
        return kept if kept or names == () else _DECLARED

    names_of = {cell: without_unlabelled(found.get(without_guard(cell))) for cell in every}
    if "" in found and any(cell.strip() and not names for cell, names in found.items()):
        names_of[""] = _WITHOUT_LABEL  # where [] says "none", a blank says "not labelled"
    if "{}" in found and any(":" in cell for cell in cells):
        names_of["{}"] = _WITHOUT_LABEL  # among objects that answer for each label
    return names_of


def _looked_up(file: LabelColumns, names_of: dict[str, Names | Gap]) -> Rows:
    table, rows = file.table, Rows()
    at = {name: position for position, name in enumerate(table.columns)}
    # Label Sleuth has a row for each answer to "is it of this category?".
    asks = {"workspace_id", "label"} <= at.keys() and file.positions == [at.get("category_name")]
    for row in table.rows:
        cells = [row.cells[position] for position in file.positions]
        filled = [cell for cell in cells if cell.strip()] or cells[:1]
        found = [cell if isinstance(cell, Gap) else names_of[cell] for cell in filled]
        names = [name for own in found if not isinstance(own, Gap) for name in own]
        # Label Studio also lists the tasks that nobody has done.
        if "annotation_id" in at and not (filled[0] or row.cells[at["annotation_id"]]):
            rows.append(_WITHOUT_LABEL)
        elif asks and identity(row.cells[at["label"]]) in NO:
            rows.append(_REJECTED)
        else:
            rows.append(tuple(dict.fromkeys(names)) or found[0])
    return rows


def _ticked(file: LabelColumns, unlabelled: set[str]) -> Rows:
    table, rows = file.table, Rows()
    meaning = {cell: identity(cell) for cell in set(file.cells)}
    writes_no = any(mark and mark in NO for mark in meaning.values())
    for row in table.rows:
        marks = {table.columns[at]: meaning[row.cells[at]] for at in file.positions}
        if writes_no and not any(marks.values()):
            rows.append(_WITHOUT_LABEL)
            continue
        if unlabelled.intersection(marks.values()):
            rows.append(_DECLARED)
            continue
        for name, mark in marks.items():
            if mark not in YES and mark not in NO:
                raise UserError(
                    f"{table.path}, line {row.line}: '{name}' is '{mark[:40]}'. In a list of label "
                    "columns, each is one label, and holds 1 or 0. If that value means that the "
                    "row is not labelled, list it in dataset.unlabelled"
                )
        rows.append(tuple(name for name, mark in marks.items() if mark in YES))
    return rows


def _are_several(pairs: Sequence[tuple[LabelColumns, Rows]], note: Note) -> bool:
    for file, rows in pairs:
        for row, names in zip(file.table.rows, rows, strict=True):
            # Among 0/1 columns, a row of zeros is an answer and not a gap.
            if len(names) > 1 or (file.has_ticks and names == ()):
                cell = row.cells[file.positions[0]].strip()
                could_be_one = not file.positions[1:] and (is_range(cell) or cell[0] not in "[({")
                cure = " For one class a cell, set dataset.multilabel=false" if could_be_one else ""
                note(
                    f"A text may have several labels, or none: {file.table.path}, line {row.line} "
                    f"has {listing(map(repr, names)) or 'none'}.{cure}"
                )
                return True
    return False


def _labels(
    file: LabelColumns, rows: Rows, several: bool, options: LabelOptions, note: Note
) -> list[Label | None]:
    path, left_out = file.table.path, defaultdict(list)
    labels: list[Label | None] = []
    for row, given in zip(file.table.rows, rows, strict=True):
        names = _WITHOUT_LABEL if given == () and not several else given
        if isinstance(names, Gap):
            left_out[names.reason].append(row.line)
            labels.append(None)
        elif several or len(names) == 1:
            labels.append(names if several else names[0])
        else:
            raise UserError(
                f"{path}, line {row.line} has several labels ({listing(names)}). Give each text "
                "one, or train with dataset.multilabel=true"
            )
    if not any(labels):
        columns = listing(f"'{file.table.columns[at]}'" for at in file.positions)
        why = f", only rows {' and rows '.join(left_out)}" if left_out else ""
        cure = "" if options.known else f" {NAME_THE_CLASSES}"
        raise UserError(f"{path} has no labels: the column {columns} holds no label{why}.{cure}")
    for reason, lines in left_out.items():
        note(f"{path}: rows {reason}, left out: {len(lines):,} (line {listing(lines, 5)}).")
    if count := labels.count(()):
        has_blanks = not file.has_ticks and "" in file.cells
        cure = " If a blank means not labelled: \"dataset.unlabelled=['']\"" if has_blanks else ""
        note(f"{path}: rows with no label, kept as texts that have none: {count:,}.{cure}")
    return labels


def _not_labels(files: Sequence[LabelColumns], cell: str) -> UserError:
    file = next(f for f in files if not f.has_ticks and cell in f.cells)
    table, at = file.table, next(at for at in file.positions if cell in file.table.column(at))
    line = next(row.line for row in table.rows if row.cells[at] == cell)
    inner = [
        n for n in (*table.columns, *table.inner_names) if n.startswith(f"{table.columns[at]}.")
    ]
    cure = "Give each row a label, or a list of labels for the whole text."
    if inner:
        likely = next((n for n in inner if re.search(r"\.(label|name|value|class)", n)), inner[0])
        cure = f"Its parts: {listing(inner, 12, 80)}. Try dataset.label_column={likely}"
    return UserError(
        f"{table.path}, line {line}: '{table.columns[at]}' holds {listing([cell], 1, 80)}, which "
        f"is not a label. {cure}"
    )
