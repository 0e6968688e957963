"""Spreads rows of one label each over splits or folds, so that each part gets every class."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import median

from textsweep.data.corpus import Label
from textsweep.targets.arrays import Bundles


def draw_by_class(
    truth: Sequence[Label], bundles: Bundles, shares: Mapping[str, float]
) -> dict[str, list[int]]:
    drawn: dict[str, list[int]] = {name: [] for name in ("train", *shares)}
    for stratum in _strata(truth, bundles):
        oversized, left = apart_from_oversized(stratum, shares)
        drawn["train"] += oversized
        size = sum(map(len, left))
        for position, (name, share) in enumerate(shares.items()):
            # Train comes first for a small class, then each drawn split gets one bundle.
            reserve = max(1, min(len(shares) - position, len(left) - 1))
            taken: list[int] = []
            while len(left) > reserve and len(taken) < max(1, round(share * size)):
                taken += left.pop()
            drawn[name] += taken
        drawn["train"] += [row for bundle in left for row in bundle]
    return drawn


def parts_by_class(truth: Sequence[Label], bundles: Bundles, count: int) -> Bundles:
    parts: Bundles = [[] for _ in range(count)]
    for stratum in _strata(truth, bundles):
        taken = [0] * count
        for bundle in stratum:
            smallest = min(range(count), key=lambda at: (taken[at], len(parts[at])))
            taken[smallest] += len(bundle)
            parts[smallest] += bundle
    return parts


def apart_from_oversized(every: Bundles, shares: Mapping[str, float]) -> tuple[list[int], Bundles]:
    """A text that is repeated hundreds of times would swamp dev or test, so it stays in train."""
    most = max(min(shares.values()) * sum(map(len, every)), 10 * median(map(len, every)))
    oversized = [row for bundle in every if len(bundle) > most for row in bundle]
    return oversized, [bundle for bundle in every if len(bundle) <= most]


def _strata(truth: Sequence[Label], bundles: Bundles) -> list[Bundles]:
    """For each label, the bundles whose rarest label it is."""
    counts, strata = Counter(truth), defaultdict(list)
    for rows in bundles:
        strata[min((counts[truth[row]], truth[row]) for row in rows)].append(rows)
    return list(strata.values())
