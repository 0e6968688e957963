"""Which rows are not independent evidence: those of one group, one id, or one family of copies.

Such rows make a unit. Splits keep a unit together, and every interval, test and bound counts units.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Corpus, Split, carrying, content_order, names_in
from textsweep.data.duplicates import find_families, linked, plain, with_numbered_copies

Families = Mapping[str, str]  # from `find_families`
Units = NDArray[np.intp]  # a number for each row, from 0

_LARGEST_UNIT = 0.2  # the share of the rows that an id may join, or that copies may chain
_ROWS_OF_ANY_ID = 10  # so many may share one, however small the file
_FEWEST_FAMILIES = 10  # that joining a class's numbered copies must leave it


def find_copies(
    corpus: Corpus, near_copies: bool, note: Callable[[str], None] = lambda _: None
) -> tuple[Families, Families]:
    """The families that stay together; and all that there are, which the audit counts.

    A class may be a handful of sentences with many numbers. It could not be split if those stayed
    together, so they may part.
    """
    splits = corpus.splits.values()
    pairs = [pair for s in splits for pair in zip(map(plain, s.texts), s.labels, strict=True)]
    if corpus.train.fields or not pairs:
        return {}, {}
    near = find_families((text for text, _ in pairs), note)
    every = with_numbered_copies(near, [text for text, _ in pairs])
    if not near_copies:
        return {}, every
    found = defaultdict(set)
    for text, label in pairs:
        for name in [""] if corpus.target == "number" else names_in(label):
            found[name].add(every.get(text, text))
    scarce = set().union(*(own for own in found.values() if len(own) < _FEWEST_FAMILIES))
    others = [text for text, _ in pairs if every.get(text, text) not in scarce]
    return with_numbered_copies(near, others) if scarce else every, every


def with_families(corpus: Corpus, families: Families) -> Corpus:
    """Its rows then know their copies, through `take` and `joined`."""
    return corpus.with_splits(
        {
            name: carrying(split, "_families", family_keys(split, families))
            for name, split in corpus.splits.items()
        }
    )


def with_own_families(split: Split, near_copies: bool, every_copy: bool = False) -> Split:
    """The same for rows that come alone. `every_copy` says that training let none part."""
    together, every = find_copies(Corpus(split), near_copies)
    return with_families(Corpus(split), every if every_copy else together).train


def family_keys(split: Split, families: Families | None = None) -> Sequence[str]:
    """A key for each row, equal for its copies. With context fields, those must match too.

    Without `families`, they are those that the rows know, or else exact copies.
    """
    if families is None and "_families" in vars(split):
        return list(vars(split)["_families"])
    if split.fields:
        columns = (split.texts, *(split.fields[name] for name in sorted(split.fields)))
        return [plain("\0".join(row)) for row in zip(*columns, strict=True)]
    return [(families or {}).get(key, key) for key in map(plain, split.texts)]


def unit_keys(split: Split, families: Families | None = None) -> Sequence[str]:
    """A key for each row, equal within a unit."""
    copies, ids = family_keys(split, families), _repeated_ids(split)
    if split.groups is None and not any(ids):
        return _apart_if_empty(copies, split)
    own = split.groups or [
        f"\0id {name}" if name else key
        for name, key in zip(ids, _apart_if_empty(copies, split), strict=True)
    ]
    names = sorted(set(own))
    position = {name: at for at, name in enumerate(names)}
    numbers, links = [position[name] for name in own], list[tuple[int, int]]()
    for keys in (copies, ids):
        home = dict(zip(keys, numbers, strict=True))
        links += [(number, home[key]) for key, number in zip(keys, numbers, strict=True) if key]
    merged = linked(len(names), links)[numbers]
    largest = max(_LARGEST_UNIT * len(split), np.bincount(numbers).max())
    if np.bincount(merged).max() <= largest:
        return [names[at] for at in merged]
    # A text such as "Great!" can link most groups or ids. The audit tells of what then parts.
    return split.groups or _apart_if_empty(copies, split)


def is_placeholder(rows_with_it: int, split: Split) -> bool:
    """An id such as "n/a" or 0, which much of a file has, names nothing."""
    return rows_with_it > max(_LARGEST_UNIT * len(split), _ROWS_OF_ANY_ID)


def units_of(split: Split) -> Units:
    return numbered(unit_keys(split))


def numbered(keys: Sequence[object]) -> Units:
    """In the order in which each first comes."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def without_copies(split: Split) -> list[int]:
    """The position of one row of each family, whatever the order of the rows."""
    keys, first = _apart_if_empty(family_keys(split), split), dict[str, int]()
    for row in content_order(split).tolist():
        first.setdefault(keys[row], row)
    return sorted(first.values())


def worth_in_rows(units: Units) -> float:
    """As many independent rows would say as much, if the rows of a unit were all alike (Kish)."""
    return float(len(units) ** 2 / max(1, (np.bincount(units) ** 2).sum()))


def _repeated_ids(split: Split) -> list[str]:
    """Each row's id if others share it, or else a blank."""
    counts = Counter(split.ids or ())
    repeated = {name for name, n in counts.items() if n > 1 and not is_placeholder(n, split)}
    return [name if name in repeated else "" for name in split.ids or [""] * len(split)]


def _apart_if_empty(keys: Sequence[str], split: Split) -> list[str]:
    """Empty texts leak nothing, so each is on its own."""
    empty: dict[object, Iterator[int]] = defaultdict(itertools.count)
    pairs = zip(keys, split.labels, strict=True)
    return [key or f"\0{label} {next(empty[label])}" for key, label in pairs]
