"""Draws the splits that a corpus lacks, and folds. The rows of a unit stay together."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from textsweep.data.corpus import NO_EXAMPLES, Corpus, Split, joined
from textsweep.data.units import Families, unit_keys
from textsweep.splits.time_splits import folds_by_time, splits_by_time
from textsweep.system.errors import UserError
from textsweep.targets.kinds import target_of
from textsweep.targets.target import Bundles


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
    else:
        bundles = bundles_of(corpus.train, seed, families)
        drawn = target_of(corpus).draw(corpus.train.labels, bundles, shares)
    for name, rows in drawn.items():
        if not rows:
            raise UserError(
                f"{len(corpus.train):,} examples are too few to draw a {name} split from: a class "
                "needs three groups, or texts that are not near-copies, to be in all three splits. "
                "Add examples, or set split.near_copies=false"
            )
    return corpus.with_splits({n: corpus.train.take(sorted(rows)) for n, rows in drawn.items()})


def draw_folds(
    corpus: Corpus, count: int, dev: float, seed: int, families: Families
) -> Iterator[Corpus]:
    """A fold's `test` is what it holds out. It has its own `dev`, to stop and calibrate on."""
    pool = joined([corpus.train, corpus.dev])
    if pool.times is not None:
        folds = folds_by_time(pool.times, count)
    else:
        bundles = bundles_of(pool, seed, families)
        parts = target_of(corpus).even_parts(pool.labels, bundles, count)
        if not all(parts):
            raise UserError(f"There are fewer than {count} groups or distinct texts. Lower folds.")
        folds = [(sorted(set(range(len(pool))) - set(part)), sorted(part)) for part in parts]
    for rest, part in folds:
        fold = replace(corpus, train=pool.take(rest), dev=NO_EXAMPLES, test=pool.take(part))
        yield complete_splits(fold, dev, 0, seed, families)


def bundles_of(pool: Split, seed: int, families: Families) -> Bundles:
    """In an order that depends on their content and the seed."""
    bundles = defaultdict(list)
    for row, key in enumerate(unit_keys(pool, families)):
        bundles[hashlib.blake2b(f"{seed} {key}".encode(), digest_size=16).digest()].append(row)
    return [rows for _, rows in sorted(bundles.items())]
