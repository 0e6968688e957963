"""What a model remembers of its training file, so that it reads new files in the same way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypedDict


class Notation(TypedDict):
    """How a column of the training file wrote its numbers."""

    decimal_mark: str | None  # None if they were all whole
    unit_rates: dict[str, float]  # what a number in each unit is multiplied by


@dataclass(frozen=True)
class Source:
    text_columns: Sequence[str] = ()  # empty if the texts came from no table
    id_column: str | None = None
    unused_columns: Sequence[str] = ()  # those that were there, and were not the text
    has_header: bool = True
    encoding: str | None = None  # if the user named it
    # Whether HTML and mail are reduced to their text. None leaves that to the host in training,
    # and means no in a saved model.
    cleans_markup: bool | None = None
    # Of a delimited file:
    separator: str | None = None
    quote: str | None = None
    escape: str | None = None
    # Of its labels:
    label_columns: Sequence[str] = ()
    label_separator: str | None = None  # if the user named it
    unlabelled: Sequence[str] = ()
    merge_labels: bool | str = "auto"
    class_names: Sequence[str] = ()  # if the labels are positions in this list
    has_tick_columns: bool = False  # each label column is a label, even if no row has it
    typed_labels: bool = False  # they are numbers or booleans, spelt as in JSON
    decimal_mark: str = "."  # if they are numbers
    slice_columns: Sequence[str] = ()
    keep_outliers: bool = False  # a label such as 99 on a scale to 5 is a real value
    # Of its numbers:
    notations: Mapping[str, Notation] = field(default_factory=dict)  # by the name of a column
    named_decimal_mark: str | None = None  # dataset.decimal_mark
    named_unit_rates: Mapping[str, float] = field(default_factory=dict)  # dataset.unit_rates
    # Of its units:
    group_column: str | None = None
    near_copies: bool = True  # split.near_copies
    every_copy: bool = False  # even numbered copies stayed together, in every class

    @property
    def joined_columns(self) -> tuple[str, ...]:
        """As `Tokenizer.columns`."""
        return tuple(self.text_columns) if len(self.text_columns) > 1 else ()
