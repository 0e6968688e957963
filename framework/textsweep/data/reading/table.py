"""The types that all formats share: the options for reading, and the table that results."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from textsweep.data.corpus import Origin, RowOrigin
from textsweep.data.source import Source
from textsweep.data.spelling import distinct_names, plain_name

Note = Callable[[str], None]


class Row(NamedTuple):
    """One row of a table.

    Attributes:
        line: The line that the row starts on. Where lines mean nothing, the row's number from 1.
        cells: The text of each cell, exactly as written.
        record: The row's typed values, in a format that has types.
        file: The row's file, relative to the folder, if a folder was read.
        position: The row's index in its file. Skipped rows are counted, but blank lines are not.
    """

    line: int
    cells: list[str]
    record: Mapping[str, Any] | None = None
    file: Path | None = None
    position: int = 0

    def values(self, columns: Sequence[str]) -> Mapping[str, Any]:
        """Return the row's values by column name, with their types if the format has types."""
        return self.record or dict(zip(distinct_names(columns), self.cells, strict=False))


class MissingLabel(str):
    """An empty label cell, for a row that a labelling tool gives no label. The row is left out."""

    __slots__ = ("reason",)
    reason: str


def missing_label(reason: str) -> MissingLabel:
    """Mark a missing label. The reason completes "rows ...", as in "that nobody has labelled"."""
    cell = MissingLabel()
    cell.reason = reason
    return cell


@dataclass(frozen=True)
class Dialect:
    """How a delimited file is written. None means "detect it", and "" means that there is none."""

    separator: str | None = None
    quote: str | None = None
    escape: str | None = None


@dataclass(frozen=True)
class ReadOptions:
    """The options for reading a table.

    Attributes:
        names: Column names that a header may hold. A number among them suggests there is no header.
        note: Receives messages for the user.
        encoding: The file's encoding, or None to detect it.
        sheet: The sheet of a workbook, or None to choose one.
        dialect: The parts of a delimited file's dialect that are already known.
        has_header: Whether the table has a header, or None to detect that.
        trained: How the training file was read, when reading texts for a trained model.
        text_is_named: Whether the user named the text column of those texts.
        labelled: Whether labels are wanted.
        may_be_lines: Whether the file may have one text per line, although there is no model yet.
        classes: The label that training used for each class name.
        usual_encoding: The encoding to try if the file is not UTF-8 and `encoding` is not given.
    """

    names: Collection[str]
    note: Note
    encoding: str | None = None
    sheet: str | None = None
    dialect: Dialect = Dialect()
    has_header: bool | None = None
    trained: Source | None = None
    text_is_named: bool = False
    labelled: bool = True
    may_be_lines: bool = False
    classes: Mapping[str, object] = field(default_factory=dict)
    usual_encoding: str | None = None

    @cached_property
    def plain_names(self) -> set[str]:
        """The normalised spellings of `names`, without the numbers."""
        return {plain_name(name) for name in self.names if not name.isdecimal()}

    def option(self, name: str) -> str:
        """Return an option as the user types it for this command, up to where its value goes."""
        return f"dataset.{name}=" if self.trained is None else f"--{name.replace('_', '-')} "


@dataclass(frozen=True)
class Table:
    """A table of strings, whose rows may be a stream that can be read only once.

    Attributes:
        path: The file or folder that was read.
        columns: The column names.
        rows: The data rows.
        has_header: Whether the column names came from the file, and are not just positions.
        dialect: How the file is written, if it is delimited text.
        added: How many of the last columns were derived from nested values in the other columns.
        inner_names: Further nested values that could be selected, such as "data.text".
        objects: The positions of the columns that hold objects, and so no text.
        shown: In a labelling tool's export, the positions of the columns that annotators saw.
        answers: In such an export, the positions of the columns with their answers.
        classes: The class names of each column that holds class indices.
    """

    path: Path
    columns: list[str]
    rows: Iterable[Row]
    has_header: bool = True
    dialect: Dialect = Dialect()
    added: int = 0
    inner_names: Sequence[str] = ()
    objects: Collection[int] = ()
    shown: Sequence[int] = ()
    answers: Sequence[int] = ()
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def own_columns(self) -> list[str]:
        """The columns that the file itself has, without those derived from nested values."""
        return self.columns[: len(self.columns) - self.added]

    def column(self, position: int) -> list[str]:
        """Return the cells of the column at this position."""
        return [row.cells[position] for row in self.rows]

    def origins(self) -> list[Origin]:
        """Return the file, line and position that each row came from."""
        origins: list[Origin] = []
        table_file = str(self.path)
        for row in self.rows:
            origin = RowOrigin((str(self.path / row.file) if row.file else table_file, row.line))
            origin.row = row.position
            origins.append(origin)
        return origins


def with_positions(rows: Iterable[Row]) -> Iterator[Row]:
    """Return the rows with their `position` numbered from 0."""
    return (Row(row.line, row.cells, row.record, row.file, index) for index, row in enumerate(rows))
