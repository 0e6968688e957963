"""Counts unreadable feature values in new rows, and refuses a mostly unreadable column."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from textsweep.data.feature_columns import Categories, FeatureColumn, Numbers
from textsweep.data.feature_values import is_missing
from textsweep.system.errors import UserError, listing

# A column with fewer unreadable values than this is never refused. Categories are allowed more,
# because a few new categories are likelier than a few new ways of writing a number.
_MIN_UNREADABLE_TO_REFUSE = {Numbers: 3, Categories: 20}


class UnreadableCounter:
    """A running count, over batches of rows, of the feature values that a model cannot read."""

    def __init__(self, columns: Sequence[FeatureColumn]) -> None:
        self._columns, self._rows = columns, 0
        self._non_missing_counts, self._unreadable_values = (
            Counter[str](),
            defaultdict[str, list[str]](list),
        )

    def add(self, cells: Mapping[str, Sequence[str]]) -> "UnreadableCounter":
        """Count the unreadable values in more rows, and return this object.

        Args:
            cells: The cells of each feature column, by the column's name.

        Raises:
            UserError: If most of a column's non-missing values so far are unreadable, and there are
                more than a few of them.
        """
        self._rows += len(cells[self._columns[0].name]) if self._columns else 0
        for column in self._columns:
            values, unreadable = cells[column.name], self._unreadable_values[column.name]
            unreadable += column.unreadable(values)
            self._non_missing_counts[column.name] += sum(not is_missing(cell) for cell in values)
            is_majority = 2 * len(unreadable) > self._non_missing_counts[column.name]
            if is_majority and len(unreadable) >= _MIN_UNREADABLE_TO_REFUSE[type(column)]:
                raise UserError(
                    f"The model cannot read {len(unreadable):,} of {self._rows:,} values of the "
                    f"column '{column.name}', such as "
                    f"{listing(map(repr, dict.fromkeys(unreadable)), 3)}. "
                    f"Write them as in training, like '{column.typical}', or leave them empty."
                )
        return self

    def report(self, note: Callable[[str], None]) -> None:
        """Pass `note` a message for each column that had unreadable values."""
        for name, unreadable in self._unreadable_values.items():
            if unreadable:
                count = f"{len(unreadable):,} of {self._rows:,}"
                note(
                    f"The model cannot read {count} values of the column '{name}', and predicts "
                    "those rows without that feature."
                )
