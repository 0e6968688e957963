"""Splits and folds that never learn from rows later than those they are scored on."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

from textsweep.data.corpus import Corpus
from textsweep.system.errors import UserError

Times = Sequence[Any]

# Folds share out this much of the rows, the latest, so any number of folds holds out the same rows.
_HELD_OUT_BY_FOLDS = 0.5


def splits_by_time(times: Times, shares: Mapping[str, float]) -> dict[str, list[int]]:
    """`shares` has the latest split first. Train gets the earliest rows."""
    names = ["train", *reversed(list(shares))]
    parts = periods(times, [1 - sum(shares.values()), *(shares[name] for name in names[1:])])
    if len(parts) < len(names):
        raise UserError(
            f"The rows have too few different times to split by ({len(set(times))} in "
            f"{len(times):,} rows). Give dataset.time_column a finer column, or leave out folds."
        )
    return dict(zip(names, parts, strict=True))


def folds_by_time(times: Times, count: int) -> list[tuple[list[int], list[int]]]:
    """For each fold, the rows that it learns from, and the rows just after, which it holds out."""
    later = held_out_by_folds(times)
    parts = periods([times[row] for row in later], [1 / count] * count)
    if len(parts) < count or len(later) == len(times):
        raise UserError(f"There are too few different times for {count} folds. Lower folds.")
    folds = []
    for part in parts:
        start = min(times[later[at]] for at in part)
        earlier = [row for row, time in enumerate(times) if time < start]
        folds.append((earlier, [later[at] for at in part]))
    return folds


def most_folds(times: Times) -> int:
    """Each holds out a time of its own, and the first needs two before it, for train and dev."""
    later = {times[row] for row in held_out_by_folds(times)}
    return len(later) if len(set(times) - later) > 1 else 0


def held_out_by_folds(times: Times) -> list[int]:
    return periods(times, [1 - _HELD_OUT_BY_FOLDS, _HELD_OUT_BY_FOLDS])[-1]


def periods(times: Times, shares: Sequence[float]) -> list[list[int]]:
    """The rows of each period, the earliest period first.

    Rows of one time stay together. So the sizes are only near the shares, and with too few
    different times there are fewer periods.
    """
    order = sorted(range(len(times)), key=times.__getitem__)
    changes = [at for at in range(1, len(order)) if times[order[at]] != times[order[at - 1]]]
    wanted = [len(order) * share for share in accumulate(shares[:-1])][: len(changes)]
    cuts, first = [], 0
    for number, place in enumerate(wanted):
        last = len(changes) - (len(wanted) - number)  # it leaves a change for each later cut
        after = bisect_left(changes, place)
        near = [min(max(at, first), last) for at in (after - 1, after)]
        chosen = min(near, key=lambda at: abs(changes[at] - place))
        cuts.append(changes[chosen])
        first = chosen + 1
    return [sorted(order[start:end]) for start, end in pairwise([0, *cuts, len(order)])]


def time_warnings(corpus: Corpus) -> Iterator[str]:
    """Where splits do not follow in time."""
    if corpus.train.times is None:
        return
    latest = max(corpus.train.times)
    for name in ("dev", "test"):
        if early := sum(time < latest for time in corpus.splits[name].times or ()):
            yield f"{early:,} {name} rows are earlier than train's latest, which is from {latest}."
