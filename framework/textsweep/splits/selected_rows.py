"""Keeps selected rows, such as those that `suggest` picks, out of the splits that are scored."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from textsweep.data.corpus import NO_EXAMPLES, Corpus, Split, joined
from textsweep.data.evidence import valid_evidence
from textsweep.data.units import Families, unit_keys
from textsweep.system.errors import counted

_MAX_HELD_OUT_SHARE = 0.75  # of the random rows; cross-validation needs some of them in train


def without_selected_rows(corpus: Corpus) -> tuple[Corpus, Split]:
    """Return the corpus without its selected rows, and those rows.

    A dev or test file that has only selected rows keeps them. So does train, unless it has no
    split to give rows to.
    """
    random_splits, selected = {}, []
    for name, split in corpus.splits.items():
        is_valid = valid_evidence(split).is_valid
        if is_valid.all() or (name == "train" and corpus.dev and corpus.test):
            continue
        random_splits[name] = split.take(np.flatnonzero(is_valid).tolist())
        selected.append(split.take(np.flatnonzero(~is_valid).tolist()))
    return corpus.with_splits(random_splits), joined(selected) if selected else NO_EXAMPLES


def share_factor(random_corpus: Corpus, all_rows: int, dev: float, test: float) -> float:
    """Return the factor on the shares that gives dev and test their usual number of rows.

    Args:
        random_corpus: The corpus without its selected rows.
        all_rows: The size of train with its selected rows.
        dev: The share of the rows that dev should get.
        test: The share of the rows that test should get.
    """
    held_out_share = (0 if random_corpus.dev else dev) + (0 if random_corpus.test else test)
    if not held_out_share:
        return 1
    return max(1, min(all_rows / len(random_corpus.train), _MAX_HELD_OUT_SHARE / held_out_share))


def with_selected_rows_in_train(
    corpus: Corpus,
    selected: Split,
    families: Families,
    note: Callable[[str], None] = lambda _: None,
) -> Corpus:
    """Add selected rows to train, except those that would leak into dev or test."""
    held_out = joined([split for split in (corpus.dev, corpus.test) if split])
    keys = unit_keys(joined([held_out, selected]), families)
    held_out_units = set(keys[: len(held_out)])
    leaks = np.array([key in held_out_units for key in keys[len(held_out) :]])
    cause = "each is a copy of a validation or test row, or is in the same group as such a row"
    if held_out.times and selected.times:
        start = min(held_out.times)
        leaks = np.array([time >= start for time in selected.times])
        cause = "a split by time trains only on rows from before the validation period"
    kept = selected.take(np.flatnonzero(~leaks).tolist())
    if kept:
        note(
            f"Using {counted(len(kept), 'row')} with sampling=selected for training only. Such "
            "rows, which `suggest` or `label` picks, are not a random sample, so they are not "
            "scored."
        )
    if leaks.any():
        note(
            f"Left out {counted(int(leaks.sum()), 'row')} with sampling=selected (picked by "
            f"`suggest` or `label`), because {cause}."
        )
    return replace(corpus, train=joined([corpus.train, kept]) if corpus.train else kept)
