import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn import metrics as sk

from textsweep.classifier.calibration import fit_scale
from textsweep.evaluation.scoring import break_even, label_metrics
from textsweep_plugins.explainers.scales import log_odds

LABELS = st.sampled_from("ab")


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(LABELS, LABELS), min_size=1, max_size=30))
def test_label_metrics_agree_with_scikit_learn(pairs):
    truth, predicted = map(list, zip(*pairs, strict=True))
    own = sk.precision_recall_fscore_support(truth, predicted, labels=["b"], zero_division=0)
    assert label_metrics(truth, predicted, "b") == pytest.approx(
        {
            "accuracy": sk.accuracy_score(truth, predicted),
            "balanced_accuracy": sk.balanced_accuracy_score(truth, predicted),
            "f1_macro": sk.f1_score(truth, predicted, average="macro"),
            **dict(zip(("precision", "recall", "f1"), np.ravel(own[:3]), strict=True)),
        }
    )


def test_break_even_shares_ties():
    actual = np.array([True, False, True, False])
    assert break_even(actual, np.array([0.9, 0.8, 0.7, 0.1])) == 0.5
    assert break_even(actual, np.array([0.9, 0.5, 0.5, 0.1])) == 0.75


def test_calibration_recovers_the_scale_that_made_the_labels():
    draw = np.random.default_rng(0)
    margins = draw.normal(size=(5_000, 3))
    targets = (3 * margins + draw.gumbel(size=margins.shape)).argmax(axis=1)
    assert fit_scale(margins, targets) == pytest.approx(3, rel=0.05)


def test_log_odds_stay_exact_where_probabilities_saturate():
    mild = np.array([[0.3, -1.0, 2.0]])
    assert log_odds(mild) == pytest.approx(special.logit(special.softmax(mild, axis=1)))
    assert log_odds(np.array([[900.0, 0.0]])).tolist() == [[900, -900]]
