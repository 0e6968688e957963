"""Gives each row of a dataset's files its label or labels. The files are judged together."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from textsweep.data.answers import is_class_name, map_answer, unwrap, unwrap_column
from textsweep.data.corpus import Label
from textsweep.data.label_cells import Names, find_names, is_range, lists_among
from textsweep.data.label_objects import NotLabelsError
from textsweep.data.numbers import parse_with_mark
from textsweep.data.reading.table import Gap, Note, Table, gap
from textsweep.data.roles import NAME_THE_CLASSES, NO, YES
from textsweep.data.spelling import identity
from textsweep.data.writing import without_guard
from textsweep.system.errors import UserError, listing

Rows = list[Names | Gap]

_WITHOUT_LABEL = gap("without a label")
_REJECTED = gap("whose 'label' says that they are not of their category")
_DECLARED = gap("that dataset.unlabelled marks")
_UNMAPPED = gap("whose answer names none of the classes, or several")
_MOST_BLANKS = 0.2  # the share of rows that may have none of the labels without the user saying so
_FEWEST_PAIRS = 8  # of numbers, for their order to show that they are lists


@dataclass(frozen=True)
class LabelOptions:
    multilabel: bool | None  # None finds out
    separator: str | None
    unlabelled: Collection[str]  # the labels that stand for no label
    known: Collection[
        str
    ] = ()  # those of a model, for whose new rows this is; or the named classes
    is_training: bool = False
    unwraps: bool = True  # whether a label such as **billing** is billing
    blank_means_none: bool = False  # with several labels, however many cells are blank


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
    written = {
        cell: without_guard(cell)
        for cell in every
        if not (unlabelled and identity(cell) in unlabelled)
    }
    answers = _unwrapped(set(written.values()), options)
    _note_unwrapped(files, answers, options, note)
    if answers:
        written = {cell: answers.get(bare, bare) for cell, bare in written.items()}
    cells = {cell for cell in written.values() if not isinstance(cell, Gap)}
    try:
        if options.multilabel is False:
            found: dict[str, Names] = {cell: (cell,) if identity(cell) else () for cell in cells}
            found |= {} if all(map(is_range, cells)) else lists_among(cells, note)
        else:
            found = find_names(
                cells, options.separator, bool(options.multilabel), options.known, note
            )
    except NotLabelsError as error:
        cell = next(cell for cell, bare in written.items() if bare == error.args[0])
        raise _not_labels(files, cell) from None
    if options.multilabel is None and options.separator is None:
        _refuse_decimal_commas(files, found)
    # Each of several labels may be wrapped, as in **billing**, **login**.
    if inner := _unwrapped({n for names in found.values() if names[1:] for n in names}, options):
        found = {
            cell: tuple(dict.fromkeys(inner.get(name) or name for name in names))
            for cell, names in found.items()
        }

    def without_unlabelled(names: Names) -> Names | Gap:
        if not unlabelled:
            return names
        kept = tuple(name for name in names if identity(name) not in unlabelled)
        return kept if kept or names == () else _DECLARED

    names_of: dict[str, Names | Gap] = dict.fromkeys(every, _DECLARED)
    for cell, bare in written.items():
        names_of[cell] = bare if isinstance(bare, Gap) else without_unlabelled(found[bare])
    if "" in found and any(cell.strip() and not names for cell, names in found.items()):
        names_of[""] = _WITHOUT_LABEL  # where [] says "none", a blank says "not labelled"
    if "{}" in found and any(":" in cell for cell in cells):
        names_of["{}"] = _WITHOUT_LABEL  # among objects that answer for each label
    return names_of


def _unwrapped(cells: Collection[str], options: LabelOptions) -> dict[str, str]:
    """Return the label in each cell that is a raw answer, or a Gap if it gives none."""
    if not options.unwraps:
        return {}
    if not options.known:
        return {cell: bare or _WITHOUT_LABEL for cell, bare in unwrap_column(cells).items()}
    known, answers = set(map(identity, options.known)), {}
    for cell in (cell for cell in cells if cell.strip() and identity(cell) not in known):
        bare = unwrap(cell)
        if is_class_name(bare):  # it may be a new class, such as "Billing - refunds"
            without_prefix = unwrap(bare, any_prefix=True).rstrip("!")
            bare = without_prefix if identity(without_prefix) in known else bare or _WITHOUT_LABEL
        elif not options.multilabel:
            # A model's new file may have classes that the model lacks, and they count as mistakes.
            bare = map_answer(cell, options.known) or (_UNMAPPED if options.is_training else bare)
        if bare != cell:
            answers[cell] = bare
    return answers


def _note_unwrapped(
    files: Sequence[LabelColumns], answers: Mapping[str, str], options: LabelOptions, note: Note
) -> None:
    for file in files if answers else ():
        table = file.table
        changed = [
            (row.line, cell)
            for row in table.rows
            for cell in (row.cells[position] for position in file.positions)
            if answers.get(cell)
        ]
        if changed:
            line, cell = changed[0]
            fix = " To keep them as written, set dataset.merge_labels=false"
            note(
                f"{table.path}: labels that were taken out of quotes, Markdown, JSON or an "
                f"explanation: {len(changed):,}. On line {line}, {cell[:60]!r} is read as "
                f"{answers[cell][:40]!r}.{fix if options.is_training else ''}"
            )


def _refuse_decimal_commas(files: Sequence[LabelColumns], names_in: Mapping[str, Names]) -> None:
    """Stop if every cell that would be split is also a number, as the rating 3,1 is."""
    joined = {cell: names for cell, names in names_in.items() if len(names) > 1}
    if not joined or any(", " in c or parse_with_mark(c, ",") is None for c in joined):
        return
    pairs = [
        (parse_with_mark(a, ",") or 0, parse_with_mark(b, ",") or 0) for a, b in joined.values()
    ]
    repeats = any(re.fullmatch(r"(\d+),\1", cell) for cell in names_in)
    if len(pairs) >= _FEWEST_PAIRS and all(a < b for a, b in pairs) and not repeats:
        return  # sorted lists of numbered labels
    for file in files:
        for row in file.table.rows:
            for cell in (row.cells[position] for position in file.positions):
                if cell in joined:
                    raise UserError(
                        f"{file.table.path}, line {row.line}: the label '{cell}' could be a number "
                        "with a decimal comma, or two labels. For a number, set "
                        "dataset.target=number (or dataset.target=ordered for grades). For several "
                        "labels, set dataset.multilabel=true"
                    )


def _refuse_many_blanks(file: LabelColumns, labels: Sequence[Label | None]) -> None:
    """A file that is only partly labelled would teach the model to predict no label."""
    table = file.table
    if table.answers or "annotation_id" in table.columns:
        return  # a labelling tool says which rows were answered
    lines = [
        row.line
        for row, label in zip(table.rows, labels, strict=True)
        if label == () and not any(row.cells[position].strip() for position in file.positions)
    ]
    if len(lines) > _MOST_BLANKS * len(labels):
        columns = listing(f"'{table.columns[position]}'" for position in file.positions)
        raise UserError(
            f"{table.path}: {len(lines):,} of {len(labels):,} rows are blank in {columns} (line "
            f"{listing(lines, 5)}). If they have not been labelled yet, set "
            "\"dataset.unlabelled=['']\". If none of the labels applies to them, set "
            "dataset.blank_means_none=true"
        )


def _looked_up(file: LabelColumns, names_of: dict[str, Names | Gap]) -> Rows:
    table, rows = file.table, Rows()
    at = {name: position for position, name in enumerate(table.columns)}
    # Label Sleuth has a row for each answer to "is it of this category?".
    asks = {"workspace_id", "label"} <= at.keys() and file.positions == [at.get("category_name")]
    if len(file.positions) == 1 and not asks and "annotation_id" not in at:  # the usual case
        return [cell if isinstance(cell, Gap) else names_of[cell] for cell in file.cells]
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
        # Where a blank is the only way to say no, just a row of blanks can be unlabelled.
        telling = [mark for mark in marks.values() if mark or writes_no] or [""]
        if unlabelled.intersection(telling):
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
    if several and options.is_training and not options.blank_means_none:
        _refuse_many_blanks(file, labels)
    for reason, lines in left_out.items():
        message = f"{path}: rows {reason}, left out: {len(lines):,} (line {listing(lines, 5)})."
        if reason == _UNMAPPED.reason:
            pairs = zip(file.table.rows, rows, strict=True)
            answers = (row.cells[file.positions[0]] for row, given in pairs if given is _UNMAPPED)
            message += f" They are {listing(map(repr, dict.fromkeys(answers)), 5, 60)}."
        note(message)
    if count := labels.count(()):
        has_blanks = not (file.has_ticks or options.blank_means_none) and "" in file.cells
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
