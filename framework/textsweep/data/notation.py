"""Decides how a whole column writes its numbers: the decimal mark, and the unit."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from textsweep.data.numbers import TypedNumber, parse_with_mark
from textsweep.data.source import Notation
from textsweep.system.errors import UserError

_CURRENCY_SIGNS = "$¢£¥฿₠-⃀円元원"
_CURRENCY_CODES = (
    "USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|RUB|UAH|TRY|KRW"
    r"|ZAR|SGD|HKD|AED|IDR|THB|kr\.?|zł|Kč|Ft|Rs\.?|Rp"
)
_UNIT = re.compile(
    rf"%|(?:US|CA|AU|NZ|HK|MX|[ACRS])\$|[{_CURRENCY_SIGNS}]|{_CURRENCY_CODES}", re.IGNORECASE
)
_SYNONYMS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "円": "¥", "INR": "₹"}
_WRITTEN_WITH_A_POINT = {"$", "£", "¥", "₹"}  # so that $1,359 is over a thousand
_NOT_PLAIN = re.compile(r"[^0-9.\n-]")
# Among this many distinct decimal numbers, at least one would show which decimal mark is used.
_ENOUGH_VALUES = 20
_DIGIT = re.compile(r"\d")
# The patterns below search a whole column at once, with its cells joined by newlines.
_PLAIN_LINES = re.compile(r"(?:(?:-?[0-9]++(?:\.[0-9]++)?)?\n)*+")
_SHOWS_POINT = re.compile(r"^(?:-?0\.\d+|-?\d+\.(?:\d\d?|\d{4,}))$", re.MULTILINE)
_ABOVE_ONE = re.compile(r"^-?(?:[2-9]|[1-9]\d|1\.\d*[1-9]).*", re.MULTILINE)
_NOT_ZERO = re.compile(r"^.*[1-9].*", re.MULTILINE)


@dataclass(frozen=True)
class NumberOptions:
    """What the user says about numbers, where a column does not settle it."""

    decimal_mark: str | None = None
    unit_rates: Mapping[str, float] = field(default_factory=dict)
    is_training: bool = True  # if False, the options are flags of a command

    def option(self, name: str) -> str:
        """Return how the user types an option, up to its value."""
        return f"dataset.{name}=" if self.is_training else f"--{name.replace('_', '-')} "


@dataclass(frozen=True)
class NumberColumn:
    """One file's cells of a column of numbers."""

    name: str
    cells: Sequence[str]
    place: Callable[[int], str]  # the file and line of a row, for a message
    separator: str | None = None  # of its file; a semicolon suggests decimal commas

    def quote(self, cell: str) -> str:
        """Return the start of a message about the first row that has this value."""
        return f"{self.place(self.cells.index(cell))}: '{cell.strip()[:40]}' in '{self.name}'"


class _ParsedNumber(NamedTuple):
    """A cell's unit, and its value under each decimal mark, or None where that mark is invalid."""

    unit: str
    with_point: float | None  # its value if the decimal mark is a point
    with_comma: float | None

    @property
    def is_ambiguous(self) -> bool:
        """Whether both decimal marks are valid and give different values, as in 1,359."""
        return None not in self[1:] and self.with_point != self.with_comma


def number_options(
    decimal_mark: str | None, unit_rates: Iterable[str], *, is_training: bool = True
) -> NumberOptions:
    """Check the options as they were typed. A rate is written like `¥=0.0067`."""
    option = NumberOptions(is_training=is_training).option
    mark = {"point": ".", "dot": ".", "comma": ","}.get(decimal_mark or "", decimal_mark)
    if mark not in (None, ".", ","):
        raise UserError(f"{option('decimal_mark')}{decimal_mark} must be point or comma.")
    rates = {}
    for entry in unit_rates:
        unit, _, written = entry.partition("=")
        rate = parse_with_mark(written, ".")
        if not _UNIT.fullmatch(unit.strip()) or rate is None or rate <= 0:
            raise UserError(
                f"{option('unit_rates').rstrip('= ')} has the invalid entry '{entry}'. Write a "
                "currency or %, then = and a positive conversion factor, as in $=1 or %=0.01"
            )
        rates[_unit_of(unit)] = rate
    return NumberOptions(mark, rates, is_training)


def is_number(cell: str) -> bool:
    """Return whether the cell is a number in some notation."""
    return _parse(cell) is not None


def are_plain_numbers(cells: Iterable[str]) -> bool:
    """Return whether every cell is blank or written like -12.5. This is faster than parsing."""
    return _PLAIN_LINES.fullmatch("\n".join(cells) + "\n") is not None


def read_number_columns(
    columns: Sequence[NumberColumn], options: NumberOptions, trained: Notation | None = None
) -> tuple[list[Sequence[str]], Notation]:
    """Rewrite a column's numbers in Python's notation. A cell that is no number stays as it is.

    Args:
        columns: The same column of one or more files. Each file may have its own decimal mark,
            and all share one unit.
        options: The user's choices.
        trained: For a model's new rows, the notation of its training file.

    Returns:
        The cells of each file, and the notation that a model should remember.

    Raises:
        UserError: If a number can be read in two ways, or the column mixes units.
    """
    # Append a zero to a number that the file stored as a number: 1.3590 is unambiguous.
    cells = [[f"{c}0" if type(c) is TypedNumber else c for c in column.cells] for column in columns]
    values = [_parse_all(_cells_to_parse(part)) for part in cells]
    rates = _find_rates(columns, values, options, trained)
    shown = [_marks_shown(part) for part in values]
    default_mark = next((next(iter(marks)) for marks in shown if len(marks) == 1), None)
    default_mark = default_mark or (trained["decimal_mark"] if trained else None)
    rewritten: list[Sequence[str]] = []
    marks = []
    for column, part, parsed, evidence in zip(columns, cells, values, shown, strict=True):
        mark = _find_mark(column, parsed, evidence, options, default_mark, trained is not None)
        marks.append(mark)
        if mark != "," and not _NOT_PLAIN.search("\n".join(parsed)):
            rewritten.append(column.cells)
            continue
        plain = {cell: _in_plain_notation(value, mark, rates) for cell, value in parsed.items()}
        rewritten.append([plain.get(cell, cell) for cell in part])
    return rewritten, Notation(decimal_mark=next(filter(None, marks), None), unit_rates=rates)


def _cells_to_parse(cells: Sequence[str]) -> Sequence[str]:
    """Return the cells that need parsing.

    If all are plain numbers, two are usually enough: one shows the decimal mark, and the other
    whether any number is above 1.
    """
    if not are_plain_numbers(cells):
        return cells
    lines = "\n".join(cells)
    point = _SHOWS_POINT.search(lines)
    if point is None and "." in lines:
        return cells
    large = _ABOVE_ONE.search(lines) or _NOT_ZERO.search(lines)
    return [match[0] for match in (large, point) if match]


def _parse_all(cells: Iterable[str]) -> dict[str, _ParsedNumber]:
    """Parse each distinct cell that is a number, in order of appearance."""
    parsed = ((cell, _parse(cell)) for cell in dict.fromkeys(cells))
    return {cell: value for cell, value in parsed if value is not None}


def _parse(cell: str) -> _ParsedNumber | None:
    if not _NOT_PLAIN.search(cell) and cell[-4:-3] != "." and cell.count(".") < 2:  # the usual case
        try:
            number = float(cell)
        except ValueError:
            return None
        return _ParsedNumber("", number, None if "." in cell else number)
    if not _DIGIT.search(cell):
        return None
    text = unicodedata.normalize("NFKC", cell)
    without_unit = re.sub(r"(?<=\d)[.,][-–]\s*$", "", _UNIT.sub("", text))  # as in 524,- €
    value = _ParsedNumber(
        _unit_of(text), parse_with_mark(without_unit, "."), parse_with_mark(without_unit, ",")
    )
    return None if value.with_point is None and value.with_comma is None else value


def _unit_of(text: str) -> str:
    """Return the unit in the text, or "". In `$12 CAD`, the more specific code wins."""
    unit = max(_UNIT.findall(text), key=len, default="").upper().rstrip(".")
    return _SYNONYMS.get(unit, unit)


def _marks_shown(values: Mapping[str, _ParsedNumber]) -> dict[str, str]:
    """Return each decimal mark that some cell needs, with such a cell."""
    shown: dict[str, str] = {}
    for cell, value in values.items():
        if value.with_comma is None:
            shown.setdefault(".", cell)
        elif value.with_point is None:
            shown.setdefault(",", cell)
    return shown


def _find_mark(
    column: NumberColumn,
    values: Mapping[str, _ParsedNumber],
    shown: Mapping[str, str],
    options: NumberOptions,
    default_mark: str | None,
    has_model: bool,
) -> str | None:
    """Return the column's decimal mark, or None if its numbers are whole and have no marks."""
    if len(shown) == 1:
        return next(iter(shown))
    ambiguous = {cell: value for cell, value in values.items() if value.is_ambiguous}
    if options.decimal_mark or not ambiguous:
        return options.decimal_mark or ("." if shown else None)
    cell, value = next(iter(ambiguous.items()))
    separators = {mark for mark in ".," if any(mark in other for other in ambiguous)}
    if not shown and len(separators) == 1:
        if (not default_mark or len(values) >= _ENOUGH_VALUES) and _groups_thousands(values):
            return "," if "." in separators else "."
        # Assume a decimal point if the value looks as a program writes it, or has a currency that
        # is written with a point.
        is_standard = not value.unit or value.unit == "%"
        is_standard = is_standard if "." in separators else value.unit in _WRITTEN_WITH_A_POINT
        if not default_mark and is_standard and column.separator != ";":
            return "."
        if not default_mark and has_model:  # the model's training data had only whole numbers
            return "," if "." in separators else "."
    if default_mark and not (shown and options.is_training):
        return default_mark
    option = options.option("decimal_mark")
    reason = "no other value in the column shows which decimal mark is used"
    if shown:
        reason = f"the column has both '{shown['.'].strip()}' and '{shown[','].strip()}'"
    raise UserError(
        f"{column.quote(cell)} could be {value.with_point:.15g} or {value.with_comma:.15g}, and "
        f"{reason}. For {value.with_point:.15g}, set {option}point. For {value.with_comma:.15g}, "
        f"set {option}comma"
    )


def _groups_thousands(values: Mapping[str, _ParsedNumber]) -> bool:
    """Return whether whole numbers such as 524 show that the mark in 1.359 groups thousands."""
    whole_numbers = [
        abs(v.with_point) for v in values.values() if v.with_point and not v.is_ambiguous
    ]
    if (
        not whole_numbers or max(whole_numbers) >= 1_000
    ):  # such a number would have been grouped too
        return False
    ambiguous = [value for value in values.values() if value.is_ambiguous]
    if any(value.unit == "%" for value in ambiguous):
        return False
    grouped = [max(abs(v.with_point or 0), abs(v.with_comma or 0)) for v in ambiguous]
    # Whatever writes 2 for 2.000 would also write 1.5 for 1.500.
    has_trailing_zero = any(number % 10 == 0 for number in grouped)
    are_larger = max(whole_numbers) >= max(100, max(grouped) / 1_000)
    return has_trailing_zero or are_larger


def _find_rates(
    columns: Sequence[NumberColumn],
    values: Sequence[Mapping[str, _ParsedNumber]],
    options: NumberOptions,
    trained: Notation | None,
) -> dict[str, float]:
    """Return what to multiply each unit by. A number without a unit stays as it is."""
    examples: dict[str, tuple[NumberColumn, str]] = {}
    largest: dict[str, float] = {}
    for column, parsed in zip(columns, values, strict=True):
        for cell, (unit, with_point, with_comma) in parsed.items():
            size = abs(with_point or with_comma or 0)
            if size > largest.get(unit, 0):  # zero is the same in every unit
                largest[unit] = size
                examples.setdefault(unit, (column, cell))
    rates = {**(trained["unit_rates"] if trained else {}), **options.unit_rates}
    units = [unit for unit in examples if unit]
    has_fractions = 0 < largest.get("", 0) <= 1
    if has_fractions and not trained and set(units) <= {"%"} and largest.get("%", math.inf) > 1:
        rates.setdefault("%", 0.01)  # also for a model's new rows, if this column has none

    currencies = [
        unit for unit in (*(trained["unit_rates"] if trained else ()), *units) if unit != "%"
    ]
    for unit in (unit for unit in reversed(units) if unit not in rates):
        other_units = [other for other in (*units, *currencies) if other != unit]
        if unit == "%" and "" in examples:
            other_units.append("")
        if other_units:
            raise _mixed_units(examples, unit, other_units[0], options)
        rates[unit] = 1.0
    return rates


def _mixed_units(
    examples: Mapping[str, tuple[NumberColumn, str]], unit: str, other: str, options: NumberOptions
) -> UserError:
    """Return the error for a column that has both `unit` and `other`, with the option to set."""
    column, cell = examples[unit]
    other_example = f"the model's training data, which is in {other}"
    if other in examples:
        other_column, other_cell = examples[other]
        if other_cell not in other_column.cells:  # a `TypedNumber`, to which a zero was appended
            other_cell = other_cell.removesuffix("0")
        place = other_column.place(other_column.cells.index(other_cell))
        other_example = f"'{other_cell.strip()[:40]}' ({place})"
    entries = [f"{other}=1", f"{unit}=RATE"] if other else ["%=0.01"]
    option = options.option("unit_rates")
    setting = " ".join(f"{option}'{entry}'" for entry in entries)
    if options.is_training:
        setting = f"'{option}[{','.join(entries)}]'"
    return UserError(
        f"{column.quote(cell)} is in a different unit from {other_example}. Convert the column to "
        f"one unit, or give a conversion factor for each unit: {setting}"
    )


def _in_plain_notation(value: _ParsedNumber, mark: str | None, rates: Mapping[str, float]) -> str:
    """Return the number in Python's notation, multiplied by the rate of its unit."""
    readings = (value.with_comma, value.with_point) if mark == "," else value[1:]
    number = next(reading for reading in readings if reading is not None)
    return f"{number * rates.get(value.unit, 1):.15g}"
