"""What changed between two sets of answers: on the same rows, or on a model's old and new rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from textsweep.data.corpus import names_in
from textsweep.data.units import worth_in_rows
from textsweep.evaluation.resampling import ALPHA, WIDTH_IN_ERRORS, holm
from textsweep.evaluation.scoring import ClassScore, class_scores
from textsweep.evaluation.verdict import Verdict
from textsweep.targets.predictions import Predictions

FIXED, BROKEN, STILL_WRONG = "fixed", "broken", "changed"
# Falls in a class's F1 that are named even if its rows are too few to be sure among many classes:
_STEEP_FALL, _FALL_TO_NOTHING, _NOTHING, _FEWEST_ROWS = 0.6, 0.4, 0.1, 5
_FEWEST_FALSE_ANSWERS = 10  # for a class that has no row now to be listed


class ClassChange(NamedTuple):
    label: str
    rows: int
    before: float | None  # its F1
    after: float | None
    verdict: str  # blank unless its rows are surely answered better or worse
    is_suspect: bool = False  # its F1 has collapsed, but on too few rows to be sure among so many


def changed_rows(old: Predictions, new: Predictions) -> dict[int, str]:
    """With how each answer changed. One that was right before is broken, and so on."""
    same = old.target.rule.are_correct(old.predicted, new.predicted)
    was, is_now = (old.target.rule.are_correct(own.truth, own.predicted) for own in (old, new))
    rows = np.flatnonzero(~same | (was != is_now)).tolist()
    return {r: STILL_WRONG if was[r] == is_now[r] else FIXED if is_now[r] else BROKEN for r in rows}


def class_changes(old: Predictions, new: Predictions) -> list[ClassChange]:
    """On the same rows, by a sign test on those that only one of the two gets right."""
    before, after = ({one.label: one for one in class_scores(own)} for own in (old, new))
    target = old.target.with_labels(labels := sorted({*before, *after}))
    if not labels:
        return []
    has, first, second = (
        target.space.indicators(own) for own in (old.truth, old.predicted, new.predicted)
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
    """Compare each class with its scores on other rows, by Fisher's test of recall and precision.

    `worth` is the number of independent rows that one of the old rows counts for.
    """
    before, after = ({one.label: one for one in own} for own in (saved, class_scores(new)))
    answers = Counter(name for label in new.predicted_labels for name in names_in(label))
    worth_now = worth_in_rows(new.units) / len(new)
    labels, p_values = [], []
    for label, now in sorted(after.items()):
        then = before.get(label, ClassScore(label, 0, 0, 0, 0))
        answers_then = then.support * then.recall / then.precision if then.precision else 0
        tests = [
            (then.recall, then.support * worth, now.recall, now.support * worth_now),
            (then.precision, answers_then * worth, now.precision, answers[label] * worth_now),
        ]
        # A fall in recall is no evidence for a class whose F1 rose, and so on.
        agreeing = [test for test in tests if (test[2] > test[0]) == (now.f1 > then.f1)]
        if now.support or answers[label] >= _FEWEST_FALSE_ANSWERS:
            labels.append(label)
            p_values.append(min([1, *(len(tests) * _fisher(*test) for test in agreeing)]))
    return _changes(labels, before, after, p_values)


def _fisher(old_share: float, old_rows: float, new_share: float, new_rows: float) -> float:
    """Return the p-value of the difference between two shares."""
    table = []
    for share, rows in ((old_share, round(old_rows)), (new_share, round(new_rows))):
        table.append([round(rows * share), rows - round(rows * share)])
    return float(stats.fisher_exact(table)[1])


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
    error = 2 * np.hypot(*sides) / WIDTH_IN_ERRORS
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
    changes = []
    for label, alone, corrected in zip(labels, p_values, holm(p_values), strict=True):
        old, new = (scores[label].f1 if label in scores else None for scores in (before, after))
        side = Verdict.BETTER if (new or 0) > (old or 0) else Verdict.WORSE
        rows = (after.get(label) or before[label]).support
        verdict = side if corrected <= ALPHA else ""
        is_suspect = not verdict and _has_collapsed(old or 0, new or 0, rows, alone)
        changes.append(ClassChange(label, rows, old, new, verdict, is_suspect))
    return sorted(changes, key=lambda change: (change.after or 0) - (change.before or 0))


def _has_collapsed(before: float, after: float, rows: int, uncorrected_p_value: float) -> bool:
    if after <= _NOTHING and rows >= _FEWEST_ROWS:
        return before - after >= _FALL_TO_NOTHING
    return before - after >= _STEEP_FALL and uncorrected_p_value <= ALPHA
