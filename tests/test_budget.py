"""A sweep's budget holds through work that never looks at the clock."""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

import pytest

import samples
from samples import QUICK, read_csv
from textsweep.classifier.attribution import Attributor
from textsweep.runs import explaining
from textsweep.system.errors import OutOfTimeError
from textsweep.system.signals import stopping_at

FOREVER = 600  # seconds; a test that is not stopped fails after them


def test_a_deadline_stops_code_that_catches_errors_and_leaves_no_alarm():
    def stubborn():
        for _ in range(FOREVER):
            try:  # noqa: SIM105
                time.sleep(1)
            except Exception:
                pass

    with pytest.raises(OutOfTimeError), stopping_at(time.time()):
        stubborn()
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)
    assert signal.getsignal(signal.SIGALRM) == signal.SIG_DFL


def test_a_deadline_waits_for_an_import(monkeypatch, tmp_path):
    Path("slow_module.py").write_text("import time\ntime.sleep(1)\nwhole = True\n")
    monkeypatch.syspath_prepend(tmp_path)

    def work():
        __import__("slow_module")
        time.sleep(FOREVER)

    with pytest.raises(OutOfTimeError), stopping_at(time.time()):
        work()
    assert sys.modules.pop("slow_module").whole


def test_the_callers_own_alarm_is_left_alone():
    signal.setitimer(signal.ITIMER_REAL, FOREVER)
    try:
        with stopping_at(time.time()):
            time.sleep(0.7)
        assert signal.getitimer(signal.ITIMER_REAL)[0] > 0
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


@pytest.mark.parametrize("model", ["svm", "rf", "vw_linear"])
def test_the_budget_stops_a_fit_that_is_under_way(cli, monkeypatch, model):
    release = threading.Event()

    def endless(*_, **__):
        # As compiled code does, it keeps a signal from being handled in its thread.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM] if model == "svm" else [])
        release.wait(FOREVER)

    for fit in ("svm.LinearSVC.fit", "ensemble.RandomForestClassifier.fit"):
        monkeypatch.setattr(f"sklearn.{fit}", endless)
    monkeypatch.setattr("textsweep_plugins.models.vw.engine.run_in_subprocess", endless)
    monkeypatch.setattr(
        "textsweep.plugin.context.stopping_at",
        lambda deadline: stopping_at(min(deadline, time.time()) if deadline < 1e12 else deadline),
    )
    sweep = f"model=logreg,{model}", "budget=5000", "hydra.sweep.dir=s"
    status, _, err = cli("-m", *samples.table(), *QUICK, *sweep)
    release.set()
    assert status == 0, err
    assert [row["status"] for row in read_csv("s/leaderboard.csv")] == ["FINISHED", "SKIPPED"]


def test_ctrl_c_does_not_wait_for_an_svms_fit(cli, monkeypatch):
    release, ended = threading.Event(), threading.Event()

    def endless(*_, **__):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # as compiled code does
        os.kill(os.getpid(), signal.SIGINT)
        release.wait(120)
        ended.set()

    monkeypatch.setattr("sklearn.svm.LinearSVC.fit", endless)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` ignores it
    try:
        status, _, _ = cli(*samples.table(), *QUICK, "model=svm")
        assert (status, ended.is_set()) == (130, False)
    finally:
        release.set()
        signal.signal(signal.SIGINT, before)


def test_an_error_in_the_svms_thread_reaches_the_run(run, monkeypatch):
    monkeypatch.setattr("sklearn.svm.LinearSVC.fit", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(*samples.table(), *QUICK, "model=svm")


def test_a_network_is_explained_on_fewer_texts_when_time_is_short(cli, sentence_model, monkeypatch):
    monkeypatch.setattr("textsweep.runs.steps._SHARE_FOR_EXPLAINING", 1e-12)
    network = "embedder=sentence", f"embedder.name={sentence_model}", "learning_curve=false"
    sweep = "embedder.windows=1,2", "budget=5000", "hydra.sweep.dir=s"
    assert cli("-m", *samples.table(), *network, *sweep)[0] == 0
    first, second = (json.loads(Path(f"s/{n}/metrics.json").read_text()) for n in (0, 1))
    assert (first["faithfulness/texts"] >= 10, second["faithfulness/texts"]) == (True, 2)


def test_the_budget_stops_an_explainer_and_keeps_the_model(cli, sentence_model, monkeypatch):
    def attribute(*arguments, **more):
        return time.sleep(FOREVER) if Path("s/1").exists() else original(*arguments, **more)

    def at_once(context):
        return stopping_at(time.time() if context._deadline < 1e12 else context._deadline)

    original = Attributor.attribute
    monkeypatch.setattr(Attributor, "attribute", attribute)
    monkeypatch.setattr(explaining, "stopping_in_time", at_once)
    network = "embedder=sentence", f"embedder.name={sentence_model}", "learning_curve=false"
    sweep = "embedder.windows=1,2", "budget=5000", "hydra.sweep.dir=s"
    assert cli("-m", *samples.table(), *network, *sweep)[0] == 0
    second = json.loads(Path("s/1/run.json").read_text())
    assert second["status"] == "FINISHED"
    assert any("was skipped, because the time budget" in note for note in second["notes"])
