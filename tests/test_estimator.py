"""`TextClassifier` within scikit-learn."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils import estimator_checks

import samples
from samples import examples, tagged_examples
from textsweep import TextClassifier

TEXTS = [text for text, _ in examples()]
Y = np.repeat([2, 10], 40)
NEW = ["soup with bread", "a goal today"]


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_estimators_unfitted",
    ],
)
def test_the_checks_that_need_no_numbers_as_input(check):
    getattr(estimator_checks, check)("TextClassifier", TextClassifier())


@pytest.mark.parametrize("model", ["svm", "rf", "vw_linear", "han", "transformer", "sentence"])
def test_any_model_fits_pickles_and_leaves_no_file(model, sentence_model):
    estimator = {
        "han": TextClassifier("han", "random", dict(line.split("=") for line in samples.HAN[2:])),
        "transformer": TextClassifier(
            "transformer",
            options={
                "model.name": sentence_model,
                "model.learning_rate": 0.01,
                "model.batch_size": 10,
            },
        ),
        "sentence": TextClassifier("logreg", "sentence", {"embedder.name": sentence_model}),
    }.get(model, TextClassifier(model))
    assert is_classifier(estimator)
    probabilities = estimator.fit(TEXTS, Y).predict_proba(TEXTS)
    assert estimator.classes_.tolist() == [2, 10]
    assert (estimator.classes_[probabilities.argmax(axis=1)] == estimator.predict(TEXTS)).all()
    if model != "transformer":  # from random weights, it needs more epochs than these
        assert estimator.score(TEXTS, Y) > 0.8
    assert pickle.loads(pickle.dumps(estimator)).predict_proba(TEXTS) == pytest.approx(
        probabilities
    )
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert [path for path in files if not path.is_relative_to("cache/textsweep/encoders")] == []
    with pytest.raises(NotFittedError):
        clone(estimator).predict(NEW)


def test_it_works_in_a_pipeline_a_search_and_cross_validation():
    frame = pd.DataFrame({"body": TEXTS, "other": 1})
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["body"])), TextClassifier())
    assert cross_val_score(pipeline, frame, Y, cv=2, scoring="roc_auc").min() > 0.95
    grid = {"model": ["svm"], "options": [{"model.C": np.float64(c)} for c in (0.5, 1)]}
    search = GridSearchCV(TextClassifier(), grid, cv=2, error_score="raise").fit(TEXTS, Y)
    assert search.predict(pd.Series(NEW)).tolist() == [2, 10]


def test_weights_count_and_zero_leaves_a_text_out():
    texts, labels = [*TEXTS, *["violin"] * 6], [*Y, 2, 2, 2, 10, 10, 7]
    for weights, expected in (([9, 9, 9, 1, 1, 0], 2), ([1, 1, 1, 20, 20, 0], 10)):
        fitted = TextClassifier().fit(texts, labels, [1] * 80 + weights)
        assert fitted.predict(["violin"]).tolist() == [expected]
        assert fitted.predict_proba(["violin"])[0, 1] == 0


def test_several_labels_come_back_in_the_form_given():
    texts, lists = zip(*tagged_examples(), strict=True)
    both = ["soup bread goal match"]
    fitted = TextClassifier().fit(texts, lists)
    assert (fitted.predict(both), fitted.score(texts, lists)) == ([["food", "sport"]], 1)
    matrix = MultiLabelBinarizer().fit_transform(lists)
    assert TextClassifier().fit(texts, matrix).predict(both).tolist() == [[1, 0, 1]]
    assert cross_val_score(TextClassifier(), texts, matrix, cv=2, scoring="f1_micro").min() > 0.9


def test_named_columns_are_read_and_mistakes_are_value_errors():
    samples.tickets()
    frame = pd.read_csv("tickets.csv")
    options = {"dataset.text_column": "body", "dataset.feature_columns": ["amount", "channel"]}
    fitted = TextClassifier(options=options).fit(frame, frame["urgent"])
    assert fitted.score(frame, frame["urgent"]) > 0.95
    for X, y, message in (
        (frame, frame["urgent"], "no column 'text'"),
        (TEXTS, Y[1:], "inconsistent numbers"),
        (TEXTS, np.linspace(0, 1, 80), "continuous"),
        (TEXTS, [1] * 80, "two classes"),
    ):
        with pytest.raises(ValueError, match=message):
            TextClassifier().fit(X, y)
