"""A verdict over all rows must not hide a failing class, or rest on too little."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import samples
import textsweep
from samples import QUICK, one_line
from textsweep.data.corpus import Split
from textsweep.evaluation.changes import changes_since
from textsweep.evaluation.metrics import measure
from textsweep.evaluation.resampling import intervals
from textsweep.evaluation.scoring import class_scores
from textsweep.evaluation.slices import score_slices
from textsweep.plugin.context import Context
from textsweep.runs.ensemble_selection import select_ensemble
from textsweep.runs.goal import Goal
from textsweep.settings import ImbalanceOptions
from textsweep.targets.kinds import make_target
from textsweep.targets.predictions import Predictions


def answers(truth, predicted, **slices):
    labels = sorted({*truth, *predicted})
    rows = Split([f"text {n:05}" for n in range(len(truth))], list(truth), slices=slices)
    probabilities = np.array(predicted)[:, None] == np.array(labels)
    return Predictions(make_target("one label", labels), list(predicted), probabilities * 1.0, rows)


def intents(each, seed):
    """Forty classes, each with a word of its own, which one text in five lacks."""
    draw, rows = np.random.default_rng(seed), []
    for label in (f"{a}{b}" for a in "abcde" for b in "stuvwxyz"):
        for _ in range(each):
            word = f"word{label}" if draw.random() < 0.8 else "something"
            rows.append((" ".join([word, *draw.choice(samples.FILLER, 7)]), label))
    return pd.DataFrame(rows, columns=["text", "label"])


def test_evaluate_names_a_collapsed_class_first(run, cli):
    intents(25, seed=0).to_csv("a.csv", index=False)
    folder = run("dataset=table", "dataset.path=a.csv", "model=svm", *QUICK).folder
    new = intents(10, seed=1)
    new.assign(text=new["text"].str.replace("wordbt", "wordcu")).to_csv("new.csv", index=False)
    out = one_line(cli("evaluate", folder, "new.csv", "-o", "e")[1])
    for text in (out, one_line(Path("e/report.html").read_text())):
        assert text.index("bt (F1 ") < text.index("not significantly different from its test")


def test_a_fall_in_precision_alone_is_marked():
    """Every row of `a` is still found, and one row in ten of the large classes joins it."""
    truth = ["a"] * 25 + ["b", "c"] * 500
    predicted = [*truth[:25], *["a"] * 100, *truth[125:]]
    changes = changes_since(class_scores(answers(truth, truth)), answers(truth, predicted), 1)
    assert (changes[0].label, changes[0].verdict) == ("a", "worse")


def test_an_abstaining_model_reports_each_class_and_warns_of_the_ones_that_fail(run):
    vague = [(text, "music") for text, _ in samples.noisy(150, seed=1, clarity=0.5)]
    vague += samples.noisy(150, seed=2, clarity=0.5)
    clear = [(f"{label} {text}", label) for text, label in samples.examples(2, 500)]
    path = samples.write_csv("a.csv", [*clear, *vague])
    result = run("dataset=table", f"dataset.path={path}", "abstain.precision=0.93", *QUICK)
    test = pd.read_csv(result.folder / "predictions.csv")
    given = test[~test["abstained"]]
    classes = pd.read_csv(result.folder / "classes.csv", index_col="label")
    coverage = (~test["abstained"]).groupby(test["label"]).mean()
    precision = (given["label"] == given["predicted"]).groupby(given["predicted"]).mean()
    assert classes["coverage"].to_dict() == pytest.approx(coverage.to_dict())
    assert classes["answered_precision"].dropna().to_dict() == pytest.approx(precision.to_dict())
    (warning,) = [text for text in result.warnings if "music (" in text]
    assert "food" not in warning
    assert warning in one_line(Path(result.folder, "report.html").read_text())


@pytest.mark.parametrize("metric", ["f1_macro", "accuracy"])
def test_a_slice_is_not_marked_for_its_mix_of_classes(metric):
    draw, is_marked = np.random.default_rng(0), []
    for _ in range(50):
        shop = draw.choice(["north", "south"], 400)
        mixes = draw.choice([*"abc"], 400), draw.choice([*"abc"], 400, p=[0.9, 0.05, 0.05])
        truth = np.where(shop == "north", *mixes)
        is_wrong = draw.random(400) < np.where(truth == "a", 0.05, 0.4)
        predicted = np.where(is_wrong, draw.choice([*"abc"], 400), truth)
        scored = answers(truth.tolist(), predicted.tolist(), shop=shop.tolist())
        is_marked.append(any(part.verdict for part in score_slices(scored, metric)))
    assert np.mean(is_marked) <= 0.06


def test_a_slice_of_one_row_has_no_interval_and_no_verdict():
    truth, shops = ["a", "b"] * 100, ["lone", *["big"] * 199]
    scored = answers(truth, ["b", *truth[1:]], shop=shops)
    lone = score_slices(scored, "accuracy")[-1]
    assert (lone.value, lone.low, lone.p_value, lone.verdict) == ("lone", None, None, "")


@pytest.mark.parametrize("metric", ["accuracy", "f1", "f1_macro"])
def test_a_slice_without_mistakes_is_not_listed_as_the_weakest(metric):
    truth, predicted = ["a"] * 60 + ["a", "b"] * 60, ["a"] * 60 + ["a", "b", "b", "a"] * 30
    scored = answers(truth, predicted, shop=["perfect"] * 60 + ["weak"] * 120)
    shops = [part.value for part in score_slices(scored, metric) if part.column == "shop"]
    assert shops == ["weak", "perfect"]


def test_an_interval_holds_its_estimate_even_with_many_rare_labels():
    draw, names = np.random.default_rng(0), [f"label{n:03}" for n in range(150)]
    has_label = draw.random((120, 150)) < 0.02
    probabilities = 1 / (1 + np.exp(-draw.normal(has_label * 1.0 - 3)))
    rows = Split(list(map(str, range(120))), [np.array(names)[row].tolist() for row in has_label])
    scored = Predictions.of(
        make_target("several labels", names, default_threshold=0.2), probabilities, rows
    )
    scores = measure(scored)
    for name, (low, high) in intervals(scored, list(scores)).items():
        assert low <= scores[name] <= high, name


def test_a_test_split_of_one_group_gets_no_interval_and_no_verdict(cli):
    for name, seed in (("train", 0), ("test", 1)):
        rows = samples.noisy(200, seed)
        shops = [f"shop {n % 20}" if name == "train" else "new" for n in range(200)]
        table = pd.DataFrame(rows, columns=["text", "label"]).assign(shop=shops)
        table.to_csv(f"{name}.csv", index=False)
    files = "dataset.path=train.csv", "dataset.test_path=test.csv", "dataset.group_column=shop"
    swept = "-m", "dataset=table", *files, *QUICK, "model=svm,logreg", "hydra.sweep.dir=s"
    outputs = [cli(*swept)[1], Path("s/best/report.html").read_text()]
    outputs.append(cli("evaluate", "s/best", "test.csv")[1])
    outputs.append(cli("compare", "s/0", "s/1", "--on", "test.csv")[1])
    for text in map(one_line, outputs):
        assert "no confidence interval or significance test is possible" in text
        verdicts = r"significantly (better|worse|different)\b|distinguishable"
        assert not re.findall(rf"\(95% interval|{verdicts}", text)
    assert "test/accuracy_low" not in textsweep.evaluate("s/best", "test.csv").metrics


def test_an_ensemble_does_not_win_by_log_loss_while_a_member_has_a_far_better_f1():
    """With 4% of positive rows, such a gap is within the noise of the held-out rows."""
    target = make_target("one label", ["common", "rare"], positive="rare", metric="f1")
    options, goal = ImbalanceOptions(False, 1, False, None, None), Goal(target, "f1", False, 1)
    wins_from_behind = []
    for seed in range(12):
        draw = np.random.default_rng(seed)
        is_rare = draw.random(500) < 0.04
        rows = Split(list(map(str, range(500))), np.where(is_rare, "rare", "common").tolist())
        models = []
        for bias in (-3.2, -2):
            chance = 1 / (1 + np.exp(-draw.normal(1.3 * is_rare + bias, 1)))
            models.append(Predictions.of(target, np.c_[1 - chance, chance], rows))
        outcome = select_ensemble(models, goal, options, Context(Path()))
        best = max(measure(model)["f1"] for model in models)
        if best - measure(outcome.held_out)["f1"] > 0.05:
            wins_from_behind.append(outcome.ensemble_wins)
    assert set(wins_from_behind) == {False}
