"""Finding a hierarchy between two columns of labels, and answering so as to obey it."""

from itertools import product

import numpy as np
import pytest

from textsweep.targets.hierarchy import NO_SUBCLASS, decode_jointly, find_hierarchy
from textsweep.targets.kinds import make_target
from textsweep.targets.predictions import Predictions

PARENTS = {"invoice": "billing", "refund": "billing", "late": "shipping", "lost": "shipping"}


def columns(**counts):
    """Return the coarse and the fine column, from counts such as `billing_refund=3`."""
    rows = [name.split("_") for name, count in counts.items() for _ in range(count)]
    return [coarse for coarse, _ in rows], [fine for _, fine in rows]


def level(labels, outputs, kind="one label", **rule):
    return Predictions.of(make_target(kind, list(labels), **rule), np.array(outputs, float))


def test_a_few_inconsistent_rows_are_listed_and_do_not_hide_the_hierarchy():
    coarse, fine = columns(
        shipping_refund=2, billing_refund=30, billing_invoice=30, shipping_late=30, shipping_lost=9
    )
    coarse, fine = [None, "billing", *coarse], ["late", "", *fine]
    hierarchy = find_hierarchy(coarse, fine)
    assert hierarchy.parents == PARENTS
    assert hierarchy.inconsistent_rows == [2, 3]
    assert find_hierarchy(coarse[::-1], fine[::-1]).parents == PARENTS
    assert find_hierarchy(fine, coarse) is None


@pytest.mark.parametrize(
    "counts",
    [
        # The coarse column is so imbalanced that guessing its largest class is nearly always right.
        {"ok_a": 500, "ok_b": 500, "spam_a": 8, "spam_b": 8, "spam_c": 2},
        # The columns are correlated, as a rating is with a recommendation.
        {"no_1": 40, "no_2": 60, "no_3": 14, "yes_3": 10, "yes_4": 200, "yes_5": 500},
        # Both coarse classes have a fine class of the same name.
        {"a_x": 300, "a_y": 300, "b_z": 300, "a_other": 15, "b_other": 15},
        # A coarse class cuts across the fine classes.
        {"a_x": 300, "a_y": 300, "b_z": 300, "urgent_x": 5, "urgent_y": 5, "urgent_z": 5},
        # One column renames the other.
        {"a_x": 50, "b_y": 50},
        # There are too few rows to tell.
        {"a_x": 2, "a_y": 2, "b_z": 2},
        # The fine column holds ids.
        {f"{'ab'[row % 2]}_{row}": 1 for row in range(200)},
        {},
    ],
)
def test_other_relations_are_not_a_hierarchy(counts):
    assert find_hierarchy(*columns(**counts)) is None


def test_independent_columns_are_never_a_hierarchy():
    random = np.random.default_rng(0)
    for rows, classes, share in product([12, 30, 100], [3, 10, 50], [0.5, 0.9] * 10):
        coarse = random.choice(["a", "b"], rows, p=[share, 1 - share]).tolist()
        assert find_hierarchy(coarse, list(map(str, random.integers(classes, size=rows)))) is None


def test_contradicting_levels_are_averaged():
    coarse = level(["billing", "shipping"], [[0.8, 0.2]])
    fine = level(PARENTS, [[0.1, 0.3, 0.5, 0.1]])
    coarse, fine = decode_jointly([coarse, fine], [PARENTS])
    assert coarse.outputs[0] == pytest.approx([0.6, 0.4])
    assert fine.outputs[0] == pytest.approx([0.15, 0.45, 1 / 3, 1 / 15])
    assert (coarse.predicted, fine.predicted) == (["billing"], ["refund"])


@pytest.mark.parametrize(
    "rule", [{"threshold": 0.2, "positive": "shipping"}, {"costs": {"shipping": {"billing": 9}}}]
)
def test_a_level_keeps_the_answer_that_its_own_rule_prefers(rule):
    coarse = level(["billing", "shipping"], [[0.7, 0.3]], **rule)
    fine = level(PARENTS, [[0.2, 0.5, 0.1, 0.2]])
    coarse, fine = decode_jointly([coarse, fine], [PARENTS])
    assert (coarse.predicted, fine.predicted) == (["shipping"], ["lost"])


def test_classes_without_children_or_parents_can_still_be_answers():
    coarse = level(["billing", "shipping", "spam"], [[0.1, 0.1, 0.8], [0.9, 0.1, 0]])
    fine = level([*PARENTS, "new"], [[0.2] * 5, [0.1, 0, 0, 0, 0.9]])
    coarse, fine = decode_jointly([coarse, fine], [PARENTS])
    assert (coarse.predicted, fine.predicted) == (["spam", "billing"], [NO_SUBCLASS, "new"])


@pytest.mark.parametrize("rows", [0, 200])
def test_three_levels_get_the_consistent_path_with_the_most_expected_right_answers(rows):
    random = np.random.default_rng(0)
    paths = ["".join(letters) for letters in product("ab", "xyz", "12")]
    names = [sorted({path[:depth] for path in paths}) for depth in (1, 2, 3)]
    levels = [level(labels, random.dirichlet([0.3] * len(labels), rows)) for labels in names]
    decoded = decode_jointly(levels, [{name: name[:-1] for name in fine} for fine in names[1:]])
    totals = 0
    for labels, predictions in zip(names, decoded, strict=True):
        is_under = np.array([[path.startswith(name) for name in labels] for path in paths])
        assert predictions.outputs == pytest.approx(decoded[-1].outputs @ is_under)
        assert predictions.outputs.sum(axis=1) == pytest.approx(np.ones(rows))
        totals = totals + predictions.outputs @ is_under.T
    for depth, predictions in enumerate(decoded, 1):
        assert predictions.predicted == [paths[best][:depth] for best in totals.argmax(axis=1)]
