"""The leaderboard, `compare`, grids and `experiment=auto`."""

import json
import re
import shutil
from pathlib import Path

import pytest

import samples
import textsweep
from samples import QUICK, read_csv
from textsweep.config.plan import make_plan

pytestmark = pytest.mark.slow

STORED = Path(__file__).parent / "saved_sweeps"


@pytest.fixture
def sweep(cli):
    def call(*overrides, status=0):
        exit_status, call.out, call.err = cli("-m", *overrides, "hydra.sweep.dir=s")
        assert exit_status == status, call.err
        return read_csv("s/leaderboard.csv")

    return call


def test_a_sweep_of_seeds_alone_is_named_for_its_model(sweep):
    sweep(*QUICK, "seed=0,1", "model=svm")
    assert "model=svm (2 seeds)" in sweep.out


def test_the_winner_is_chosen_on_dev_and_the_rest_are_tested_against_it(sweep, store):
    rows = sweep(*QUICK, "embedder.max_features=1,5000", "seed=0,1", "model=rf", "model.trees=30")
    assert [row["verdict"] for row in rows] == ["winner", "winner", "worse", "worse"]
    assert float(rows[2]["p_value"]) < 0.05
    accuracies = [float(row["test/accuracy"]) for row in rows[:2]]
    assert float(rows[0]["test/accuracy_mean"]) == pytest.approx(sum(accuracies) / 2)
    assert (
        float(rows[0]["test/accuracy_low"]) < accuracies[0] < float(rows[0]["test/accuracy_high"])
    )
    assert "(2 seeds)" in sweep.out
    winner = Path("s", rows[0]["folder"], "predictions.csv")
    assert Path("s/best/predictions.csv").read_bytes() == winner.read_bytes()
    parent = store.get_run(store.get_run(rows[0]["run_id"]).data.tags["mlflow.parentRunId"])
    assert parent.data.tags["best.run_id"] == rows[0]["run_id"]
    stored = {artifact.path for artifact in store.list_artifacts(parent.info.run_id)}
    assert {"leaderboard.csv", "report.html", "plots"} <= stored
    assert {"time.png", "embedder.max_features.png"} <= {p.name for p in Path("s/plots").iterdir()}


def test_a_job_that_is_better_only_on_test_does_not_win(sweep):
    """In train and dev the order of two words tells the label. In test it misleads."""

    def file(name, count, first):
        texts = ("up down", "down up")[:: 1 if first else -1]
        rows = [(f"{texts[at % 2]} {name}{at}", "ab"[at % 2]) for at in range(count)]
        return samples.write_csv(f"{name}.csv", rows)

    data = f"dataset.path={file('x', 100, True)}", f"dataset.test_path={file('y', 60, False)}"
    rows = sweep("dataset=table", *data, *QUICK, "embedder.ngrams=1,2")
    assert ["ngrams=2" in rows[0]["overrides"], rows[1]["verdict"]] == [True, "better"]


def test_a_grid_skips_misfits_and_runs_a_model_without_an_embedder_once(sweep):
    rows = sweep(*samples.table(), *QUICK, "model=svm,vw_linear", "embedder=tfidf,random")
    assert sorted("vw_linear" in row["overrides"] for row in rows) == [False, True]
    assert "'random' does not provide them" in sweep.err


def test_a_failed_job_has_its_row_and_cause(sweep, monkeypatch, store):
    monkeypatch.setattr("textsweep_plugins.models.forest.Forest.fit", lambda *_: 1 / 0)
    first, second = sweep(*samples.table(), *QUICK, "model=rf,svm", status=1)
    assert (first["status"], second["status"]) == ("FINISHED", "FAILED")
    assert "ZeroDivisionError" in second["error"]
    assert store.get_run(second["run_id"]).data.tags["error"] == second["error"]


def test_compare_pairs_runs_by_folder_or_id_and_on_the_rows_that_they_share(store, run, cli):
    good, poor = (run(*QUICK, f"embedder.max_features={size}") for size in (5000, 1))
    assert cli("compare", poor.folder, good.run_id, "-o", "out")[0] == 0
    rows = read_csv("out/leaderboard.csv")
    assert [(row["run_id"], row["verdict"]) for row in rows] == [
        (good.run_id, "winner"),
        (poor.run_id, "worse"),
    ]
    assert "1 other model is significantly worse" in " ".join(cli("compare")[1].split())
    status, out, _ = cli("compare", good.folder, run(*QUICK, "split.seed=1").folder)
    assert (status, "test rows that they share" in out) == (0, True)


@pytest.mark.usefixtures("no_sentence_extra")
def test_auto_leaves_a_best_model_and_says_what_it_left_out(sweep):
    rows = sweep("experiment=auto", samples.table()[1], "model.C=1")
    assert "pip install 'textsweep[sentence]'" in sweep.err
    assert "The search left out candidate=han. It needs 5,000" in Path("s/report.html").read_text()
    assert (rows[0]["status"], rows[0]["cv/folds"]) == ("FINISHED", "5")
    assert textsweep.load("s/best/model").predict(["soup", "goal"]) == ["food", "sport"]
    assert Path("s/best/explanations/vocabulary.csv").exists()


def test_auto_can_be_narrowed_to_a_model_without_its_swept_option(sweep):
    (row,) = sweep("experiment=auto", samples.table()[1], "candidate=vw", "folds=2", *QUICK)
    assert row["status"] == "FINISHED"


def test_a_mistake_in_the_data_is_told_once(cli):
    status, _, err = cli("experiment=auto", "dataset.path=typo.csv")
    assert (status, err.count("There is no file")) == (1, 1)


def test_a_job_that_fails_before_it_begins_has_its_row(sweep, monkeypatch):
    monkeypatch.setattr("textsweep.runs.job._reused", lambda *_: 1 / 0)
    rows = sweep(*samples.table(), *QUICK, "model.C=1,2", status=1)
    assert [row["status"] for row in rows] == ["FAILED"] * 2


def test_a_sweep_that_reused_jobs_has_them_under_its_id(store, sweep, cli):
    first = sweep(*samples.table(), *QUICK, "model.C=1,2")
    sweep(*samples.table(), *QUICK, "model.C=1,3", "resume=true")
    assert cli("compare", json.loads(Path("s/sweep.json").read_text())["run_id"], "-o", "o")[0] == 0
    ids = {row["run_id"] for row in read_csv("o/leaderboard.csv")}
    assert (len(ids), len(ids & {row["run_id"] for row in first})) == (2, 1)


def test_a_run_repeated_with_its_seed_is_not_pooled(run, cli):
    folders = [run(*samples.table(), *QUICK).folder for _ in range(2)]
    assert cli("compare", *folders, "-o", "out")[0] == 0
    assert [row["seeds"] for row in read_csv("out/leaderboard.csv")] == ["1", "1"]


def test_a_half_written_record_is_no_job(sweep):
    Path("s/0/.partial-x").mkdir(parents=True)
    Path("s/0/.partial-x/run.json").write_text("{")
    assert len(sweep(*samples.table(), *QUICK)) == 1


@pytest.mark.parametrize("how", [["hydra.run.dir=."], ["-m", "hydra.sweep.dir=."]])
def test_the_users_own_files_are_not_replaced(cli, how):
    Path("plots").mkdir()
    Path("plots/thesis.png").touch()
    status, _, err = cli(*how, *QUICK)
    assert (status, "holds plots" in err, Path("plots/thesis.png").exists()) == (1, True, True)


def test_a_spent_budget_still_leaves_one_model(sweep):
    rows = sweep(*samples.table(), *QUICK, "model.C=1,2,3", "budget=0.01")
    assert [row["status"] for row in rows] == ["FINISHED", "SKIPPED", "SKIPPED"]


def test_a_users_own_experiment_is_found_and_a_shadowed_one_is_named(cli):
    Path("mine/experiment").mkdir(parents=True)
    for name in ("tuned", "auto"):
        Path(f"mine/experiment/{name}.yaml").write_text(
            "# @package _global_\ndefaults:\n  - override /model: svm\nmodel:\n  C: 0.25\n"
        )
    status, _, err = cli("--config-dir", "mine", "experiment=tuned", *QUICK, "hydra.run.dir=r")
    assert (status, "auto.yaml has the name of a built-in" in err) == (0, True)
    assert '"model.C": 0.25' in Path("r/run.json").read_text()
    assert "textsweep --config-dir mine experiment=tuned" in Path("r/report.html").read_text()


@pytest.mark.parametrize("stored", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_a_sweep_stored_in_an_earlier_format_can_be_compared_and_uploaded(cli, store, stored):
    shutil.copytree(stored, "old")
    assert cli("compare", "old", "-o", "new")[0] == 0
    for column in ("run_id", "verdict", "p_value", "test/f1_macro"):
        old, new = (
            [row[column] for row in read_csv(f"{f}/leaderboard.csv")] for f in ("old", "new")
        )
        assert old == new
    assert cli("upload", "old")[0] == 0
    assert [run.info.status for run in store.search_runs(["1"])] == ["FINISHED"] * 3


def test_runs_with_other_dev_rows_are_not_ranked_against_each_other(sweep):
    rows = sweep(*QUICK, "folds=null,2,3", "embedder.max_features=1,5000")
    assert [row["verdict"] == "winner" for row in rows] == [True, False, True, False, False, False]
    assert [row["table"] for row in rows] == ["1", "1", "2", "2", "2", "2"]
    assert all("folds=null" in row["overrides"] for row in rows[:2])
    paired = (
        r"On the same test rows, folds=[23] \S+ is not significantly different from "
        r"folds=null \S+ \(p "
    )
    assert re.search(paired, " ".join(sweep.out.split()))


def test_an_easier_dev_split_does_not_take_best(sweep):
    hard = samples.write_csv("hard.csv", [("soup", "sport"), ("goal", "food"), ("salad", "food")])
    easy = samples.write_csv("easy.csv", [("soup", "food"), ("goal", "sport")])
    sweep(*samples.table(), *QUICK, f"dataset.dev_path={hard},{easy}")
    assert "hard.csv" in json.loads(Path("s/best/run.json").read_text())["name"]


def test_a_run_of_format_1_is_ranked_with_a_new_one_on_the_same_splits(run, cli):
    new = run(*samples.table(each=15), *QUICK)
    assert cli("compare", STORED / "format1", new.folder, "-o", "out")[0] == 0
    assert [row["table"] for row in read_csv("out/leaderboard.csv")] == ["1"] * 3


def test_the_last_of_repeated_overrides_counts():
    lines = ["model=svm", "model=logreg", "model=svm"]
    plan = make_plan(lines)
    assert plan.compose(lines) == plan.compose(lines[-1:]) != plan.compose(lines[:2])


def test_before_and_after_have_one_verdict_and_the_command_is_the_newer_models(run, cli):
    run(*samples.table(), *QUICK, "hydra.run.dir=before")
    run(*samples.table(each=45), *QUICK, "split.keep=before", "hydra.run.dir=after")
    assert cli("compare", "before", "after", "-o", "out")[0] == 0
    verdicts = [(row["verdict"], row["p_value"]) for row in read_csv("out/leaderboard.csv")]
    assert verdicts == [("reference", ""), ("not distinguishable", "1.0")]
    page = Path("out/report.html").read_text()
    assert ("predict /" in page and "after/model" in page, "before/model" in page) == (True, False)
