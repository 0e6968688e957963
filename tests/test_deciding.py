"""`compare --on`, evaluations against each other and against training, and a paper's table."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import samples
import textsweep
from samples import QUICK
from textsweep.data.corpus import Split
from textsweep.evaluation.resampling import gain_interval
from textsweep.targets.kinds import make_target
from textsweep.targets.predictions import Predictions

pytestmark = pytest.mark.slow


def train(name, rows, *more):
    data = f"dataset.path={samples.write_csv(f'{name}.csv', rows)}"
    return textsweep.run(["dataset=table", data, *QUICK, f"hydra.run.dir={name}", *more])


@pytest.fixture
def models():
    """`old` learnt from labels of which many are wrong. `llm` is nearly always right."""
    draw = random.Random(0)
    train("old", samples.noisy(30, clarity=0.55))
    train("new", samples.noisy(400, seed=1))
    rows = [
        (
            text,
            label,
            draw.choices([label, f" {label.title()}.", "I'm not sure", ""], [80, 16, 3, 1])[0],
        )
        for text, label in samples.noisy(600, seed=5)
    ]
    samples.write_csv("fresh.csv", rows, ("text", "label", "llm"))
    return pd.read_csv("fresh.csv", keep_default_na=False)


def test_models_and_a_column_are_scored_on_one_file(models, cli):
    asked = "--on", "fresh.csv", "--column", "llm", "-o", "c", "--save-cascade", "cascade"
    status, out, errors = cli("compare", "old", "new", *asked)
    assert status == 0, errors
    board = pd.read_csv("c/leaderboard.csv", index_col="name")
    unknown = models["llm"].isin(["I'm not sure", ""])
    right = {
        n: textsweep.load(n).predict(models["text"]) == models["label"] for n in ("old", "new")
    }
    expected = {"llm": 1 - unknown.mean()} | {
        name: is_right.mean() for name, is_right in right.items()
    }
    assert board["test/accuracy"].to_dict() == pytest.approx(expected, abs=1e-4)
    assert list(board["verdict"]) == ["better", "better", "reference"]
    assert list(board["test/log_loss"].isna()) == [True, False, False]
    assert board["unknown_answers"]["llm"] == unknown.sum()
    assert "I'm not sure" in " ".join(out.split())
    changes = pd.read_csv("c/changes.csv")["change"].value_counts()
    assert changes["fixed"] == (right["new"] & ~right["old"]).sum()

    cli("predict", "cascade", "fresh.csv", "-o", "out.csv")
    passed_on = pd.read_csv("out.csv")["abstained"]
    assert 0 < passed_on.mean() < 1
    assert np.where(passed_on, ~unknown, right["new"]).mean() > expected["new"] + 0.05


def test_an_unknown_answer_also_counts_against_f1(models):
    positive = textsweep.load("new").positive
    models["llm"] = models["label"].where(models["label"] == positive, "no idea")
    board = textsweep.compare("new", models, columns="llm", metric="f1").leaderboard
    share = (models["label"] == positive).mean()
    assert board.set_index("name")["test/f1"]["llm"] == pytest.approx(2 * share / (1 + share))


def test_the_exit_status_says_whether_the_last_model_passes(models, cli):
    models.head(12).to_csv("few.csv", index=False)
    train("twin", samples.noisy(400, seed=3))
    for names, file, asked, status, phrase in (
        (("old", "new"), "fresh.csv", "better", 0, "Passed"),
        (("new", "old"), "fresh.csv", "no-worse", 3, "more rows would not help"),
        (("new", "twin"), "few.csv", "no-worse", 3, "too few rows to tell"),
        (("old", "new"), "new.csv", "better", 0, "On 120 rows that neither was trained on"),
    ):
        exit_status, out, _ = cli("compare", *names, "--on", file, "--require", asked)
        assert (exit_status, phrase in " ".join(out.split())) == (status, True), out
    comparison = textsweep.compare(["old", textsweep.load("new")], models, require="better")
    assert (comparison.passed, len(comparison.leaderboard)) == (True, 2)


@pytest.mark.parametrize(("rows", "differing"), [(60, 0.02), (300, 0.06), (1000, 0.2)])
def test_a_model_that_is_worse_by_the_margin_seldom_passes(rows, differing):
    draw, passed = np.random.default_rng(0), []
    split = Split(list(map(str, range(rows))), ["a"] * rows)
    for _ in range(250):
        kind = draw.choice(3, rows, p=[differing / 2 + 0.01, differing / 2 - 0.01, 1 - differing])
        old, new = (
            replace(
                Predictions.of(make_target("one label", ["a", "b"]), np.eye(2)[wrong * 1], split),
                known_units=np.arange(rows),
            )
            for wrong in (kind == 1, kind == 0)
        )
        passed.append(gain_interval(old, new, "accuracy")[1] > -0.02)
    assert np.mean(passed) <= 0.06


def test_evaluations_are_compared_like_runs(models, store, cli):
    evaluations = [textsweep.evaluate(n, "fresh.csv", output=f"e_{n}") for n in ("old", "new")]
    for names in (["e_old", "e_new"], [result.run_id for result in evaluations]):
        status, out, errors = cli("compare", *names, "--require", "better")
        assert (status, "Passed" in out) == (0, True), errors


@pytest.mark.parametrize(
    ("data", "column"),
    [(samples.tagged_table, "labels"), (lambda: (*samples.rated(), *samples.NUMBERS), "price")],
)
def test_a_column_of_several_labels_or_numbers(data, column, run):
    folder = run(*(overrides := data()), *QUICK).folder
    table = pd.read_csv(overrides[1].partition("=")[2], keep_default_na=False)
    comparison = textsweep.compare(
        folder, table.assign(other=table[column]), columns="other", output="c"
    )
    board = comparison.leaderboard.set_index("name")
    assert board.filter(regex="test/(mae|exact_match)$").loc["other"].item() == (column == "labels")


def test_evaluate_says_whether_a_model_fell_and_in_which_class(cli):
    train("m", samples.examples(3, 100))
    rows = samples.examples(3, 60, seed=1)
    samples.write_csv("same.csv", rows)
    vague = [
        (f"{text.split()[-1]} goal coach match {n}", label)
        for n, (text, label) in enumerate(rows[:60])
    ]
    samples.write_csv("fallen.csv", [*vague, *rows[60:]])
    out = cli("evaluate", "m", "same.csv")[1]
    assert "is not significantly different from its test score" in " ".join(out.split())
    out = cli("evaluate", "m", "fallen.csv")[1]
    assert "is significantly worse than its test score" in " ".join(out.split())
    assert [
        line for line in out.splitlines() if "food" in line and "1.000" in line and "worse" in line
    ]


def test_rows_that_it_was_trained_on_hide_no_fall(cli):
    learnt = samples.noisy(1500, clarity=0.95)
    train("m", learnt, "model.C=1000", "split.test=0.1")
    samples.write_csv("mixed.csv", [*learnt, *samples.noisy(120, seed=1, clarity=0.3)])
    out = cli("evaluate", "m", "mixed.csv")[1]
    assert "The model's score is significantly worse than its test score at training" in out


def test_a_new_class_gets_test_rows_beside_the_kept_ones():
    before = train("before", samples.examples(2))
    after = train("after", samples.examples(3), "split.keep=before")
    old, new = (pd.read_csv(result.folder / "predictions.csv") for result in (before, after))
    assert set(new["text"][new["label"] != "music"]) == set(old["text"])
    assert (new["label"] == "music").sum() >= 6


def test_a_sweep_over_datasets_writes_a_table_for_a_paper(cli):
    for name, seed in (("a_1.csv", 0), ("b&c.csv", 1)):
        samples.write_csv(name, samples.noisy(400, seed))
    swept = "dataset.path=a_1.csv,'b&c.csv'", "model=svm,logreg", "seed=0,1", "hydra.sweep.dir=s"
    assert cli("-m", "dataset=table", *swept, *QUICK)[0] == 0
    latex = Path("s/table.tex").read_text()
    assert [n for n in (r"\toprule", r"a\_1", r"b\&c", r"\pm") if n not in latex] == []
    assert "not significantly different from the best" in Path("s/table.md").read_text()
    assert len(pd.read_csv("s/table.csv")) >= 2
