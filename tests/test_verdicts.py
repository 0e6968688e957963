"""Verdicts that stay honest: on noise, on changed data, across datasets and on small counts."""

import random
import re
from pathlib import Path

import pandas as pd
import pytest

import samples
from samples import QUICK, examples, read_csv, write_csv
from textsweep import UserError

pytestmark = pytest.mark.slow


def table(rows, path):
    return "dataset=table", f"dataset.path={write_csv(path, rows)}", *QUICK


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize("seed", range(3))
def test_nothing_wins_on_shuffled_labels(cli, seed):
    texts, labels = zip(*examples(each=100), strict=True)
    rows = zip(texts, random.Random(seed).sample(labels, len(labels)), strict=True)
    status, out, _ = cli("-m", *table(rows, "a.csv"), "model=svm,logreg", "hydra.sweep.dir=out")
    assert status == 0
    assert out.index("No model is significantly better than a constant") < out.index("Leaderboard")
    assert "winner" not in out + Path("out/leaderboard.csv").read_text()
    assert "best model in validation" not in words(out)
    assert (
        "not significantly better than a constant prediction"
        in Path("out/best/report.html").read_text()
    )


def test_test_rows_are_kept_through_new_labels_and_rows_and_compared(store, run, cli):
    rows = examples(each=100)
    first = run(*table(rows, "a.csv"))
    kept = [row["text"] for row in read_csv(first.folder / "predictions.csv")]
    other = {"food": "sport", "sport": "food"}
    changed = [(text, other[label] if text in kept[:4] else label) for text, label in rows]
    second = run(*table(changed + examples(seed=1), "b.csv"), f"split.keep={first.folder}")
    assert {row["text"] for row in read_csv(second.folder / "predictions.csv")} == set(kept)
    for names in ((first.folder, second.folder), (second.run_id, first.run_id)):
        status, out, err = cli("compare", *names)
        assert status == 0, err
        assert "on the 40 test rows that they share, using the labels of the newest run" in words(
            out
        )
        assert "Rows whose label changed: 4." in words(out)
        assert words(out).count("test accuracy is 0.900") == 2
        assert "is not significantly different from" in words(out)
        assert "winner" not in out
        assert "best model in validation" not in words(out)
    assert first.metrics["test/accuracy"] == 1


def test_test_rows_are_kept_from_a_run_that_did_not_clean_html(run):
    data = table([(f"<p>{text}</p>", label) for text, label in examples()], "a.csv")
    first = run(*data, "dataset.clean_markup=false")
    second = run(*data, f"split.keep={first.folder}")
    before, after = (read_csv(result.folder / "predictions.csv") for result in (first, second))
    assert {row["text"] for row in before} == {f"<p>{row['text']}</p>" for row in after}


def test_runs_that_share_no_test_rows_are_told_how_to(run, cli):
    first, second = (run(*table(examples(seed=seed), f"{seed}.csv")) for seed in (0, 1))
    assert "split.keep=" in cli("compare", first.folder, second.folder)[2]
    with pytest.raises(UserError, match="No row of this data"):
        run(*table(examples(seed=1), "1.csv"), f"split.keep={first.folder}")
    with pytest.raises(UserError, match="must name the folder"):
        run(*samples.table(), "split.keep=nowhere")


def numbered(rows, path):
    write_csv(path, [(at, *row) for at, row in enumerate(rows)], ("id", "text", "label"))
    return "dataset=table", f"dataset.path={path}", "dataset.id_column=id", *QUICK


def texts_on_test(result):
    return {row["text"] for row in read_csv(result.folder / "predictions.csv")}


def test_an_id_pairs_rows_only_where_its_text_is_the_same_or_edited(run, cli):
    rows = examples(each=100)
    first = run(*numbered(rows, "a.csv"))
    keep = f"split.keep={first.folder}"
    renumbered = run(*numbered(rows[::-1], "b.csv"), keep)
    assert texts_on_test(renumbered) == texts_on_test(first)
    edited = run(*numbered([(f"Re: {text}", label) for text, label in rows], "c.csv"), keep)
    assert texts_on_test(edited) == {f"Re: {text}" for text in texts_on_test(first)}
    out = words(cli("compare", first.folder, edited.folder)[1])
    assert "on the 40 test rows that they share" in out
    unrelated = run(*numbered(examples(each=100, seed=1), "d.csv"))
    assert "cannot be paired" in words(cli("compare", first.folder, unrelated.folder)[2])


def test_a_sweep_that_may_abstain_says_how_much_each_job_answers(cli):
    overrides = *samples.table(each=20), *QUICK, "abstain.precision=0.99", "model.C=1,2"
    out = words(cli("-m", *overrides)[1])
    assert "95% interval coverage" in out
    assert "The model abstains on every text." in out


def test_compare_says_when_it_changes_the_metric(run, cli):
    runs = [run(*samples.table(), f"metric={m}", *QUICK).folder for m in ("accuracy", "roc_auc")]
    assert "selected by accuracy and roc_auc" in words(cli("compare", *runs)[1])
    assert "Leaderboard, by roc_auc" in cli("compare", *runs, "--metric", "roc_auc")[1]


def test_a_sweep_over_datasets_has_a_winner_for_each(cli):
    write_csv("two.csv", examples(2))
    write_csv("three.csv", examples(3))
    swept = "dataset.path=two.csv,three.csv", "model=svm,logreg", "hydra.sweep.dir=out"
    status, out, _ = cli("-m", "dataset=table", *swept, *QUICK)
    assert status == 0
    assert words(out).count("The best model in validation is") == 2
    board = pd.read_csv("out/leaderboard.csv")
    assert board[board["verdict"] == "winner"]["table"].tolist() == [1, 2]
    assert "accuracy two three" in words(out)
    assert re.search(r"model=svm +1\.000\*? +1\.000", out)


@pytest.mark.parametrize(("text", "recall"), [("goal match", 1), ("soup bread", 0)])
def test_one_positive_in_test_gives_a_wide_interval(run, text, recall):
    test = write_csv("test.csv", [*examples(1, seed=1), (text, "sport")])
    metrics = run(*samples.table(), f"dataset.test_path={test}", *QUICK).metrics
    assert metrics["test/recall"] == recall
    for name in ("recall", "f1"):
        assert metrics[f"test/{name}_high"] - metrics[f"test/{name}_low"] > 0.8


def test_no_spread_over_seeds_is_said_to_be_no_randomness(cli):
    out = cli("-m", "seed=0,1", *QUICK)[1]
    assert "±0.000" not in out
    assert "gave the same score for every seed" in words(out)
