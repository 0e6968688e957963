"""Detects whether new rows differ from a model's training data, in texts or in label shares."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from textsweep.classifier.history import History, bucket_of, profile_of, words_of
from textsweep.data.corpus import Split, shuffled
from textsweep.data.units import effective_sample_size, units_of, without_copies
from textsweep.system.errors import listing
from textsweep.targets.target import Target

PROFILED_TEXTS = 5_000
_FALSE_ALARM_RATE = 0.01  # family-wise, for the texts and for the labels separately
# With many rows any difference is significant, so a change must also be large, both as an odds
# ratio and as a difference of shares.
_MIN_ODDS_RATIO, _MIN_DIFFERENCE = 1.5, 0.01


class Drift(NamedTuple):
    """Whether drift was found, and a sentence for the user that describes the result."""

    has_drifted: bool
    sentence: str


class _Counts(NamedTuple):
    counts: NDArray[np.intp]
    rows: int

    @classmethod
    def of(cls, counts: Sequence[int], rows: int, effective_rows: float) -> Self:
        """Scale counts down to the effective sample size, keeping their shares."""
        scaled_rows = max(1, min(rows, round(effective_rows)))
        return cls(np.rint(np.array(counts) * scaled_rows / rows).astype(np.intp), scaled_rows)


def distinct_rows_and_independence(split: Split) -> tuple[Split, float]:
    """Return a split without its copies, and the ratio of its effective size to its rows."""
    distinct = split.take(without_copies(split))
    return distinct, effective_sample_size(units_of(distinct)) / len(distinct)


def text_drift(history: History, rows: Split) -> Drift:
    """Test for drift in the share of texts that contain each word, and the share of long texts."""
    new, independence = distinct_rows_and_independence(rows)
    old, words = history.profile, words_of(shuffled(new, 0).texts[:PROFILED_TEXTS])
    now = profile_of(words, old.median_words)
    changes = _significant_changes(
        _Counts.of([*old.buckets, old.longer], old.texts, history.rows * history.independence),
        _Counts.of([*now.buckets, now.longer], now.texts, len(new) * independence),
    )
    if not changes.any():
        return Drift(False, "The texts show no drift in their words or their length.")
    counts = Counter(word for text_words in words for word in set(text_words))
    word_by_bucket, findings = dict[int, str](), []
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        if changes[bucket_of(word)] > 0:
            word_by_bucket.setdefault(bucket_of(word), word)
    if word_by_bucket:
        findings.append(
            f"these words are more common than in training: {listing(word_by_bucket.values(), 10)}"
        )
    if rarer := int((changes[:-1] < 0).sum()):
        findings.append(f"about {rarer:,} words are rarer than in training")
    if changes[-1]:
        median = np.median([len(text_words) for text_words in words])
        findings.append(
            f"the median text has {median:.0f} words, against {old.median_words:.0f} in training"
        )
    return Drift(True, f"The texts have drifted: {'; '.join(findings)}.")


def label_drift(history: History, rows: Split, target: Target) -> Drift:
    """Test for drift in the share of rows that have each label."""
    new, independence = distinct_rows_and_independence(rows)
    counts = target.space.counts(new)
    names = sorted({*counts, *history.label_counts})
    before, now = (
        [by_label.get(name, 0) for name in names] for by_label in (history.label_counts, counts)
    )
    moved = []
    changes = _significant_changes(
        _Counts.of(before, history.rows, history.rows * history.independence),
        _Counts.of(now, len(new), len(new) * independence),
    )
    for index in np.flatnonzero(changes):
        old_share, share = before[index] / history.rows, now[index] / len(new)
        change = f"{names[index]!r} from {old_share:.1%} at training to {share:.1%} here"
        moved.append((-abs(share - old_share), change))
    if not moved:
        return Drift(False, "The class shares show no drift.")
    shown = listing((text for _, text in sorted(moved)), 8, 100)
    return Drift(True, f"The class shares have drifted: {shown}.")


def _significant_changes(before: _Counts, now: _Counts) -> NDArray[np.intp]:
    """Return 1 for each share with a large and significant rise, -1 for such a fall, or else 0."""
    (old, rows_before), (new, rows_now) = before, now
    seen = np.flatnonzero(old + new)
    # Fisher's exact test is slow, so it is run only on counts far from their expected value.
    with np.errstate(divide="ignore"):  # in the kurtosis, which SciPy computes although unasked
        expected, variance = stats.hypergeom.stats(
            rows_before + rows_now, (old + new)[seen], rows_now
        )
    to_test = seen[abs(new[seen] - expected) > 2.5 * np.sqrt(variance)]
    null_distribution = stats.hypergeom(rows_before + rows_now, (old + new)[to_test], rows_now)
    tails = np.minimum(null_distribution.cdf(new[to_test]), null_distribution.sf(new[to_test] - 1))
    is_significant = np.isin(
        np.arange(len(old)), to_test[2 * tails * len(seen) <= _FALSE_ALARM_RATE]
    )
    difference = new / rows_now - old / rows_before
    is_large = abs(_log_odds(new, rows_now) - _log_odds(old, rows_before)) >= np.log(
        _MIN_ODDS_RATIO
    )
    is_large &= abs(difference) >= _MIN_DIFFERENCE
    return np.asarray(np.sign(difference) * (is_significant & is_large), np.intp)


def _log_odds(counts: ArrayLike, rows: int) -> NDArray[np.float64]:
    return np.asarray(np.log(np.add(counts, 0.5) / (rows + 0.5 - np.asarray(counts))))
