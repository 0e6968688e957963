"""Intervals and paired tests, in seeded simulations and against scipy and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from textsweep import Split
from textsweep.evaluation.metrics import definition, measure
from textsweep.evaluation.resampling import holm, intervals, paired_test
from textsweep.targets.kinds import make_target
from textsweep.targets.predictions import Predictions

pytestmark = pytest.mark.slow

TWO = make_target("one label", ["no", "yes"], positive="yes")


def answers(truth, margins, units=None):
    scores, labels = special.expit(margins), np.array(TWO.labels)[truth * 1].tolist()
    predictions = Predictions.of(TWO, np.stack([1 - scores, scores], 1), Split(labels, labels))
    return replace(predictions, known_units=np.arange(len(truth)) if units is None else units)


def margins(truth, draw):
    """Right with the chance Phi(1)."""
    return 2 * truth - 1 + draw.normal(size=len(truth))


def test_groups_change_no_metric():
    draw = np.random.default_rng(0)
    truth = draw.random(200) < 0.3
    scores = margins(truth, draw).round(1)
    grouped, alone = answers(truth, scores, np.arange(200) // 3), answers(truth, scores)
    for name, value in measure(alone).items():
        tally, formula, *_ = definition(name, grouped)
        assert formula(tally([grouped]).whole()) == pytest.approx(value)


@pytest.mark.parametrize("copies", [1, 4], ids=["rows", "groups"])
def test_intervals_cover_the_truth_95_times_in_100(copies):
    draw, right = np.random.default_rng(0), stats.norm.cdf(1)
    true = {"accuracy": right, "f1": right, "roc_auc": stats.norm.cdf(2**0.5)}
    covered = []
    for _ in range(600):
        truth, units = draw.random(250) < 0.5, np.arange(250).repeat(copies)
        bounds = intervals(answers(truth[units], margins(truth, draw)[units], units), [*true])
        covered.append(
            [bounds[name][0] <= value <= bounds[name][1] for name, value in true.items()]
        )
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.03)


@pytest.mark.parametrize("copies", [1, 4], ids=["rows", "groups"])
def test_equally_good_models_are_seldom_called_different(copies):
    draw, p_values = np.random.default_rng(0), []
    for _ in range(600):
        truth, units = draw.random(250) < 0.5, np.arange(250).repeat(copies)
        one, other = (answers(truth[units], margins(truth, draw)[units], units) for _ in range(2))
        p_values.append(paired_test([one], [other], "accuracy"))
    assert 0.01 < np.mean(np.array(p_values) <= 0.05) <= 0.06


def test_on_accuracy_the_paired_test_is_mcnemars_exact_test():
    truth, first, second = np.ones(100, bool), np.ones(100), np.ones(100)
    first[:6], second[6:22] = -1, -1
    p_value = paired_test([answers(truth, first)], [answers(truth, second)], "accuracy")
    assert p_value == pytest.approx(stats.binomtest(6, 22).pvalue, abs=0.01)


@pytest.mark.parametrize("metric", ["f1", "f1_macro", "roc_auc", "average_precision"])
def test_a_better_model_is_told_apart_and_a_copy_is_not(metric):
    draw = np.random.default_rng(0)
    truth = draw.random(300) < 0.3
    weak = answers(truth, margins(truth, draw))
    strong = answers(truth, margins(truth, draw) + 2 * truth - 1)
    assert paired_test([weak], [strong], metric) < 0.01
    assert paired_test([weak], [weak], metric) == 1


def test_holm_as_worked_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
