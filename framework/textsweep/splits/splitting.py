"""Draws the splits that a corpus lacks, and folds. The rows of a unit stay together."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator

from textsweep.data.corpus import Corpus, Split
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
        bundles = _bundles(corpus.train, seed, families)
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
    pool: Split, count: int, dev: float, seed: int, families: Families
) -> Iterator[Corpus]:
    """A fold's `test` is what it holds out. It has its own `dev`, to stop and calibrate on."""
    if pool.times is not None:
        folds = folds_by_time(pool.times, count)
    else:
        bundles = _bundles(pool, seed, families)
        parts = target_of(Corpus(pool)).even_parts(pool.labels, bundles, count)
        if not all(parts):
            raise UserError(f"There are fewer than {count} groups or distinct texts. Lower folds.")
        folds = [(sorted(set(range(len(pool))) - set(part)), sorted(part)) for part in parts]
    for rest, part in folds:
        yield complete_splits(Corpus(pool.take(rest), test=pool.take(part)), dev, 0, seed, families)


def _bundles(pool: Split, seed: int, families: Families) -> Bundles:
    """In an order that depends on their content and the seed."""
    bundles = defaultdict(list)
    for row, key in enumerate(unit_keys(pool, families)):
        bundles[hashlib.blake2b(f"{seed} {key}".encode(), digest_size=16).digest()].append(row)
    return [rows for _, rows in sorted(bundles.items())]
