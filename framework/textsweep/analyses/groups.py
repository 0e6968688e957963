"""`shares --by`: the group of each row, by a column or by the period of its date."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Self

from textsweep.data import columns
from textsweep.data.corpus import Origin
from textsweep.data.feature_values import value_of
from textsweep.data.reading.table import Note, Row, Table
from textsweep.data.times import parse_times
from textsweep.system.errors import UserError, listing

_PERIODS = {
    "day": lambda day: f"{day:%Y-%m-%d}",
    "week": lambda day: f"{day - timedelta(day.weekday()):%Y-%m-%d}",  # its Monday
    "month": lambda day: f"{day:%Y-%m}",
    "quarter": lambda day: f"{day:%Y}-Q{(day.month + 2) // 3}",
    "year": lambda day: f"{day:%Y}",
}
_TIME_OF_DAY = re.compile(r"[T, ]+\d\d?:\d\d.*")
_EMPTY = "(empty)"


@dataclass(frozen=True)
class Grouping:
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
        table = Table(Path("The file"), list(names), rows[:200])
        if by not in _PERIODS or (columns.has_column(table, by) and not time_column):
            at = columns.find_column(table, by, "--by ")
            return cls(names[at], at, None, day_first)
        if time_column:
            at = columns.find_column(table, time_column, "--time-column ")
            return cls(names[at], at, by, day_first)
        if len(dated := [at for at in range(len(names)) if _has_dates(table, at)]) != 1:
            raise UserError(
                f"--by {by} needs one column of dates, and {len(dated)} of these look so: "
                f"{listing(names)}. Name it with --time-column"
            )
        note(f"Dates from the column '{names[dated[0]]}'.")
        return cls(names[dated[0]], dated[0], by, day_first)

    def key(self, cell: str) -> str:
        """Few enough to keep a sum for each. A day counts as it is written, in its own zone."""
        return _TIME_OF_DAY.sub("", cell.strip()) if self.period else cell.strip()

    def names(self, keys: Mapping[str, Origin]) -> dict[str, str]:
        """Each key's group, once all are known: a later date may tell which number is the day."""
        filled = [key for key in keys if value_of(key)]
        found = dict.fromkeys(keys, _EMPTY)
        if not self.period:
            spelling = {value_of(key): key for key in sorted(filled, reverse=True)}
            return found | {key: spelling[value_of(key)] for key in filled}
        try:
            times = parse_times(filled, [keys[key] for key in filled], self.day_first)
        except UserError as error:
            told = str(error).replace("dataset.day_first=true", "--day-first")
            raise UserError(told.replace("dataset.day_first=false", "--no-day-first")) from None
        if not all(isinstance(time, datetime) for time in times):
            raise UserError(f"'{self.column}' holds numbers, and no dates. Try --by {self.column}")
        return found | dict(zip(filled, map(_PERIODS[self.period], times), strict=True))


def _has_dates(table: Table, at: int) -> bool:
    cells = [cell for cell in table.column(at) if value_of(cell)]
    for day_first in (True, False):
        with suppress(UserError):
            times = parse_times(cells, [("", 0)] * len(cells), day_first) if cells else [0.0]
            return all(isinstance(time, datetime) for time in times)
    return False
