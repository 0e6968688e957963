"""Sweeps that are killed, and a tracking server that goes away."""

import os
import signal
from pathlib import Path

from mlflow import MlflowClient

import samples
import textsweep
from processes import TEXTSWEEP, mlflow_server, started, wait_for
from samples import QUICK, read_csv
from textsweep_plugins.models.logreg import LogisticModel

SWEEP = ("-m", *QUICK, "model=rf", "model.trees=20", "seed=0,1", "embedder.ngrams=1,2")


def statuses(store):
    return sorted(run.info.status for run in store.search_runs(["1"]))


def board(folder):
    steady = ("status", "dev/accuracy", "test/accuracy", "test/log_loss", "p_value", "verdict")
    return [[row[name] for name in steady] for row in read_csv(f"{folder}/leaderboard.csv")]


def test_a_sweep_killed_at_several_points_resumes_to_the_same_leaderboard(cli, store):
    command = (*SWEEP, "resume=true", "hydra.sweep.dir=s")
    for point in ("s/0/run.json", "s/1/model", "s/2/metrics.json"):
        with started(*TEXTSWEEP, *command) as process:
            wait_for(Path(point).exists, process)
        assert "RUNNING" in statuses(store)
    status, _, err = cli(*command)
    assert (status, err.count("Reused") >= 2) == (0, True)
    assert cli(*SWEEP, "hydra.sweep.dir=calm", "cache_dir=other")[0] == 0
    assert board("s") == board("calm")
    assert set(statuses(store)) == {"FINISHED", "KILLED"}
    assert {store.get_run(r["run_id"]).info.status for r in read_csv("s/leaderboard.csv")} == {
        "FINISHED"
    }


def test_sigterm_marks_the_job_and_its_sweep_killed(store):
    slow = ("-m", *QUICK, "model=rf", "model.trees=5,1000000", "hydra.sweep.dir=s")
    with started(*TEXTSWEEP, *slow) as process:
        wait_for(Path("s/1/run.json").exists, process)
        process.terminate()
        assert process.wait() == 143
    assert statuses(store) == ["FINISHED", "KILLED", "KILLED"]
    assert [row["status"] for row in read_csv("s/leaderboard.csv")] == ["FINISHED", "KILLED"]


def test_a_sweep_logs_to_a_server_and_a_run_outlives_it(cli, store, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    fit, data = LogisticModel.fit, (*samples.table(), *QUICK)
    with mlflow_server("server", "--backend-store-uri", store.tracking_uri) as (address, server):
        uri = f"tracking.uri={address}"
        assert cli("-m", *data, "model=svm,logreg", uri, "hydra.sweep.dir=s")[0] == 0
        assert statuses(MlflowClient(address)) == ["FINISHED"] * 3
        winner = read_csv("s/leaderboard.csv")[0]["run_id"]
        assert textsweep.load(winner, tracking_uri=address).predict(["soup"]) == ["food"]

        def fit_as_it_dies(*arguments):
            os.killpg(server.pid, signal.SIGKILL)
            server.wait()
            return fit(*arguments)

        monkeypatch.setattr(LogisticModel, "fit", fit_as_it_dies)
        status, _, err = cli(*data, uri, "hydra.run.dir=alone")
    assert (status, "textsweep upload" in err) == (0, True)
    for _ in range(2):
        assert cli("upload", "alone", "tracking.uri=later.db")[0] == 0
    (run,) = MlflowClient(f"sqlite:///{Path('later.db').absolute()}").search_runs(["1"])
    assert (run.info.status, run.data.metrics["test/accuracy"]) == ("FINISHED", 1)
    assert textsweep.load(run.info.run_id, tracking_uri="later.db").predict(["goal"]) == ["sport"]
