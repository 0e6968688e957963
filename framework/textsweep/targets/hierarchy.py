"""Hierarchies between targets: finding one in the labels, and answering so as to obey it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from textsweep.targets.arrays import Flags, Matrix
from textsweep.targets.class_rules import GradeRule
from textsweep.targets.decision_rule import costs_of
from textsweep.targets.predictions import Predictions

NO_SUBCLASS = ""  # the fine answer under a coarse class that has no fine classes

_MAX_INCONSISTENT_SHARE = 0.05  # of the rows
_MAX_SHARE_OF_BASELINE = 0.2  # of the mistakes made by always guessing the largest coarse class
_MIN_BASELINE_MISTAKES = 8  # with fewer, the fine classes could fall in line by chance
# A fine class has a second parent if its inconsistent rows exceed both of these shares, and are
# significantly more frequent than `_MAX_INCONSISTENT_SHARE`.
_MAX_SHARE_OF_THE_CLASS, _MAX_SHARE_OF_ALL_ROWS = 0.15, 0.005
_ALPHA = 0.01  # for all the fine classes together
_MIN_ROWS_OF_A_REAL_CLASS = 5  # a coarse label with fewer rows may be a typing error
_SMALLEST_PROBABILITY = 1e-12


@dataclass(frozen=True)
class Hierarchy:
    """The coarse class that each fine class belongs to.

    Attributes:
        parents: The coarse class of each fine class that some row gives one.
        inconsistent_rows: The positions of the rows whose two labels contradict `parents`. They
            are likely label errors.
    """

    parents: Mapping[str, str]
    inconsistent_rows: Sequence[int] = ()


def find_hierarchy(coarse: Sequence[str | None], fine: Sequence[str | None]) -> Hierarchy | None:
    """Return the hierarchy if each fine class belongs to one coarse class, and otherwise None.

    A few inconsistent rows are tolerated. The columns are not a hierarchy if they merely rename
    each other, or if too few rows share a fine class to tell.

    Args:
        coarse: Each row's coarse label. None or "" stands for a missing label.
        fine: Each row's fine label, likewise.
    """
    pairs = list(zip(coarse, fine, strict=True))
    parent_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for parent, child in pairs:
        if parent and child:
            parent_counts[child][parent] += 1
    # Break ties alphabetically, so that the order of the rows does not matter.
    parents = {
        child: max(sorted(counts), key=counts.__getitem__)
        for child, counts in sorted(parent_counts.items())
    }
    if not 1 < len(set(parents.values())) < len(parents):
        return None
    if not _predicts_parents(list(parent_counts.values())):
        return None
    if _has_class_outside(parent_counts, parents):
        return None
    inconsistent_rows = [
        row
        for row, (parent, child) in enumerate(pairs)
        if parent and child and parents[child] != parent
    ]
    return Hierarchy(parents, inconsistent_rows)


def _predicts_parents(parent_counts: Sequence[Counter[str]]) -> bool:
    """Return whether a row's coarse class follows from the other rows of its fine class.

    This is Goodman and Kruskal's lambda with each row left out in turn, so that a tiny class cannot
    vouch for itself, and a very imbalanced coarse column gains nothing from its largest class.
    """
    repeated = [counts for counts in parent_counts if counts.total() > 1]
    totals = _summed(repeated)
    if 2 * totals.total() < sum(counts.total() for counts in parent_counts):
        return False
    mistakes = 0
    for counts in repeated:
        first, second, *_ = [*sorted(counts.values(), reverse=True), 0]
        mistakes += counts.total() - (first if first > second else 0)
    baseline_mistakes = totals.total() - max(totals.values())
    return (
        baseline_mistakes >= _MIN_BASELINE_MISTAKES
        and mistakes <= _MAX_SHARE_OF_BASELINE * baseline_mistakes
        and mistakes <= max(1, _MAX_INCONSISTENT_SHARE * totals.total())
    )


def _has_class_outside(
    parent_counts: Mapping[str, Counter[str]], parents: Mapping[str, str]
) -> bool:
    """Return whether the inconsistent rows gather in one class, as label errors would not.

    That is a fine class such as "Other", which several coarse classes have, or a coarse class such
    as "Urgent", which cuts across the fine classes.
    """
    from scipy import special  # an exported model may go without it

    totals = _summed(parent_counts.values())
    for child, counts in parent_counts.items():
        size = counts.total()
        inconsistent = size - counts[parents[child]]
        tolerated = max(_MAX_SHARE_OF_THE_CLASS * size, _MAX_SHARE_OF_ALL_ROWS * totals.total())
        p_value = special.bdtrc(inconsistent - 1, size, _MAX_INCONSISTENT_SHARE)
        if inconsistent > tolerated and p_value < _ALPHA / len(parents):
            return True
    childless = totals.keys() - parents.values()
    return any(totals[name] >= _MIN_ROWS_OF_A_REAL_CLASS for name in childless)


def _summed(counters: Iterable[Counter[str]]) -> Counter[str]:
    return Counter(name for counts in counters for name in counts.elements())


def decode_jointly(
    levels: Sequence[Predictions], parents: Sequence[Mapping[str, str]]
) -> list[Predictions]:
    """Return each level's predictions with probabilities and answers that obey the hierarchy.

    A coarse class's probability becomes the sum of its fine classes' probabilities. Each row then
    gets the path through the levels that loses the least, by each level's own decision rule. A
    level with a tuned threshold keeps its answers, since they may carry a precision guarantee. A
    row's result does not depend on the other rows.

    Args:
        levels: The predictions of each level for the same rows, the coarsest level first. Each
            level has one class or grade a row.
        parents: For each level but the first, its `Hierarchy.parents` in the level before it.

    Returns:
        The predictions. Under a coarse class that has no fine classes, the fine answer is
        `NO_SUBCLASS`, so the fine probabilities then add up to less than 1. A fine class with no
        known parent may go with any coarse class.
    """
    memberships = [
        np.array([[links.get(c) == p for p in coarse.target.labels] for c in fine.target.labels])
        for coarse, fine, links in zip(levels[:-1], levels[1:], parents, strict=True)
    ]
    outputs = _consistent_probabilities(levels, memberships)
    pooled = [replace(level, outputs=new) for level, new in zip(levels, outputs, strict=True)]
    path = _best_path(list(map(_regrets, pooled)), memberships)
    return [
        replace(level, predicted=np.array([*level.target.labels, NO_SUBCLASS])[columns].tolist())
        for level, columns in zip(pooled, path, strict=True)
    ]


def _consistent_probabilities(
    levels: Sequence[Predictions], memberships: Sequence[Flags]
) -> list[Matrix]:
    """Average what the levels believe of each coarse class, and share that among its fine classes.

    The levels' models have read the same text, so multiplying their probabilities would count the
    evidence twice.
    """
    outputs = [level.outputs.clip(_SMALLEST_PROBABILITY) for level in levels]
    for index, membership in reversed(list(enumerate(memberships))):  # membership: (fine, coarse)
        if levels[index].target.rule.threshold is not None:
            continue  # the threshold was fitted to these probabilities
        coarse, sums = outputs[index], outputs[index + 1] @ membership
        has_children = membership.any(axis=0)
        if has_children.any():
            sums *= (coarse @ has_children / sums.sum(axis=1))[:, None]
            outputs[index] = np.where(has_children, (coarse + sums) / 2, coarse)
    for index, membership in enumerate(memberships):
        coarse, fine = outputs[index], outputs[index + 1]
        has_parent = membership.any(axis=1)
        factors = coarse / np.where(membership.any(axis=0), fine @ membership, 1)
        factors *= (fine @ has_parent)[:, None]
        outputs[index + 1] = fine * np.where(has_parent, factors @ membership.T, 1)
    return outputs


def _regrets(level: Predictions) -> Matrix:
    """Return how much worse each class is than the rule's own answer, as a share of a mistake."""
    rule, labels, outputs = level.target.rule, level.target.labels, level.outputs
    if rule.costs:
        costs = np.array([costs_of(rule.costs, [true] * len(labels), labels) for true in labels])
        losses = outputs @ costs / (costs[costs > 0].min(initial=np.inf))
    elif isinstance(rule, GradeRule):
        ranks = rule.space.ranks(labels)
        losses = outputs @ np.abs(ranks[:, None] - ranks)
    else:
        losses = -outputs
    is_answer = rule.space.indicators(rule.decide(outputs))
    if rule.threshold is not None:
        return np.where(is_answer, 0, np.inf)
    regrets = losses - losses[is_answer][:, None]
    return np.where(is_answer, 0, regrets.clip(_SMALLEST_PROBABILITY))


def _best_path(regrets: Sequence[Matrix], memberships: Sequence[Flags]) -> list[NDArray[np.intp]]:
    """Return each level's column on the path with the least total regret (Viterbi's algorithm).

    The column after a level's last one stands for `NO_SUBCLASS`.
    """
    totals, best_children = regrets[-1], []
    rows = np.arange(len(totals))
    for coarse, membership in zip(regrets[-2::-1], memberships[::-1], strict=True):
        children = np.full((len(rows), coarse.shape[1] + 1), len(membership))
        new_totals, has_no_parent = coarse.copy(), ~membership.any(axis=1)
        for parent in np.flatnonzero(membership.any(axis=0)):
            allowed = np.flatnonzero(membership[:, parent] | has_no_parent)
            children[:, parent] = allowed[totals[:, allowed].argmin(axis=1)]
            new_totals[:, parent] += totals[rows, children[:, parent]]
        totals = new_totals
        best_children.append(children)
    path = [totals.argmin(axis=1)]
    for children in reversed(best_children):
        path.append(children[rows, path[-1]])
    return path
