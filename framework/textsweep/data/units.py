"""Groups rows that are not independent: those of one group, one id, or one family of copies.

Such rows make a unit, which is an independent group. Splits keep a unit together, and every
interval, test and bound counts units.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Corpus, Split, content_order, names_in, with_hidden_column
from textsweep.data.duplicates import (
    connected_roots,
    find_families,
    normalised_text,
    with_numbered_copies,
)
from textsweep.data.pairs import families_of_pairs, unpaired
from textsweep.data.source import Source

Families = Mapping[str, str]  # from `find_families`
Units = NDArray[np.intp]  # a number for each row, from 0

_MAX_UNIT_SHARE = 0.2  # the share of the rows that an id may join, or that copies may chain
_ROWS_OF_ANY_ID = 10  # this many rows may share an id, however small the file
_FEWEST_FAMILIES = 10  # that a class must keep after its numbered copies are joined


def find_copies(
    corpus: Corpus, near_copies: bool, note: Callable[[str], None] = lambda _: None
) -> tuple[Families, Families]:
    """Find the families of copies in a corpus.

    A class may consist of a handful of sentences with many different numbers. Such a class could
    not be split if its numbered copies stayed together, so they may be separated.

    Args:
        corpus: The examples. If they have context fields, no families are found.
        near_copies: Whether near-copies stay together. If not, the first result holds only
            the pairs of texts that are each other's reverse.
        note: Receives messages for the user.

    Returns:
        The families that splits keep together, and all the families, which the audit counts.
    """
    splits = corpus.splits.values()
    if corpus.source.is_pair:
        texts = [text for split in splits for text in split.texts]
        together, all_families = find_copies(unpaired(corpus), near_copies, note)
        return families_of_pairs(texts, together), families_of_pairs(texts, all_families)
    pairs = [
        pair for s in splits for pair in zip(map(normalised_text, s.texts), s.labels, strict=True)
    ]
    if corpus.train.fields or not pairs:
        return {}, {}
    near_families = find_families((text for text, _ in pairs), note)
    all_families = with_numbered_copies(near_families, [text for text, _ in pairs])
    if not near_copies:
        return {}, all_families
    families_by_class = defaultdict(set)
    for text, label in pairs:
        for name in [""] if corpus.target == "number" else names_in(label):
            families_by_class[name].add(all_families.get(text, text))
    scarce = set().union(
        *(families for families in families_by_class.values() if len(families) < _FEWEST_FAMILIES)
    )
    others = [text for text, _ in pairs if all_families.get(text, text) not in scarce]
    return with_numbered_copies(near_families, others) if scarce else all_families, all_families


def with_families(corpus: Corpus, families: Families) -> Corpus:
    """Return the corpus with each row's family attached. `take` and `joined` keep the families."""
    return corpus.with_splits(
        {
            name: with_hidden_column(split, "_families", family_keys(split, families))
            for name, split in corpus.splits.items()
        }
    )


def with_own_families(split: Split, source: Source) -> Split:
    """Return a split with families attached that are found among its own rows.

    Args:
        split: Rows that are not part of a corpus.
        source: Says which copies training kept together.
    """
    together, all_families = find_copies(Corpus(split, source=source), source.near_copies)
    return with_families(Corpus(split), all_families if source.every_copy else together).train


def family_keys(split: Split, families: Families | None = None) -> Sequence[str]:
    """Return a key for each row, which is equal for its copies.

    With context fields, rows are copies only if their fields match too. Without `families`, the
    families attached to the split are used, or else only exact copies count.
    """
    if families is None and "_families" in vars(split):
        return list(vars(split)["_families"])
    if split.fields:
        columns = (split.texts, *(split.fields[name] for name in sorted(split.fields)))
        return [normalised_text("\0".join(row)) for row in zip(*columns, strict=True)]
    return [(families or {}).get(key, key) for key in map(normalised_text, split.texts)]


def unit_keys(split: Split, families: Families | None = None) -> Sequence[str]:
    """Return a key for each row, which is equal for the rows of one unit."""
    copies, ids = family_keys(split, families), _repeated_ids(split)
    if split.groups is None and not any(ids):
        return _with_unique_empty_keys(copies, split)
    row_keys = split.groups or [
        f"\0id {name}" if name else key
        for name, key in zip(ids, _with_unique_empty_keys(copies, split), strict=True)
    ]
    names = sorted(set(row_keys))
    position = {name: index for index, name in enumerate(names)}
    numbers, links = [position[name] for name in row_keys], list[tuple[int, int]]()
    for keys in (copies, ids):
        number_of_key = dict(zip(keys, numbers, strict=True))
        links += [
            (number, number_of_key[key]) for key, number in zip(keys, numbers, strict=True) if key
        ]
    merged = connected_roots(len(names), links)[numbers]
    max_unit_size = max(_MAX_UNIT_SHARE * len(split), np.bincount(numbers).max())
    if np.bincount(merged).max() <= max_unit_size:
        return [names[index] for index in merged]
    # A text such as "Great!" can link most groups or ids. They are then not merged, and the audit
    # reports the copies that end up in different splits.
    return split.groups or _with_unique_empty_keys(copies, split)


def is_placeholder(rows_with_id: int, split: Split) -> bool:
    """Return whether an id has so many rows that it is a placeholder, such as "n/a" or 0."""
    return rows_with_id > max(_MAX_UNIT_SHARE * len(split), _ROWS_OF_ANY_ID)


def units_of(split: Split) -> Units:
    """Return the number of each row's unit, from 0."""
    return numbered(unit_keys(split))


def numbered(keys: Sequence[object]) -> Units:
    """Return a number for each key, counting distinct keys from 0 in order of first appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def without_copies(split: Split) -> list[int]:
    """Return the position of one row of each family. The choice does not depend on row order."""
    keys, first = _with_unique_empty_keys(family_keys(split), split), dict[str, int]()
    for row in content_order(split).tolist():
        first.setdefault(keys[row], row)
    return sorted(first.values())


def effective_sample_size(units: Units) -> float:
    """Return Kish's effective sample size, assuming that the rows of a unit are all alike."""
    return float(len(units) ** 2 / max(1, (np.bincount(units) ** 2).sum()))


def _repeated_ids(split: Split) -> list[str]:
    """Return each row's id if other rows share it and it is no placeholder, or else ""."""
    counts = Counter(split.ids or ())
    repeated = {name for name, n in counts.items() if n > 1 and not is_placeholder(n, split)}
    return [name if name in repeated else "" for name in split.ids or [""] * len(split)]


def _with_unique_empty_keys(keys: Sequence[str], split: Split) -> list[str]:
    """Return the keys with each empty key made unique, since empty texts leak nothing."""
    counters: dict[object, Iterator[int]] = defaultdict(itertools.count)
    pairs = zip(keys, split.labels, strict=True)
    return [key or f"\0{label} {next(counters[label])}" for key, label in pairs]
