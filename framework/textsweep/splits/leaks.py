"""Finds the held-out rows that a model has seen already: as a copy, in a group, or under an id."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from textsweep.data.corpus import Corpus, Split
from textsweep.data.duplicates import plain
from textsweep.data.units import Families, family_keys, is_placeholder
from textsweep.system.errors import listing

DUPLICATE, NEAR, GROUP, ID = "duplicate", "near-duplicate", "same group", "same id"


class Leak(NamedTuple):
    kind: str
    other_split: str
    other_row: int


def find_leaks(
    corpus: Corpus, families: Families, name: str, earlier: Sequence[str]
) -> dict[int, Leak]:
    """By row of the named split. A row that leaks in several ways gets the plainest."""
    split, found = corpus.splits[name], dict[int, Leak]()
    for kind in (DUPLICATE, NEAR, ID, GROUP):
        if kind == ID and _numbers_its_rows(split) and _numbers_its_rows(corpus.train):
            continue
        seen: dict[str, Leak] = {}
        for other in earlier:
            rows = corpus.splits[other]
            keys = _keys(kind, rows, families)
            for row in sorted(range(len(keys)), key=rows.texts.__getitem__):
                seen.setdefault(keys[row], Leak(kind, other, row))
        for row, key in enumerate(_keys(kind, split, families)):
            if key and key in seen:
                found.setdefault(row, seen[key])
    return found


def leak_warnings(
    leaks: dict[int, Leak], corpus: Corpus, name: str, earlier: Sequence[str]
) -> list[str]:
    split, counts = corpus.splits[name], Counter(leak.kind for leak in leaks.values())
    rows, where, warnings = f"of {len(split):,} {name} rows", " or ".join(earlier), []
    if copies := counts[DUPLICATE] + counts[NEAR]:
        warnings.append(
            f"Leak: {copies:,} {rows} have a copy in {where} ({counts[DUPLICATE]:,} duplicates, "
            f"{counts[NEAR]:,} near-duplicates). They are left as they are; audit.csv lists them."
        )
    if counts[ID]:
        warnings.append(
            f"Leak: {counts[ID]:,} {rows} have the id of a row in {where}; audit.csv lists them."
        )
    known = {group for other in earlier for group in corpus.splits[other].groups or ()}
    if shared := sorted(known.intersection(split.groups or ())):
        affected = sum(group in known for group in split.groups or ())
        warnings.append(
            f"Leak: {affected:,} {rows} are in {len(shared):,} groups that are in {where} too: "
            f"{listing(shared, 20)}. The score says less of new groups."
        )
    return warnings


def _keys(kind: str, split: Split, families: Families) -> Sequence[str]:
    """Equal for rows that leak in that way, and blank for one that cannot."""
    if kind == GROUP:
        return split.groups or ()
    if kind == ID:
        counts = Counter(split.ids or ())
        return ["" if is_placeholder(counts[name], split) else name for name in split.ids or ()]
    keys = family_keys(split, families if kind == NEAR else {})
    return [key if plain(text) else "" for key, text in zip(keys, split.texts, strict=True)]


def _numbers_its_rows(split: Split) -> bool:
    """Two files may each count their rows from 0 or 1. Train has most of its file's."""
    if not split.ids or not all(name.isdecimal() and len(name) < 12 for name in split.ids):
        return False
    return len(set(split.ids)) == len(split) and max(map(int, split.ids)) <= 2 * len(split)
