"""What changed between two sets of answers: on the same rows, or on a model's old and new rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from textsweep.data.units import worth_in_rows
from textsweep.evaluation.resampling import ALPHA, holm
from textsweep.evaluation.scoring import ClassScore, class_scores
from textsweep.evaluation.verdict import Verdict
from textsweep.targets.predictions import Predictions

FIXED, BROKEN, STILL_WRONG = "fixed", "broken", "changed"
_WIDTH_IN_ERRORS = 3.92  # of a 95% interval


class ClassChange(NamedTuple):
    label: str
    rows: int
    before: float | None  # its F1
    after: float | None
    verdict: str  # blank unless its rows are surely answered better or worse


def changed_rows(old: Predictions, new: Predictions) -> dict[int, str]:
    """With how each answer changed. One that was right before is broken, and so on."""
    same = old.target.are_right(old.predicted, new.predicted)
    was, is_now = (old.target.are_right(own.truth, own.predicted) for own in (old, new))
    rows = np.flatnonzero(~same | (was != is_now)).tolist()
    return {r: STILL_WRONG if was[r] == is_now[r] else FIXED if is_now[r] else BROKEN for r in rows}


def class_changes(old: Predictions, new: Predictions) -> list[ClassChange]:
    """On the same rows, by a sign test on those that only one of the two gets right."""
    before, after = ({one.label: one for one in class_scores(own)} for own in (old, new))
    target = old.target.with_labels(labels := sorted({*before, *after}))
    if not labels:
        return []
    has, first, second = (
        target.indicators(own) for own in (old.truth, old.predicted, new.predicted)
    )
    p_values = []
    for at in range(len(labels)):
        gains = np.bincount(
            old.units, (second[:, at] == has[:, at]) * 1.0 - (first[:, at] == has[:, at])
        )
        counts = Counter(np.sign(gains).tolist())
        p_values.append(
            min(1, 2 * stats.binom.cdf(min(counts[1], counts[-1]), counts[1] + counts[-1], 0.5))
        )
    return _changes(labels, before, after, p_values)


def changes_since(saved: Sequence[ClassScore], new: Predictions, worth: float) -> list[ClassChange]:
    """On other rows, by Fisher's test of each class's recall. `worth` is that of an old row."""
    before, after = ({one.label: one for one in own} for own in (saved, class_scores(new)))
    labels = sorted(label for label in after if after[label].support)

    def hits_and_misses(score: ClassScore | None, share: float) -> list[int]:
        rows = round(score.support * share) if score else 0
        return [hits := round(rows * score.recall) if score else 0, rows - hits]

    now = worth_in_rows(new.units) / len(new)
    tables = (
        [hits_and_misses(before.get(n), worth), hits_and_misses(after[n], now)] for n in labels
    )
    return _changes(labels, before, after, [stats.fisher_exact(table)[1] for table in tables])


def against_saved(
    scores: Mapping[str, float], metric: str, lower_is_better: bool
) -> tuple[str, float] | None:
    """The verdict on `test/` against `saved/`, and its p-value, from their two intervals.

    Rows that the model was trained on could hide a fall, so each score is without them.
    """
    saved = "saved/leak_free_" if f"saved/leak_free_{metric}_low" in scores else "saved/"
    test = "test/leak_free_" if scores.get("data/trained_rows") else "test/"
    keys = [f"{side}{metric}{end}" for side in (saved, test) for end in ("", "_low", "_high")]
    if not all(key in scores for key in keys):
        return None
    old, old_low, old_high, new, new_low, new_high = (scores[key] for key in keys)
    # Each interval counts on the side that faces the other, since they may be lopsided.
    sides = (old - old_low, new_high - new) if new < old else (old_high - old, new - new_low)
    error = 2 * np.hypot(*sides) / _WIDTH_IN_ERRORS
    p_value = float(2 * stats.norm.sf(abs(new - old) / max(error, 1e-12)))
    side = Verdict.WORSE if (new > old) == lower_is_better else Verdict.BETTER
    return side if p_value <= ALPHA else Verdict.UNCLEAR, p_value


def _changes(
    labels: Sequence[str],
    before: Mapping[str, ClassScore],
    after: Mapping[str, ClassScore],
    p_values: Sequence[float],
) -> list[ClassChange]:
    """The largest fall first."""
    found = []
    for label, p_value in zip(labels, holm(p_values), strict=True):
        old, new = (own[label].f1 if label in own else None for own in (before, after))
        side = Verdict.BETTER if (new or 0) > (old or 0) else Verdict.WORSE
        rows = (after.get(label) or before[label]).support
        found.append(ClassChange(label, rows, old, new, side if p_value <= ALPHA else ""))
    return sorted(found, key=lambda one: (one.after or 0) - (one.before or 0))
