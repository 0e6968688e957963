"""`labels.csv`, the only record of a user's answers, and the list of classes beside it.

Other processes and spreadsheets may change both files at any time. Every operation therefore takes
a lock, reads a file again if it has changed, and writes it whole before the lock is released.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from textsweep.data.annotators import model_named_in
from textsweep.data.class_files import read_class_file
from textsweep.data.columns import LABELLED_BY
from textsweep.data.duplicates import normalised_text
from textsweep.data.reading.formats import open_table
from textsweep.data.reading.table import ReadOptions
from textsweep.data.spelling import as_seen, distinct_names, label_key, plain_name
from textsweep.data.unlabelled_table import UnlabelledTable
from textsweep.data.writing import Rows, without_formula_guard, write_delimited
from textsweep.system.atomic import atomic_path
from textsweep.system.errors import UserError, counted, listing

ROW, LABEL, SAMPLING = "row", "label", "sampling"
_OWN_COLUMNS = (ROW, LABEL, LABELLED_BY, SAMPLING)

Labels = tuple[str, ...] | None  # None for a skipped text, and () if no label applies


@dataclass(frozen=True)
class Annotation:
    """One row of `labels.csv`.

    Attributes:
        labels: The answer.
        labelled_by: Who gave the answer.
        is_random: Whether the text was drawn at random, and not selected by the learner.
        cells: The row's other cells by column: the input's, and any that the user has added.
    """

    labels: Labels
    labelled_by: str
    is_random: bool
    cells: Mapping[str, str]


def classes_path_of(labels_path: Path) -> Path:
    """Return the path of the list of classes that belongs to a file of labels."""
    return labels_path.with_suffix(".classes.csv")


class LabelFile:
    """The answers for one table of texts. Read and change them only inside `locked`.

    Attributes:
        path: The file of labels.
        classes_path: The file of classes.
        annotations: The answers, by row of the table, in the order in which they were given.
        classes: Each class's description, by its name.
        is_multilabel: Whether a text may have several labels.
        notices: Messages for the user that have not been shown yet.
    """

    def __init__(self, path: Path, table: UnlabelledTable, *, is_multilabel: bool) -> None:
        self.path, self.classes_path = path, classes_path_of(path)
        self.annotations: dict[int, Annotation] = {}
        self.classes: dict[str, str] = {}
        self.is_multilabel = is_multilabel
        self.notices: list[str] = []
        self._table = table
        self.input_columns = distinct_names(
            f"input_{name}" if plain_name(name) in map(plain_name, _OWN_COLUMNS) else name
            for name in table.columns
        )
        self._columns = [*self.input_columns, *_OWN_COLUMNS]
        self._own_rows: set[int] = set()  # the rows that this process has recorded
        # For each corrected row, the labels that it had before.
        self._replaced: dict[int, set[Labels]] = defaultdict(set)
        self._versions: object = None
        path.parent.mkdir(parents=True, exist_ok=True)
        resolved = path.resolve()
        self._lock = FileLock(resolved.with_name(f".{resolved.name}.lock"))
        # This tells a change by another process of textsweep from a change by a spreadsheet.
        self._stamp = resolved.with_name(f".{resolved.name}.stamp")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the lock, with `annotations` and `classes` as the files now have them.

        Raises:
            UserError: If the file of labels is not valid, or does not belong to the table.
        """
        with self._lock:
            if self._versions != self._current_versions():
                self._read()
            yield

    def record(self, row: int, labels: Labels, labelled_by: str, *, is_random: bool) -> None:
        """Save an answer. A corrected row keeps its place, its other cells and its sampling."""
        if earlier := self.annotations.get(row):
            annotation = replace(earlier, labels=labels, labelled_by=labelled_by)
        else:
            annotation = Annotation(labels, labelled_by, is_random, self._input_cells(row))
        self._change_labels({row: annotation})
        self._own_rows.add(row)

    def add(
        self, answers: Mapping[int, Labels], labelled_by: str, is_random: Callable[[int], bool]
    ) -> None:
        """Save the answers for those of these rows that have none yet, with one write."""
        new = {
            row: Annotation(labels, labelled_by, is_random(row), self._input_cells(row))
            for row, labels in answers.items()
            if row not in self.annotations
        }
        self._change_labels(new)
        self._own_rows.update(new)

    def models_among(self, *, only_random: bool = False) -> list[str]:
        """Return the names of the models whose labels the file holds."""
        labelled = (a for a in self.annotations.values() if a.labels is not None)
        cells = {a.labelled_by for a in labelled if a.is_random or not only_random}
        return sorted(set(map(model_named_in, cells)) - {""})

    def remove(self, row: int) -> None:
        """Delete a row's answer, so that the text may be asked again."""
        self._write_labels({key: value for key, value in self.annotations.items() if key != row})
        self._own_rows.discard(row)

    def add_classes(self, descriptions: Mapping[str, str]) -> None:
        """Add the classes that the list does not have yet, in any spelling."""
        classes = dict(self.classes)
        for name, description in descriptions.items():
            classes.setdefault(_spelt_as_in(classes, name), description)
        self._write_classes(classes)

    def spelling_of(self, name: str) -> str:
        """Return a name as the list of classes spells it."""
        return _spelt_as_in(self.classes, name)

    def rename_class(self, old: str, new: str) -> None:
        """Rename a class in the list and in every answer. An existing name merges the two."""
        others = {name: text for name, text in self.classes.items() if name != old}
        new = _spelt_as_in(others, new)

        renamed = {}
        for row, annotation in self.annotations.items():
            if annotation.labels and old in annotation.labels:
                names = (new if name == old else name for name in annotation.labels)
                renamed[row] = replace(annotation, labels=tuple(dict.fromkeys(names)))
        description = f"{others.get(new, '')} {self.classes[old]}".strip()
        self._change_labels(renamed)
        self._write_classes(others | {new: description})

    def _input_cells(self, row: int) -> dict[str, str]:
        return dict(zip(self.input_columns, self._table.cells[row], strict=True))

    def _change_labels(self, changes: dict[int, Annotation]) -> None:
        for row in changes.keys() & self.annotations.keys():
            self._replaced[row].add(self.annotations[row].labels)
        self._write_labels(self.annotations | changes)

    def _current_versions(self) -> list[object]:
        versions: list[object] = []
        for path in (self.path, self.classes_path):
            status = path.stat() if path.exists() else None
            versions.append(status and (status.st_ino, status.st_mtime_ns, status.st_size))
        return versions

    def _write_labels(self, annotations: dict[int, Annotation]) -> None:
        def cells_of(row: int, annotation: Annotation) -> list[object]:
            label: object = ""
            if annotation.labels is not None:
                label = annotation.labels if self.is_multilabel else annotation.labels[0]
            sampling = "random" if annotation.is_random else "selected"
            cells = {
                **annotation.cells,
                ROW: row,
                LABEL: label,
                LABELLED_BY: annotation.labelled_by,
                SAMPLING: sampling,
            }
            return [cells.get(name, "") for name in self._columns]

        self._write(self.path, self._columns, (cells_of(*item) for item in annotations.items()))
        self.annotations = annotations
        self._stamp.write_text(str(self._current_versions()[0]), encoding="utf-8")

    def _write_classes(self, classes: dict[str, str]) -> None:
        self._write(self.classes_path, ["label", "description"], classes.items())
        self.classes = classes

    def _write(self, path: Path, columns: Sequence[str], rows: Rows) -> None:
        """Replace a file, and return only when its content is on the disk."""
        # Excel needs the byte order mark to read UTF-8, and would otherwise damage the texts.
        with (
            atomic_path(path) as draft,
            draft.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
        ):
            write_delimited(file, columns, rows)
            file.flush()
            os.fsync(file.fileno())
        self._versions = self._current_versions()

    def _read(self) -> None:
        versions, classes = self._current_versions(), self._read_classes()
        has_content = self.path.exists() and self.path.stat().st_size > 0
        annotations = self._read_labels(classes) if has_content else {}
        is_ours = self._stamp.exists() and self._stamp.read_text("utf-8") == str(versions[0])
        lost = self._lost_answers(annotations, is_ours)
        annotations |= lost

        used = dict.fromkeys(name for a in annotations.values() for name in a.labels or ())
        unlisted = [name for name in used if name not in classes]
        if unlisted and classes:
            self.notices.append(
                f"{self.path} has labels that are not in {self.classes_path}, so they are classes "
                f"too: {listing(unlisted)}. To rename or merge a class, highlight it and press F2."
            )
        self.classes = classes | dict.fromkeys(unlisted, "")
        if lost:
            self._write_labels(annotations)
            self.notices.append(
                f"Another program saved {self.path} without {counted(len(lost), 'answer')} or "
                "corrections, so they were restored. To remove a label in a spreadsheet, clear its "
                "cell and keep its row."
            )
        else:
            self.annotations, self._versions = annotations, versions

    def _lost_answers(self, in_file: dict[int, Annotation], is_ours: bool) -> dict[int, Annotation]:
        """Return the answers that the file has lost, as when a spreadsheet saves an old copy.

        Args:
            in_file: The answers that the file has now.
            is_ours: Whether textsweep wrote the file. Another process may undo its own answers.
        """
        lost = {}
        for row, known in self.annotations.items():
            if row not in in_file:
                if row in self._own_rows or not is_ours:
                    lost[row] = known
            elif not is_ours and in_file[row].labels in self._replaced[row] - {known.labels}:
                lost[row] = replace(
                    in_file[row], labels=known.labels, labelled_by=known.labelled_by
                )
        return lost

    def _read_classes(self) -> dict[str, str]:
        if not self.classes_path.exists():
            return {}
        classes: dict[str, str] = {}
        for cells in read_class_file(self.classes_path, lambda _: None):
            name, description = map(without_formula_guard, cells)
            if name.strip():
                name = _spelt_as_in(classes, name)
                classes[name] = f"{classes.get(name, '')} {description}".strip()
        return classes

    def _read_labels(self, classes: Mapping[str, str]) -> dict[int, Annotation]:
        """Read the answers, with each label spelt as in `classes` or as at its first use."""
        spellings = dict(classes)
        options = ReadOptions(_OWN_COLUMNS, lambda _: None)
        with open_table(self.path, options) as table:
            columns, rows = table.own_columns, list(table.rows)
        expected = {plain_name(name): name for name in (*self.input_columns, *_OWN_COLUMNS)}
        columns = [
            name if name in self.input_columns else expected.get(plain_name(name), name)
            for name in columns
        ]
        text_columns = [self.input_columns[position] for position in self._table.text_columns]
        if missing := [name for name in (*text_columns, *_OWN_COLUMNS) if name not in columns]:
            raise UserError(
                f"{self.path} does not hold labels for {self._table.path}, because it lacks these "
                f"columns: {listing(missing)}. Name another file with --output."
            )
        self._columns = distinct_names(columns)
        records = [
            dict(zip(self._columns, map(without_formula_guard, row.cells), strict=False))
            for row in rows
        ]
        are_lists = [_listed_labels(r[LABEL]) is not None for r in records if r[LABEL].strip()]
        self.is_multilabel |= 2 * sum(are_lists) > len(are_lists)
        matcher, annotations = _RowMatcher(self._table), {}
        for row, record in zip(rows, records, strict=True):
            position = matcher.match(record[ROW], [record[name] for name in text_columns])
            if position is None:
                raise UserError(
                    f"The text on line {row.line} of {self.path} is not in {self._table.path}, or "
                    "is labelled twice. One of the files has changed. Restore the text, delete "
                    "that line, or name another file with --output."
                )
            labels = None
            if record[LABEL].strip():
                names = self._names_in(record[LABEL], spellings, row.line)
                labels = tuple(_spelt_as_in(spellings, name) for name in names)
                spellings |= dict.fromkeys(labels, "")
            is_random = record[SAMPLING].strip().lower() == "random"
            annotations[position] = Annotation(labels, record[LABELLED_BY], is_random, record)
        return annotations

    def _names_in(self, cell: str, classes: Mapping[str, str], line: int) -> list[str]:
        """Return the labels in a cell. A person may have typed several, separated by commas."""
        names = _listed_labels(cell)
        if names is None:
            parts = [_spelt_as_in(classes, part) for part in re.split("[,;|]", cell)]
            is_list = _spelt_as_in(classes, cell) not in classes and set(parts) <= classes.keys()
            names = parts if is_list else [cell]
        if len(names) != 1 and not self.is_multilabel:
            raise UserError(
                f"{self.path}, line {line} has {len(names)} labels. Give that text one label, or "
                "add --multilabel."
            )
        return names


class _RowMatcher:
    """Finds the row of the table that an answer belongs to, by its text and not only its number."""

    def __init__(self, table: UnlabelledTable) -> None:
        self._table = table
        self._taken: set[int] = set()
        self._rows_by_text: dict[str, list[int]] = defaultdict(list)

    def match(self, number: str, text_cells: Sequence[str]) -> int | None:
        """Return a row with this text that no earlier answer has, preferably row `number`."""
        key = self._key(text_cells)
        candidates = [int(number)] if number.isdecimal() else []
        candidates = [row for row in candidates if row < len(self._table.cells)]
        if not any(row not in self._taken and self._key_of(row) == key for row in candidates):
            if not self._rows_by_text:
                for row in range(len(self._table.cells)):
                    self._rows_by_text[self._key_of(row)].append(row)
            candidates = [row for row in self._rows_by_text[key] if row not in self._taken]
        self._taken.update(candidates[:1])
        return candidates[0] if candidates else None

    def _key_of(self, row: int) -> str:
        return self._key([self._table.cells[row][column] for column in self._table.text_columns])

    @staticmethod
    def _key(text_cells: Sequence[str]) -> str:
        """Return the text without what changes when it is written to a CSV file and read back."""
        text = " ".join(map(without_formula_guard, text_cells))
        with suppress(ValueError):  # a spreadsheet saves 007 as 7
            text = str(float(text))
        return normalised_text(as_seen(text.encode(errors="replace").decode()))


def _listed_labels(cell: str) -> list[str] | None:
    """Return the names in a cell that holds a JSON list of strings, or else None."""
    with suppress(ValueError, RecursionError):
        value = json.loads(cell)
        if isinstance(value, list) and all(isinstance(name, str) for name in value):
            return value
    return None


def _spelt_as_in(classes: Mapping[str, str], name: str) -> str:
    """Return the class that differs from `name` only in case or spacing, or else a tidy `name`."""
    if name in classes:
        return name
    key = label_key(name)
    tidy = " ".join(as_seen(name).split())
    return next((known for known in classes if label_key(known) == key), tidy)
