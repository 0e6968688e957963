"""Jobs that a cluster kills, requeues or keeps waiting, and workers far from the store."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import samples
from processes import TEXTSWEEP, running, started, wait_for
from samples import HAN, QUICK, read_csv
from textsweep.config.clusters import launcher_defaults, variables_for_ray
from textsweep.config.plan import make_plan
from textsweep.records.job import Budget, Job
from textsweep.records.result import read_record
from textsweep.settings import Tracking
from textsweep.sweeps import jobs
from textsweep.sweeps.driver import for_other_processes
from textsweep.system.quoting import command_line
from textsweep.tracking.store import Store

pytestmark = pytest.mark.slow

REQUEUES = "hydra.launcher.max_num_timeout"
WAITS_FOR_A_REQUEUE = """
import os, time
from textsweep import hookimpl

@hookimpl
def textsweep_epoch_ended(epoch):
    if epoch == 2 and "SLURM_RESTART_COUNT" not in os.environ:
        time.sleep(600)
"""
SLURM = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={here}/munge.socket,cred_expire=10
StateSaveLocation={here}/state
SlurmdSpoolDir={here}/spool
SlurmctldPidFile={here}/slurmctld.pid
SlurmdPidFile={here}/slurmd.pid
SlurmctldLogFile={here}/slurmctld.log
SlurmdLogFile={here}/slurmd.log
ProctrackType=proctrack/linuxproc
JobCompType=jobcomp/none
MpiDefault=none
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=1 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES
"""


def test_a_killed_submitit_job_is_reported_and_the_others_finish(store, capfd):
    command = ("-m", *samples.table(), *QUICK, "hydra/launcher=submitit_local")
    with running(*command, "model=rf", "model.trees=1000000,5", "hydra.sweep.dir=s") as process:
        wait_for(lambda: Path("s/0/run.json").exists(), process)
        for child in psutil.Process(process.pid).children(recursive=True):
            if any(file.path.startswith(f"{Path.cwd()}/s/0/") for file in child.open_files()):
                child.kill()
        assert process.wait() == 1
    rows = read_csv("s/leaderboard.csv")
    assert [row["status"] for row in rows] == ["FINISHED", "KILLED"]
    assert store.get_run(rows[1]["run_id"]).info.status == "KILLED"
    assert "Traceback" not in capfd.readouterr().err


def test_a_requeued_job_goes_on_from_its_checkpoint(cli, store, monkeypatch):
    from textsweep.epochs import loop

    report, run_job, first = loop._report, jobs.run_sweep_job, []

    def stopped_once(history, epoch, context):
        if epoch == 3 and not first:
            first.append(read_record(Path("s/0")).run_id)
            sys.exit(-1)  # as submitit ends a job that it has requeued
        report(history, epoch, context)

    def requeuing(*given, **named):
        with pytest.raises(SystemExit):
            run_job(*given, **named)
        return run_job(*given, **named)

    monkeypatch.setattr(loop, "_report", stopped_once)
    monkeypatch.setattr(jobs, "run_sweep_job", requeuing)
    status, _, err = cli("-m", *samples.table(), *HAN, *QUICK, "hydra.sweep.dir=s")
    assert (status, "Resuming after epoch 3." in err) == (0, True), err
    assert store.get_run(first[0]).info.status == "KILLED"


def test_time_in_slurms_queue_is_no_part_of_the_budget(cli, monkeypatch):
    queued = Budget(60, started=time.time() - 3600)
    assert replace(queued, is_queued=True).for_a_new_job().deadline > time.time()
    assert queued.for_a_new_job() == queued
    sweeps = []
    monkeypatch.setattr("textsweep.sweeps.driver.run_sweep", lambda sweep, *_: sweeps.append(sweep))
    for launcher in ("submitit_slurm", "joblib"):
        cli("-m", f"hydra/launcher={launcher}", "budget=60")
    assert [sweep.job.budget.is_queued for sweep in sweeps] == [True, False]


@pytest.mark.parametrize(("typed", "expected"), [([], 10), ([f"{REQUEUES}=0"], 0)])
def test_slurm_requeues_a_job_unless_the_user_says_otherwise(typed, expected):
    overrides = ["hydra/launcher=submitit_slurm", *typed]
    overrides += launcher_defaults(make_plan(overrides), overrides, can_use_gpu=False)
    assert make_plan(overrides).config.hydra.launcher.max_num_timeout == expected


def test_a_worker_gets_the_store_without_its_environment(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:1")
    job = for_other_processes(Job(Path(), (), Tracking(None, "textsweep", Path.cwd())))
    assert [line.split("=")[1] for line in variables_for_ray()] == ["${oc.env:MLFLOW_TRACKING_URI}"]
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert Store.of(job.tracking).uri == "http://127.0.0.1:1"


def test_jobs_that_cannot_see_the_store_make_none_and_are_sent_later(cli, store, monkeypatch):
    run_job = jobs.run_sweep_job

    def on_another_machine(*given, **named):
        Path("mlflow.db").rename("elsewhere")
        try:
            return run_job(*given, **named)
        finally:
            assert not Path("mlflow.db").exists()
            Path("elsewhere").rename("mlflow.db")

    monkeypatch.setattr(jobs, "run_sweep_job", on_another_machine)
    assert cli("-m", *samples.table(), *QUICK, "seed=0,1", "hydra.sweep.dir=s")[0] == 0
    sent = [store.get_run(row["run_id"]) for row in read_csv("s/leaderboard.csv")]
    assert [run.info.status for run in sent] == ["FINISHED"] * 2
    assert {run.data.tags["mlflow.parentRunId"] for run in sent} == {
        read_record(Path("s"), "sweep.json").run_id
    }


def test_an_encoder_is_opened_on_the_gpu_that_the_job_was_given(monkeypatch, context):
    from textsweep_plugins.encoder import store

    monkeypatch.setattr(store, "_open", lambda request, device, context: device)
    monkeypatch.setattr(store, "_OPEN", {})
    request, context = store.Request(".", "auto", 32), replace(context, device="cuda")
    for index in (0, 1):
        monkeypatch.setattr("torch.cuda.current_device", lambda index=index: index)
        assert store.open_named(request, context) == f"cuda:{index}"


def test_the_han_trains_on_a_device_without_foreach_kernels(run, monkeypatch):
    monkeypatch.setattr("torch.nn.utils.clip_grad._device_has_foreach_support", lambda *_: False)
    result = run(*samples.table(), *HAN, *QUICK, "model.epochs=1", "model.clip=1")
    assert result.metrics["model/epochs"] == 1


def test_windows_gets_its_own_quotes_and_a_ui_that_waits(store, cli, monkeypatch):
    from textsweep.tracking import ui_server as ui

    windows, waited = type("System", (), {"platform": "win32", "executable": "python"}), []
    monkeypatch.setattr("textsweep.system.quoting.sys", windows)
    typed = ["predict", r"C:\runs\model", "C:\\my runs\\", "model=svm,rf", 'a"b']
    assert command_line(typed) == r'predict C:\runs\model "C:\my runs\\" "model=svm,rf" "a""b"'
    monkeypatch.setattr(ui, "sys", windows)
    monkeypatch.setattr(ui.subprocess, "call", lambda command, env: waited.append(command) or 3)
    assert (cli("ui", "--port=0")[0], len(waited)) == (3, 1)


@pytest.mark.skipif("TEXTSWEEP_TEST_SLURM" not in os.environ, reason="opt-in: docs/development.md")
def test_slurm(store, tmp_path_factory, monkeypatch):
    # Its daemons listen on every address, so there must be none but loopback.
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    here, host = tmp_path_factory.mktemp("slurm"), socket.gethostname().partition(".")[0]
    (here / "slurm.conf").write_text(SLURM.format(here=here, host=host))
    (here / "munge.key").write_bytes(os.urandom(128))
    (here / "munge.key").chmod(0o600)
    monkeypatch.setenv("SLURM_CONF", str(here / "slurm.conf"))
    munge = [f"--{name}-file={here}/munge.{name}" for name in ("key", "pid", "seed")]

    def idle():
        return "idle" in subprocess.run(["sinfo"], capture_output=True, text=True).stdout

    with ExitStack() as daemons:
        process = daemons.enter_context(
            started("munged", "-F", "--force", f"--socket={here}/munge.socket", *munge)
        )
        wait_for((here / "munge.socket").exists, process)
        for daemon in ("slurmctld", "slurmd"):
            process = daemons.enter_context(started(shutil.which(daemon), "-D"))
        wait_for(idle, process)
        # The node takes one job at a time, so the second waits for longer than the budget.
        sweep = "hydra/launcher=submitit_slurm", "model=svm,logreg", "budget=8", "hydra.sweep.dir=s"
        with started(*TEXTSWEEP, "-m", *samples.table(), *QUICK, *sweep) as command:
            assert command.wait(240) == 0
        # This job reaches its time limit in its second epoch.
        Path("waits.py").write_text(WAITS_FOR_A_REQUEUE)
        limit = "hydra.launcher.timeout_min=2", "hydra.launcher.signal_delay_s=40"
        slow = "--plugin=waits.py", sweep[0], *limit, *HAN, "hydra.sweep.dir=t"
        with started(*TEXTSWEEP, "-m", *samples.table(), *QUICK, *slow) as command:
            assert command.wait(400) == 0
        assert "Resuming after epoch 2." in read_record(Path("t/0")).notes
        wait_for(lambda: not subprocess.check_output(["squeue", "--noheader"]), process)
    rows = read_csv("s/leaderboard.csv")
    assert [store.get_run(row["run_id"]).info.status for row in rows] == ["FINISHED"] * 2
