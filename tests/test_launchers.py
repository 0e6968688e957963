"""Parent and child runs under each of Hydra's engines."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from mlflow import MlflowClient

import samples
from processes import running, started, wait_for
from samples import QUICK, read_csv
from textsweep.plugin.registry import Registry
from textsweep.records.result import read_record
from textsweep.runs import resources

pytestmark = pytest.mark.slow


def check_family(store, count):
    rows = read_csv("s/leaderboard.csv")
    jobs = [store.get_run(row["run_id"]) for row in rows]
    (parent,) = {job.data.tags["mlflow.parentRunId"] for job in jobs}
    assert [run.info.status for run in (*jobs, store.get_run(parent))] == ["FINISHED"] * (count + 1)
    return jobs


def sweep(*overrides, **environment):
    command = "-m", *samples.table(), *QUICK, *overrides, "hydra.sweep.dir=s"
    with running(*command, **environment) as process:
        assert process.wait() == 0


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_jobs_run_in_parallel_and_share_the_threads(store, launcher):
    sweep("model=svm,logreg", f"hydra/launcher={launcher}", OMP_NUM_THREADS="2")
    assert {job.data.tags["threads"] for job in check_family(store, 2)} == {"1"}


def test_a_sweep_goes_on_past_a_worker_that_is_killed(store):
    command = ("-m", *samples.table(), *QUICK, "hydra/launcher=joblib", "model=rf")
    command += ("hydra.launcher.n_jobs=2", "model.trees=1000000,1000001,5", "hydra.sweep.dir=s")
    with running(*command) as process:
        wait_for(lambda: all(Path(f"s/{job}/run.json").exists() for job in (0, 1)), process)
        children = psutil.Process(process.pid).children()
        next(child for child in children if "LokyProcess" in " ".join(child.cmdline())).kill()
        assert process.wait() == 1
    statuses = [row["status"] for row in read_csv("s/leaderboard.csv")]
    assert statuses == ["FINISHED", "KILLED", "KILLED"]


def test_optuna_searches_a_models_own_space_past_a_failure(cli, store, monkeypatch):
    from textsweep_plugins.models.svm import SupportVectorModel

    search = ("-m", *samples.table(), *QUICK, "model=svm", "hydra/sweeper=optuna")
    search += ("hydra.sweeper.n_trials=3",)
    assert cli(*search, "hydra.sweep.dir=s")[0] == 0
    assert len({job.data.params["model.C"] for job in check_family(store, 3)}) == 3
    monkeypatch.setattr(SupportVectorModel, "fit", lambda *_: 1 / 0)
    assert cli(*search, "hydra.sweep.dir=t")[0] == 1
    assert [row["status"] for row in read_csv("t/leaderboard.csv")] == ["FAILED"] * 3


def test_optuna_gives_an_option_only_to_the_models_that_have_it(cli):
    search = "-m", *samples.table(), *QUICK, "hydra/sweeper=optuna", "model=svm,rf", "model.trees=3"
    search += "hydra.sweeper.n_trials=6", "hydra.sweeper.sampler.seed=0"
    assert cli(*search, "model.C=interval(0.1,1)", "hydra.sweep.dir=s")[0] == 0
    configs = [read_record(folder).config for folder in Path("s").glob("[0-9]")]
    assert {(config["model"], "model.C" in config) for config in configs} == {
        ("svm", True),
        ("rf", False),
    }
    status, _, err = cli(*search, "model.see=interval(0.1,1)")
    assert (status, "no option 'see'" in err) == (1, True)


SHOWS_ITS_GPUS = """
import os
from pathlib import Path
from textsweep import hookimpl

@hookimpl
def textsweep_run_started(folder):
    Path("gpus").write_text(os.environ.get("CUDA_VISIBLE_DEVICES", "all"))
"""


def test_submitit_local_jobs_see_the_gpus_of_the_command(store):
    Path("shows.py").write_text(SHOWS_ITS_GPUS)
    sweep("--plugin=shows.py", "hydra/launcher=submitit_local", CUDA_VISIBLE_DEVICES="2,3")
    assert Path("gpus").read_text() == "2,3"


@pytest.mark.parametrize("model", ["logreg", "rf", "han", "transformer", "vw_linear"])
def test_each_search_space_composes(cli, model, monkeypatch):
    made = []
    monkeypatch.setattr(
        "textsweep.sweeps.jobs.run_sweep_job",
        lambda make, *_, **__: made.append(make(Registry())) or 0,
    )
    cli("-m", f"model={model}", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=4")
    assert len({repr(settings.model.options) for settings in made}) > 2


def test_each_parallel_job_gets_a_gpu_of_its_own(monkeypatch):
    import torch

    taken = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "device", lambda index: taken.append(index) or ExitStack())
    with resources.exclusive_gpu(Path()), resources.exclusive_gpu(Path()):
        pass
    with resources.exclusive_gpu(Path()):
        assert taken == [0, 1, 0]


# Forked after the slow imports, they reach the store at the same moment.
EIGHT_AT_ONCE = """
import multiprocessing, sys
import matplotlib.figure, mlflow.pyfunc, mlflow.store.tracking.sqlalchemy_store
import sklearn.linear_model, textsweep.cli.train
with multiprocessing.get_context("fork").Pool(8) as pool:
    commands = [[*sys.argv[1:], f"seed={seed}"] for seed in range(8)]
    sys.exit(max(pool.map(textsweep.cli.main, commands)))
"""


def test_eight_commands_at_once_on_a_new_store_all_finish():
    with started(sys.executable, "-c", EIGHT_AT_ONCE, *samples.table(), *QUICK) as process:
        assert process.wait() == 0
    runs = MlflowClient(f"sqlite:///{Path('mlflow.db').absolute()}").search_runs(["1"])
    assert [run.info.status for run in runs] == ["FINISHED"] * 8


@pytest.mark.skipif("TEXTSWEEP_TEST_RAY" not in os.environ, reason="opt-in: docs/development.md")
def test_ray(store, monkeypatch):
    # Ray calls cloud metadata addresses as it starts, so nothing may be reachable.
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    Path("ray_bootstrap_config.yaml").write_text("{}")
    Path("shows.py").write_text(
        SHOWS_ITS_GPUS.replace('"gpus"', repr(str(Path("gpus").absolute())))
    )
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # The GPU exists only in Ray's accounts, which is enough to see whether a job reserves it.
    head = "start", "--head", "--block", "--num-gpus=1", "--include-dashboard=false"
    ray = sys.executable, "-m", "ray.scripts.scripts"
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    subprocess.run([*ray, "get-auth-token", "--generate"], check=True, capture_output=True)
    with started(*ray, *head) as cluster:
        wait_for(
            lambda: any(c.name() == "raylet" for c in psutil.Process().children(True)), cluster
        )
        joining = "--plugin=shows.py", "hydra/launcher=ray", "hydra.launcher.ray.init.address=auto"
        sweep(*joining, "model=svm,logreg")
        check_family(store, 2)
        assert Path("gpus").read_text() != "0"
        sweep(*joining, *(line for line in samples.HAN if line != "device=cpu"), "model.epochs=1")
        assert Path("gpus").read_text() == "0"
        cluster.terminate()
        cluster.wait()
