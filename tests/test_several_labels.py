"""Several labels a text, from training to prediction."""

import io
import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.naive_bayes import MultinomialNB

import samples
import textsweep
from samples import HAN, QUICK, TRANSFORMER, read_csv, tagged_examples, tagged_table, write_csv
from textsweep import Registration, Split, UserError
from textsweep.evaluation.metrics import measure
from textsweep.evaluation.resampling import intervals, paired_test
from textsweep.runs.validation import cross_fitted_decisions
from textsweep.targets.kinds import make_target
from textsweep.targets.predictions import Predictions
from textsweep.targets.thresholds import shared_threshold

pytestmark = pytest.mark.slow

TEXTS = ["soup goal with the bread match", "piano and drums", "the very new today"]
ANSWERS = [["food", "sport"], ["music"], []]


def random_answers(seed, labels="abcd", rows=120, noise=1.0):
    """The truth, as a matrix, is the same for every seed."""
    truth = np.random.default_rng(0).random((rows, len(labels))) < 0.3
    noisy = truth + np.random.default_rng(seed + 1).normal(-0.5, noise, truth.shape)
    task = make_target("several labels", list(labels), thresholds={})
    probabilities = task.link.outputs(noisy).round(2)  # with ties
    names = [tuple(np.array(list(labels))[row]) for row in truth]
    return Predictions.of(task, probabilities, Split(list(map(str, range(rows))), names))


def by_scikit_learn(truth, predicted, probabilities):
    return {
        "f1_micro": sk.f1_score(truth, predicted, average="micro"),
        "f1_macro": sk.f1_score(truth, predicted, average="macro"),
        "precision_micro": sk.precision_score(truth, predicted, average="micro"),
        "recall_micro": sk.recall_score(truth, predicted, average="micro"),
        "average_precision": sk.average_precision_score(truth, probabilities),
        "exact_match": sk.accuracy_score(truth, predicted),
        "log_loss": sk.log_loss(np.ravel(truth), np.ravel(probabilities)),
    }


@pytest.mark.parametrize("seed", range(5))
def test_every_metric_agrees_with_scikit_learn(seed):
    answers = random_answers(seed, noise=0.7)
    truth, predicted = map(answers.target.space.indicators, (answers.truth, answers.predicted))
    expected = by_scikit_learn(truth, predicted, answers.outputs)
    assert measure(answers, expected) == pytest.approx(expected)


def test_a_label_that_is_absent_from_the_rows_is_left_out_of_the_means():
    task, truth = (
        make_target("several labels", ["a", "b"], thresholds={}),
        [("a",), (), ("a", "new")],
    )
    probabilities = np.array([[0.9, 0.1], [0.2, 0.1], [0.8, 0.1]])
    answers = Predictions.of(task, probabilities, Split([*"xyz"], truth))
    expected = {"f1_macro": (1 + 0) / 2, "average_precision": (1 + 1 / 3) / 2, "f1_micro": 0.8}
    assert measure(answers, expected) == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["f1_micro", "f1_macro", "average_precision", "exact_match"])
def test_intervals_and_paired_tests(metric):
    good, *equals = (random_answers(seed, noise=0.5) for seed in range(41))
    low, high = intervals(good, [metric])[metric]
    assert low < measure(good, [metric])[metric] < high < low + 0.25
    assert paired_test([good], [random_answers(0, noise=1.5)], metric) < 0.01
    pairs = zip(equals[::2], equals[1::2], strict=True)
    assert sum(paired_test([one], [other], metric) < 0.05 for one, other in pairs) <= 3


def test_a_threshold_follows_its_label_and_a_rare_label_takes_the_shared_one(context):
    has_label = np.zeros((200, 3), bool)
    has_label[:50, :2] = has_label[:3, 2] = True
    probabilities = np.where(has_label, [0.2, 0.95, 0.02], [0.01, 0.6, 0.001])
    rows = Split([""] * 200, [np.array([*"abc"])[row].tolist() for row in has_label])
    tuned = make_target("several labels", [*"abc"]).tuned(rows, probabilities, None, context)
    low, high, rare = tuned.with_labels([*"abc"]).rule.thresholds.values()
    shared = shared_threshold(has_label, probabilities)
    assert 0.01 < low < 0.2
    assert 0.6 < high < 0.95
    assert rare == pytest.approx(shared, abs=0.06)


def test_thresholds_from_few_rows_are_as_good_as_one_flat_threshold(context):
    """The probabilities are calibrated, so the best for micro F1 is one threshold for all."""
    draw, names, gaps = np.random.default_rng(0), [f"label{n:02}" for n in range(12)], []
    for _ in range(5):
        log_odds = draw.normal(np.linspace(-3, -0.5, 12), np.linspace(0.3, 2, 12), (4_300, 12))
        probabilities = 1 / (1 + np.exp(-log_odds))
        has_label = draw.random(probabilities.shape) < probabilities
        rows = Split([""] * 300, [np.array(names)[row].tolist() for row in has_label[:300]])
        tuned = make_target("several labels", names).tuned(rows, probabilities[:300], None, context)
        ours, flat = (
            tuned.space.indicators(tuned.rule.decide(probabilities[300:])),
            probabilities[300:] > 0.3,
        )
        scores = [sk.f1_score(has_label[300:], given, average="micro") for given in (ours, flat)]
        gaps.append(scores[1] - scores[0])
    assert np.mean(gaps) < 0.015


MODELS = {
    "logreg": ("model=logreg",),
    "ridge": ("model=ridge",),
    "svm": ("model=svm", "folds=3", "refit=true"),
    "dense svm": ("model=svm", "model.C=100", "embedder=glove", "embedder.path=vectors.txt"),
    "rf": ("model=rf", "model.trees=40"),
    "vw_linear": ("model=vw_linear", "model.bits=14"),
    "han": (*HAN, "model.epochs=20", "model.patience=null", "model.hidden_size=16"),
    "transformer": (*TRANSFORMER, "model.epochs=20", "model.freeze_embedding=false"),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_model_learns_explains_and_saves_them(run, name, request):
    samples.glove()
    more = [f"model.name={request.getfixturevalue('sentence_model')}"] * (name == "transformer")
    result = run(*tagged_table(250), *MODELS[name], *more, "explain.texts=5")
    assert result.metric == "f1_micro"
    assert result.metrics["test/f1_micro"] > 0.9 > 0.7 > result.metrics["test/majority_f1_micro"]
    classifier, rows = textsweep.load(result.folder), read_csv(result.folder / "predictions.csv")
    saved = [json.loads(row["predicted"]) for row in rows]
    assert classifier.predict([row["text"] for row in rows]) == saved
    explained = {e.predicted: e for e in classifier.explain(TEXTS[:1])}
    for label in ANSWERS[0]:
        start, end, _ = max(explained[label].tokens, key=lambda span: span.score)
        assert TEXTS[0][start:end] in samples.TOPICS[label]


@pytest.mark.draws
def test_a_run_folder_holds_what_its_scores_are_made_of(run):
    noise = [(text, labels[::2] or ["food"]) for text, labels in tagged_examples(60, seed=1)]
    result = run(*tagged_table(more=noise), "model=svm")
    rows, names = pd.read_csv(result.folder / "predictions.csv"), sorted(samples.TOPICS)
    truth, predicted = (
        [[name in json.loads(cell) for name in names] for cell in rows[column]]
        for column in ("label", "predicted")
    )
    for name, value in by_scikit_learn(truth, predicted, rows.filter(like="p_")).items():
        assert result.metrics[f"test/{name}"] == pytest.approx(value, abs=1e-6)
        assert result.metrics[f"test/{name}_low"] < value <= result.metrics[f"test/{name}_high"]
    by_label = pd.read_csv(result.folder / "classes.csv")
    assert by_label["f1"].tolist() == pytest.approx(sk.f1_score(truth, predicted, average=None))
    thresholds = textsweep.load(result.folder).thresholds
    assert by_label["threshold"].tolist() == pytest.approx([thresholds[name] for name in names])
    assert "the true labels are: " in (result.folder / "report.html").read_text()
    assert (result.folder / "plots/labels.png").stat().st_size


def test_held_out_rows_are_not_decided_by_thresholds_that_were_tuned_on_them(context):
    """The probabilities are noise, which a threshold for each label can fit."""
    draw, names = np.random.default_rng(0), [f"label{at:02}" for at in range(60)]
    has_label, probabilities = draw.random((300, 60)) < 0.06, draw.random((300, 60))
    truth = [np.array(names)[row].tolist() for row in has_label]
    task = make_target("several labels", names, thresholds={}, metric="f1_macro")
    scored = Predictions.of(task, probabilities, Split(list(map(str, range(300))), truth))
    tuned = task.tuned(scored.rows, probabilities, None, context)
    flattered = task.space.indicators(tuned.rule.decide(probabilities))
    fair = measure(scored.instead(cross_fitted_decisions(scored, None, context)))["f1_macro"]
    assert fair < 0.117 < sk.f1_score(has_label, flattered, average="macro")


def test_predict_and_explain_on_the_command_line(run, cli):
    model = run(*tagged_table(), *QUICK).folder
    path = write_csv("new.csv", [[text] for text in TEXTS], ["text"])
    _, out, err = cli("predict", model, path)
    assert list(map(json.loads, pd.read_csv(io.StringIO(out))["predicted"])) == ANSWERS
    assert "get no label, because no label's probability reaches its threshold: 1" in err
    cli("predict", model, path, "-o", "out.jsonl")
    assert pd.read_json("out.jsonl", lines=True)["predicted"].tolist() == ANSWERS
    cli("explain", model, path, "-o", "why.jsonl")
    why = pd.read_json("why.jsonl", lines=True)
    assert why[["line", "given"]].to_numpy().tolist() == [[2, 1], [2, 1], [3, 1], [4, 0]]


@pytest.mark.parametrize("model", ["svm", "rf", "vw_linear"])
def test_labels_that_are_everywhere_or_nearly_nowhere(run, model):
    rows = [(text, [*labels, "always"]) for text, labels in tagged_examples(90)]
    rows += [("one of a kind", ["always", "once"])]
    test = [*rows[:20], ("never seen", ["always", "new"])]
    for name, split_rows in (("train.csv", rows[20:]), ("test.csv", test)):
        write_csv(name, [(text, json.dumps(labels)) for text, labels in split_rows])
    files = "dataset=table", "dataset.path=train.csv", "dataset.test_path=test.csv"
    small = ["model.bits=12"] if model == "vw_linear" else []
    result = run(*files, f"model={model}", *small, "folds=2", "explain.texts=3")
    notes = "\n".join(result.notes)
    for told in (
        "predict them for every text: always",
        "not in the training split: new",
        "predict them: once",
    ):
        assert told in notes
    scores = {row["label"]: float(row["f1"]) for row in read_csv(result.folder / "classes.csv")}
    assert (scores["always"], scores["new"]) == (1, 0)


def test_a_sweep_ranks_tests_and_blends_them(store, cli):
    swept = "model=svm,logreg", "embedder.max_features=3,500", "folds=2", "ensemble=true"
    status, out, err = cli("-m", *tagged_table(), *swept, *QUICK, "hydra.sweep.dir=s")
    assert status == 0, err
    assert "(most common labels)" in out
    assert [row["verdict"] for row in read_csv("s/leaderboard.csv")][-2:] == ["worse", "worse"]
    blend, rows = textsweep.load("s/ensemble"), read_csv("s/ensemble/predictions.csv")
    assert blend.predict(TEXTS) == ANSWERS
    assert blend.predict([r["text"] for r in rows]) == [json.loads(r["predicted"]) for r in rows]
    assert cli("compare", "s/0", "s/1")[0] == 0


def test_auto(cli, sentence_model):
    second = Path(sentence_model).with_name("another")
    second.exists() or second.symlink_to(sentence_model)
    quick = "candidate=words,encoder", "model.C=1", "folds=2", "hydra.sweep.dir=s", *QUICK
    encoders = f"plan.encoders=[{sentence_model},{second}]"
    status, _, err = cli("experiment=auto", *tagged_table(), encoders, *quick)
    assert status == 0, err
    assert re.search(r"Trial \d+, .*another.*: validation f1_", err), err
    assert textsweep.load("s/best").predict(TEXTS) == ANSWERS


@dataclass
class NoOptions:
    pass


@dataclass
class Bayes:
    weights: np.ndarray

    @classmethod
    def fit(cls, options, data, context):
        fitted = MultinomialNB(alpha=0.1).fit(data.train.vectors, data.train.targets)
        return cls(fitted.feature_log_prob_.T)

    def scores(self, inputs):
        return inputs.vectors @ self.weights

    def save(self, folder):
        np.save(folder / "weights.npy", self.weights)

    @classmethod
    def load(cls, folder):
        return cls(np.load(folder / "weights.npy"))


def test_an_outside_model_is_run_once_a_label_or_refused(run, monkeypatch):
    monkeypatch.setattr("textsweep.plugin.registry._registered", {})
    for name, provides in (("bayes", ["weights", "quick"]), ("large", ["costly"])):
        vectors = {"needs": ["document_vectors"], "embedder": "tfidf", "provides": provides}
        textsweep.register("model", Registration(name, "", NoOptions, Bayes, **vectors))
    result = run(*tagged_table(), "model=bayes")
    assert textsweep.load(result.folder).predict(TEXTS[:2]) == ANSWERS[:2]
    words = read_csv(result.folder / "explanations/weights.csv")
    assert words[0]["word"].split()[0] in samples.TOPICS[words[0]["label"]]
    with pytest.raises(UserError, match="too slow to train once for each label"):
        run(*tagged_table(), "model=large")


@pytest.mark.parametrize(
    ("override", "cause"),
    [("metric=accuracy", "f1_micro, f1_macro"), ("imbalance.positive=food", "several labels")],
)
def test_an_option_for_one_label_is_refused(run, override, cause):
    with pytest.raises(UserError, match=cause):
        run(*tagged_table(), override)


@pytest.mark.parametrize("mark", [",", " ", "|", "#"])
def test_a_separator_needs_no_quotes(run, mark):
    rows = [(text, mark.join(labels)) for text, labels in tagged_examples(60)]
    path = write_csv("a.csv", rows)
    result = run("dataset=table", f"dataset.path={path}", f"dataset.label_separator={mark}", *QUICK)
    assert textsweep.load(result.folder).labels == sorted(samples.TOPICS)
