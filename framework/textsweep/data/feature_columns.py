"""Encodes numeric and categorical features as extra columns of a text's vector, from 0 to 1."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Split, names_in
from textsweep.data.feature_values import (
    holds_numbers,
    is_date,
    is_missing,
    numbers_in,
    value_of,
    without_float32_noise,
)
from textsweep.data.numbers import find_decimal_mark
from textsweep.data.spelling import label_key
from textsweep.data.units import family_keys
from textsweep.data.variants import are_distinguishable
from textsweep.system.errors import counted, listing

_BINS, _QUANTILES = 10, 100
_MOST_CATEGORIES = 2_000
_MIN_CLOSED_COVERAGE = 0.95


@dataclass(frozen=True)
class Numbers:
    """A numeric feature, encoded as its rank among the training values and a one-hot bin.

    Ranks are used because an outlier cannot move them far.
    """

    name: str
    typical: str  # the median
    decimal_mark: str
    values: list[float]  # the distinct quantiles of the training values
    ranks: list[float]  # the rank of each of `values`, from 0 to 1
    starts: list[float]  # the lowest value of each bin

    def numbers(self, cells: Sequence[str]) -> NDArray[np.float64]:
        """Return the number in each cell, or NaN where there is none."""
        return numbers_in(cells, self.decimal_mark)

    def unreadable(self, cells: Sequence[str]) -> list[str]:
        """Return the cells that are neither a number nor a missing value."""
        pairs = zip(cells, np.isnan(self.numbers(cells)).tolist(), strict=True)
        return [cell for cell, is_nan in pairs if is_nan and not is_missing(cell)]

    def levels(self, cells: Sequence[str]) -> NDArray[np.intp]:
        """Return each cell's bin. One extra bin, the last, stands for a missing value."""
        numbers = self.numbers(cells)
        bins = (np.searchsorted(without_float32_noise(self.starts), numbers, "right") - 1).clip(0)
        return np.where(np.isnan(numbers), len(self.starts), bins)

    def encode(self, cells: Sequence[str]) -> Any:
        """Return a sparse matrix with each cell's rank (0.5 if missing), then its one-hot bin."""
        from scipy import sparse

        ranks = np.interp(self.numbers(cells), self.values, self.ranks)
        filled = np.where(np.isnan(ranks), 0.5, ranks)[:, None]
        return sparse.hstack([filled, _one_hot(self.levels(cells), len(self.starts) + 1)])

    def names(self) -> list[str]:
        """Return a readable name for each column that `encode` gives."""
        bins = []
        for start, end in pairwise([*self.starts, np.inf]):
            within = [value for value in self.values if start <= value < end]
            span = f"{start:g}" if len(within) == 1 else f"{start:g} to {within[-1]:g}"
            bins.append(f"{self.name} = {span}")
        return [f"{self.name} (higher)", *bins, f"{self.name} is missing"]


@dataclass(frozen=True)
class Categories:
    """A categorical feature, with a one-hot column for each value that recurs in training.

    Any other value is encoded as all zeros.
    """

    name: str
    typical: str  # the commonest value
    values: list[str]  # "" stands for a missing value
    is_closed: bool = False  # `values` cover nearly every training row, and none is a date

    def levels(self, cells: Sequence[str]) -> NDArray[np.intp]:
        """Return each cell's position in `values`, or -1 for an unknown value."""
        # Match by spelling before matching by value, since "NA" may be a region and not missing.
        by_spelling = {label_key(value): level for level, value in enumerate(self.values)}
        by_exact_text = {value: level for level, value in enumerate(self.values)}
        by_value = {
            value_of(value): level for level, value in reversed(list(enumerate(self.values)))
        }
        level_of = {
            cell: by_exact_text.get(
                cell.strip(), by_spelling.get(label_key(cell), by_value.get(value_of(cell), -1))
            )
            for cell in set(cells)
        }
        return np.array([level_of[cell] for cell in cells], np.intp)

    def unreadable(self, cells: Sequence[str]) -> list[str]:
        """Return the cells whose value is unknown and not missing.

        None are returned if training had many rare values or dates, since new values are then to be
        expected.
        """
        pairs = zip(cells, self.levels(cells).tolist(), strict=True) if self.is_closed else ()
        return [cell for cell, level in pairs if level < 0 and not is_missing(cell)]

    def encode(self, cells: Sequence[str]) -> Any:
        """Return a sparse one-hot matrix, as (cells, values)."""
        return _one_hot(self.levels(cells), len(self.values))

    def names(self) -> list[str]:
        """Return a readable name for each column that `encode` gives."""
        return [f"{self.name} = {v}" if v else f"{self.name} is missing" for v in self.values]


FeatureColumn = Numbers | Categories
_KINDS: dict[str, type[FeatureColumn]] = {"numbers": Numbers, "categories": Categories}


def fit_columns(train: Split, note: Callable[[str], None]) -> list[FeatureColumn]:
    """Fit an encoder to each feature, in order of name, and note which kind each was taken as."""
    columns = [_fit(name, train, note) for name in sorted(train.features)]
    for title, kind in _KINDS.items():
        if names := [column.name for column in columns if isinstance(column, kind)]:
            note(f"These feature columns are treated as {title}: {listing(names)}.")
    return columns


def with_features(
    vectors: Any, columns: Sequence[FeatureColumn], cells: Mapping[str, Sequence[str]]
) -> Any:
    """Return the vectors with the encoded features appended, sparse if the vectors are sparse.

    Args:
        vectors: A dense or sparse matrix with a row for each text.
        columns: The fitted encoders.
        cells: Each feature's cells, by name. A feature that is absent gets its typical value.
    """
    if not columns:
        return vectors
    from scipy import sparse

    rows = vectors.shape[0]
    added = [column.encode(cells.get(column.name, [column.typical] * rows)) for column in columns]
    if sparse.issparse(vectors):
        return sparse.hstack([vectors, *added], format="csr", dtype=vectors.dtype)
    return np.hstack([vectors, *(block.toarray() for block in added)], dtype=vectors.dtype)


def describe_column(column: FeatureColumn) -> dict[str, Any]:
    """Return an encoder as plain values, for saving as JSON."""
    return {"kind": type(column).__name__.lower(), **asdict(column)}


def column_from_description(kind: str, **values: Any) -> FeatureColumn:
    """Rebuild an encoder from the values that `describe_column` gave."""
    return _KINDS[kind](**values)


def _fit(name: str, train: Split, note: Callable[[str], None]) -> FeatureColumn:
    cells = train.features[name]
    filled = [cell.strip() for cell in cells if not is_missing(cell)]
    if not holds_numbers(cells):
        return _fit_categories(name, train, note)
    mark = find_decimal_mark(filled)
    numbers = numbers_in(filled, mark)
    is_number = ~np.isnan(numbers)
    if not is_number.any():  # only a table's reader removes currencies such as USD
        return _fit_categories(name, train, note)
    if non_numbers := [
        cell for cell, is_parsed in zip(filled, is_number, strict=True) if not is_parsed
    ]:
        note(
            f"The feature column '{name}' has {counted(len(non_numbers), 'non-numeric value')} "
            f"({listing(sorted(set(non_numbers)), 5)}). Such values are treated as missing."
        )
    return _fit_numbers(name, np.sort(numbers[is_number]), mark)


def _fit_numbers(name: str, ordered: NDArray[np.float64], mark: str) -> Numbers:
    def cut_points(count: int) -> NDArray[np.float64]:
        """Return every distinct value if there are at most `count`, and otherwise quantiles."""
        if len(distinct := np.unique(ordered)) <= count:
            return distinct
        return np.unique(ordered[np.arange(count) * len(ordered) // count])

    starts = cut_points(_BINS)
    values = np.unique([*cut_points(_QUANTILES), *starts, ordered[-1]])
    below, up_to = np.searchsorted(ordered, values), np.searchsorted(ordered, values, "right")
    ranks = (below + up_to) / 2 / len(ordered)
    typical = f"{ordered[len(ordered) // 2]:.15g}".replace(".", mark)
    return Numbers(name, typical, mark, values.tolist(), ranks.tolist(), starts.tolist())


def _fit_categories(name: str, train: Split, note: Callable[[str], None]) -> Categories:
    """Fit a categorical encoder. A value that only one text has is left out, so is never saved."""
    cells, families = [cell.strip() for cell in train.features[name]], family_keys(train)
    labels_of = defaultdict(list)
    for cell, label in zip(cells, train.labels, strict=True):
        labels_of[cell].append(names_in(label))
    # Merge each spelling into the commonest similar one, unless their rows have different labels.
    kept_spellings, merged_into = defaultdict[str, list[str]](list), dict[str, str]()
    for cell in sorted(labels_of, key=lambda cell: (-len(labels_of[cell]), cell)):
        similar = kept_spellings[label_key(cell)]
        same = (
            spelling
            for spelling in similar
            if not are_distinguishable(labels_of[spelling], labels_of[cell])
        )
        merged_into[cell] = next(same, cell)
        similar += [cell] if merged_into[cell] == cell else []
    if kept_apart := [
        " and ".join(map(repr, similar)) for similar in kept_spellings.values() if similar[1:]
    ]:
        note(
            f"These values of the feature column '{name}' are spelt almost alike, but are kept as "
            f"separate categories because their rows have different labels: {listing(kept_apart)}."
        )
    counts = Counter(map(merged_into.__getitem__, cells))
    pairs = {(merged_into[cell], families[row] or row) for row, cell in enumerate(cells)}
    texts_with = Counter(value for value, _ in pairs)
    ranked = sorted(counts, key=lambda value: (-counts[value], label_key(value)))
    kept = [value for value in ranked if texts_with[value] > 1][:_MOST_CATEGORIES]
    covered = sum(counts[value] for value in kept) / len(cells)
    if covered < 0.5:
        note(
            f"Most values of the feature column '{name}' are too rare to learn from. If the "
            "column holds free text, list it in dataset.text_column instead."
        )
    is_closed = covered >= _MIN_CLOSED_COVERAGE and not any(map(is_date, kept))
    return Categories(name, kept[0] if kept else "", sorted(kept, key=label_key), is_closed)


def _one_hot(levels: NDArray[np.intp], size: int) -> Any:
    from scipy import sparse

    rows = np.flatnonzero(levels >= 0).astype(np.int32)
    coordinates = rows, levels[rows].astype(np.int32)
    return sparse.csr_matrix((np.ones(len(rows)), coordinates), (len(levels), size))
