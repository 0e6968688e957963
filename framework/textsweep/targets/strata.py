"""Spreads rows of one label each over splits or folds, so that each part gets every class."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import median

from textsweep.data.corpus import Label
from textsweep.targets.arrays import Bundles


def draw_by_class(
    truth: Sequence[Label], bundles: Bundles, shares: Mapping[str, float]
) -> dict[str, list[int]]:
    """Draw stratified splits, and return the rows of "train" and of each split in `shares`.

    Args:
        truth: The label of each row.
        bundles: Groups of rows that must stay in the same split.
        shares: The share of the rows for each named split. Train gets the rest.
    """
    drawn: dict[str, list[int]] = {name: [] for name in ("train", *shares)}
    for stratum in _strata(truth, bundles):
        oversized, remaining = separate_oversized(stratum, shares)
        drawn["train"] += oversized
        size = sum(map(len, remaining))
        for position, (name, share) in enumerate(shares.items()):
            # Train comes first for a small class, then each drawn split gets one bundle.
            reserve = max(1, min(len(shares) - position, len(remaining) - 1))
            taken: list[int] = []
            while len(remaining) > reserve and len(taken) < max(1, round(share * size)):
                taken += remaining.pop()
            drawn[name] += taken
        drawn["train"] += [row for bundle in remaining for row in bundle]
    return drawn


def parts_by_class(truth: Sequence[Label], bundles: Bundles, count: int) -> Bundles:
    """Return the rows of each of `count` stratified folds. A bundle stays in one fold."""
    parts: Bundles = [[] for _ in range(count)]
    for stratum in _strata(truth, bundles):
        taken = [0] * count
        for bundle in stratum:
            smallest = min(range(count), key=lambda part: (taken[part], len(parts[part])))
            taken[smallest] += len(bundle)
            parts[smallest] += bundle
    return parts


def separate_oversized(bundles: Bundles, shares: Mapping[str, float]) -> tuple[list[int], Bundles]:
    """Return the rows of the oversized bundles, and the other bundles.

    A text that is repeated hundreds of times would swamp dev or test, so it must stay in train.
    """
    max_size = max(min(shares.values()) * sum(map(len, bundles)), 10 * median(map(len, bundles)))
    oversized = [row for bundle in bundles if len(bundle) > max_size for row in bundle]
    return oversized, [bundle for bundle in bundles if len(bundle) <= max_size]


def _strata(truth: Sequence[Label], bundles: Bundles) -> list[Bundles]:
    """Group the bundles by their rarest label."""
    counts, strata = Counter(truth), defaultdict(list)
    for rows in bundles:
        strata[min((counts[truth[row]], truth[row]) for row in rows)].append(rows)
    return list(strata.values())
