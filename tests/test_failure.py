"""Sweeps that are killed."""

from pathlib import Path

import pytest

from processes import running, wait_for
from samples import QUICK, read_csv

pytestmark = pytest.mark.slow

SWEEP = ("-m", *QUICK, "model=rf", "model.trees=20", "seed=0,1", "embedder.ngrams=1,2")


def statuses(store):
    return sorted(run.info.status for run in store.search_runs(["1"]))


def board(folder):
    steady = ("status", "dev/accuracy", "test/accuracy", "test/log_loss", "p_value", "verdict")
    return [[row[name] for name in steady] for row in read_csv(f"{folder}/leaderboard.csv")]


def test_a_sweep_killed_at_several_points_resumes_to_the_same_leaderboard(cli, store):
    command = (*SWEEP, "resume=true", "hydra.sweep.dir=s")
    for point in ("s/0/run.json", "s/1/model", "s/2/metrics.json"):
        with running(*command) as process:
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
    with running(*slow) as process:
        wait_for(Path("s/1/run.json").exists, process)
        process.terminate()
        assert process.wait() == 143
    assert statuses(store) == ["FINISHED", "KILLED", "KILLED"]
    assert [row["status"] for row in read_csv("s/leaderboard.csv")] == ["FINISHED", "KILLED"]
