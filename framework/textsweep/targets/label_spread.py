"""Spreads rows that have several labels over splits or folds, so that each part gets every label.

This is the iterative stratification of Sechidis, Tsoumakas and Vlahavas (2011), with one change: a
label's last rows go to the parts that still lack it.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

_NO_LABEL = ""  # rows without a label are spread like a label of their own


def spread_labels(
    labels: Sequence[Sequence[str]], bundles: Sequence[list[int]], shares: Sequence[float]
) -> list[list[int]]:
    """Return the rows of each part. Earlier parts get a rare label first.

    Args:
        labels: The labels of each row.
        bundles: Groups of rows that must stay in the same part.
        shares: The share of the rows that each part should get.
    """
    counts_by_bundle = [
        Counter(n for row in rows for n in labels[row] or [_NO_LABEL]) for rows in bundles
    ]
    bundles_by_label = defaultdict(list)
    for bundle, counts in enumerate(counts_by_bundle):
        for name in counts:
            bundles_by_label[name].append(bundle)
    parts = _Parts(shares, counts_by_bundle)
    placed = set()
    while waiting := [(count, name) for name, count in parts.bundles_left.items() if count]:
        _, rarest = min(waiting)
        for bundle in bundles_by_label[rarest]:
            if bundle not in placed:
                placed.add(bundle)
                parts.place(bundles[bundle], counts_by_bundle[bundle], rarest)
    return parts.rows


class _Parts:
    """The parts while they are being filled."""

    def __init__(self, shares: Sequence[float], counts_by_bundle: Sequence[Counter[str]]) -> None:
        self.rows: list[list[int]] = [[] for _ in shares]
        self.bundles_left = Counter(name for counts in counts_by_bundle for name in counts)
        self._shares = shares
        self._counts = [Counter[str]() for _ in shares]  # of each label in each part

    def place(self, rows: list[int], bundle_counts: Counter[str], rarest: str) -> None:
        """Add a bundle's rows to the part that needs them most."""
        urgent = self._urgent_needs(bundle_counts)

        def fullness(part: int) -> tuple[float, ...]:
            """Rank a part by urgent need, then its fill of the rarest label, then of all rows.

            Each fill is measured as if half of the bundle had been added.
            """
            of_label = self._counts[part][rarest] + bundle_counts[rarest] / 2
            of_rows = len(self.rows[part]) + len(rows) / 2
            return -urgent[part], of_label / self._shares[part], of_rows / self._shares[part]

        part = min(range(len(self.rows)), key=fullness)
        self.rows[part] += rows
        self._counts[part].update(bundle_counts)
        self.bundles_left.subtract(bundle_counts.keys())

    def _urgent_needs(self, bundle_counts: Counter[str]) -> Counter[int]:
        """Return how much each part needs the bundle, for labels that have no bundle to spare."""
        needs = Counter[int]()
        for name in bundle_counts.keys() - {_NO_LABEL}:
            left = self.bundles_left[name]
            lacking = [part for part, counts in enumerate(self._counts) if not counts[name]]
            if left <= len(lacking):
                for part in lacking[:left]:
                    # Part 0 is train, which comes first.
                    needs[part] += len(bundle_counts) if part == 0 and left == 1 else 1
        return needs
