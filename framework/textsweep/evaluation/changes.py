"""Compares two models' predictions on the same rows, or one model's on old and new rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from textsweep.data.corpus import names_in
from textsweep.data.units import effective_sample_size
from textsweep.evaluation.resampling import ALPHA, WIDTH_IN_ERRORS, holm
from textsweep.evaluation.scoring import ClassScore, class_scores
from textsweep.evaluation.verdict import Verdict
from textsweep.targets.predictions import Predictions

FIXED, BROKEN, STILL_WRONG = "fixed", "broken", "changed"
# These falls in a class's F1 are reported even if they are not significant after correcting for the
# number of classes.
_STEEP_FALL, _FALL_TO_NEAR_ZERO, _NEAR_ZERO_F1, _MIN_ROWS = 0.6, 0.4, 0.1, 5
_MIN_FALSE_POSITIVES = 10  # needed to list a class that has no rows in the new data


class ClassChange(NamedTuple):
    """The change in one class's F1."""

    label: str
    rows: int
    before: float | None  # its F1
    after: float | None
    verdict: str  # empty unless the change is significant
    is_suspect: bool = False  # the F1 collapsed, but not significantly after correction


def changed_rows(old: Predictions, new: Predictions) -> dict[int, str]:
    """Map each row whose prediction changed to `FIXED`, `BROKEN` or `STILL_WRONG`."""
    same = old.target.rule.are_correct(old.predicted, new.predicted)
    was_correct, is_correct = (
        old.target.rule.are_correct(run.truth, run.predicted) for run in (old, new)
    )
    rows = np.flatnonzero(~same | (was_correct != is_correct)).tolist()
    return {
        r: STILL_WRONG if was_correct[r] == is_correct[r] else FIXED if is_correct[r] else BROKEN
        for r in rows
    }


def class_changes(old: Predictions, new: Predictions) -> list[ClassChange]:
    """Compare two models on the same rows, class by class, with the largest fall in F1 first.

    Each class gets a sign test over the units on which one model is correct more often.
    """
    before, after = ({score.label: score for score in class_scores(run)} for run in (old, new))
    target = old.target.with_labels(labels := sorted({*before, *after}))
    if not labels:
        return []
    is_true, in_old, in_new = (
        target.space.indicators(answers) for answers in (old.truth, old.predicted, new.predicted)
    )
    p_values = []
    for column in range(len(labels)):
        gains = np.bincount(
            old.units,
            (in_new[:, column] == is_true[:, column]) * 1.0
            - (in_old[:, column] == is_true[:, column]),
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
    before, after = (
        {score.label: score for score in scores} for scores in (saved, class_scores(new))
    )
    predicted_counts = Counter(name for label in new.predicted_labels for name in names_in(label))
    new_worth = effective_sample_size(new.units) / len(new)
    labels, p_values = [], []
    for label, new_score in sorted(after.items()):
        old_score = before.get(label, ClassScore(label, 0, 0, 0, 0))
        old_predicted_count = (
            old_score.support * old_score.recall / old_score.precision if old_score.precision else 0
        )
        tests = [
            (
                old_score.recall,
                old_score.support * worth,
                new_score.recall,
                new_score.support * new_worth,
            ),
            (
                old_score.precision,
                old_predicted_count * worth,
                new_score.precision,
                predicted_counts[label] * new_worth,
            ),
        ]
        # Use only tests that agree with F1's direction: a fall in recall is no evidence of a rise.
        agreeing = [test for test in tests if (test[2] > test[0]) == (new_score.f1 > old_score.f1)]
        if new_score.support or predicted_counts[label] >= _MIN_FALSE_POSITIVES:
            labels.append(label)
            p_values.append(min([1, *(len(tests) * _fisher(*test) for test in agreeing)]))
    return _changes(labels, before, after, p_values)


def _fisher(old_share: float, old_rows: float, new_share: float, new_rows: float) -> float:
    """Return the p-value of the difference between two shares."""
    table = []
    for share, rows in ((old_share, round(old_rows)), (new_share, round(new_rows))):
        table.append([round(rows * share), rows - round(rows * share)])
    return float(stats.fisher_exact(table)[1])


def compare_with_saved(
    scores: Mapping[str, float], metric: str, lower_is_better: bool
) -> tuple[str, float] | None:
    """Compare the `test/` score with the `saved/` score, by a z-test from their two intervals.

    Rows that the model was trained on could hide a fall, so leak-free scores are used if they
    exist.

    Returns:
        The verdict and its p-value, or None if a score or an interval is missing.
    """
    saved = "saved/leak_free_" if f"saved/leak_free_{metric}_low" in scores else "saved/"
    test = "test/leak_free_" if scores.get("data/trained_rows") else "test/"
    keys = [
        f"{direction}{metric}{end}" for direction in (saved, test) for end in ("", "_low", "_high")
    ]
    if not all(key in scores for key in keys):
        return None
    old, old_low, old_high, new, new_low, new_high = (scores[key] for key in keys)
    # Each interval counts on the side that faces the other, since they may be lopsided.
    half_widths = (old - old_low, new_high - new) if new < old else (old_high - old, new - new_low)
    standard_error = 2 * np.hypot(*half_widths) / WIDTH_IN_ERRORS
    p_value = float(2 * stats.norm.sf(abs(new - old) / max(standard_error, 1e-12)))
    direction = Verdict.WORSE if (new > old) == lower_is_better else Verdict.BETTER
    return direction if p_value <= ALPHA else Verdict.UNCLEAR, p_value


def _changes(
    labels: Sequence[str],
    before: Mapping[str, ClassScore],
    after: Mapping[str, ClassScore],
    p_values: Sequence[float],
) -> list[ClassChange]:
    """Return each class's change after Holm's correction, with the largest fall first."""
    changes = []
    for label, uncorrected, corrected in zip(labels, p_values, holm(p_values), strict=True):
        old, new = (scores[label].f1 if label in scores else None for scores in (before, after))
        direction = Verdict.BETTER if (new or 0) > (old or 0) else Verdict.WORSE
        rows = (after.get(label) or before[label]).support
        verdict = direction if corrected <= ALPHA else ""
        is_suspect = not verdict and _has_collapsed(old or 0, new or 0, rows, uncorrected)
        changes.append(ClassChange(label, rows, old, new, verdict, is_suspect))
    return sorted(changes, key=lambda change: (change.after or 0) - (change.before or 0))


def _has_collapsed(before: float, after: float, rows: int, uncorrected_p_value: float) -> bool:
    if after <= _NEAR_ZERO_F1 and rows >= _MIN_ROWS:
        return before - after >= _FALL_TO_NEAR_ZERO
    return before - after >= _STEEP_FALL and uncorrected_p_value <= ALPHA
