"""Measures how well annotators agree, and finds those that agree too well to be independent."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from textsweep.data.corpus import Votes

_MIN_SHARED_ROWS = 50  # for a pair's agreement to count as evidence of dependence
_MIN_Z_SCORE = 4  # high, because many sets of four annotators are tested
_MIN_EXCESS = 0.1  # as the logarithm of a ratio
_MIN_KAPPA = 0.1
_FEWEST_SOURCES = 3  # with fewer, agreement cannot show which annotator is the more reliable


def krippendorff_alpha(votes: Sequence[Votes], order: Sequence[str] = ()) -> float | None:
    """Return Krippendorff's alpha, which is 1 for full agreement and 0 for agreement by chance.

    Args:
        votes: Each row's votes, with "" where an annotator gave none.
        order: For ordinal alpha, the grades from lowest to highest. Other votes are then ignored.

    Returns:
        None if no row has two votes, or if all those votes are for one class.
    """
    patterns = Counter(
        tuple(sorted(vote for vote in row if vote and (not order or vote in order)))
        for row in votes
    )
    rows = sorted((row, count) for row, count in patterns.items() if len(row) > 1)
    totals = Counter[str]()
    for row, count in rows:
        for vote in row:
            totals[vote] += count
    if len(totals) < 2:
        return None
    sizes = np.array([totals[grade] for grade in order])
    midranks = dict(zip(order, sizes.cumsum() - sizes / 2, strict=True))

    def disagreement(counts: Counter[str]) -> float:
        """Return the sum of the distances between all pairs of votes, over the votes less one."""
        weights, total = np.array(list(counts.values()), float), counts.total()
        if not order:
            return float(total**2 - weights @ weights) / (total - 1)
        ranks = np.array([midranks[grade] for grade in counts])
        return 2 * float(total * weights @ ranks**2 - (weights @ ranks) ** 2) / (total - 1)

    observed = sum(count * disagreement(Counter(row)) for row, count in rows)
    return 1 - observed / disagreement(totals)


class PairAgreement:
    """How often each pair of annotators gives the same vote. Each attribute is a square matrix.

    Attributes:
        rows: The rows on which both annotators voted.
        shares: The share of those rows on which they agree.
    """

    def __init__(self, votes: Sequence[Votes], annotator_count: int) -> None:
        numbers = {"": 0}
        codes = np.array(
            [[numbers.setdefault(vote, len(numbers)) for vote in row] for row in votes], np.int32
        ).reshape(-1, annotator_count)
        has_vote = (codes > 0).astype(float)
        self.rows = has_vote.T @ has_vote
        same = [(codes[column > 0] == column[column > 0, None]).sum(axis=0) for column in codes.T]
        self.shares = np.array(same) / self.rows.clip(1)
        frequencies = np.array([np.bincount(column, None, len(numbers))[1:] for column in codes.T])
        frequencies = frequencies / frequencies.sum(axis=1, keepdims=True).clip(1)
        self._chance = (frequencies @ frequencies.T).clip(max=1 - 1e-9)

    def sources(self) -> list[int]:
        """Return a number for each annotator, which annotators with the same mistakes share.

        For independent annotators, kappa(a, b) * kappa(c, d) is about kappa(a, c) * kappa(b, d). A
        significant excess (a tetrad test) shows that one of the two pairs is dependent, but not
        which. The pair is taken to be (a, b) if it disagrees at most half as often as (c, d).
        """
        sources = np.arange(len(self.rows))
        kappa = (self.shares - self._chance) / (1 - self._chance)
        is_known = (self.rows >= _MIN_SHARED_ROWS) & (kappa > _MIN_KAPPA)
        log_kappa = np.log(np.where(is_known, kappa, np.nan))
        margins = np.where(is_known, self.shares - self._chance, np.nan)
        variances = self.shares * (1 - self.shares) / self.rows.clip(1) / margins**2
        pairs = (pair for pair in combinations(range(len(sources)), 2) if is_known[pair])
        for a, b in sorted(pairs, key=lambda pair: -self.shares[pair]):
            if len(set(sources.tolist())) <= _FEWEST_SOURCES:
                break
            is_other = (sources != sources[a]) & (sources != sources[b])
            is_witness: NDArray[np.bool_] = (  # for each pair (c, d)
                np.outer(is_other, is_other)
                & (sources[:, None] != sources)
                & (2 * (1 - self.shares[a, b]) <= 1 - self.shares)
            )
            excess = log_kappa[a, b] + log_kappa - log_kappa[a][:, None] - log_kappa[b]
            errors = np.sqrt(variances[a, b] + variances + variances[a][:, None] + variances[b])
            if (is_witness & (excess > np.maximum(_MIN_EXCESS, _MIN_Z_SCORE * errors))).any():
                sources[sources == sources[b]] = sources[a]
        return list(sources.tolist())
