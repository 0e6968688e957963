"""Python values, candidates and teachers reach a run as values, and are not parsed as text."""

import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import samples
import textsweep
from samples import QUICK, examples
from textsweep import Corpus, Registration, Split, TextClassifier, UserError
from textsweep.config.as_typed import as_overrides
from textsweep.config.defaults import config_from_defaults
from textsweep.config.overrides import join_overrides, split_overrides
from textsweep.config.plan import make_plan
from textsweep.plugin.registry import Registry
from textsweep.records.job import Job
from textsweep.runs.train import Output, train
from textsweep.settings import Tracking
from textsweep_plugins.models.svm import SupportVectorModel

TEXTS, LABELS = map(list, zip(*examples(), strict=True))
NEW = ["soup with bread", "a goal today"]


@dataclass
class SpyOptions:
    C: float = 1
    max_iterations: int = 100
    scaled: bool = False
    random_state: int = "${seed}"
    note: str = ""


@pytest.fixture
def fits(monkeypatch):
    """Registers the model `spy`, and gives the options and data of each of its fits."""
    seen = []

    class Spy(SupportVectorModel):
        @classmethod
        def fit(cls, options, data, context):
            seen.append((options, data))
            return super().fit(options, data, context)

    monkeypatch.setattr("textsweep.plugin.registry._registered", {})
    spy = Registration("spy", "", SpyOptions, Spy, needs=["document_vectors"], embedder="tfidf")
    textsweep.register("model", spy)
    return seen


def test_a_column_named_like_an_interpolation_is_that_column():
    name = "price ${seed}"
    table = pd.DataFrame({"text": TEXTS, name: LABELS, "price 0": ["x", "y"] * 40})
    table.to_csv("prices.csv", index=False)
    overrides = ["candidate=words", "model.C=1,3", "folds=2", *QUICK]
    for result in (
        textsweep.auto(table, name, text="text", budget=600, overrides=overrides),
        textsweep.sweep(["model=svm,logreg", "ensemble=true", *QUICK], "prices.csv", name),
    ):
        assert result.best.predict(NEW) == ["food", "sport"]
        assert {run.config["dataset.label_column"] for run in result.runs} == {name}
    single = next(run for run in result.runs if run.config["model"] == "svm")
    assert (
        textsweep.sweep([*single.overrides, "ensemble=false"])
        .runs[0]
        .config["dataset.label_column"]
        == name
    )


@pytest.mark.parametrize(
    "value",
    ["${usd}", "${", r"a\${seed}", "a\\", 'it\'s "so"', "a, b", "007", "null", ["${a}", 1], 2],
)
def test_a_python_value_and_its_written_override_give_the_same_setting(value):
    values = {"dataset.path": "a.csv", "dataset.label_column": value}
    from_python = make_plan(["dataset=table"], values=values)
    typed = make_plan(["dataset=table", *as_overrides(values)])
    for plan in (from_python, typed):
        assert plan.settings(plan.overrides).dataset.options.label_column == value


def test_a_typed_key_wins_over_a_python_argument():
    plan = make_plan(["budget=7"], values={"budget": 9, "seed": np.int64(3)})
    host = plan.settings(plan.overrides).host
    assert (host.budget, host.seed) == (7, 3)
    assert plan.loader.overrides_to_repeat(plan.overrides) == ("budget=7", "seed=3")


@pytest.mark.parametrize(
    ("model", "embedder"),
    [("han", "auto"), ("vw_linear", "auto"), ("svm", "union"), ("rf", "glove")],
)
def test_the_defaults_without_hydra_are_those_that_hydra_composes(model, embedder):
    plugins = {"dataset": "table", "model": model, "embedder": embedder}
    values = {"dataset.path": "X", "imbalance.positive": 1}
    plan = make_plan([*map("=".join, plugins.items()), "explainer=none"], values=values)
    assert config_from_defaults(plugins, values, plan.registry) == plan.run_config(plan.overrides)


def test_train_takes_a_corpus_with_or_without_an_output():
    registry, corpus = Registry(), Corpus(Split(TEXTS, LABELS))
    plugins = {"dataset": "demo", "model": "svm", "embedder": "auto"}
    settings = config_from_defaults(plugins, {"learning_curve": False}, registry).settings(registry)
    assert textsweep.Classifier(train(settings, corpus)).predict(NEW) == ["food", "sport"]
    assert list(Path().iterdir()) == []
    job = Job(Path("run").absolute(), (), Tracking(None, "textsweep", Path.cwd()))
    result, _ = train(settings, corpus, output=Output(job, registry))
    assert textsweep.load(result.folder).predict(NEW) == ["food", "sport"]


def test_an_estimator_imports_neither_hydra_nor_mlflow():
    script = (
        "import sys, textsweep;"
        f"textsweep.TextClassifier('svm', options={{'model.C': 2}}).fit({TEXTS}, {LABELS});"
        "print(*{'hydra', 'mlflow', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["sklearn"]


def test_an_estimators_options_are_literal_and_a_plugins_default_follows_them(fits):
    TextClassifier("spy", options={"seed": 7, "model.note": "${seed}"}).fit(TEXTS, LABELS)
    assert (fits[0][0].random_state, fits[0][0].note) == (7, "${seed}")
    TextClassifier("spy", options={"candidate": "telling_words"}).fit(TEXTS, LABELS)
    assert (fits[-1][0].scaled, fits[-1][0].C) == (True, 1)  # only built-in models tune their C


def test_an_estimator_honours_weights_groups_and_times(fits):
    texts = [f"{text} n{row}" for row, text in enumerate(TEXTS)]
    rows = np.arange(80)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rows % 40, "D")
    table = pd.DataFrame({"body": texts, "weight": 1 + rows % 3, "shop": rows % 10, "day": days})

    def first_fit(role, column, **arguments):
        fits.clear()
        estimator = TextClassifier("spy", options={f"dataset.{role}_column": column})
        estimator.fit(table[["body", column]], LABELS, **arguments)
        assert estimator.score(table, LABELS) > 0.9
        data = fits[0][1]
        train_rows, dev_rows = (
            np.array([texts.index(text) for text in part.documents.texts])
            for part in (data.train, data.dev)
        )
        return train_rows, dev_rows, data.train.weights

    train_rows, _, weights = first_fit("weight", "weight", sample_weight=1 + rows % 2)
    expected = (1 + train_rows % 3) * (1 + train_rows % 2)
    assert weights / weights.sum() == pytest.approx(expected / expected.sum())
    train_rows, dev_rows, _ = first_fit("group", "shop")
    assert set(train_rows % 10).isdisjoint(dev_rows % 10)
    train_rows, dev_rows, _ = first_fit("time", "day")
    assert max(train_rows % 40) < min(dev_rows % 40)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dataset.pool_path": "pool.csv"}, "does not take dataset.pool_path"),
        ({"dataset.dev_path": "dev.csv"}, "does not take dataset.dev_path"),
        ({"dataset.group_column": "shop"}, "no column 'shop', which dataset.group_column names"),
        ({"model.c": 1}, "The model 'logreg' has no option 'c'"),
        ({"model.C": "high"}, "could not be converted"),
        ({"model.C": 0}, "greater than 0"),
    ],
)
def test_an_estimator_refuses_what_it_cannot_honour(options, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier(options=options).fit(TEXTS, LABELS)


def teacher_of(*overrides, folder=None):
    plan = make_plan(overrides, folder=folder)
    return plan.settings(plan.overrides).teacher


def test_a_teacher_keeps_the_seed_and_its_quotes(fits):
    teacher = teacher_of("seed=5", "model.C=9", "teacher=model=spy model.note='007, or so'")
    assert teacher.model.options == SpyOptions(random_state=5, note="007, or so")
    assert teacher_of("teacher=model=spy model.note='007'").model.options.note == "007"


def test_a_teacher_keeps_as_much_of_the_experiment_as_suits_it():
    forest = teacher_of("experiment=guardian_glove", "teacher=model=rf")
    assert (forest.embedder.name, forest.model.options.max_depth) == ("glove", 15)
    assert teacher_of("experiment=guardian_glove", "teacher=model=vw_linear").embedder is None
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/tuned.yaml").write_text("# @package _global_\nmodel: {C: 0.25}")
    assert (
        teacher_of("experiment=tuned", "teacher=model=svm", folder="mine").model.options.C == 0.25
    )
    assert teacher_of("experiment=tuned", "teacher=model=rf", folder="mine").model.name == "rf"


def test_a_teachers_overrides_survive_joining_and_the_shells_quotes():
    overrides = ["model.a='x y'", "model.b=[p, 'q ]']", "model.c=two words", r"model.d='it\'s'"]
    assert split_overrides(join_overrides(overrides)) == overrides
    assert split_overrides(shlex.join(overrides[:3])) == overrides[:3]


def test_a_config_with_a_password_is_not_handed_to_a_launcher(monkeypatch):
    from textsweep.config import searching

    def spy(tasks, *others):
        sent.extend(config for _, config, _ in tasks.values())
        return work(tasks, *others)

    work, sent = searching._work, []
    monkeypatch.setattr(searching, "_work", spy)
    monkeypatch.setenv("MIRROR", "http://me:secret@127.0.0.1:1")
    glove = *samples.glove(), "embedder.mirror=${oc.env:MIRROR}"
    overrides = ["candidate=plain", "model=svm", "model.C=1", "folds=2", *glove, *QUICK]
    (run,) = textsweep.auto(TEXTS, LABELS, overrides=overrides).runs
    assert (run.status, sent) == ("FINISHED", [None])
    assert "secret" not in (run.folder / "run.json").read_text()


def test_python_takes_the_reading_flags_of_the_commands(run):
    model = run(*samples.table(), *QUICK).folder
    fresh = samples.examples(seed=5)
    table = pd.DataFrame([*fresh, ("a soup", "-1"), ("a goal", "-1")], columns=["text", "label"])
    assert textsweep.evaluate(model, table, unlabelled=-1).metrics["test/accuracy"] == 1
    compared = textsweep.compare(model, table, unlabelled=["-1"])
    assert "On 80 rows" in compared.verdict
    shares = textsweep.shares(model, table[["text"]], labelled=table, unlabelled="-1")
    assert list(shares["label"]) == ["food", "sport"]
    with pytest.raises(UserError, match="must be point or comma"):
        textsweep.evaluate(model, table, decimal_mark="dash")
    with pytest.raises(UserError, match="invalid entry '€=0'"):
        textsweep.shares(model, table, unit_rates={"€": 0})
    with pytest.raises(TypeError, match="keep_outlier"):
        textsweep.compare(model, table, keep_outlier=True)
