"""What a model remembers of its training file, so that it reads new files in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    text_columns: Sequence[str] = ()  # empty if the texts came from no table
    id_column: str | None = None
    unused_columns: Sequence[str] = ()  # those that were there, and were not the text
    has_header: bool = True
    encoding: str | None = None  # if the user named it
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
    # Of its units:
    group_column: str | None = None
    near_copies: bool = True  # split.near_copies
    every_copy: bool = False  # even numbered copies stayed together, in every class

    @property
    def joined_columns(self) -> tuple[str, ...]:
        """As `Tokenizer.columns`."""
        return tuple(self.text_columns) if len(self.text_columns) > 1 else ()
