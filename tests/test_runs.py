import itertools
import json
import random
from pathlib import Path

import pytest
from sklearn import metrics as sk

import samples
import textsweep
from samples import TOPICS, read_csv


def test_the_bare_command_trains_on_the_demo_and_says_where_things_are(store, cli):
    status, out, err = cli()
    assert status == 0
    assert "model-written and model-labelled" in err
    for expected in ("majority class", "precision", "Top words", "textsweep ui", "outputs/"):
        assert expected in out


def test_metrics_are_those_of_the_predictions(run):
    result = run("model=svm")
    rows = read_csv(result.folder / "predictions.csv")
    assert list(rows[0]) == [
        "text",
        "label",
        "predicted",
        "p_negative",
        "p_positive",
        "file",
        "line",
        "row",
    ]
    truth, predicted = ([row[key] == "positive" for row in rows] for key in ("label", "predicted"))
    scores = [float(row["p_positive"]) for row in rows]
    metrics = json.loads((result.folder / "metrics.json").read_text())
    assert metrics == result.metrics
    assert metrics["test/accuracy"] == pytest.approx(sk.accuracy_score(truth, predicted))
    assert metrics["test/f1"] == pytest.approx(sk.f1_score(truth, predicted))
    assert metrics["test/roc_auc"] == pytest.approx(sk.roc_auc_score(truth, scores))
    assert metrics["test/accuracy"] > metrics["test/majority_accuracy"] + 0.2


@pytest.mark.parametrize(
    ("model", "dense"), [("svm", True), ("logreg", False), ("rf", True), ("rf", False)]
)
def test_the_vocabulary_explainer_finds_the_planted_words(run, model, dense):
    result = run(*samples.table(classes=3), f"model={model}", *(samples.glove() if dense else ()))
    rows = read_csv(result.folder / "explanations/vocabulary.csv")
    for label, planted in TOPICS.items():
        assert {*[row["word"] for row in rows if row["label"] == label][:5]} == {*planted}
    assert (result.folder / "explanations/vocabulary.png").exists()


def test_words_that_say_nothing_are_nearest_the_boundary(run):
    result = run(*samples.table(), "model=svm")
    rows = read_csv(result.folder / "explanations/vocabulary_boundary.csv")
    assert {row["word"] for row in rows[:10]} == set(samples.FILLER)


@pytest.mark.parametrize("plugins", [["model=rf"], ["embedder=word2vec", "model=svm"]])
def test_a_seed_repeats_whatever_the_order_of_rows(run, plugins):
    def probabilities(rows, *more):
        path = samples.write_csv("rows.csv", rows)
        result = run("dataset=table", f"dataset.path={path}", "explainer=none", *plugins, *more)
        return {r["text"]: r["p_food"] for r in read_csv(result.folder / "predictions.csv")}

    rows = samples.examples()
    first = probabilities(rows)
    assert probabilities(random.Random(1).sample(rows, len(rows))) == first
    other_seed = probabilities(rows, "seed=1")
    assert other_seed.keys() == first.keys()
    assert other_seed != first


def test_test_rows_have_no_effect_on_the_model(run):
    def saved(rows):
        test = samples.write_csv("test.csv", rows)
        folder = run(*samples.table(), f"dataset.test_path={test}", "model=svm").folder
        return textsweep.load(folder).predict_proba(["soup match new words"]).tolist()

    assert saved(samples.examples(seed=1)) == saved([("new words", "food"), ("soup", "sport")])


@pytest.mark.draws
def test_awkward_labels_and_paths_go_all_the_way_through(store, run):
    names = {"food": "<=50K $a$", "sport": "C++/हिंदी"}
    rows = [(text, names[label]) for text, label in samples.examples()]
    path = samples.write_csv("données (v2) #1.csv", rows)
    result = run("dataset=table", f"dataset.path={path}")
    assert textsweep.load(result.folder).predict(["goal", "soup"]) == ["C++/हिंदी", "<=50K $a$"]


def test_a_failed_save_leaves_no_model(run, monkeypatch):
    def full_disk(self, folder):
        raise OSError("No space left on device")

    monkeypatch.setattr("textsweep_plugins.models.linear.LinearModel.save", full_disk)
    with pytest.raises(OSError, match="No space"):
        run(*samples.table(), "hydra.run.dir=here")
    assert {path.name for path in Path("here").iterdir()} == {".hydra", ".run.sha256", "run.json"}


@pytest.mark.parametrize("model", ["svm", "logreg", "ridge", "rf"])
def test_few_rows_a_class_draw_no_warning_from_a_library(run, model, recwarn):
    words = ["".join(letters) for letters in itertools.product("bdfgk", "aeiou", "lm")][:30]
    rows = [(f"{word} {end}", word) for word in words for end in ("now", "is here", "was so late")]
    run("dataset=table", f"dataset.path={samples.write_csv('few.csv', rows)}", f"model={model}")
    assert [warning for warning in recwarn if "unique classes" in str(warning.message)] == []
