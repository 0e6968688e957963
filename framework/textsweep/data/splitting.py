"""Draws the splits that a corpus lacks, and folds. The rows of a unit stay together."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from statistics import median

from textsweep.data.corpus import Corpus, Split, has_label_sets
from textsweep.data.label_spread import spread_labels
from textsweep.data.time_splits import folds_by_time, splits_by_time
from textsweep.data.units import Families, unit_keys
from textsweep.system.errors import UserError

Bundles = list[list[int]]  # each holds the rows that must share a split


def complete_splits(
    corpus: Corpus, dev: float, test: float, seed: int, families: Families
) -> Corpus:
    """Draw the missing splits from train, by time or by label. The shares are of that train."""
    shares = {name: s for name, s in (("test", test), ("dev", dev)) if not corpus.splits[name]}
    if not shares:
        return corpus
    if sum(shares.values()) >= 1:
        raise UserError("split.dev and split.test leave nothing to train on. Lower them.")
    if corpus.train.times is not None:
        drawn = splits_by_time(corpus.train.times, shares)
    elif has_label_sets(corpus.train):
        drawn = _draw_for_label_sets(corpus.train, _bundles(corpus.train, seed, families), shares)
    else:
        drawn = _draw(_strata(corpus.train, _bundles(corpus.train, seed, families)), shares)
    for name, rows in drawn.items():
        if not rows:
            raise UserError(
                f"{len(corpus.train):,} examples are too few to draw a {name} split from: a class "
                "needs three groups, or texts that are not near-copies, to be in all three splits. "
                "Add examples, or set split.near_copies=false"
            )
    return corpus.with_splits({n: corpus.train.take(sorted(rows)) for n, rows in drawn.items()})


def draw_folds(
    pool: Split, count: int, dev: float, seed: int, families: Families
) -> Iterator[Corpus]:
    """A fold's `test` is what it holds out. It has its own `dev`, to stop and calibrate on."""
    if pool.times is not None:
        folds = folds_by_time(pool.times, count)
    else:
        parts = _even_parts(pool, _bundles(pool, seed, families), count)
        folds = [(sorted(set(range(len(pool))) - set(part)), sorted(part)) for part in parts]
    for rest, part in folds:
        yield complete_splits(Corpus(pool.take(rest), test=pool.take(part)), dev, 0, seed, families)


def _even_parts(pool: Split, bundles: Bundles, count: int) -> list[list[int]]:
    parts: list[list[int]] = [[] for _ in range(count)]
    if has_label_sets(pool):
        parts = spread_labels(pool.labels, bundles, [1 / count] * count)
    else:
        for stratum in _strata(pool, bundles):
            taken = [0] * count
            for bundle in stratum:
                smallest = min(range(count), key=lambda at: (taken[at], len(parts[at])))
                taken[smallest] += len(bundle)
                parts[smallest] += bundle
    if not all(parts):
        raise UserError(f"There are fewer than {count} groups or distinct texts. Lower folds.")
    return parts


def _draw_for_label_sets(
    pool: Split, every: Bundles, shares: Mapping[str, float]
) -> dict[str, list[int]]:
    oversized, bundles = _apart_from_oversized(every, shares)
    wanted = [1 - sum(shares.values()), *shares.values()]
    train, *others = spread_labels(pool.labels, bundles, wanted)
    return {"train": oversized + train, **dict(zip(shares, others, strict=True))}


def _apart_from_oversized(every: Bundles, shares: Mapping[str, float]) -> tuple[list[int], Bundles]:
    """A text that is repeated hundreds of times would swamp dev or test, so it stays in train."""
    most = max(min(shares.values()) * sum(map(len, every)), 10 * median(map(len, every)))
    oversized = [row for bundle in every if len(bundle) > most for row in bundle]
    return oversized, [bundle for bundle in every if len(bundle) <= most]


def _draw(strata: list[Bundles], shares: Mapping[str, float]) -> dict[str, list[int]]:
    drawn: dict[str, list[int]] = {name: [] for name in ("train", *shares)}
    for every in strata:
        oversized, bundles = _apart_from_oversized(every, shares)
        drawn["train"] += oversized
        size = sum(map(len, bundles))
        for position, (name, share) in enumerate(shares.items()):
            # Train comes first for a small class, then each drawn split gets one bundle.
            reserve = max(1, min(len(shares) - position, len(bundles) - 1))
            taken: list[int] = []
            while len(bundles) > reserve and len(taken) < max(1, round(share * size)):
                taken += bundles.pop()
            drawn[name] += taken
        drawn["train"] += [row for bundle in bundles for row in bundle]
    return drawn


def _bundles(pool: Split, seed: int, families: Families) -> Bundles:
    """In an order that depends on their content and the seed."""
    bundles = defaultdict(list)
    for row, key in enumerate(unit_keys(pool, families)):
        bundles[hashlib.blake2b(f"{seed} {key}".encode(), digest_size=16).digest()].append(row)
    return [rows for _, rows in sorted(bundles.items())]


def _strata(pool: Split, bundles: Bundles) -> list[Bundles]:
    """For each label, the bundles whose rarest label it is."""
    counts = Counter(pool.labels)
    strata = defaultdict(list)
    for rows in bundles:
        rarest = min((counts[pool.labels[row]], pool.labels[row]) for row in rows)
        strata[rarest].append(rows)
    return list(strata.values())
