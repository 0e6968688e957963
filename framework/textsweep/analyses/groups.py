"""Groups rows for `shares --by`, by the value of a column or by the period of a date."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Self

from textsweep.data import columns
from textsweep.data.calendar_names import calendar_positions
from textsweep.data.corpus import Origin
from textsweep.data.feature_values import value_of
from textsweep.data.numbers import find_decimal_mark, parse_number
from textsweep.data.reading.table import Note, Row, Table
from textsweep.data.times import parse_times, same_day
from textsweep.system.errors import UserError, listing

_PERIODS = {
    "day": lambda day: f"{day:%Y-%m-%d}",
    "week": lambda day: f"{day - timedelta(day.weekday()):%Y-%m-%d}",  # its Monday
    "month": lambda day: f"{day:%Y-%m}",
    "quarter": lambda day: f"{day:%Y}-Q{(day.month + 2) // 3}",
    "year": lambda day: f"{day:%Y}",
}
_EMPTY = "(empty)"


@dataclass(frozen=True)
class Grouping:
    """How rows are grouped.

    Attributes:
        column: The name of the column to group by.
        position: That column's position in the file.
        period: A period such as "week" if the column's dates are grouped, or else None.
        day_first: Whether the day comes before the month in a date. None infers it.
    """

    column: str
    position: int
    period: str | None
    day_first: bool | None

    @classmethod
    def of(
        cls,
        by: str,
        time_column: str | None,
        day_first: bool | None,
        names: Sequence[str],
        rows: Sequence[Row],
        note: Note,
    ) -> Self:
        """Resolve `--by`, which names a column or a period, against a file's header and rows.

        A period uses `time_column`, or else the only column that holds dates.
        """
        table = Table(Path("The file"), list(names), rows[:200])
        if by not in _PERIODS or (columns.has_column(table, by) and not time_column):
            position = columns.find_column(table, by, "--by ")
            return cls(names[position], position, None, day_first)
        if time_column:
            position = columns.find_column(table, time_column, "--time-column ")
            return cls(names[position], position, by, day_first)
        if (
            len(
                date_columns := [
                    position for position in range(len(names)) if _has_dates(table, position)
                ]
            )
            != 1
        ):
            raise UserError(
                f"--by {by} needs exactly one column of dates, but {len(date_columns)} columns "
                f"look like dates. The columns are {listing(names)}. Name the column of dates with "
                "--time-column"
            )
        note(f"Reading dates from the column '{names[date_columns[0]]}'.")
        return cls(names[date_columns[0]], date_columns[0], by, day_first)

    def key(self, cell: str) -> str:
        """Return a cell's key, which is coarse enough that a sum can be kept for each key.

        A time is reduced to its day as it is written, in its own time zone.
        """
        return same_day(cell) if self.period else cell.strip()

    def names(self, keys: Mapping[str, Origin]) -> dict[str, str]:
        """Map each key to the name of its group.

        All keys are needed at once, because a later date may show which number is the day.
        """
        filled = [key for key in keys if value_of(key)]
        default_names = dict.fromkeys(keys, _EMPTY)
        if not self.period:
            spelling = {value_of(key): key for key in sorted(filled, reverse=True)}
            return default_names | {key: spelling[value_of(key)] for key in filled}
        try:
            times = parse_times(filled, [keys[key] for key in filled], self.day_first)
        except UserError as error:
            message = str(error).replace("dataset.day_first=true", "--day-first")
            raise UserError(message.replace("dataset.day_first=false", "--no-day-first")) from None
        if not all(isinstance(time, datetime) for time in times):
            raise UserError(
                f"The column '{self.column}' holds numbers, not dates. Try --by {self.column}"
            )
        return default_names | dict(zip(filled, map(_PERIODS[self.period], times), strict=True))


def sort_groups(names: Iterable[str]) -> list[str]:
    """Return the names of groups in the order that a reader expects.

    Months, weekdays, quarters and dates are in calendar order, and numbers in order of size.
    Other names are in natural order, as in `week 2`, `week 10`. The group of empty cells is last.
    """
    distinct = set(names)
    filled = sorted(distinct - {_EMPTY}, key=_natural_key)
    positions = calendar_positions(filled) or _as_dates(filled) or _as_numbers(filled)
    if positions:
        filled.sort(key=dict(zip(filled, positions, strict=True)).__getitem__)
    return [*filled, _EMPTY] if _EMPTY in distinct else filled


def _natural_key(name: str) -> tuple[list[Any], str]:
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _as_dates(names: Sequence[str]) -> list[Any]:
    """Return each name's date, or nothing unless all are dates."""
    if not names or not all(re.search(r"\d", name) for name in names):
        return []
    with suppress(UserError):
        times = parse_times(names, [("", 0)] * len(names), None)
        return times if all(isinstance(time, datetime) for time in times) else []
    return []


def _as_numbers(names: Sequence[str]) -> list[Any]:
    mark = find_decimal_mark(names)
    numbers = [parse_number(name, mark) for name in names]
    return [] if None in numbers else numbers


def _has_dates(table: Table, position: int) -> bool:
    cells = [cell for cell in table.column(position) if value_of(cell)]
    for day_first in (True, False):
        with suppress(UserError):
            times = parse_times(cells, [("", 0)] * len(cells), day_first) if cells else [0.0]
            return all(isinstance(time, datetime) for time in times)
    return False
