"""Labels that are paths through a hierarchy, such as `Billing > Refund`."""

import re
from collections.abc import Sequence
from functools import lru_cache

from textsweep.data.spelling import label_key

_SEPARATOR = re.compile(r"(?<![-=<>])\s*[>›»](?![=>])\s*")
_OTHER_COMPARISON = re.compile(r"[<=≤≥]")
_QUANTITY = re.compile(r"\W{0,2}\d")


def find_coarse_levels(labels: Sequence[str]) -> list[int] | None:
    """Return the levels, counted from 1, at which paths group these classes, or None for none.

    A level counts if it has at least two classes, and fewer than the level below it.
    """
    if not any(map(_SEPARATOR.search, labels)) or _are_comparisons(labels):
        return None
    paths = list(map(_parts, labels))
    sizes = [len({path[:level] for path in paths}) for level in range(max(map(len, paths)) + 1)]
    return [level for level, size in enumerate(sizes[:-1]) if 1 < size < sizes[level + 1]] or None


class LabelPaths:
    """The coarse classes above a model's classes.

    Attributes:
        levels: The coarse levels, counted from 1 at the top. Empty if the labels are not paths.
    """

    def __init__(self, labels: Sequence[str], levels: Sequence[int]) -> None:
        self.levels = levels
        # Two paths may spell their common part differently. The first spelling stands for both.
        self._names = {
            _parts(label)[:level]: _written_prefix(label, level)
            for level in levels
            for label in sorted(labels, reverse=True)
        }

    def ancestor(self, label: object, level: int) -> str:
        """Return a label's class at a level. A shorter path is its own class at deeper levels."""
        path = str(label)
        return self._names.get(_parts(path)[:level]) or _written_prefix(path, level)


def is_within(label: str, coarse_label: str) -> bool:
    """Return whether a path starts with another path, or is that path."""
    start = _parts(coarse_label)
    return _parts(label)[: len(start)] == start


def _are_comparisons(labels: Sequence[str]) -> bool:
    """Return whether `>` means "greater than", as in `a > b` or `age > 50`."""
    paths = list(map(_parts, labels))
    if any(_OTHER_COMPARISON.search(path[0]) for path in paths if len(path) == 1):
        return True
    pairs = {(path[0], path[1]) for path in paths if len(path) > 1}
    # Among rankings, the same names stand on both sides. `Dresses > Dresses` is no ranking.
    sides = [{pair[side] for pair in pairs if pair[0] != pair[1]} for side in (0, 1)]
    rankings = sum(not (sides[0] & sides[1]).isdisjoint(pair) for pair in pairs)
    return 3 * rankings >= 2 * len(pairs) or all(_QUANTITY.match(right) for _, right in pairs)


@lru_cache(maxsize=20_000)
def _parts(label: str) -> tuple[str, ...]:
    """Return a path's parts as keys. The labels `>50K` and `Billing >` have one part each."""
    parts = list(map(label_key, _SEPARATOR.split(label)))
    while parts[1:] and not parts[-1]:
        parts.pop()
    return tuple(parts) if all(parts) else (label_key(label),)


def _written_prefix(label: str, level: int) -> str:
    """Return a path up to a level, as the label spells it."""
    ends = [separator.start() for separator in _SEPARATOR.finditer(label)]
    return label[: ends[level - 1]] if level < len(_parts(label)) else label
