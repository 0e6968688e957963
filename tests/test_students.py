"""What a student is taught: the teacher's answers, with the right weights."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import samples
from samples import NUMBERS, QUICK
from textsweep_plugins.models.logreg import LogisticModel
from textsweep_plugins.models.svm import SupportVectorModel


@pytest.fixture
def lessons(monkeypatch):
    """The training rows of each fit of the student, which is a logistic regression."""
    tables, fit = [], LogisticModel.fit

    def recording_fit(options, data, context):
        train = data.train
        columns = {"text": train.documents.texts, "target": train.targets, "weight": train.weights}
        tables.append(pd.DataFrame(columns))
        return fit(options, data, context)

    monkeypatch.setattr(LogisticModel, "fit", recording_fit)
    return tables


def student(labelled, pool, *overrides):
    samples.write_csv("pool.csv", [[text] for text, *_ in pool], ["text"])
    data = "dataset=table", f"dataset.path={samples.write_csv('a.csv', labelled)}"
    return *data, "dataset.pool_path=pool.csv", "teacher=model=svm", *QUICK, *overrides


def from_the_pool(lesson):
    return lesson[lesson["text"].isin(pd.read_csv("pool.csv")["text"])]


def test_for_numbers_the_pool_is_weighted_evenly_and_few_rows_are_disputed(run, lessons):
    samples.rated(600, "pool.csv", seed=1)
    overrides = "dataset.pool_path=pool.csv", "teacher=model=svm", "split.dev=0.3"
    result = run(*samples.rated(100), *NUMBERS, *overrides, *QUICK)
    pool = from_the_pool(lessons[-1])
    is_high = pool["target"] > pool["target"].median()
    assert 0.6 < pool["weight"][is_high].sum() / pool["weight"][~is_high].sum() < 1.6
    assert lessons[-1]["text"].duplicated().sum() < 0.2 * result.metrics["data/train_rows"]


def test_a_refitted_student_is_taught_as_the_validated_one_was(run, lessons):
    labelled, pool = samples.noisy(300, clarity=0.7), samples.noisy(300, seed=1, clarity=0.7)
    run(*student(labelled, pool, "refit=true", "split.dev=0.3"))
    validated, saved = (from_the_pool(lesson)["weight"].mean() for lesson in lessons)
    assert saved == pytest.approx(validated, abs=0.15)


def test_a_student_has_no_learning_curve(run):
    overrides = student(samples.noisy(300), samples.noisy(100, seed=1), "refit=true")
    result = run(*overrides, "learning_curve=true")
    assert not (result.folder / "plots/learning_curve.png").exists()


def test_classes_are_balanced_once(run, lessons):
    labelled, pool = samples.noisy(400, share=0.1), samples.noisy(800, seed=1, share=0.5)
    run(*student(labelled, pool, "imbalance.balanced=true", "metric=accuracy"))
    totals = lessons[-1].groupby("target")["weight"].sum()
    assert 0.6 < totals[0] / totals[1] < 1.6


def test_the_teachers_tuned_threshold_decides_its_answers(run, lessons):
    """No text is more likely than not to be of the rare class, so only a threshold finds any."""
    labelled, pool = (samples.noisy(800, seed, share=0.04, clarity=0.7) for seed in (0, 1))
    run(*student(labelled, pool, "split.dev=0.3"))
    assert (from_the_pool(lessons[-1])["target"] == 0).mean() > 0.03


def test_a_disputed_rows_copy_keeps_its_weight_group_and_time():
    from textsweep.data.corpus import Corpus, Split, unlabelled
    from textsweep.runs.teaching import with_teacher_answers
    from textsweep.targets.kinds import make_target
    from textsweep.targets.predictions import Predictions

    train = Split(["x", "y"], ["a", "b"], weights=[1.0, 0.1], groups=["g", "h"], times=[1, 2])
    target, outputs = make_target("one label", ["a", "b"]), np.array([[0.9, 0.1], [0.8, 0.2]])
    on_train = Predictions.of(target, outputs, train)
    on_pool = replace(on_train, rows=unlabelled(["p", "q"]))
    corpus = Corpus(train, dev=train, pool=["p", "q"])
    copy = with_teacher_answers(corpus, on_train, on_pool, is_balanced=False).train.take([2])
    assert (copy.texts, copy.labels, copy.groups, copy.times) == (["y"], ["a"], ["h"], [2])
    assert copy.weights == pytest.approx([0.1 * 0.8**2])


def test_the_teachers_warnings_reach_the_user(run, monkeypatch):
    def fit_with_a_warning(options, data, context, fit=SupportVectorModel.fit):
        context.note("The solver had not converged.")
        return fit(options, data, context)

    monkeypatch.setattr(SupportVectorModel, "fit", fit_with_a_warning)
    result = run(*student(samples.noisy(100), samples.noisy(100, seed=1)))
    assert "The teacher: The solver had not converged." in result.notes
