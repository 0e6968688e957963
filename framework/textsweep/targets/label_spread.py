"""Spreads rows that have several labels over splits or folds, so that each part gets every label.

It is the iterative stratification of Sechidis, Tsoumakas and Vlahavas (2011), with one change: a
label's last rows go to the parts that still lack it.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

_NO_LABEL = ""  # rows without a label are spread like a label of their own


def spread_labels(
    labels: Sequence[Sequence[str]], bundles: Sequence[list[int]], shares: Sequence[float]
) -> list[list[int]]:
    """The rows of each part. A bundle stays whole, and earlier parts get a rare label first."""
    held = [Counter(n for row in rows for n in labels[row] or [_NO_LABEL]) for rows in bundles]
    holders = defaultdict(list)
    for at, counts in enumerate(held):
        for name in counts:
            holders[name].append(at)
    parts = _Parts(shares, held)
    placed = set()
    while waiting := [(count, name) for name, count in parts.bundles_left.items() if count]:
        _, rarest = min(waiting)
        for at in holders[rarest]:
            if at not in placed:
                placed.add(at)
                parts.place(bundles[at], held[at], rarest)
    return parts.rows


class _Parts:
    def __init__(self, shares: Sequence[float], held: Sequence[Counter[str]]) -> None:
        self.rows: list[list[int]] = [[] for _ in shares]
        self.bundles_left = Counter(name for counts in held for name in counts)
        self._shares = shares
        self._counts = [Counter[str]() for _ in shares]  # of each label in each part

    def place(self, rows: list[int], held: Counter[str], rarest: str) -> None:
        urgent = self._urgent_needs(held)

        def fullness(part: int) -> tuple[float, ...]:
            """Of the label in hand, were the bundle's middle added; and then of all rows."""
            of_label = self._counts[part][rarest] + held[rarest] / 2
            of_rows = len(self.rows[part]) + len(rows) / 2
            return -urgent[part], of_label / self._shares[part], of_rows / self._shares[part]

        part = min(range(len(self.rows)), key=fullness)
        self.rows[part] += rows
        self._counts[part].update(held)
        self.bundles_left.subtract(held.keys())

    def _urgent_needs(self, held: Counter[str]) -> Counter[int]:
        """How much each part needs the bundle, for the labels that have no bundle to spare."""
        needs = Counter[int]()
        for name in held.keys() - {_NO_LABEL}:
            left = self.bundles_left[name]
            lacking = [part for part, counts in enumerate(self._counts) if not counts[name]]
            if left <= len(lacking):
                for part in lacking[:left]:
                    needs[part] += len(held) if part == 0 and left == 1 else 1  # train comes first
        return needs
