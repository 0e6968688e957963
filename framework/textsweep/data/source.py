"""What a model remembers of its training file, so that it reads new files in the same way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict


class Notation(TypedDict):
    """How a column of the training file wrote its numbers."""

    decimal_mark: str | None  # None if the numbers were all whole
    unit_rates: dict[str, float]  # what a number in each unit is multiplied by


class VoteModel(TypedDict):
    """What the training rows showed of the annotators. See `dawid_skene.py`."""

    sources: list[int]  # annotators with the same number share one vote
    accuracies: list[float]
    class_counts: dict[str, float]  # the expected rows of each class
    class_prior: float  # the rows that are added to each class
    confusions: list[list[Any]]  # an annotator's position, a true class, a vote, and their rows
    prior_rows: float  # the weight of an annotator's overall accuracy in each class's confusions


@dataclass(frozen=True)
class Source:
    """The columns, dialect and reading options of a model's training file."""

    text_columns: Sequence[str] = ()  # empty if the texts came from no table
    id_column: str | None = None
    unused_columns: Sequence[str] = ()  # the file's columns that were not the text
    has_header: bool = True
    encoding: str | None = None  # if the user named it
    # Whether HTML and mail are reduced to their text. With None, the host decides in training, and
    # a saved model does not clean them.
    cleans_markup: bool | None = None
    # The dialect of a delimited file:
    separator: str | None = None
    quote: str | None = None
    escape: str | None = None
    # How the labels were read:
    label_columns: Sequence[str] = ()
    label_separator: str | None = None  # if the user named it
    unlabelled: Sequence[str] = ()
    merge_labels: bool | str = "auto"
    class_names: Sequence[str] = ()  # if the labels are positions in this list
    has_tick_columns: bool = False  # each label column is a label, even if no row has it
    typed_labels: bool = False  # the labels are numbers or booleans, spelt as in JSON
    decimal_mark: str = "."  # if the labels are numbers
    slice_columns: Sequence[str] = ()
    keep_outliers: bool = False  # a label such as 99 on a scale to 5 is a real value
    # How the annotators' votes became labels:
    vote_columns: Sequence[str] = ()
    vote_groups: Sequence[Sequence[str]] = ()  # the columns that share one vote, if the user said
    vote_model: VoteModel | None = None
    # How numbers were read:
    notations: Mapping[str, Notation] = field(default_factory=dict)  # by the name of a column
    named_decimal_mark: str | None = None  # dataset.decimal_mark
    named_unit_rates: Mapping[str, float] = field(default_factory=dict)  # dataset.unit_rates
    # How rows were grouped into independent units:
    group_column: str | None = None
    near_copies: bool = True  # split.near_copies
    every_copy: bool = False  # even numbered copies stayed together, in every class
    is_pair: bool = False  # the two text columns are compared, and not read as one text

    @property
    def joined_columns(self) -> tuple[str, ...]:
        """The value for `Tokenizer.columns`: the text columns, but only if there are several."""
        return tuple(self.text_columns) if len(self.text_columns) > 1 else ()
