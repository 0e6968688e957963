"""Draws the splits that a corpus lacks."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping

from textsweep.data.corpus import Corpus, Split
from textsweep.errors import UserError


def complete_splits(corpus: Corpus, dev: float, test: float, seed: int) -> Corpus:
    """Draw the missing splits from train, stratified by label. The shares are of that train."""
    shares = {name: s for name, s in (("test", test), ("dev", dev)) if not corpus.splits[name]}
    if not shares:
        return corpus
    if sum(shares.values()) >= 1:
        raise UserError("split.dev and split.test leave nothing to train on. Lower them.")
    drawn = _draw(corpus.train, shares, seed)
    for name, rows in drawn.items():
        if not rows:
            raise UserError(
                f"{len(corpus.train):,} examples are too few to draw a {name} split from: a class "
                "needs three distinct texts (or groups) to be in all three splits. Add examples."
            )
    return corpus.with_splits({n: corpus.train.take(sorted(rows)) for n, rows in drawn.items()})


def _draw(pool: Split, shares: Mapping[str, float], seed: int) -> dict[str, list[int]]:
    drawn: dict[str, list[int]] = {name: [] for name in ("train", *shares)}
    for groups in _strata(pool, seed):
        size = sum(map(len, groups))
        for position, (name, share) in enumerate(shares.items()):
            # Train comes first for a small class, then each drawn split gets one group.
            reserve = max(1, min(len(shares) - position, len(groups) - 1))
            taken: list[int] = []
            while len(groups) > reserve and len(taken) < max(1, round(share * size)):
                taken += groups.pop()
            drawn[name] += taken
        drawn["train"] += [row for group in groups for row in group]
    return drawn


def _strata(pool: Split, seed: int) -> list[list[list[int]]]:
    """For each label, the groups whose rarest label it is, in seeded order, each as its rows."""
    # Without groups, copies of a text stay together: apart, test would reward remembering them.
    keys = pool.groups or [" ".join(text.casefold().split()) for text in pool.texts]
    groups = defaultdict(list)
    for row, key in enumerate(keys):
        groups[hashlib.blake2b(f"{seed} {key}".encode(), digest_size=16).digest()].append(row)
    counts = Counter(pool.labels)
    strata = defaultdict(list)
    for _, rows in sorted(groups.items()):
        rarest = min((counts[pool.labels[row]], pool.labels[row]) for row in rows)
        strata[rarest].append(rows)
    return list(strata.values())
