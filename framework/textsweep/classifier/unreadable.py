"""Refuses a feature column of new rows that is mostly unreadable, and counts a few such values."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from textsweep.data.feature_columns import Categories, FeatureColumn, Numbers
from textsweep.data.feature_values import is_missing
from textsweep.system.errors import UserError, listing

# Fewer than this stop nothing. A few new categories are likelier than a few new kinds of number.
_FEWEST_TO_REFUSE = {Numbers: 3, Categories: 20}


class Unreadable:
    def __init__(self, columns: Sequence[FeatureColumn]) -> None:
        self._columns, self._rows = columns, 0
        self._filled, self._found = Counter[str](), defaultdict[str, list[str]](list)

    def add(self, cells: Mapping[str, Sequence[str]]) -> "Unreadable":
        """Count more rows, and judge all so far."""
        self._rows += len(cells[self._columns[0].name]) if self._columns else 0
        for column in self._columns:
            own, found = cells[column.name], self._found[column.name]
            found += column.unreadable(own)
            self._filled[column.name] += sum(not is_missing(cell) for cell in own)
            is_most = 2 * len(found) > self._filled[column.name]
            if is_most and len(found) >= _FEWEST_TO_REFUSE[type(column)]:
                raise UserError(
                    f"The model cannot read {len(found):,} of {self._rows:,} values of the column "
                    f"'{column.name}', such as {listing(map(repr, dict.fromkeys(found)), 3)}. "
                    f"Write them as in training, like '{column.typical}', or leave them empty."
                )
        return self

    def report(self, note: Callable[[str], None]) -> None:
        for name, found in self._found.items():
            if found:
                count = f"{len(found):,} of {self._rows:,}"
                note(f"Values of '{name}' that the model cannot read, and goes without: {count}.")
