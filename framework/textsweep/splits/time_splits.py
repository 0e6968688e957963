"""Draws splits and folds by time, so that no model trains on rows later than it is scored on."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

from textsweep.data.corpus import SPLIT_WORDS, Corpus
from textsweep.system.errors import UserError, counted

Times = Sequence[Any]

# The folds together hold out this share of the rows, the latest ones. So any number of folds holds
# out the same rows.
_HELD_OUT_BY_FOLDS = 0.5


def splits_by_time(times: Times, shares: Mapping[str, float]) -> dict[str, list[int]]:
    """Return the row positions of each split. Train gets the earliest rows.

    Args:
        times: The time of each row.
        shares: The share of the rows for each split other than train, with the latest split first.
    """
    names = ["train", *reversed(list(shares))]
    parts = periods(times, [1 - sum(shares.values()), *(shares[name] for name in names[1:])])
    if len(parts) < len(names):
        raise UserError(
            f"The rows have too few distinct times to split by ({len(set(times))} in "
            f"{len(times):,} rows). Set dataset.time_column to a column with finer times, or "
            "leave out the option folds."
        )
    return dict(zip(names, parts, strict=True))


def folds_by_time(times: Times, count: int) -> list[tuple[list[int], list[int]]]:
    """Return each fold's training rows, and the rows just after them, which it holds out."""
    held_out = held_out_by_folds(times)
    parts = periods([times[row] for row in held_out], [1 / count] * count)
    if len(parts) < count or len(held_out) == len(times):
        raise UserError(
            f"There are too few distinct times for {count} folds. Set folds to a lower number."
        )
    folds = []
    for part in parts:
        start = min(times[held_out[i]] for i in part)
        earlier = [row for row, time in enumerate(times) if time < start]
        folds.append((earlier, [held_out[i] for i in part]))
    return folds


def max_time_folds(times: Times) -> int:
    """Return the largest number of folds that the times allow.

    Each fold holds out at least one distinct time. The first fold needs two earlier times, for its
    train and dev splits.
    """
    held_out_times = {times[row] for row in held_out_by_folds(times)}
    return len(held_out_times) if len(set(times) - held_out_times) > 1 else 0


def held_out_by_folds(times: Times) -> list[int]:
    """Return the positions of the latest rows, which the folds hold out between them."""
    return periods(times, [1 - _HELD_OUT_BY_FOLDS, _HELD_OUT_BY_FOLDS])[-1]


def periods(times: Times, shares: Sequence[float]) -> list[list[int]]:
    """Divide the rows into consecutive periods, and return each one's rows, earliest first.

    Rows with the same time stay together. So the sizes only approximate the shares, and there are
    fewer periods if there are too few distinct times.
    """
    order = sorted(range(len(times)), key=times.__getitem__)
    boundaries = [i for i in range(1, len(order)) if times[order[i]] != times[order[i - 1]]]
    ideal_cuts = [len(order) * share for share in accumulate(shares[:-1])][: len(boundaries)]
    cuts, first = [], 0
    for number, ideal_cut in enumerate(ideal_cuts):
        last = len(boundaries) - (len(ideal_cuts) - number)  # leave a boundary for each later cut
        after = bisect_left(boundaries, ideal_cut)
        candidates = [min(max(i, first), last) for i in (after - 1, after)]
        chosen = min(candidates, key=lambda i: abs(boundaries[i] - ideal_cut))
        cuts.append(boundaries[chosen])
        first = chosen + 1
    return [sorted(order[start:end]) for start, end in pairwise([0, *cuts, len(order)])]


def time_warnings(corpus: Corpus) -> Iterator[str]:
    """Yield a warning for dev and for test if it has rows earlier than train's latest."""
    if corpus.train.times is None:
        return
    latest = max(corpus.train.times)
    for name in ("dev", "test"):
        if early_rows := sum(time < latest for time in corpus.splits[name].times or ()):
            yield (
                f"The {SPLIT_WORDS[name]} split has {counted(early_rows, 'row')} from before the "
                f"latest training row ({latest}), so the splits overlap in time."
            )
