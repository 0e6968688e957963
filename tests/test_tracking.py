import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import requests

import samples
import textsweep
from loopback import closed_address
from processes import TEXTSWEEP, started, wait_for
from textsweep import UserError
from textsweep.system.redaction import redact

pytestmark = pytest.mark.slow


def runs(store):
    experiment = store.get_experiment_by_name("textsweep").experiment_id
    return {logged_run.info.run_name: logged_run for logged_run in store.search_runs([experiment])}


def test_a_run_logs_its_config_data_versions_metrics_and_files(run, store):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "start"], check=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    result = run(*samples.table(), "model=svm", "model.C=0.5")
    logged = store.get_run(result.run_id)
    assert logged.info.status == "FINISHED"
    assert logged.data.metrics == result.metrics
    assert {"model": "svm", "model.C": "0.5", "embedder": "tfidf"}.items() <= (
        logged.data.params.items()
    )
    assert {"device": "cpu", "mlflow.source.git.commit": commit}.items() <= logged.data.tags.items()
    assert {"data.digest", "version.textsweep", "version.torch"} <= set(logged.data.tags)
    assert len({logged_input.dataset.digest for logged_input in logged.inputs.dataset_inputs}) == 3
    copy = Path(store.download_artifacts(result.run_id, "", "."))
    for name in ("predictions.csv", "plots/roc.png", "plots/confusion_matrix.png"):
        assert (copy / name).read_bytes() == (result.folder / name).read_bytes()


def test_a_sweep_is_a_parent_with_children_named_for_what_varies(cli, store):
    status, out, _ = cli(*samples.table(), "-m", "model=svm,rf", "model.C=2", "explainer=none")
    assert status == 0
    runs_by_name = runs(store)
    parent = runs_by_name.pop("topics: sweep model=svm,rf")
    assert set(runs_by_name) == {"svm · topics: model=svm", "rf · topics: model=rf"}
    assert {job.data.tags["mlflow.parentRunId"] for job in runs_by_name.values()} == {
        parent.info.run_id
    }
    assert runs_by_name["svm · topics: model=svm"].data.params["model.C"] == "2.0"
    assert "majority class" in out


def test_a_job_that_fails_leaves_the_others_to_finish(cli, store):
    status, out, _ = cli("-m", *samples.table(), "model.C=-1,1", "explainer=none")
    assert status == 1
    assert "model.C=-1.0 is not allowed" in out
    assert {name: logged_run.info.status for name, logged_run in runs(store).items()} == {
        "topics: sweep model.C=-1,1": "FAILED",
        "-1 · topics: model.C=-1": "FAILED",
        "1 · topics: model.C=1": "FINISHED",
    }


def test_the_environment_names_the_store_unless_an_override_does(store, run, monkeypatch):
    from mlflow import MlflowClient

    first, second = (f"sqlite:///{Path(shutil.copy('mlflow.db', n)).absolute()}" for n in "ab")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", first)
    run(*samples.table(), "explainer=none")
    run(*samples.table(), "explainer=none", "model=svm", f"tracking.uri={second}")
    assert list(runs(MlflowClient(first))) == ["topics: tfidf logreg"]
    assert list(runs(MlflowClient(second))) == ["topics: tfidf svm"]


def test_a_servers_password_reaches_no_message_or_file(store, cli, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    status, out, err = cli(f"tracking.uri={closed_address().replace('//', '//me:hunter2@')}")
    assert status == 1
    assert "does not answer" in err
    written = [path.read_text() for path in Path("outputs").rglob("*") if path.is_file()]
    assert written
    assert "hunter2" not in "".join([out, err, *written])


def test_an_interrupted_run_is_marked_killed(cli, store, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("textsweep_plugins.models.logreg.LogisticModel.fit", interrupt)
    assert cli()[0] == 130
    assert [logged_run.info.status for logged_run in runs(store).values()] == ["KILLED"]


def test_ui_serves_this_folders_store_on_loopback(cli, store, monkeypatch):
    started = []
    monkeypatch.setattr("os.execve", lambda _, *call: started.extend(call))
    store.create_experiment("textsweep")
    assert ":0/#/experiments/1/runs?workflowType=machine_learning" in cli("ui", "--port", "0")[2]
    command, environment = started
    assert command[command.index("--host") + 1] == "127.0.0.1"
    assert environment["MLFLOW_BACKEND_STORE_URI"] == store.tracking_uri
    Path("mlflow.db").unlink()
    assert "There is no MLflow store" in cli("ui")[2]


def test_a_folder_is_no_store(run):
    with pytest.raises(UserError, match="sqlite"):
        run("tracking.uri=./mlruns")


def test_a_run_id_is_looked_up_in_the_store_that_is_named(run, store, tmp_path, monkeypatch):
    result = run(*samples.table())
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    classifier = textsweep.load(result.run_id, tracking_uri=str(tmp_path / "mlflow.db"))
    assert classifier.predict(["soup and bread"]) == ["food"]
    assert not list(Path().iterdir())


@pytest.mark.parametrize("password", ["a/b", "a@b", "a:b/c@d"])
def test_a_password_with_punctuation_is_masked_whole(password):
    assert redact(f"at postgresql://me:{password}@db/runs") == "at postgresql://***@db/runs"


def test_ui_imports_nothing_from_the_current_folder(store):
    for name in ("mlflow", "uvicorn", "fastapi", "flask"):
        Path(f"{name}.py").write_text("open('ran', 'w'); raise SystemExit")
    address = closed_address()

    def answers():
        with suppress(requests.ConnectionError):
            return requests.get(f"{address}/health", timeout=60).ok

    command = sys.executable, "-P", *TEXTSWEEP[1:], "ui", "--port", address.rpartition(":")[2]
    with started(*command) as process:
        wait_for(answers, process)
    assert not Path("ran").exists()
