"""Costs, the likeliest few, and scores by slice."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import top_k_accuracy_score

import samples
import textsweep
from samples import QUICK
from textsweep.data.corpus import Split
from textsweep.evaluation.metrics import measure
from textsweep.evaluation.slices import score_slices
from textsweep.targets.kinds import make_target
from textsweep.targets.predictions import Predictions

pytestmark = pytest.mark.slow


def with_costs(*rows):
    data = f"dataset.path={samples.write_csv('a.csv', samples.noisy(1500))}"
    costs = samples.write_csv("costs.csv", rows, ("label", "predicted", "cost"))
    return "dataset=table", data, f"costs={costs}", *QUICK


def test_the_saved_model_answers_with_the_least_expected_cost(run, cli):
    result = run(*with_costs(("Food", "sport", 10)))
    predictions = pd.read_csv(result.folder / "predictions.csv")
    assert list(predictions["predicted"] == "food") == list(predictions["p_food"] > 1 / 11)
    each = np.where(predictions["label"] == "food", 10, 1) * (
        predictions["label"] != predictions["predicted"]
    )
    assert (result.metric, result.metrics["test/cost"]) == ("cost", pytest.approx(each.mean()))
    plainly = (predictions["p_food"] > 0.5) != (predictions["label"] == "food")
    assert each.mean() < (plainly * np.where(predictions["label"] == "food", 10, 1)).mean()

    assert cli("export", result.folder, "-o", "served")[0] == 0
    for model in (result.folder, "served"):
        assert textsweep.load(model).predict(predictions["text"]) == list(predictions["predicted"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("food", "music", 2)], "line 2: 'music' is not one of the classes"),
        ([("food", "sport", "-1")], "must be a number of 0 or more"),
        ([("food", "sport", 2), ("food", "sport", 3)], "line 3 gives a second cost"),
    ],
)
def test_bad_costs_are_named_by_line(rows, message, cli):
    assert message in " ".join(cli(*with_costs(*rows))[2].split())


def test_costs_are_refused_for_several_labels(cli):
    costs = with_costs(("food", "sport", 2))[2]
    status, _, errors = cli(*samples.tagged_table(), costs, *QUICK)
    assert (status, "costs" in errors) == (1, True)


def test_the_top_three_of_many_classes(run, cli):
    draw = np.random.default_rng(0)
    rows = [
        (f"w{(at + draw.integers(4)) % 12} w{draw.integers(12)} n{n}x{at}", f"c{at:02}")
        for at in range(12)
        for n in range(40)
    ]
    result = run("dataset=table", f"dataset.path={samples.write_csv('a.csv', rows)}", *QUICK)
    predictions, model = (
        pd.read_csv(result.folder / "predictions.csv"),
        textsweep.load(result.folder),
    )
    chances = model.predict_proba(predictions["text"])
    expected = top_k_accuracy_score(predictions["label"], chances, k=3, labels=model.labels)
    assert result.metrics["test/top3_accuracy"] == pytest.approx(expected)

    (top,) = model.predict_top(predictions["text"][:1], 3)
    assert list(dict(top)) == [model.labels[at] for at in np.argsort(-chances[0])[:3]]
    cli("predict", result.folder, "a.csv", "--top", "3", "-o", "out.jsonl")
    first = pd.read_json("out.jsonl", lines=True).iloc[0]
    assert json.dumps(model.predict_top([first["text"]], 3)[0][2][0]) in first.to_json()


def sliced(seed, rows, weak_accuracy=0.8):
    draw = np.random.default_rng(seed)
    shop, has = draw.choice(8, rows, p=np.arange(1, 9) / 36), draw.random(rows) < 0.4
    is_right = draw.random(rows) < np.where(shop == 7, weak_accuracy, 0.8)
    texts = [f"{at} {'x' * draw.integers(50)}" for at in range(rows)]
    split = replace(
        Split(texts, np.where(has, "b", "a").tolist()), slices={"shop": list(map(str, shop))}
    )
    predictions = Predictions.of(
        make_target("one label", ["a", "b"]), np.eye(2)[(has == is_right) * 1], split
    )
    return replace(predictions, known_units=np.arange(rows))


@pytest.mark.parametrize("metric", ["accuracy", "f1_macro"])
def test_slices_are_seldom_marked_by_luck(metric, monkeypatch):
    monkeypatch.setattr("textsweep.evaluation.slices.intervals", lambda *_: {})
    runs = [score_slices(sliced(seed, 150), metric) for seed in range(300)]
    assert np.mean([any(one.verdict for one in slices) for slices in runs]) <= 0.06


def test_a_weak_slice_comes_first_and_is_marked():
    first = score_slices(sliced(0, 1000, 0.55), "accuracy")[0]
    assert (first.column, first.value, first.verdict) == ("shop", "7", "weaker")
    assert first.low < 0.55 < first.high


@pytest.mark.parametrize("more", [(), ("folds=3",), samples.NUMBERS])
def test_a_run_and_an_evaluation_score_slices_that_the_model_never_sees(more, run):
    asked = "dataset.label_column=stars", "dataset.slice_columns=[shop]", *more, *QUICK
    result = run(*samples.rated(), *asked)
    samples.rated(80, "new.csv", seed=1)
    for scored_run in (result, textsweep.evaluate(result.folder, "new.csv", output="e")):
        slices = pd.read_csv(scored_run.folder / "slices.csv")
        assert (
            slices.groupby("column")["rows"].sum().tolist()
            == [scored_run.metrics["data/test_rows"]] * 2
        )
        assert {"north", "south"} < set(slices["value"])
        assert "north" in (scored_run.folder / "report.html").read_text()
    assert len(textsweep.load(result.folder).predict(["soup"])) == 1


def test_thresholds_of_several_labels_suit_the_metric_that_was_asked_for(context):
    draw, labels = np.random.default_rng(0), [f"l{at:02}" for at in range(40)]
    usual = np.array([-0.5] * 4 + [-6.0] * 36)  # in log-odds

    def drawn(rows):
        chances = 1 / (1 + np.exp(-usual - 1.5 * draw.normal(size=(rows, 40))))
        has = draw.random(chances.shape) < chances
        return chances, Split(
            [""] * rows, [np.array(labels)[label_mask].tolist() for label_mask in has]
        )

    (chances, held_out), new, scores = drawn(600), drawn(5000), {}
    for metric in (names := ("f1_micro", "f1_macro", "exact_match")):
        target = make_target("several labels", labels, metric=metric).tuned(
            held_out, chances, None, context
        )
        scores[metric] = measure(Predictions.of(target, *new), names)
    for metric in names[1:]:
        assert scores[metric][metric] > scores["f1_micro"][metric] + 0.01
