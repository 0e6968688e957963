"""Runs are found again after their folder moves, and whatever it is called."""

import shutil
from pathlib import Path

import pytest

import samples
import textsweep
from samples import QUICK


@pytest.fixture
def enter(empty_store, tmp_path, monkeypatch):
    def project(name):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        shutil.copy(empty_store, "mlflow.db")

    return project


@pytest.mark.parametrize("how", [shutil.move, shutil.copytree], ids=["moved", "copied"])
def test_run_ids_load_after_the_project_folder_is_moved(
    store, enter, tmp_path, monkeypatch, cli, how
):
    enter("first")
    old = textsweep.run([*samples.table(), *QUICK])
    monkeypatch.chdir(how(tmp_path / "first", tmp_path / "second"))
    before = sorted((tmp_path / "first").rglob("*"))
    assert textsweep.load(old.run_id).predict(["soup"]) == ["food"]
    new = textsweep.run([*samples.table(), *QUICK, "model=svm"])
    assert Path("mlartifacts", new.run_id).is_dir()
    assert sorted((tmp_path / "first").rglob("*")) == before
    assert cli("compare", old.run_id, new.run_id)[0] == 0


def test_a_database_that_moved_without_its_artifacts_keeps_their_address(enter, monkeypatch):
    enter("first")
    result = textsweep.run([*samples.table(), *QUICK])
    Path("../second/mlartifacts").mkdir(parents=True)
    shutil.move("mlflow.db", "../second")
    monkeypatch.chdir("../second")
    assert textsweep.load(result.run_id).predict(["soup"]) == ["food"]


@pytest.mark.parametrize("name", ["a%41b", "why? #1 é", "100%"])
def test_the_store_stays_in_a_folder_with_an_odd_name(enter, tmp_path, name):
    enter(name)
    result = textsweep.run([*samples.table(), *QUICK])
    assert {path.name for path in tmp_path.iterdir()} == {name, "cache"}
    assert Path("mlartifacts", result.run_id, "artifacts/run.json").exists()
    assert result.folder.is_relative_to(tmp_path / name)
    assert textsweep.load(result.run_id).predict(["soup"]) == ["food"]


@pytest.mark.parametrize("how", [[], ["-m"]], ids=["run", "sweep"])
@pytest.mark.parametrize("data", [[], ["dataset=table", "dataset.path=topics.csv"]], ids=len)
def test_changing_to_the_jobs_folder_moves_no_store_cache_or_data(cli, store, how, data):
    samples.table()
    assert cli(*how, *data, *QUICK, "hydra.job.chdir=true", "cache_dir=kept")[0] == 0
    assert [*Path().rglob("mlflow.db"), *Path().rglob("kept")] == [Path("mlflow.db"), Path("kept")]
    assert [run.info.status for run in store.search_runs(["1"])] == ["FINISHED"] * (1 + len(how))


def test_a_runs_folder_may_be_named_for_its_options(run):
    place = "hydra.run.dir=${hydra:job.name}/${model.C}"
    assert (
        run(*samples.table(), *QUICK, "model.C=3", place).folder == Path("textsweep/3.0").absolute()
    )
