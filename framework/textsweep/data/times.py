"""Reads a column of times, as spreadsheets and databases write them."""

import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from textsweep.data.corpus import Origin, Time
from textsweep.data.numbers import parse_number
from textsweep.system.errors import UserError

Refuse = Callable[[str, str], UserError]  # makes an error from a value and its problem

_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)\.?(?![\d/])")
_HOURS_FROM_UTC = {
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "BST": 1, "JST": 9},
}
# Spellings that pandas would refuse or misread, and replacements that it reads correctly.
_RESPELT = {
    r"^(\d\d?)\.((19|20)\d\d)$": r"\2-\1-01",  # a month
    r"^(\d\d?)(\d\d)((19|20)\d\d)$": r"\1.\2.\3",
    r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]": r"\1-\2-\3 ",
    r"^(\d\d)([A-Za-z]{3})(\d{4}):": r"\1 \2 \3 ",  # from SAS
    r"(?<=\d\d) (\d\d?)\.(\d\d)$": r" \1:\2",
    r" ?(?:GMT|UTC)([+-][\d:]+)( \(.*\))?": r" \1",
    **{rf"\b{zone}\b": f"{hours:+03}00" for zone, hours in _HOURS_FROM_UTC.items()},
}
# Without a year, pandas would fill one in.
_HAS_YEAR = re.compile(r"\d{4}|\d\d?[ ./-]+[A-Za-z]{3,}[ .,/-]+\d\d|[A-Za-z]{3} \d\d?, \d\d")
_ENDS_IN_A_YEAR = re.compile(r"(\d\d?\.|\d{3,4})(19|20)\d\d")
_SPREADSHEET_DAYS = (20_000, 80_000)  # since 1899-12-30: the years 1954 to 2119
_UNIX_SECONDS = (3e8, 4e9)  # the years 1979 to 2096
_TICKS_PER_SECOND = (1, 10**3, 10**6, 10**9)
# A time of day with its offset from UTC, wherever it stands in the cell.
_CLOCK = re.compile(
    r"(?:(?<![\d+])\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?|(?<=\d{8}T)\d{4,6}(?:\.\d+)?"
    r"|(?<=\d\d )\d\d?\.\d\d$)"
    r"(?: ?[AaPp]\.?[Mm]\b\.?)?(?: ?(?:GMT|UTC)?[+-]\d\d?(?::?\d\d)?\b(?: \(.*\))?)?"
)


def parse_times(
    cells: Sequence[str], origins: Sequence[Origin], day_first: bool | None
) -> list[Time]:
    """Return the cells as datetimes in UTC, or as numbers if they are numbers that are not dates.

    Args:
        cells: The cells of the time column.
        origins: The file and line of each cell, for messages.
        day_first: Whether 01/02/2024 is in February. None infers this from the column.

    Raises:
        UserError: If a cell is empty, is not a whole date, or is ambiguous.
    """
    cells = [" ".join(cell.split()) for cell in cells]

    def refuse(value: str, problem: str) -> UserError:
        file, line = origins[cells.index(value)]
        return UserError(f"{file}, line {line}: the time '{value}' {problem}")

    values = list(dict.fromkeys(cells))
    if "" in values:
        raise refuse("", "is empty. Give every row a time.")
    numbers = [parse_number(value, ".") for value in values]
    if None in numbers or (
        all(map(_ENDS_IN_A_YEAR.fullmatch, values)) and not _compact_dates(numbers)
    ):
        times = _from_dates(values, day_first, refuse)
    else:
        times = _from_numbers(numbers)
    time_of = dict(zip(values, times, strict=True))
    return [time_of[cell] for cell in cells]


def same_day(cell: str) -> str:
    """Return the cell with a fixed time of day, in a form that `parse_times` reads as before.

    Cells of one day then have one spelling. The day stays as written, in its own time zone.
    """
    cell = " ".join(cell.split())
    if not re.fullmatch(r"\d{5,}([.,]\d+)?([eE]\+?\d+)?", cell):
        return _CLOCK.sub("12:00", cell, count=1)
    number = float(cell.replace(",", "."))
    if _SPREADSHEET_DAYS[0] < number < _SPREADSHEET_DAYS[1]:
        return str(int(number))
    for ticks in _TICKS_PER_SECOND:
        if _UNIX_SECONDS[0] < number / ticks < _UNIX_SECONDS[1]:
            return str(int(number / ticks // 86_400) * 86_400 * ticks)
    return cell


def _from_numbers(numbers: list[Any]) -> list[Any]:
    """Return spreadsheet days, Unix times or YYYYMMDD as datetimes, and other numbers unchanged.

    Every reading keeps the order of the numbers, so the choice only affects how they are shown.
    """
    low, high = min(numbers), max(numbers)
    if _SPREADSHEET_DAYS[0] < low and high < _SPREADSHEET_DAYS[1]:
        return [datetime(1899, 12, 30) + timedelta(seconds=round(n * 86_400)) for n in numbers]
    for ticks in _TICKS_PER_SECOND:
        if _UNIX_SECONDS[0] * ticks < low and high < _UNIX_SECONDS[1] * ticks:
            return [datetime(1970, 1, 1) + timedelta(seconds=n / ticks) for n in numbers]
    return _compact_dates(numbers) or numbers


def _compact_dates(numbers: list[Any]) -> list[datetime]:
    """Return the numbers as dates if all are written like 20240131, and otherwise an empty list."""
    if min(numbers) >= 19e6 and max(numbers) < 22e6:
        with suppress(ValueError):
            return [datetime.strptime(f"{number:.15g}", "%Y%m%d") for number in numbers]
    return []


def _from_dates(values: list[str], day_first: bool | None, refuse: Refuse) -> list[Any]:
    """Parse written dates with pandas, and return them as naive datetimes in UTC."""
    import pandas as pd

    respelt = values
    for pattern, replacement in _RESPELT.items():
        respelt = list(map(partial(re.compile(pattern).sub, replacement), respelt))
    if day_first is None:
        day_first = _is_day_first(dict(zip(values, respelt, strict=True)), refuse)

    def year_first(date: re.Match[str]) -> str:
        day, month = (date[1], date[3]) if day_first else (date[3], date[1])
        year = date[4] if len(date[4]) == 4 else datetime.strptime(date[4], "%y").year
        # Given a month above 12, pandas would silently swap it with the day.
        return f"{year}-{month:0>2}-{day:0>2}" if int(month) <= 12 else "no date"

    rewritten = [_DAY_AND_MONTH.sub(year_first, value, count=1) for value in respelt]
    with warnings.catch_warnings(action="ignore"):
        parsed = pd.to_datetime(rewritten, format="mixed", utc=True, errors="coerce")
    for value, text, failed in zip(values, rewritten, parsed.isna(), strict=True):
        if failed or not _HAS_YEAR.search(text):
            raise refuse(
                value, "is not a complete date. Write it like 2024-01-31 or 2024-01-31 14:05"
            )
    return list(parsed.tz_localize(None).to_pydatetime())


def _is_day_first(respelt: dict[str, str], refuse: Refuse) -> bool:
    """Return whether the dates put the day before the month, and stop if that is unclear.

    `respelt` maps each value as written to its spelling after `_RESPELT` is applied.
    """
    dates = {
        value: date for value, text in respelt.items() if (date := _DAY_AND_MONTH.search(text))
    }
    # Of a date's first and last parts, the year has fewer distinct values.
    firsts, lasts = (len({date[end] for date in dates.values()}) for end in (1, 4))
    may_be_years = lasts > firsts and all(len(date[1]) == 2 for date in dates.values())
    for value, date in dates.items():
        if len(date[4]) == 2 and (date[2] == "-" or may_be_years):
            raise refuse(
                value,
                "may begin with its day, its month or its year. Write the year in full, or set "
                "dataset.day_first=true or dataset.day_first=false",
            )
    days_first = [value for value, date in dates.items() if int(date[1]) > 12]
    months_first = [value for value, date in dates.items() if int(date[3]) > 12]
    if days_first and months_first:
        raise refuse(
            months_first[0],
            f"has the month first, but '{days_first[0]}' has the day first. Write all dates in "
            "the same format.",
        )
    ambiguous = [value for value, date in dates.items() if int(date[1]) != int(date[3])]
    if ambiguous and not (days_first or months_first):
        raise refuse(
            ambiguous[0],
            "could have either the day or the month first, and no other row shows which. Set "
            "dataset.day_first=true or dataset.day_first=false",
        )
    return bool(days_first)
