"""Numbers and categories beside a text, as further columns of its vector. All lie from 0 to 1."""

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
from textsweep.data.spelling import identity
from textsweep.data.units import family_keys
from textsweep.data.variants import are_told_apart
from textsweep.system.errors import listing

_BANDS, _QUANTILES = 10, 100
_MOST_CATEGORIES = 2_000
_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Numbers:
    """A number's rank among the training values, which no outlier moves far; and its band."""

    name: str
    typical: str  # the median
    decimal_mark: str
    values: list[float]  # quantiles of the training values, each once
    ranks: list[float]  # of those
    starts: list[float]  # of the bands

    def numbers(self, cells: Sequence[str]) -> NDArray[np.float64]:
        return numbers_in(cells, self.decimal_mark)

    def unreadable(self, cells: Sequence[str]) -> list[str]:
        pairs = zip(cells, np.isnan(self.numbers(cells)).tolist(), strict=True)
        return [cell for cell, is_none in pairs if is_none and not is_missing(cell)]

    def levels(self, cells: Sequence[str]) -> NDArray[np.intp]:
        """Each cell's band. The last stands for a missing value."""
        numbers = self.numbers(cells)
        bands = (np.searchsorted(without_float32_noise(self.starts), numbers, "right") - 1).clip(0)
        return np.where(np.isnan(numbers), len(self.starts), bands)

    def encode(self, cells: Sequence[str]) -> Any:
        from scipy import sparse

        ranks = np.interp(self.numbers(cells), self.values, self.ranks)
        filled = np.where(np.isnan(ranks), 0.5, ranks)[:, None]
        return sparse.hstack([filled, _one_hot(self.levels(cells), len(self.starts) + 1)])

    def names(self) -> list[str]:
        bands = []
        for start, end in pairwise([*self.starts, np.inf]):
            within = [value for value in self.values if start <= value < end]
            span = f"{start:g}" if len(within) == 1 else f"{start:g} to {within[-1]:g}"
            bands.append(f"{self.name} = {span}")
        return [f"{self.name} (higher)", *bands, f"{self.name} is missing"]


@dataclass(frozen=True)
class Categories:
    """A column for each value that recurs in train. Any other value adds nothing."""

    name: str
    typical: str  # the commonest
    values: list[str]  # "" stands for a missing one
    is_closed: bool = False  # nearly every training row had one of them, and they are no dates

    def levels(self, cells: Sequence[str]) -> NDArray[np.intp]:
        """Each cell's position in `values`, or -1."""
        # As spelt first, since "NA" may be a region.
        as_spelt = {identity(value): at for at, value in enumerate(self.values)}
        exactly = {value: at for at, value in enumerate(self.values)}
        by_value = {value_of(value): at for at, value in reversed(list(enumerate(self.values)))}
        level_of = {
            cell: exactly.get(
                cell.strip(), as_spelt.get(identity(cell), by_value.get(value_of(cell), -1))
            )
            for cell in set(cells)
        }
        return np.array([level_of[cell] for cell in cells], np.intp)

    def unreadable(self, cells: Sequence[str]) -> list[str]:
        """Where training had many rare values, or dates, new ones are to be expected."""
        pairs = zip(cells, self.levels(cells).tolist(), strict=True) if self.is_closed else ()
        return [cell for cell, level in pairs if level < 0 and not is_missing(cell)]

    def encode(self, cells: Sequence[str]) -> Any:
        return _one_hot(self.levels(cells), len(self.values))

    def names(self) -> list[str]:
        return [f"{self.name} = {v}" if v else f"{self.name} is missing" for v in self.values]


FeatureColumn = Numbers | Categories
_KINDS: dict[str, type[FeatureColumn]] = {"numbers": Numbers, "categories": Categories}


def fit_columns(train: Split, note: Callable[[str], None]) -> list[FeatureColumn]:
    columns = [_fit(name, train, note) for name in sorted(train.features)]
    for title, kind in _KINDS.items():
        if names := [column.name for column in columns if isinstance(column, kind)]:
            note(f"Feature columns taken as {title}: {listing(names)}.")
    return columns


def with_features(
    vectors: Any, columns: Sequence[FeatureColumn], cells: Mapping[str, Sequence[str]]
) -> Any:
    """The vectors, and then the columns. One that `cells` lacks has its typical value."""
    if not columns:
        return vectors
    from scipy import sparse

    rows = vectors.shape[0]
    added = [column.encode(cells.get(column.name, [column.typical] * rows)) for column in columns]
    if sparse.issparse(vectors):
        return sparse.hstack([vectors, *added], format="csr", dtype=vectors.dtype)
    return np.hstack([vectors, *(block.toarray() for block in added)], dtype=vectors.dtype)


def describe_column(column: FeatureColumn) -> dict[str, Any]:
    return {"kind": type(column).__name__.lower(), **asdict(column)}


def described_column(kind: str, **values: Any) -> FeatureColumn:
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
    if strays := [cell for cell, known in zip(filled, is_number, strict=True) if not known]:
        note(
            f"Values of '{name}' that are no numbers, and count as missing: {len(strays):,} "
            f"({listing(sorted(set(strays)), 5)})."
        )
    return _fit_numbers(name, np.sort(numbers[is_number]), mark)


def _fit_numbers(name: str, ordered: NDArray[np.float64], mark: str) -> Numbers:
    def marks(count: int) -> NDArray[np.float64]:
        """Every value if there are few, and otherwise those that part the rows evenly."""
        if len(distinct := np.unique(ordered)) <= count:
            return distinct
        return np.unique(ordered[np.arange(count) * len(ordered) // count])

    starts = marks(_BANDS)
    values = np.unique([*marks(_QUANTILES), *starts, ordered[-1]])
    below, up_to = np.searchsorted(ordered, values), np.searchsorted(ordered, values, "right")
    ranks = (below + up_to) / 2 / len(ordered)
    typical = f"{ordered[len(ordered) // 2]:.15g}".replace(".", mark)
    return Numbers(name, typical, mark, values.tolist(), ranks.tolist(), starts.tolist())


def _fit_categories(name: str, train: Split, note: Callable[[str], None]) -> Categories:
    """A value that only one text has is left out, and so is never saved."""
    cells, copies = [cell.strip() for cell in train.features[name]], family_keys(train)
    labels_of = defaultdict(list)
    for cell, label in zip(cells, train.labels, strict=True):
        labels_of[cell].append(names_in(label))
    # Each spelling goes with the commonest like it, unless their rows have different labels.
    usual, spelt = defaultdict[str, list[str]](list), dict[str, str]()
    for cell in sorted(labels_of, key=lambda cell: (-len(labels_of[cell]), cell)):
        alike = usual[identity(cell)]
        same = (one for one in alike if not are_told_apart(labels_of[one], labels_of[cell]))
        spelt[cell] = next(same, cell)
        alike += [cell] if spelt[cell] == cell else []
    if apart := [" and ".join(map(repr, alike)) for alike in usual.values() if alike[1:]]:
        note(f"Values of '{name}' that are kept apart, as their labels differ: {listing(apart)}.")
    counts = Counter(map(spelt.__getitem__, cells))
    pairs = {(spelt[cell], copies[row] or row) for row, cell in enumerate(cells)}
    texts_with = Counter(value for value, _ in pairs)
    ranked = sorted(counts, key=lambda value: (-counts[value], identity(value)))
    kept = [value for value in ranked if texts_with[value] > 1][:_MOST_CATEGORIES]
    covered = sum(counts[value] for value in kept) / len(cells)
    if covered < 0.5:
        note(f"Most values of '{name}' are too rare to learn from. Is it a text column?")
    is_closed = covered >= _NEARLY_ALL and not any(map(is_date, kept))
    return Categories(name, kept[0] if kept else "", sorted(kept, key=identity), is_closed)


def _one_hot(levels: NDArray[np.intp], size: int) -> Any:
    from scipy import sparse

    rows = np.flatnonzero(levels >= 0).astype(np.int32)
    places = rows, levels[rows].astype(np.int32)
    return sparse.csr_matrix((np.ones(len(rows)), places), (len(levels), size))
