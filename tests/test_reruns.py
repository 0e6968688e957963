"""A folder holds the old result whole or the new one whole, whatever befalls a rerun."""

import json
import shutil
from pathlib import Path

import pytest

import samples
import textsweep
from processes import running, wait_for
from samples import QUICK, read_csv
from textsweep_plugins.models.svm import SupportVectorModel

pytestmark = pytest.mark.slow

SAVED = Path(__file__).parent / "saved_sweeps/format1"


def content(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path): path.read_bytes() for path in files if ".rerun" not in path.parts}


def record(path):
    return json.loads(Path(path).read_text())


def raising(error):
    def call(*_, **__):
        raise error

    return call


@pytest.fixture
def sweep(cli):
    data = samples.table()
    return lambda *more: cli("-m", *data, *QUICK, "hydra.sweep.dir=s", *more)


@pytest.mark.parametrize(
    ("stage", "error"),
    [("fit", ZeroDivisionError), ("fit", KeyboardInterrupt), ("save", ZeroDivisionError)],
)
def test_a_rerun_that_fails_leaves_the_earlier_run_as_it_was(cli, monkeypatch, stage, error):
    command = (*samples.table(), *QUICK, "hydra.run.dir=r")
    assert cli(*command)[0] == 0
    before = content("r")
    monkeypatch.setattr(SupportVectorModel, stage, raising(error))
    if error is KeyboardInterrupt:
        assert cli(*command, "model=svm")[0] == 130
    else:
        with pytest.raises(error):
            cli(*command, "model=svm")
    assert cli(*command, "model.C=-1")[0] == 1
    assert content("r") == before
    assert not Path("r/.rerun").exists()


def test_a_rerun_replaces_all_of_the_earlier_run_and_nothing_of_the_users(cli, store):
    command = (*samples.table(), "learning_curve=false", "hydra.run.dir=r")
    cli(*command)
    Path("r/notes.txt").write_text("mine")
    Path("r/predictions.csv").chmod(0o600)
    _, out, _ = cli(*command, "model=svm", "explainer=none")
    assert "textsweep predict r/model" in out
    assert textsweep.load("r").model_name == record("r/run.json")["config"]["model"] == "svm"
    assert "model=svm" in Path("r/.hydra/overrides.yaml").read_text()
    assert not list(Path("r/explanations").iterdir())
    assert sorted(path.name for path in Path("r").glob(".*")) == [".hydra", ".run.sha256"]
    assert Path("r/notes.txt").read_text() == "mine"
    assert Path("r/predictions.csv").stat().st_mode & 0o777 == 0o600
    assert store.get_run(record("r/run.json")["run_id"]).data.tags["folder"].endswith("/r")


@pytest.mark.parametrize("moves", [0, 3, 8])
def test_a_replacement_that_was_cut_short_is_finished_by_the_next_command(cli, monkeypatch, moves):
    command = (*samples.table(), *QUICK, "hydra.run.dir=r")
    cli(*command)
    replace, left = Path.replace, iter(range(moves))

    def dying(path, target):
        if path.parent.name == ".rerun" and next(left, None) is None:
            raise SystemExit
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        cli(*command, "model=svm")
    assert not Path("r/run.json").exists()
    assert cli(*command, "model.C=-1")[0] == 1
    assert textsweep.load("r").model_name == record("r/run.json")["config"]["model"] == "svm"


def test_an_interrupted_sweep_keeps_the_earlier_one_and_can_be_resumed(sweep, monkeypatch):
    sweep("model.C=1,2,3")
    before = content("s")
    with monkeypatch.context() as patch:
        patch.setattr(SupportVectorModel, "fit", raising(KeyboardInterrupt))
        for models in ("model=svm,logreg", "model=logreg,svm"):
            status, _, err = sweep(models)
            assert (status, content("s") == before) == (130, True)
    assert "unless that command has resume=true" in err

    status, _, err = sweep("model=logreg,svm", "resume=true")
    assert (status, err.count("Reused")) == (0, 1)
    assert sorted(path.name for path in Path("s").iterdir() if path.is_dir()) == [
        *("0", "1", "best", "plots")
    ]
    jobs = [record(f"s/{job}/run.json") for job in (0, 1, "best")]
    assert {job["parent_id"] for job in jobs} == {record("s/sweep.json")["run_id"]}


@pytest.mark.parametrize("values", ["-1,-2", "3,-1"])
def test_a_sweep_with_a_failed_job_keeps_the_earlier_one(sweep, values):
    shutil.copytree(SAVED, "s")
    before = content("s")
    assert sweep(f"model.C={values}", "--force")[0] == 1
    assert content("s") == before


def test_resuming_a_killed_sweep_loses_no_finished_job(sweep):
    sweep("model.C=1,2")
    shutil.rmtree("s/best")  # as if it was killed before its leaderboard
    assert sweep("model.C=-1,-2", "resume=true")[0] == 1
    assert (record("s/1/run.json")["status"], Path("s/1/model").exists()) == ("FAILED", False)
    status, _, err = sweep("model.C=0.5,1,2", "resume=true")
    assert (status, err.count("Reused"), Path("s/.earlier").exists()) == (0, 2, False)


def test_a_users_copy_of_the_winner_is_no_job(sweep):
    sweep()
    shutil.copytree("s/best", "s/20260105")
    sweep("model=svm")
    assert textsweep.load("s/20260105").model_name == "logreg"


def test_another_programs_run_json_permits_nothing(cli):
    Path("r/model").mkdir(parents=True)
    for name in ("run.json", "model/mine.pt"):
        Path("r", name).write_text('{"mine": 1}')
    before = content("r")
    assert "holds run.json, model" in cli(*QUICK, "hydra.run.dir=r")[2]
    assert content("r") == before


def test_job_folders_that_are_named_for_their_overrides_gather_across_sweeps(sweep):
    for value in (1, 2):
        assert sweep(f"model.C={value}", "hydra.sweep.subdir=c${model.C}")[0] == 0
    assert [Path(f"s/c{value}/model").exists() for value in (1.0, 2.0)] == [True, True]
    assert [row["folder"] for row in read_csv("s/leaderboard.csv")] == ["c2.0"]


def test_a_second_command_in_a_folder_is_refused_until_the_first_is_gone(store, sweep, cli):
    slow = ("-m", *samples.table(), *QUICK, "model=rf", "model.trees=5,1000000")
    with running(*slow, "hydra.sweep.dir=s") as process:
        wait_for(Path("s/1/run.json").exists, process)
        finished = content("s/0")
        for status, _, err in (sweep(), cli(*QUICK, "hydra.run.dir=s")):
            assert (status, "Another textsweep command is running in" in err) == (1, True)
        assert content("s/0") == finished
    assert sweep()[0] == 0
