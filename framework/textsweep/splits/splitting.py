"""Draws the splits that a corpus lacks, and cross-validation folds.

Rows that are not independent, such as those of one group or copies of one text, form a unit. Random
splits and folds keep the rows of a unit together.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from textsweep.data.corpus import NO_EXAMPLES, SPLIT_WORDS, Corpus, Split, joined
from textsweep.data.evidence import valid_evidence
from textsweep.data.units import Families, unit_keys
from textsweep.splits.selected_rows import (
    share_factor,
    with_selected_rows_in_train,
    without_selected_rows,
)
from textsweep.splits.time_splits import folds_by_time, held_out_by_folds, splits_by_time
from textsweep.system.errors import UserError
from textsweep.targets.arrays import Bundles
from textsweep.targets.kinds import target_of

_MIN_RANDOM_ROWS = 10  # randomly sampled rows needed to draw splits and folds


def complete_splits(
    corpus: Corpus,
    dev: float,
    test: float,
    seed: int,
    families: Families,
    note: Callable[[str], None] = lambda _: None,
) -> Corpus:
    """Draw the missing splits from train, either by time or stratified by label.

    Selected rows go to train. They are split with the randomly sampled rows only if those are too
    few to split alone.

    Args:
        corpus: The corpus, in which dev or test may be empty.
        dev: The share of the present train rows that a missing dev split gets.
        test: The share of the present train rows that a missing test split gets.
        seed: The random seed.
        families: The families of near-duplicate texts, which stay together.
        note: Receives messages about selected rows.
    """
    random_corpus, selected = without_selected_rows(corpus)
    has_too_few = len(random_corpus.train) < min(_MIN_RANDOM_ROWS, len(corpus.train))
    if selected and not has_too_few:
        factor = share_factor(random_corpus, len(corpus.train), dev, test)
        with suppress(UserError):
            random_corpus = _draw_missing_splits(
                random_corpus, dev * factor, test * factor, seed, families
            )
            return with_selected_rows_in_train(random_corpus, selected, families, note)
    return _draw_missing_splits(corpus, dev, test, seed, families)


def _draw_missing_splits(
    corpus: Corpus, dev: float, test: float, seed: int, families: Families
) -> Corpus:
    shares = {name: s for name, s in (("test", test), ("dev", dev)) if not corpus.splits[name]}
    if not shares:
        return corpus
    if sum(shares.values()) >= 1:
        raise UserError("split.dev and split.test leave nothing to train on. Lower them.")
    if corpus.train.times is not None:
        drawn = splits_by_time(corpus.train.times, shares)
    else:
        bundles = shuffled_units(corpus.train, seed, families)
        drawn = target_of(corpus).space.draw(corpus.train.labels, bundles, shares)
    for name, rows in drawn.items():
        if not rows:
            raise UserError(
                f"{len(corpus.train):,} examples are too few to draw a {SPLIT_WORDS[name]} split "
                "from. To be in all three splits, a class needs at least three groups, or three "
                "texts that are not near-duplicates of each other. Add examples, or set "
                "split.near_copies=false"
            )
    return corpus.with_splits({n: corpus.train.take(sorted(rows)) for n, rows in drawn.items()})


def draw_folds(
    corpus: Corpus, count: int, dev: float, seed: int, families: Families
) -> Iterator[Corpus]:
    """Yield a corpus for each of `count` cross-validation folds of train and dev.

    A fold's `test` split is the rows that it holds out. Each fold also has its own `dev` split, the
    share `dev` of its other rows, for early stopping and calibration.
    """
    pool, selected = _rows_for_folds(corpus)
    if pool.times is not None:
        folds = folds_by_time(pool.times, count)
    else:
        bundles = shuffled_units(pool, seed, families)
        parts = target_of(corpus).space.even_parts(pool.labels, bundles, count)
        if not all(parts):
            raise UserError(
                f"There are fewer than {count} groups or distinct texts, which is too few for "
                f"{count} folds. Set folds to a lower number."
            )
        folds = [(sorted(set(range(len(pool))) - set(part)), sorted(part)) for part in parts]
    for train_rows, part in folds:
        fold = replace(corpus, train=pool.take(train_rows), dev=NO_EXAMPLES, test=pool.take(part))
        if selected:
            fold = with_selected_rows_in_train(fold, selected, families)
        yield complete_splits(fold, dev, 0, seed, families)


def rows_held_out_by_folds(corpus: Corpus) -> Split:
    """Return the rows of train and dev that cross-validation scores."""
    pool, _ = _rows_for_folds(corpus)
    return pool if pool.times is None else pool.take(held_out_by_folds(pool.times))


def _rows_for_folds(corpus: Corpus) -> tuple[Split, Split]:
    """Return the rows that the folds share out, and the selected rows, which they only train on."""
    pool = joined([corpus.train, corpus.dev])
    if any(corpus.dev.selected or ()):  # the other rows were too few to hold out
        return pool, NO_EXAMPLES
    evidence = valid_evidence(pool)
    if evidence.is_valid.all():
        return pool, NO_EXAMPLES
    return pool.take(evidence.rows), pool.take(np.flatnonzero(~evidence.is_valid).tolist())


def shuffled_units(pool: Split, seed: int, families: Families) -> Bundles:
    """Return the row positions of each unit, in an order set by their content and the seed."""
    bundles = defaultdict(list)
    for row, key in enumerate(unit_keys(pool, families)):
        bundles[hashlib.blake2b(f"{seed} {key}".encode(), digest_size=16).digest()].append(row)
    return [rows for _, rows in sorted(bundles.items())]
