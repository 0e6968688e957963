"""Finds held-out rows that a model has already seen, as a copy or through a group or an id."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from textsweep.data.corpus import SPLIT_WORDS, Corpus, Split
from textsweep.data.duplicates import normalised_text
from textsweep.data.units import Families, family_keys, is_placeholder
from textsweep.system.errors import counted, listing

DUPLICATE, NEAR, GROUP, ID = "duplicate", "near-duplicate", "same group", "same id"


class Leak(NamedTuple):
    """The way in which a row leaks, and the split and position of the row that it matches."""

    kind: str
    other_split: str
    other_row: int


def find_leaks(
    corpus: Corpus, families: Families, name: str, earlier_splits: Sequence[str]
) -> dict[int, Leak]:
    """Find the rows of one split that match a row of an earlier split.

    Args:
        corpus: The corpus, with its splits already drawn.
        families: The families of near-duplicate texts.
        name: The split to check.
        earlier_splits: The names of the splits to compare it with.

    Returns:
        The leak of each affected row, by position. A row that leaks in several ways gets the first
        of duplicate, near-duplicate, same id and same group.
    """
    split, leaks = corpus.splits[name], dict[int, Leak]()
    for kind in (DUPLICATE, NEAR, ID, GROUP):
        if kind == ID and _ids_are_row_numbers(split) and _ids_are_row_numbers(corpus.train):
            continue
        seen: dict[str, Leak] = {}
        for other in earlier_splits:
            other_split = corpus.splits[other]
            keys = _leak_keys(kind, other_split, families)
            for row in sorted(range(len(keys)), key=other_split.texts.__getitem__):
                seen.setdefault(keys[row], Leak(kind, other, row))
        for row, key in enumerate(_leak_keys(kind, split, families)):
            if key and key in seen:
                leaks.setdefault(row, seen[key])
    return leaks


def leak_warnings(
    leaks: dict[int, Leak], corpus: Corpus, name: str, earlier_splits: Sequence[str]
) -> list[str]:
    """Return warnings that summarise the result of `find_leaks` for the named split."""
    split, counts = corpus.splits[name], Counter(leak.kind for leak in leaks.values())
    of_total, warnings = f"of {len(split):,} {SPLIT_WORDS[name]} rows", []
    sources = f"the {' or '.join(SPLIT_WORDS[other] for other in earlier_splits)} split"
    if copies := counts[DUPLICATE] + counts[NEAR]:
        warnings.append(
            f"Leak: {copies:,} {of_total} have a copy in {sources} ({counts[DUPLICATE]:,} "
            f"duplicates, {counts[NEAR]:,} near-duplicates). The rows are kept, and audit.csv "
            "lists them."
        )
    if counts[ID]:
        warnings.append(
            f"Leak: {counts[ID]:,} {of_total} have the id of a row in {sources}; "
            "audit.csv lists them."
        )
    earlier_groups = {
        group for other in earlier_splits for group in corpus.splits[other].groups or ()
    }
    if shared_groups := sorted(earlier_groups.intersection(split.groups or ())):
        affected = sum(group in earlier_groups for group in split.groups or ())
        warnings.append(
            f"Leak: {affected:,} {of_total} are in {counted(len(shared_groups), 'group')} also "
            f"found in {sources}: {listing(shared_groups, 20)}. The score may overstate "
            "performance on new groups."
        )
    return warnings


def _leak_keys(kind: str, split: Split, families: Families) -> Sequence[str]:
    """Return keys that are equal for rows that leak in this way, and blank for rows that cannot."""
    if kind == GROUP:
        return split.groups or ()
    if kind == ID:
        counts = Counter(split.ids or ())
        return ["" if is_placeholder(counts[name], split) else name for name in split.ids or ()]
    keys = family_keys(split, families if kind == NEAR else {})
    return [
        key if normalised_text(text) else "" for key, text in zip(keys, split.texts, strict=True)
    ]


def _ids_are_row_numbers(split: Split) -> bool:
    """Return whether the ids look like row numbers, which two unrelated files may share.

    Two files may each count their rows from 0 or 1. Train has most of its file's rows, so its ids
    may go up to twice its length.
    """
    if not split.ids or not all(name.isdecimal() and len(name) < 12 for name in split.ids):
        return False
    return len(set(split.ids)) == len(split) and max(map(int, split.ids)) <= 2 * len(split)
