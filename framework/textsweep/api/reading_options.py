"""The options with which `evaluate`, `compare` and `shares` read new labelled rows."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from textsweep.classifier.new_texts import FileFlags
from textsweep.data.notation import number_options
from textsweep.data.table_options import listed_labels, listed_names
from textsweep.run_config import plain

Names = str | Sequence[str]


class ReadingOptions(TypedDict, total=False):
    """Keyword arguments that match the commands' flags. `evaluate` documents them."""

    unlabelled: object  # one label, or a list of them
    keep_outliers: bool
    decimal_mark: str | None
    unit_rates: Names | Mapping[str, float] | None


def file_flags(
    text_column: Names | None,
    label_column: Names | None,
    slice_columns: Names | None,
    reading: ReadingOptions,
) -> FileFlags:
    """Return the flags for reading new rows, from a function's arguments or a command's.

    Raises:
        TypeError: If `reading` has a key that is no option.
        UserError: If the decimal mark or a unit's rate is malformed.
    """
    if unknown := sorted(reading.keys() - ReadingOptions.__annotations__.keys()):
        raise TypeError(f"got an unexpected keyword argument '{unknown[0]}'")
    rates = reading.get("unit_rates")
    if isinstance(rates, Mapping):
        rates = [f"{unit}={rate}" for unit, rate in rates.items()]
    return FileFlags(
        listed_names(plain(text_column)),
        listed_names(plain(label_column)),
        slice_columns=listed_names(plain(slice_columns)),
        numbers=number_options(reading.get("decimal_mark"), listed_names(rates), is_training=False),
        unlabelled=listed_labels(plain(reading.get("unlabelled"))),
        keep_outliers=reading.get("keep_outliers", False),
    )
