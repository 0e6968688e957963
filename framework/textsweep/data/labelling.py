"""Gives each row of a dataset's files its label or labels. All the files are read alike."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from textsweep.data.answers import is_class_name, map_answer, unwrap, unwrap_column
from textsweep.data.columns import LABELLED_BY
from textsweep.data.corpus import Label
from textsweep.data.label_cells import Names, find_names, is_range, lists_among
from textsweep.data.label_objects import NotLabelsError
from textsweep.data.numbers import parse_with_mark
from textsweep.data.reading.table import MissingLabel, Note, Table, missing_label
from textsweep.data.roles import NAME_THE_CLASSES, NO, YES
from textsweep.data.spelling import label_key
from textsweep.data.writing import without_formula_guard
from textsweep.system.errors import UserError, counted, listing

Rows = list[Names | MissingLabel]

_WITHOUT_LABEL = missing_label("without a label")
_REJECTED = missing_label("marked in the column 'label' as not belonging to the category")
_MARKED_UNLABELLED = missing_label("with a label listed in dataset.unlabelled")
_UNMAPPED = missing_label("whose label cannot be matched to exactly one class")
_MAX_BLANK_SHARE = (
    0.2  # the share of rows that may have none of the labels without the user saying so
)
_FEWEST_PAIRS = 8  # of numbers, for their order to show that they are lists


@dataclass(frozen=True)
class LabelOptions:
    """How to read the cells of label columns.

    Attributes:
        multilabel: Whether a text may have several labels. None detects this from the data.
        separator: What joins several labels in a cell. None detects it.
        unlabelled: The values that mean that a row has not been labelled.
        known: The labels of the model whose new rows are being read, or the named classes.
        is_training: Whether the rows are read to train a model.
        unwraps: Whether a label such as `**billing**` is read as `billing`.
        blank_means_none: In multi-label data, take a blank cell as "no label applies", however many
            cells are blank.
    """

    multilabel: bool | None
    separator: str | None
    unlabelled: Collection[str]
    known: Collection[str] = ()
    is_training: bool = False
    unwraps: bool = True
    blank_means_none: bool = False


@dataclass(frozen=True)
class LabelColumns:
    """A table, and the positions of its label columns."""

    table: Table
    positions: list[int]

    @cached_property
    def has_indicator_columns(self) -> bool:
        """Whether each column stands for one label and holds 0 or 1, instead of label names."""
        cells = (
            [label_key(cell) for cell in self.cells if cell.strip()] if self.positions[1:] else []
        )
        return len(self.positions) > 1 and 2 * sum(c in YES or c in NO for c in cells) >= len(cells)

    @property
    def cells(self) -> list[str]:
        """The cells of all the label columns, one column after another."""
        return [cell for position in self.positions for cell in self.table.column(position)]


def read_labels(
    files: Sequence[LabelColumns], options: LabelOptions, note: Note
) -> list[list[Label | None]]:
    """Return each row's label, for each file. A row that is to be left out has None.

    In multi-label data, each label is a tuple of names.
    """
    unlabelled = set(map(label_key, options.unlabelled))
    names_of = _names_by_cell(files, options, unlabelled, note)
    pairs = [
        (
            file,
            _rows_from_indicators(file, unlabelled)
            if file.has_indicator_columns
            else _rows_from_names(file, names_of),
        )
        for file in files
    ]
    is_multilabel = (
        _detect_multilabel(pairs, note) if options.multilabel is None else options.multilabel
    )
    return [_final_labels(file, rows, is_multilabel, options, note) for file, rows in pairs]


def _names_by_cell(
    files: Sequence[LabelColumns], options: LabelOptions, unlabelled: set[str], note: Note
) -> dict[str, Names | MissingLabel]:
    """Return the labels in each distinct cell, or a `MissingLabel` if its row is to be left out."""
    all_cells = {cell for f in files if not f.has_indicator_columns for cell in f.cells}
    cleaned_cells = {
        cell: without_formula_guard(cell)
        for cell in all_cells
        if not (unlabelled and label_key(cell) in unlabelled)
    }
    answers = _unwrapped(set(cleaned_cells.values()), options)
    _note_unwrapped(files, answers, options, note)
    if answers:
        cleaned_cells = {
            cell: answers.get(cleaned, cleaned) for cell, cleaned in cleaned_cells.items()
        }
    cells = {cell for cell in cleaned_cells.values() if not isinstance(cell, MissingLabel)}
    try:
        if options.multilabel is False:
            parsed: dict[str, Names] = {cell: (cell,) if label_key(cell) else () for cell in cells}
            parsed |= {} if all(map(is_range, cells)) else lists_among(cells, note)
        else:
            parsed = find_names(
                cells, options.separator, bool(options.multilabel), options.known, note
            )
    except NotLabelsError as error:
        cell = next(cell for cell, cleaned in cleaned_cells.items() if cleaned == error.args[0])
        raise _not_labels_error(files, cell) from None
    if options.multilabel is None and options.separator is None:
        _refuse_decimal_commas(files, parsed)
    # Each of several labels may be wrapped, as in **billing**, **login**.
    if unwrapped_names := _unwrapped(
        {n for names in parsed.values() if names[1:] for n in names}, options
    ):
        parsed = {
            cell: tuple(dict.fromkeys(unwrapped_names.get(name) or name for name in names))
            for cell, names in parsed.items()
        }

    def without_unlabelled(names: Names) -> Names | MissingLabel:
        if not unlabelled:
            return names
        kept = tuple(name for name in names if label_key(name) not in unlabelled)
        return kept if kept or names == () else _MARKED_UNLABELLED

    names_of: dict[str, Names | MissingLabel] = dict.fromkeys(all_cells, _MARKED_UNLABELLED)
    for cell, cleaned in cleaned_cells.items():
        names_of[cell] = (
            cleaned if isinstance(cleaned, MissingLabel) else without_unlabelled(parsed[cleaned])
        )
    if "" in parsed and any(cell.strip() and not names for cell, names in parsed.items()):
        names_of[""] = _WITHOUT_LABEL  # where [] says "none", a blank says "not labelled"
    if "{}" in parsed and any(":" in cell for cell in cells):
        names_of["{}"] = _WITHOUT_LABEL  # among objects that answer for each label
    return names_of


def _unwrapped(cells: Collection[str], options: LabelOptions) -> dict[str, str]:
    """Return the label in each cell that is a raw answer, or else a `MissingLabel`."""
    if not options.unwraps:
        return {}
    if not options.known:
        return {cell: label or _WITHOUT_LABEL for cell, label in unwrap_column(cells).items()}
    known, answers = set(map(label_key, options.known)), {}
    for cell in (cell for cell in cells if cell.strip() and label_key(cell) not in known):
        label = unwrap(cell)
        if is_class_name(label):  # it may be a new class, such as "Billing - refunds"
            without_prefix = unwrap(label, any_prefix=True).rstrip("!")
            label = (
                without_prefix if label_key(without_prefix) in known else label or _WITHOUT_LABEL
            )
        elif not options.multilabel:
            # A model's new file may have classes that the model lacks, and they count as mistakes.
            label = map_answer(cell, options.known) or (_UNMAPPED if options.is_training else label)
        if label != cell:
            answers[cell] = label
    return answers


def _note_unwrapped(
    files: Sequence[LabelColumns], answers: Mapping[str, str], options: LabelOptions, note: Note
) -> None:
    """Tell the user how many labels of each file were unwrapped, with an example."""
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
            fix = " To keep the labels as written, set dataset.merge_labels=false"
            note(
                f"{table.path}: extracted {counted(len(changed), 'label')} from quotes, Markdown, "
                f"JSON or an explanation. On line {line}, {cell[:60]!r} is read as "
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
    """Stop if many rows are blank. A partly labelled file would teach a model to give no label."""
    table = file.table
    if table.answers or "annotation_id" in table.columns:
        return  # a labelling tool says which rows were answered
    lines = [
        row.line
        for row, label in zip(table.rows, labels, strict=True)
        if label == () and not any(row.cells[position].strip() for position in file.positions)
    ]
    if len(lines) > _MAX_BLANK_SHARE * len(labels):
        columns = listing(f"'{table.columns[position]}'" for position in file.positions)
        raise UserError(
            f"{table.path}: {len(lines):,} of {len(labels):,} rows are blank in {columns} (line "
            f"{listing(lines, 5)}). If those rows have not been labelled yet, set "
            "\"dataset.unlabelled=['']\". If none of the labels applies to them, set "
            "dataset.blank_means_none=true"
        )


def _rows_from_names(file: LabelColumns, names_of: dict[str, Names | MissingLabel]) -> Rows:
    """Return each row's labels, from columns that hold the names of labels."""
    table, rows = file.table, Rows()
    position_of = {name: position for position, name in enumerate(table.columns)}
    # Label Sleuth has a row for each answer to "is it of this category?".
    is_label_sleuth = {"workspace_id", "label"} <= position_of.keys() and file.positions == [
        position_of.get("category_name")
    ]
    if (
        len(file.positions) == 1 and not is_label_sleuth and "annotation_id" not in position_of
    ):  # the usual case
        return [cell if isinstance(cell, MissingLabel) else names_of[cell] for cell in file.cells]
    for row in table.rows:
        cells = [row.cells[position] for position in file.positions]
        filled = [cell for cell in cells if cell.strip()] or cells[:1]
        cell_labels = [
            cell if isinstance(cell, MissingLabel) else names_of[cell] for cell in filled
        ]
        names = [
            name
            for labels in cell_labels
            if not isinstance(labels, MissingLabel)
            for name in labels
        ]
        # Label Studio also lists the tasks that nobody has done.
        if "annotation_id" in position_of and not (
            filled[0] or row.cells[position_of["annotation_id"]]
        ):
            rows.append(_WITHOUT_LABEL)
        elif is_label_sleuth and label_key(row.cells[position_of["label"]]) in NO:
            rows.append(_REJECTED)
        else:
            rows.append(tuple(dict.fromkeys(names)) or cell_labels[0])
    return rows


def _rows_from_indicators(file: LabelColumns, unlabelled: set[str]) -> Rows:
    """Return each row's labels, from columns that each stand for a label and hold 0 or 1."""
    table, rows = file.table, Rows()
    mark_of = {cell: label_key(cell) for cell in set(file.cells)}
    has_explicit_no = any(mark and mark in NO for mark in mark_of.values())
    for row in table.rows:
        marks = {
            table.columns[position]: mark_of[row.cells[position]] for position in file.positions
        }
        if has_explicit_no and not any(marks.values()):
            rows.append(_WITHOUT_LABEL)
            continue
        # Where a blank is the only way to say no, only a row of blanks can be unlabelled.
        informative = [mark for mark in marks.values() if mark or has_explicit_no] or [""]
        if unlabelled.intersection(informative):
            rows.append(_MARKED_UNLABELLED)
            continue
        for name, mark in marks.items():
            if mark not in YES and mark not in NO:
                raise UserError(
                    f"{table.path}, line {row.line}: '{name}' is '{mark[:40]}'. When each label "
                    f"has its own column, the columns must hold 1 or 0. If '{mark[:40]}' means "
                    "that the row is not labelled, list that value in dataset.unlabelled"
                )
        rows.append(tuple(name for name, mark in marks.items() if mark in YES))
    return rows


def _detect_multilabel(pairs: Sequence[tuple[LabelColumns, Rows]], note: Note) -> bool:
    """Return whether the data is multi-label, and note the first row that shows it."""
    for file, rows in pairs:
        for row, names in zip(file.table.rows, rows, strict=True):
            # Among 0/1 columns, a row of zeros is an answer and not a gap.
            if len(names) > 1 or (file.has_indicator_columns and names == ()):
                cell = row.cells[file.positions[0]].strip()
                could_be_one = not file.positions[1:] and (is_range(cell) or cell[0] not in "[({")
                fix = (
                    " To treat each cell as one class, set dataset.multilabel=false"
                    if could_be_one
                    else ""
                )
                note(
                    "The data is treated as multi-label, so a text may have several labels or "
                    f"none. For example, {file.table.path}, line {row.line} has "
                    f"{listing(map(repr, names)) or 'no label'}.{fix}"
                )
                return True
    # `textsweep label --multilabel` writes lists, even if no text has two labels yet.
    return any(LABELLED_BY in file.table.columns and "[]" in file.cells for file, _ in pairs)


def _final_labels(
    file: LabelColumns, rows: Rows, is_multilabel: bool, options: LabelOptions, note: Note
) -> list[Label | None]:
    """Return each row's label, or None if it is left out, and note the rows that have none."""
    path, left_out = file.table.path, defaultdict(list)
    labels: list[Label | None] = []
    for row, row_names in zip(file.table.rows, rows, strict=True):
        names = _WITHOUT_LABEL if row_names == () and not is_multilabel else row_names
        if isinstance(names, MissingLabel):
            left_out[names.reason].append(row.line)
            labels.append(None)
        elif is_multilabel or len(names) == 1:
            labels.append(names if is_multilabel else names[0])
        else:
            raise UserError(
                f"{path}, line {row.line} has several labels ({listing(names)}). Give each text "
                "one label, or train with dataset.multilabel=true"
            )
    if not any(labels):
        columns = listing(f"'{file.table.columns[position]}'" for position in file.positions)
        reasons = f" It has only rows {' and rows '.join(left_out)}." if left_out else ""
        fix = "" if options.known else f" {NAME_THE_CLASSES}"
        raise UserError(f"{path} has no labels in the column {columns}.{reasons}{fix}")
    if is_multilabel and options.is_training and not options.blank_means_none:
        _refuse_many_blanks(file, labels)
    for reason, lines in left_out.items():
        message = (
            f"{path}: left out {counted(len(lines), 'row')} {reason} (line {listing(lines, 5)})."
        )
        if reason == _UNMAPPED.reason:
            pairs = zip(file.table.rows, rows, strict=True)
            answers = (
                row.cells[file.positions[0]] for row, row_names in pairs if row_names is _UNMAPPED
            )
            message += (
                f" The unmatched labels are {listing(map(repr, dict.fromkeys(answers)), 5, 60)}."
            )
        note(message)
    if count := labels.count(()):
        has_blanks = (
            not (file.has_indicator_columns or options.blank_means_none) and "" in file.cells
        )
        fix = (
            " If a blank cell means that the row has not been labelled, set "
            "\"dataset.unlabelled=['']\""
            if has_blanks
            else ""
        )
        note(
            f"{path}: kept {counted(count, 'row')} with no label, on the assumption that none of "
            f"the labels applies.{fix}"
        )
    return labels


def _not_labels_error(files: Sequence[LabelColumns], cell: str) -> UserError:
    """Return the error for a cell whose object holds no labels, suggesting a nested column."""
    file = next(f for f in files if not f.has_indicator_columns and cell in f.cells)
    table, position = (
        file.table,
        next(position for position in file.positions if cell in file.table.column(position)),
    )
    line = next(row.line for row in table.rows if row.cells[position] == cell)
    nested_columns = [
        n
        for n in (*table.columns, *table.inner_names)
        if n.startswith(f"{table.columns[position]}.")
    ]
    fix = "Give each row a label, or a list of labels for the whole text."
    if nested_columns:
        likely = next(
            (n for n in nested_columns if re.search(r"\.(label|name|value|class)", n)),
            nested_columns[0],
        )
        fix = (
            f"Its nested fields are {listing(nested_columns, 12, 80)}. Try "
            f"dataset.label_column={likely}"
        )
    return UserError(
        f"{table.path}, line {line}: '{table.columns[position]}' holds "
        f"{listing([cell], 1, 80)}, which is not a label. {fix}"
    )
