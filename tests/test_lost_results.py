"""A search leaves a model whatever fails after its baseline trial, and keeps an earlier result."""

import json
import signal
from pathlib import Path

import pytest

import samples
import textsweep
from samples import QUICK, read_csv
from textsweep.system.worker import KilledError, Worker
from textsweep_plugins.models.svm import SupportVectorModel

pytestmark = pytest.mark.slow

BASELINE_ALONE = ("candidate=words", "model.C=1")
TWO_KINDS = ("candidate=words,characters", "model.C=1")


class Killed(BaseException):
    """Stands for SIGKILL, which no handler in the worker can catch."""


@pytest.fixture(autouse=True)
def killable_worker(no_worker, monkeypatch):
    def call(_, function, seconds=None):
        try:
            return function()
        except Killed:
            raise KilledError("Its process was killed.") from None

    monkeypatch.setattr(Worker, "call", call)


@pytest.fixture
def search(cli):
    """Runs a search into the folder `s`, and returns its exit status and its messages."""
    data = samples.table()[1]

    def call(*overrides):
        status, _, err = cli(
            "experiment=auto", data, *QUICK, "folds=2", *overrides, "hydra.sweep.dir=s"
        )
        assert "Traceback" not in err
        return status, " ".join(err.split())

    return call


@pytest.fixture
def before_each_fit(monkeypatch):
    """Has a function called with the number of training rows, before every fit of an SVM."""
    fit = SupportVectorModel.fit

    def install(function):
        def fit_after(options, data, context):
            function(len(data.train.documents))
            return fit(options, data, context)

        monkeypatch.setattr(SupportVectorModel, "fit", fit_after)

    return install


def is_final_fit(rows):
    return rows > 50  # train and dev have 64 rows, and a fold half of them


def raising(error):
    def call(*_, **__):
        raise error

    return call


def predicts(folder):
    return textsweep.load(folder).predict(["soup and bread", "a goal"]) == ["food", "sport"]


def files_outside_rerun():
    files = (path for path in Path("s").rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if ".rerun" not in path.parts}


def test_a_search_that_ends_early_keeps_both_results(search, before_each_fit, monkeypatch):
    def press_ctrl_c(when):
        presses = [signal.SIGINT]
        before_each_fit(lambda rows: presses and when(rows) and signal.raise_signal(presses.pop()))

    assert search(*BASELINE_ALONE)[0] == 0
    earlier = files_outside_rerun()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` ignores it
    try:
        for moment in (lambda _: Path("s/.rerun/0/run.json").exists(), is_final_fit):
            press_ctrl_c(moment)
            status, messages = search(*TWO_KINDS)
            assert (status, files_outside_rerun() == earlier) == (0, True)
            assert "does not replace the earlier result" in messages
            assert predicts("s/.rerun/best")
    finally:
        signal.signal(signal.SIGINT, handler)

    with monkeypatch.context() as patch:
        patch.setattr("textsweep.runs.ensemble_selection.choose_weights", raising(MemoryError))
        assert (search(*TWO_KINDS)[0], files_outside_rerun() == earlier) == (1, True)

    assert search(*TWO_KINDS, "resume=true")[0] == 0
    assert (len(read_csv("s/leaderboard.csv")) > 1, Path("s/.rerun").exists()) == (True, False)


@pytest.mark.parametrize("error", [Killed, MemoryError])
def test_a_baseline_that_is_lost_in_its_final_fit_is_fitted_again(search, before_each_fit, error):
    failures = [error]

    def fail_once(rows):
        if is_final_fit(rows) and failures:
            raise failures.pop()

    before_each_fit(fail_once)
    assert (search(*BASELINE_ALONE)[0], failures) == (0, [])
    assert [row["status"] for row in read_csv("s/leaderboard.csv")] == ["FINISHED"]
    assert predicts("s/best")


def test_half_the_rows_are_used_if_no_final_fit_on_all_succeeds(search, before_each_fit):
    before_each_fit(lambda rows: is_final_fit(rows) and raising(Killed)())
    status, messages = search(*BASELINE_ALONE)
    assert (status, "is trained on 32 rows" in messages, predicts("s/best")) == (1, True, True)
    assert "test/accuracy" in json.loads(Path("s/best/metrics.json").read_text())


@pytest.mark.parametrize(
    ("failing", "error", "status"),
    [
        ("textsweep.runs.ensemble_selection.choose_weights", MemoryError, 0),
        ("textsweep.runs.ensemble_selection.choose_weights", Killed, 0),
        ("textsweep.runs.outputs.write_results", MemoryError, 1),
        ("textsweep.sweeps.ranking.paired_test", MemoryError, 1),
        ("textsweep.report.sweep_report.write_rows", MemoryError, 1),
    ],
    ids=["ensemble", "ensemble-killed", "run-tables", "ranking", "leaderboard"],
)
def test_a_model_is_left_when_memory_runs_out(search, monkeypatch, failing, error, status):
    monkeypatch.setattr(failing, raising(error))
    actual_status, messages = search(*TWO_KINDS, "plan.finish=all")
    assert (actual_status, predicts("s/best")) == (status, True)
    assert "Memory ran out" in messages or "ran out of memory" in messages


def test_a_model_is_left_when_memory_runs_out_between_trials(search, monkeypatch):
    def say(message, *_):
        if "Best so far" in message:
            raise MemoryError

    monkeypatch.setattr("textsweep.sweeps.search.display.say", say)
    status, messages = search(*TWO_KINDS)
    assert (status, predicts("s/best")) == (0, True)
    assert "The search stops early. Memory ran out" in messages


def test_the_baseline_is_in_best_before_another_final_fit_begins(search, before_each_fit):
    had_best = []
    before_each_fit(lambda rows: is_final_fit(rows) and had_best.append(Path("s/best").exists()))
    assert search("candidate=words", "model.C=0.001,1", "plan.finish=all", "ensemble=false")[0] == 0
    assert had_best == [False, True]
    winner = read_csv("s/leaderboard.csv")[0]["folder"]
    assert Path("s/best/run.json").read_text() == Path("s", winner, "run.json").read_text()
    assert not list(Path("s/best").rglob("*.kept-*"))
