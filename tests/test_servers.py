"""A real MLflow server with logins and proxied artifacts; and stand-ins for one that misbehaves."""

import re
import shutil
import socket
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient
from mlflow.store.entities import PagedList

import samples
import textsweep
from loopback import Relay, serving
from processes import mlflow_server
from samples import QUICK, read_csv
from textsweep import UserError
from textsweep.tracking.searching import find_runs
from textsweep.tracking.store import Store
from textsweep_plugins.models.logreg import LogisticModel

pytestmark = pytest.mark.slow

PASSWORD = "a-long-test-password"


@pytest.fixture(scope="module")
def shared_server(empty_store, tmp_path_factory):
    pytest.importorskip("flask_wtf")
    here = tmp_path_factory.mktemp("server")
    (here / "auth.ini").write_text(
        f"[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///{here}/auth.db\n"
        f"admin_username = admin\nadmin_password = {PASSWORD}\nauth_cache_ttl_seconds = 600\n"
        "authorization_function = mlflow.server.auth:authenticate_request_basic_auth\n"
    )
    database = shutil.copy(empty_store, here / "server.db")
    options = "--backend-store-uri", f"sqlite:///{database}", "--app-name", "basic-auth"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(here)
        patch.setenv("MLFLOW_AUTH_CONFIG_PATH", str(here / "auth.ini"))
        patch.setenv("MLFLOW_FLASK_SERVER_SECRET_KEY", "a-test-key")
        with mlflow_server("server", *options, "--artifacts-destination", "proxied") as (
            address,
            _,
        ):
            yield address, here


@pytest.fixture
def server(shared_server, monkeypatch):
    """The way to it, which is cut as the next logistic regression is fitted, once `dies` is set."""
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    relay, fit = Relay(shared_server[0]), LogisticModel.fit
    relay.uri, relay.dies = relay.address.replace("//", f"//admin:{PASSWORD}@"), False

    def fit_without_the_server(*given):
        relay.is_cut = relay.dies
        return fit(*given)

    monkeypatch.setattr(LogisticModel, "fit", fit_without_the_server)
    yield relay
    relay.close()


def test_a_sweep_is_compared_registered_and_served_and_outlives_its_server(
    server, shared_server, cli, monkeypatch
):
    samples.write_csv("new.csv", [["soup"], ["goal"]], ["text"])
    sweep, uri = ("-m", *samples.table(), *QUICK, "model=svm,logreg"), server.uri
    assert "MLFLOW_TRACKING_USERNAME" in cli(*sweep, f"tracking.uri={server.address}")[2]
    status, out, err = cli(*sweep, f"tracking.uri={uri}", "hydra.sweep.dir=one")
    assert status == 0, err

    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    client, (first, second) = MlflowClient(uri, uri), read_csv("one/leaderboard.csv")
    parent = client.get_run(first["run_id"]).data.tags["mlflow.parentRunId"]
    family = (parent, first["run_id"], second["run_id"])
    assert [client.get_run(run_id).info.status for run_id in family] == ["FINISHED"] * 3
    assert "not distinguishable" in cli("compare", first["run_id"], second["run_id"])[1]
    (logged,) = client.get_run(first["run_id"]).outputs.model_outputs
    client.create_registered_model("topics")
    client.create_model_version("topics", f"models:/{logged.model_id}", model_id=logged.model_id)
    for model in ("models:/topics/1", f"runs:/{first['run_id']}/model", first["run_id"]):
        status, predicted, err = cli("predict", model, "new.csv")
        assert (status, "soup,food," in predicted) == (0, True), err
    assert list(shared_server[1].glob("proxied/**/classifier.json"))
    every = [*Path().rglob("*"), *shared_server[1].rglob("*")]
    files = [path for path in every if path.is_file() and path.name != "auth.ini"]
    assert PASSWORD not in out + err
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]

    server.dies = True
    status, _, err = cli(*sweep, "hydra.sweep.dir=two")
    assert (status, "textsweep upload" in err) == (0, True), err

    server.is_cut = False
    ids = [row["run_id"] for row in read_csv("two/leaderboard.csv")]
    assert cli("compare")[0] == 0  # which looks for runs whose process has died
    assert [client.get_run(run_id).info.status for run_id in ids] == ["FINISHED"] * 2
    assert cli("upload", "two")[0] == 0
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    for run_id in ids:
        assert textsweep.load(run_id, tracking_uri=uri).predict(["soup"]) == ["food"]


def test_a_run_that_outlives_its_server_can_go_to_another_store(server, cli, store):
    server.dies, place = True, (f"tracking.uri={server.uri}", "tracking.experiment=alone")
    status, _, err = cli(*samples.table(), *QUICK, *place, "hydra.run.dir=alone")
    assert (status, "textsweep upload" in err) == (0, True)
    for _ in range(2):
        assert cli("upload", "alone")[0] == 0
    (run,) = store.search_runs(["1"])
    assert (run.info.status, run.data.metrics["test/accuracy"]) == ("FINISHED", 1)
    assert textsweep.load(run.info.run_id).predict(["goal"]) == ["sport"]


def test_a_failed_upload_leaves_the_run_finished_and_can_be_made_up(run, cli, store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "log_artifact", lambda *_: 1 / 0)
        result = run(*samples.table(), *QUICK)
    run(*samples.table(), *QUICK)
    logged_run = store.get_run(result.run_id)
    assert logged_run.info.status == "FINISHED"
    assert "textsweep upload" in logged_run.data.tags["files_missing"]
    assert cli("upload", result.folder)[0] == 0
    assert "files_missing" not in store.get_run(result.run_id).data.tags
    assert textsweep.load(result.run_id).predict(["soup"]) == ["food"]


@contextmanager
def hanging():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize(
    ("stand_in", "advice"),
    [
        (hanging, "Waiting for MLflow.*MLFLOW_HTTP_REQUEST_TIMEOUT"),
        (lambda: serving(lambda _: (403, {}, b"Forbidden")), "does not allow this"),
        (lambda: serving(lambda _: (500, {}, b"Oops")), "an internal error"),
        (lambda: serving(lambda _: (404, {}, b"<html>")), "is not MLflow 3"),
        (lambda: serving(lambda _: (200, {}, b"<html>Sign in")), "is not MLflow 3"),
    ],
)
def test_each_failure_has_its_own_advice(stand_in, advice, cli, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "2")
    monkeypatch.setattr("textsweep.tracking.failures.PATIENCE_SECONDS", 0)
    with stand_in() as address:
        status, _, err = cli(*QUICK, f"tracking.uri={address}")
    assert status == 1
    assert re.search(advice, err, re.DOTALL), err


def test_a_search_takes_every_page_and_a_hundred_experiments_at_a_time():
    def paged(items, token):
        start = int(token or 0)
        return PagedList(
            items[start : start + 70], str(start + 70) if items[start + 70 :] else None
        )

    def search_runs(ids, query, page_token=None):
        assert len(ids) <= 100
        return paged([SimpleNamespace(info=SimpleNamespace(start_time=i)) for i in ids], page_token)

    every = [SimpleNamespace(experiment_id=at) for at in range(250)]
    client = SimpleNamespace(
        search_experiments=lambda page_token=None: paged(every, page_token), search_runs=search_runs
    )
    assert [run.info.start_time for run in find_runs(client, "")] == list(range(249, -1, -1))


@pytest.mark.parametrize("uri", ["databricks", "databricks://profile"])
def test_on_databricks_an_experiment_is_an_absolute_path(uri):
    assert Store(uri).full_name("textsweep") == "/Shared/textsweep"
    assert Store(uri).full_name("/Users/a/b") == "/Users/a/b"
    assert Store("mlflow.db").full_name("textsweep") == "textsweep"


@pytest.mark.parametrize("flags", [("--cfg", "job"), ("--cfg", "hydra"), ("--help",), ("--info",)])
def test_a_printed_config_holds_no_password(cli, flags):
    _, out, err = cli(f"tracking.uri=http://me:{PASSWORD}@127.0.0.1:1", *flags)
    assert "***@127.0.0.1" in out
    assert PASSWORD not in out + err


def test_a_worker_without_the_password_says_so():
    with pytest.raises(UserError, match="on every machine"):
        Store("http://***@127.0.0.1:1")
