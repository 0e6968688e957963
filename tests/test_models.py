import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement
from scipy import sparse, special
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from textsweep import Documents, Labelled, Training
from textsweep_plugins.models import ForestOptions, LinearOptions
from textsweep_plugins.models.forest import Forest
from textsweep_plugins.models.logreg import LogisticModel
from textsweep_plugins.models.svm import SupportVectorModel


@pytest.fixture(params=[(2, np.asarray), (4, sparse.csr_matrix)], ids=["two dense", "four sparse"])
def points(request):
    classes, layout = request.param
    draw = np.random.default_rng(0)
    targets = np.arange(120) % classes
    vectors = layout(np.eye(6)[targets] + draw.normal(0, 0.6, (120, 6)))
    train = Labelled(Documents([""] * 120), vectors, targets, draw.uniform(0.5, 2, 120))
    return Training(list("abcd"[:classes]), train, train, None)


def fitted(estimator, train):
    return estimator.fit(train.vectors, train.targets, sample_weight=train.weights)


def test_logreg_gives_scikit_learns_probabilities(points, context):
    scores = LogisticModel.fit(LinearOptions(2, 200), points, context).scores(points.train)
    expected = fitted(LogisticRegression(C=2, tol=1e-8), points.train)
    assert special.softmax(scores, axis=1) == pytest.approx(
        expected.predict_proba(points.train.vectors), abs=1e-3
    )


def test_svm_distance_is_the_decision_over_the_norm(points, context):
    ours = SupportVectorModel.fit(LinearOptions(1, 2000), points, context).distances(points.train)
    svm = fitted(LinearSVC(), points.train)
    expected = svm.decision_function(points.train.vectors) / np.linalg.norm(svm.coef_, axis=1)
    assert (ours[:, 1] if expected.ndim == 1 else ours) == pytest.approx(expected, abs=1e-3)


def test_a_saved_forest_gives_scikit_learns_probabilities(points, context, tmp_path):
    Forest.fit(ForestOptions(15, "entropy", 4), points, context).save(tmp_path)
    forest = RandomForestClassifier(15, criterion="entropy", max_depth=4, random_state=0)
    expected = fitted(forest, points.train).predict_proba(points.train.vectors)
    assert np.exp(Forest.load(tmp_path).scores(points.train)) == pytest.approx(expected, abs=1e-5)


def test_a_solver_that_ran_out_of_iterations_says_so(points, context):
    LogisticModel.fit(LinearOptions(100, 1), points, context)
    assert "model.max_iterations" in context.notes[0]


def test_scikit_learn_is_bounded_below_its_next_release_since_the_forest_uses_private_names():
    root = Path(__file__).parents[1]
    needs = tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"]
    allowed = Requirement(next(line for line in needs if "scikit-learn" in line)).specifier
    major, minor = re.search(
        r"scikit-learn==(\d+)\.(\d+)", (root / "constraints.txt").read_text()
    ).groups()
    assert f"{major}.{minor}" in allowed
    assert f"{major}.{int(minor) + 1}" not in allowed


@pytest.mark.parametrize("model", [LogisticModel, SupportVectorModel])
@pytest.mark.parametrize("kind", ["classes", "labels", "grades", "numbers"])
def test_c_is_chosen_within_train_and_gives_the_fit_of_that_value(model, kind, context):
    def chosen(noise, scale=1):
        random = np.random.default_rng(0)
        vectors = random.normal(size=(300, 40))
        signal = vectors[:, :3] + noise * random.normal(size=(300, 3))
        targets = {
            "classes": signal.argmax(axis=1),
            "labels": signal > 0,
            "grades": np.digitize(signal[:, 0], [-0.5, 0.5]),
            "numbers": signal[:, 0] / signal[:, 0].std(),
        }[kind]
        train = Labelled(Documents([""] * 300), scale * vectors, targets, np.ones(300))
        data = Training(list("abc"), train, None, ordered=kind == "grades")  # dev is never read
        tuned = model.fit(LinearOptions(None, 2_000), data, context)
        fixed = model.fit(LinearOptions(c := context.metrics["model/C"], 2_000), data, context)
        np.testing.assert_allclose(tuned.scores(train), fixed.scores(train), atol=0.05)
        return c

    assert kind == "grades" or chosen(noise=0) > chosen(noise=3)
    assert chosen(noise=3, scale=10) == pytest.approx(chosen(noise=3) / 100)


def test_choosing_c_keeps_a_class_with_one_row(context):
    targets = np.array([*range(2, 30), *[0, 1] * 40])
    vectors = np.eye(30)[targets]
    train = Labelled(Documents([""] * len(targets)), vectors, targets, np.ones(len(targets)))
    data = Training(list(map(str, range(30))), train, None)
    assert LogisticModel.fit(LinearOptions(None, 200), data, context).weights.shape == (30, 30)
