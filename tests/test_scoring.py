import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn import metrics as sk

from samples import QUICK, read_csv, table
from textsweep import Split
from textsweep.evaluation.metrics import FORMULAS, measure
from textsweep.evaluation.target_metrics import metrics_of
from textsweep.targets.kinds import make_target
from textsweep.targets.predictions import Predictions

TWO = make_target("one label", ["a", "b"], positive="b")


def measured(truth, predicted, scores):
    probabilities = np.stack([1 - np.array(scores), scores], axis=1)
    return measure(Predictions(TWO, predicted, probabilities, Split(truth, truth)))


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(
    st.lists(
        st.tuples(st.sampled_from("ab"), st.sampled_from("ab"), st.integers(1, 9)),
        min_size=1,
        max_size=30,
    )
)
def test_every_metric_agrees_with_scikit_learn(rows):
    truth, predicted, tenths = map(list, zip(*rows, strict=True))
    scores, is_positive = np.array(tenths) / 10, np.array(truth) == "b"
    positive_scores = sk.precision_recall_fscore_support(
        truth, predicted, labels=["b"], zero_division=0
    )
    expected = {
        "accuracy": sk.accuracy_score(truth, predicted),
        "balanced_accuracy": sk.balanced_accuracy_score(truth, predicted),
        "f1_macro": sk.f1_score(truth, predicted, average="macro"),
        "log_loss": sk.log_loss(is_positive, scores, labels=[False, True]),
        **dict(zip(("precision", "recall", "f1"), np.ravel(positive_scores[:3]), strict=True)),
    }
    our_metrics = measured(truth, predicted, scores)
    if len(set(truth)) == 2:
        expected["roc_auc"] = sk.roc_auc_score(is_positive, scores)
        expected["average_precision"] = sk.average_precision_score(is_positive, scores)
        del our_metrics["break_even"]
    assert our_metrics == pytest.approx(expected)


def test_every_formula_is_a_metric_of_some_target():
    many = make_target("one label", list("abcdefghijk"), costs={"a": {"b": 2}})
    targets = (
        TWO,
        many,
        make_target("several labels", []),
        make_target("ordered", []),
        make_target("number", []),
    )
    assert {name for target in targets for name in metrics_of(target)} == set(FORMULAS) - {
        "mean_average_precision"
    }


def test_break_even_shares_ties():
    assert measured([*"baba"], [*"aaaa"], [0.9, 0.8, 0.7, 0.1])["break_even"] == 0.5
    assert measured([*"baba"], [*"aaaa"], [0.9, 0.5, 0.5, 0.1])["break_even"] == 0.75


def test_calibration_recovers_the_scale_that_made_the_labels():
    draw = np.random.default_rng(0)
    margins = draw.normal(size=(5_000, 3))
    targets = (3 * margins + draw.gumbel(size=margins.shape)).argmax(axis=1)
    assert make_target("one label", [*"abc"]).link.calibrate(margins, targets) == pytest.approx(
        (3, 0), rel=0.05
    )


def test_log_odds_stay_exact_where_probabilities_saturate():
    mild = np.array([[0.3, -1.0, 2.0]])
    expected = special.logit(special.softmax(mild, axis=1))
    assert make_target("one label", [*"abc"]).link.log_odds(mild) == pytest.approx(expected)
    assert TWO.link.log_odds(np.array([[900.0, 0.0]])).tolist() == [[900, -900]]


def test_logistic_regression_is_as_sure_as_it_is_right(run):
    rows = read_csv(run(*table(each=300), *QUICK, "model.C=0.05").folder / "predictions.csv")
    right = np.mean([row["predicted"] == row["label"] for row in rows])
    sure = np.mean([float(row[f"p_{row['predicted']}"]) for row in rows])
    assert sure == pytest.approx(right, abs=0.05)
