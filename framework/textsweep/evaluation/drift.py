"""Whether new rows differ from a model's own, in their texts or in the shares of their labels."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from textsweep.classifier.history import History, bucket_of, profile_of, words_of
from textsweep.data.corpus import Split, shuffled
from textsweep.data.units import units_of, without_copies, worth_in_rows
from textsweep.system.errors import listing
from textsweep.targets.target import Target

PROFILED_TEXTS = 5_000
_FALSE_ALARMS = 0.01  # the chance of any, for the texts and for the labels
# With many rows any difference is sure, so it must also be large, in odds and in points.
_LEAST_RATIO, _LEAST_DIFFERENCE = 1.5, 0.01


class Drift(NamedTuple):
    found: bool
    sentence: str


class _Counts(NamedTuple):
    counts: NDArray[np.intp]
    rows: int

    @classmethod
    def of(cls, counts: Sequence[int], rows: int, worth: float) -> Self:
        """With the same shares, of only as many rows as they are worth."""
        fewer = max(1, min(rows, round(worth)))
        return cls(np.rint(np.array(counts) * fewer / rows).astype(np.intp), fewer)


def as_evidence(split: Split) -> tuple[Split, float]:
    """Its rows without their copies, and what each of those is worth, given its group."""
    distinct = split.take(without_copies(split))
    return distinct, worth_in_rows(units_of(distinct)) / len(distinct)


def text_drift(history: History, rows: Split) -> Drift:
    """By the share of texts that have each word, and that are long."""
    new, independence = as_evidence(rows)
    old, words = history.profile, words_of(shuffled(new, 0).texts[:PROFILED_TEXTS])
    now = profile_of(words, old.median_words)
    changes = _changes(
        _Counts.of([*old.buckets, old.longer], old.texts, history.rows * history.independence),
        _Counts.of([*now.buckets, now.longer], now.texts, len(new) * independence),
    )
    if not changes.any():
        return Drift(False, "The texts show no drift in their words or their length.")
    counts = Counter(word for own in words for word in set(own))
    named, signs = dict[int, str](), []
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        if changes[bucket_of(word)] > 0:
            named.setdefault(bucket_of(word), word)
    if named:
        signs.append(f"these words are commoner: {listing(named.values(), 10)}")
    if rarer := int((changes[:-1] < 0).sum()):
        signs.append(f"about {rarer:,} words of the training data are rarer")
    if changes[-1]:
        median = np.median([len(own) for own in words])
        signs.append(f"a text has {median:.0f} words at the median, against {old.median_words:.0f}")
    return Drift(True, f"The texts have drifted: {'; '.join(signs)}.")


def label_drift(history: History, rows: Split, target: Target) -> Drift:
    new, independence = as_evidence(rows)
    counts = target.space.counts(new)
    names = sorted({*counts, *history.label_counts})
    before, now = ([own.get(name, 0) for name in names] for own in (history.label_counts, counts))
    moved = []
    changes = _changes(
        _Counts.of(before, history.rows, history.rows * history.independence),
        _Counts.of(now, len(new), len(new) * independence),
    )
    for at in np.flatnonzero(changes):
        old_share, share = before[at] / history.rows, now[at] / len(new)
        moved.append((-abs(share - old_share), f"{names[at]} {old_share:.1%} to {share:.1%}"))
    if not moved:
        return Drift(False, "The class shares show no drift.")
    shown = listing((text for _, text in sorted(moved)), 8, 80)
    return Drift(True, f"The class shares have drifted: {shown}.")


def _changes(before: _Counts, now: _Counts) -> NDArray[np.intp]:
    """For each count of rows: 1 if its share has surely and clearly risen, -1 if fallen, or 0."""
    (old, rows_before), (new, rows_now) = before, now
    seen = np.flatnonzero(old + new)
    # Fisher's exact test is slow, so only the counts that are far from even get it.
    expected, spread = stats.hypergeom.stats(rows_before + rows_now, (old + new)[seen], rows_now)
    suspects = seen[abs(new[seen] - expected) > 2.5 * np.sqrt(spread)]
    chances = stats.hypergeom(rows_before + rows_now, (old + new)[suspects], rows_now)
    tails = np.minimum(chances.cdf(new[suspects]), chances.sf(new[suspects] - 1))
    is_sure = np.isin(np.arange(len(old)), suspects[2 * tails * len(seen) <= _FALSE_ALARMS])
    difference = new / rows_now - old / rows_before
    is_large = abs(_log_odds(new, rows_now) - _log_odds(old, rows_before)) >= np.log(_LEAST_RATIO)
    is_large &= abs(difference) >= _LEAST_DIFFERENCE
    return np.asarray(np.sign(difference) * (is_sure & is_large), np.intp)


def _log_odds(counts: ArrayLike, rows: int) -> NDArray[np.float64]:
    return np.asarray(np.log(np.add(counts, 0.5) / (rows + 0.5 - np.asarray(counts))))
