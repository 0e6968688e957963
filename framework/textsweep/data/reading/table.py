"""What every format is asked, and what it gives."""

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
    line: int  # that it starts on; where lines say nothing, its number from 1
    cells: list[str]  # each exactly as written
    record: Mapping[str, Any] | None = None  # its values, in a format that has types
    file: Path | None = None  # within a folder
    position: int = 0  # among its file's rows, even those that are skipped; a blank line is none

    def values(self, columns: Sequence[str]) -> Mapping[str, Any]:
        """Under the table's own columns, with their types if it has them."""
        return self.record or dict(zip(distinct_names(columns), self.cells, strict=False))


class Gap(str):
    """The empty cell of a label that a labelling tool withholds. Its row is left out."""

    __slots__ = ("reason",)
    reason: str


def gap(reason: str) -> Gap:
    """`reason` completes "rows ...", as in "that nobody has labelled"."""
    made = Gap()
    made.reason = reason
    return made


@dataclass(frozen=True)
class Dialect:
    """How a delimited file is written. None is for the reader to find; "" says there is none."""

    separator: str | None = None
    quote: str | None = None
    escape: str | None = None


@dataclass(frozen=True)
class Reading:
    names: Collection[str]  # that a header may hold; a number among them means there is none
    note: Note
    encoding: str | None = None
    sheet: str | None = None
    dialect: Dialect = Dialect()
    has_header: bool | None = None  # if that is known
    trained: Source | None = None  # when reading texts for a model: how its own file was read
    text_is_named: bool = False  # by the user, for those texts
    labelled: bool = True  # whether labels are wanted
    may_be_lines: bool = False  # each a text, though there is no model yet
    classes: Mapping[str, object] = field(default_factory=dict)  # training's label for each name
    usual_encoding: str | None = None  # for a file that is not UTF-8, if `encoding` is not given

    @cached_property
    def plain_names(self) -> set[str]:
        return {plain_name(name) for name in self.names if not name.isdecimal()}

    def option(self, name: str) -> str:
        """How the user gives an option to this command, ready for its value."""
        return f"dataset.{name}=" if self.trained is None else f"--{name.replace('_', '-')} "


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]
    rows: Iterable[Row]
    has_header: bool = True
    dialect: Dialect = Dialect()
    # Of formats with nested values. Columns are given by position.
    added: int = 0  # how many of the last columns are not the file's own, but reach into those
    inner_names: Sequence[str] = ()  # more that could be reached, such as "data.text"
    objects: Collection[int] = ()  # the columns that hold objects, and so no text
    # Of a labelling tool's export: what its annotators saw, and what they answered.
    shown: Sequence[int] = ()
    answers: Sequence[int] = ()
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of columns of numbers

    @property
    def own_columns(self) -> list[str]:
        return self.columns[: len(self.columns) - self.added]

    def column(self, position: int) -> list[str]:
        return [row.cells[position] for row in self.rows]

    def origins(self) -> list[Origin]:
        origins: list[Origin] = []
        own_file = str(self.path)
        for row in self.rows:
            origin = RowOrigin((str(self.path / row.file) if row.file else own_file, row.line))
            origin.row = row.position
            origins.append(origin)
        return origins


def in_position(rows: Iterable[Row]) -> Iterator[Row]:
    return (Row(row.line, row.cells, row.record, row.file, at) for at, row in enumerate(rows))
