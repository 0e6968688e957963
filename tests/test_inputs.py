"""Paths that are empty or pipes, and config files that change under a sweep."""

import os
from pathlib import Path

import pytest

import samples
from samples import QUICK, read_csv
from textsweep_plugins.models.logreg import LogisticModel


@pytest.fixture
def piped():
    """The overrides that read the examples from a pipe, as `dataset.path=<(...)` does."""
    reading, writing = os.pipe()
    os.write(writing, samples.write_csv("rows.csv", samples.examples()).read_bytes())
    os.close(writing)
    yield "dataset=table", f"dataset.path=/dev/fd/{reading}"
    os.close(reading)


@pytest.mark.parametrize("more", ["resume=true", "only_if.rows=5"])
def test_a_run_reads_a_pipe_once(run, piped, more):
    result = run(*piped, *QUICK, more)
    assert sum(result.metrics[f"data/{name}_rows"] for name in ("train", "dev", "test")) == 80
    assert "texts from the column" in result.notes[0]


@pytest.mark.parametrize("more", ["cache_gb=0", "hydra/launcher=joblib"])
def test_a_sweeps_jobs_share_one_reading_of_a_pipe(cli, piped, more):
    assert cli("-m", *piped, *QUICK, "model.C=1,2", more, "hydra.sweep.dir=s")[0] == 0
    assert [row["data/train_rows"] for row in read_csv("s/leaderboard.csv")] == ["56", "56"]
    assert not Path("s/.shared").exists()


def test_a_pipe_cannot_serve_two_ways_of_reading_it(cli, piped):
    status, _, err = cli("-m", *piped, *QUICK, "dataset.encoding=utf-8,cp1252")
    assert (status, "is a pipe" in err) == (1, True)


def test_an_empty_path_names_no_file(run, cli, monkeypatch):
    data, rglob, walked = samples.table(), Path.rglob, []
    monkeypatch.setattr(Path, "rglob", lambda p, *a: walked.append(p.absolute()) or rglob(p, *a))
    assert run(*data, *QUICK, "dataset.dev_path=", "embedder=word2vec", "embedder.path=").run_id
    assert "dataset.path is empty" in cli("dataset=table", "dataset.path=")[2]
    assert Path.cwd() not in walked


@pytest.mark.parametrize(
    "how",
    [[], ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "hydra.sweeper.n_jobs=1"]],
    ids=["grid", "search"],
)
def test_a_file_that_is_edited_during_a_sweep_changes_no_later_job(cli, monkeypatch, how):
    def write(value):
        for name in "ab":
            Path(f"mine/experiment/{name}.yaml").write_text(
                f"# @package _global_\nmodel:\n  C: {value}\nseed: {ord(name)}\n"
            )

    Path("mine/experiment").mkdir(parents=True)
    write(0.25)
    fit, seen = LogisticModel.fit, []

    def editing(options, *others):
        seen.append(options.C)
        write(99)
        return fit(options, *others)

    monkeypatch.setattr(LogisticModel, "fit", editing)
    assert (
        cli("-m", "--config-dir", "mine", *samples.table(), *QUICK, "experiment=a,b", *how)[0] == 0
    )
    assert seen == [0.25] * (4 if how else 2)
