"""`experiment=auto` from end to end. test_strategy.py has its choices."""

import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

import samples
import textsweep
from samples import QUICK, read_csv
from textsweep.data.corpus import Split
from textsweep.splits.sampling import sample_of
from textsweep.sweeps.search import finishing, search
from textsweep.sweeps.search.worker_tasks import Attempt
from textsweep.system.errors import UserError
from textsweep.system.worker import KilledError, Worker
from textsweep.targets.kinds import make_target
from textsweep_plugins.encoder.text_encoder import TextEncoder
from textsweep_plugins.models.svm import SupportVectorModel

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("converted_once")]

LEAN = (*QUICK, "folds=2")


def noisy(count=150):
    """Each word only leans to a class, so that models differ and err."""
    draw, rows = random.Random(0), []
    for at in range(count):
        label = ("food", "sport")[at % 2]
        topic_words = [*samples.TOPICS[label], *samples.TOPICS["food"], *samples.TOPICS["sport"]]
        rows.append((" ".join(draw.choices([*topic_words, *samples.FILLER], k=12)), label))
    return f"dataset.path={samples.write_csv('noisy.csv', rows)}"


@pytest.fixture
def auto(cli):
    def call(*overrides, data=None, status=0):
        exit_status, call.out, call.err = cli(
            "experiment=auto", data or noisy(), *overrides, "hydra.sweep.dir=s"
        )
        assert exit_status == status, call.err
        call.plan = json.loads(Path("s/sweep.json").read_text())["tags"].get("plan", "")
        return read_csv("s/leaderboard.csv")

    return call


@pytest.fixture
def blind(sentence_model):
    """An encoder that knows none of the samples' words."""
    from transformers import BertTokenizer

    shutil.copytree(sentence_model, "blind")
    marks = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    BertTokenizer(vocab={mark: at for at, mark in enumerate(marks)}).save_pretrained("blind")
    return Path("blind").absolute()


@pytest.fixture
def register(monkeypatch):
    """Adds an SVM that first calls a function."""
    monkeypatch.setattr("textsweep.plugin.registry._registered", {})

    def add(name, first):
        @dataclass
        class Options:
            C: float = 1
            max_iterations: int = 100
            scaled: bool = False

        class Model(SupportVectorModel):
            @classmethod
            def fit(cls, options, data, context):
                first()
                return super().fit(options, data, context)

        more = {"needs": ["document_vectors"], "embedder": "tfidf", "auto": True}
        textsweep.register("model", textsweep.Registration(name, "", Options, Model, **more))

    return add


def with_status(rows, status):
    return [row for row in rows if row["status"] == status]


def test_every_trial_is_a_run_and_only_the_finalists_are_finished(
    store, auto, cli, no_sentence_extra
):
    rows = auto(*LEAN, "ensemble=false", "budget=500")
    finished, tried = with_status(rows, "FINISHED"), with_status(rows, "TRIED")
    assert (len(finished) <= 2, len(tried) >= 2, len(rows)) == (True, True, len(finished + tried))
    assert "0" in [row["folder"] for row in finished]  # the baseline
    assert float(rows[0]["dev/accuracy"]) == max(float(row["dev/accuracy"]) for row in rows)
    for row in tried:
        assert [path.name for path in Path("s", row["folder"]).glob("[!.]*")] == ["run.json"]
        assert row["test/accuracy"] == ""
    parent = json.loads(Path("s/sweep.json").read_text())["run_id"]
    runs = store.search_runs(["1"], f"tags.mlflow.parentRunId = '{parent}'")
    assert {r.info.run_id: (r.info.status, r.data.metrics["dev/accuracy"]) for r in runs} == {
        row["run_id"]: ("FINISHED", float(row["dev/accuracy"])) for row in rows
    }
    assert (
        "Best so far" in auto.err,
        "validated, but not trained on all rows" in Path("s/report.html").read_text(),
    ) == (True, True)
    for named in ("s", parent):
        assert cli("compare", named, "-o", "c", "--force")[0] == 0
        assert len(with_status(read_csv("c/leaderboard.csv"), "TRIED")) == len(tried)
    assert cli("upload", "s")[0] == 0
    assert len(store.search_runs(["1"])) == 1 + len(rows)


def test_a_trials_overrides_repeat_it(auto, cli, sentence_model, blind):
    rows = auto(
        f"plan.encoders=[{blind},{sentence_model}]", "candidate=encoder", *LEAN, "budget=500"
    )
    row = next(row for row in rows if "beside" in row["overrides"])
    assert cli(*shlex.split(row["overrides"]), "hydra.sweep.dir=again")[0] == 0
    (again,) = read_csv("again/leaderboard.csv")
    assert again["dev/log_loss"] == row["dev/log_loss"]
    assert len(textsweep.load("again/best").predict(["soup", "goal"])) == 2


def test_all_can_be_finished_and_no_text_is_embedded_twice(auto, sentence_model, monkeypatch):
    encode, texts = TextEncoder._encode, []

    def noting(embedder, asked):
        texts.extend(asked if embedder.cache else ())  # a saved one is timed on a text of test
        return encode(embedder, asked)

    monkeypatch.setattr(TextEncoder, "_encode", noting)
    Path("broken").mkdir()
    named = "candidate=layers,encoder,encoder_light,upper_layers", "only_if.rows=0", "model.C=1"
    rows = auto(
        f"plan.encoders=[broken,{sentence_model}]", *named, *LEAN, "plan.finish=all", "cache_gb=0"
    )
    assert [row["status"] for row in rows] == ["FINISHED"] * 5 + ["SKIPPED"]
    assert "Cannot load the sentence model" in rows[-1]["error"]
    assert len(texts) == len(set(texts))
    assert {row["table"] for row in rows[:4]} == {"1"}
    for row in rows[:4]:
        assert len(textsweep.load(Path("s", row["folder"])).predict(["soup", "goal"])) == 2


def test_it_says_that_the_baseline_is_perfect_and_explains_the_winner(auto, no_sentence_extra):
    rows = auto("folds=2", data=samples.table()[1])
    assert ("no mistakes" in auto.plan, len(rows) < 4) == (True, True)
    assert list(Path("s/best/explanations").iterdir())


def test_named_candidates_get_every_value_of_c(auto):
    swept = "candidate=words,characters", "model.C=1,10"
    assert len(auto(*swept, "model=logreg", "ensemble=false", *LEAN)) == 4


@pytest.mark.parametrize(
    ("typed", "is_thorough"),
    [([], False), (["budget=540"], False), (["budget=600"], True), (["plan.thorough=true"], True)],
)
def test_the_budgets_value_decides_whether_a_search_is_thorough(
    auto, monkeypatch, typed, is_thorough
):
    strategies, run = [], search.Search.run
    monkeypatch.setattr(search.Search, "run", lambda s: strategies.append(s.strategy) or run(s))
    auto("candidate=words", *typed, *LEAN)
    assert [strategy.is_thorough for strategy in strategies] == [is_thorough]


def test_a_single_run_of_a_candidate_needs_no_ensemble(run):
    single = "experiment=auto", "hydra.mode=RUN", "candidate=words"
    assert run(*single, samples.table()[1], *LEAN).status == "FINISHED"


def test_keys_that_are_typed_hold(auto, sentence_model):
    named = f"embedder.sentence.name={sentence_model}", "embedder.sentence.max_tokens=16"
    (row,) = auto("candidate=encoder", *named, "model.C=1", *LEAN)
    assert row["overrides"].count("embedder.sentence.") == 2
    named = "candidate=fine_tuned", f"model.name={sentence_model}", "model.epochs=1", "folds=3"
    (row,) = auto(*named, "only_if.rows=0", *QUICK)
    assert (row["cv/folds"], row["model/epochs"]) == ("3", "1")


def test_each_value_of_another_key_has_a_search(auto):
    rows = auto("candidate=words", "model.C=1", "seed=0,1", *LEAN)
    assert [(row["status"], row["seeds"]) for row in rows] == [("FINISHED", "2")] * 2


def test_words_stand_in_where_there_is_no_time(auto, sentence_model):
    (row,) = auto("candidate=encoder", f"plan.encoders=[{sentence_model}]", "budget=0.01", *QUICK)
    assert "candidate=words" in row["overrides"]
    assert "A larger budget would have tried" in Path("s/report.html").read_text()
    assert len(textsweep.load("s/best").predict(["soup"])) == 1


def test_a_download_does_not_count(auto, monkeypatch):
    def prepare(options, context):
        with context.downloading():
            waits.append(1_000)

    waits, now, counter = [], time.time, time.perf_counter
    monkeypatch.setattr(time, "time", lambda: now() + sum(waits))
    monkeypatch.setattr(time, "perf_counter", lambda: counter() + sum(waits))
    monkeypatch.setattr(SupportVectorModel, "prepare", staticmethod(prepare), raising=False)
    assert len(auto("candidate=words", "model.C=1,3,10", "budget=500", *LEAN)) >= 3


def test_a_large_file_is_sampled_with_a_note(auto, monkeypatch):
    monkeypatch.setattr("textsweep.splits.sampling._FEWEST_ROWS", 1_000)
    (row,) = auto("candidate=words", "model.C=1", "budget=1", *LEAN, data=noisy(1_500))
    assert sum(int(row[f"data/{name}_rows"]) for name in ("train", "dev", "test")) == 1_000
    assert "A random sample of 1,000 of the 1,500 rows" in Path("s/best/report.html").read_text()


def test_a_sample_keeps_every_class_and_lies_within_a_larger_one():
    rows = Split([f"text {at}" for at in range(300)], ["rare"] * 3 + ["common"] * 297)
    small, large = (sample_of(rows, make_target("one label", ()), count, 0) for count in (20, 100))
    assert (len(small), small.labels.count("rare")) == (20, 3)
    assert set(small.texts) < set(large.texts)
    assert set(
        sample_of(rows.take(range(299, -1, -1)), make_target("one label", ()), 20, 0).texts
    ) == set(small.texts)


def test_a_sample_of_train_and_dev_leaves_test_as_it_is(run):
    whole, part = (run("dataset=table", noisy(), *QUICK, f"sample={n}") for n in ("null", 50))
    assert part.metrics["data/train_rows"] + part.metrics["data/dev_rows"] == 50
    assert part.tags["data.test_digest"] == whole.tags["data.test_digest"]


def test_a_resumed_search_fits_nothing_again(store, auto, monkeypatch):
    first = auto("candidate=words", "ensemble=false", *LEAN)
    monkeypatch.setattr(SupportVectorModel, "fit", lambda *_: 1 / 0)
    again = auto("candidate=words", "ensemble=false", *LEAN, "resume=true")
    assert [row["dev/log_loss"] for row in again] == [row["dev/log_loss"] for row in first]


@pytest.mark.parametrize("swept", ["model.C=1,0", "dataset.path=missing.csv,{}"])
def test_a_bad_value_fails_its_own_job_alone(auto, swept):
    data = noisy()
    lines = {line.partition("=")[0]: line for line in (data, "model.C=1", swept)}
    first, *options = (line.format(data.partition("=")[2]) for line in lines.values())
    rows = auto(*options, "candidate=words", *LEAN, data=first, status=1)
    assert [row["status"] for row in rows] == ["FINISHED", "FAILED"]


def test_an_interpolated_override_is_resolved(auto, monkeypatch):
    monkeypatch.setenv("ROWS", noisy().partition("=")[2])
    assert (
        len(auto("candidate=words", "ensemble=false", *LEAN, data="dataset.path=${oc.env:ROWS}"))
        == 1
    )


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` ignores it
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_finishes_the_best_so_far(auto, register, ctrl_c, no_sentence_extra):
    register("mine", ctrl_c)
    rows = auto(*LEAN, "budget=500")
    assert (len(with_status(rows, "FINISHED")), "Ctrl-C ended the search" in auto.plan) == (1, True)
    assert len(textsweep.load("s/best").predict(["soup"])) == 1


def test_a_second_ctrl_c_stops_at_once(auto, register, ctrl_c, no_sentence_extra, monkeypatch):
    register("mine", ctrl_c)
    monkeypatch.setattr("textsweep.runs.outputs.write_model", lambda *_: ctrl_c())
    assert not with_status(auto(*LEAN, "budget=500", status=130), "FINISHED")


@pytest.mark.worker
def test_a_trial_that_hangs_or_dies_is_killed_and_the_search_goes_on(
    store, auto, register, monkeypatch
):
    def hang():
        Path("hung").write_text(str(os.getpid()))
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        time.sleep(600)

    def in_five_seconds(seconds, job, *rest):
        return attempt(min(seconds, 5) if "hangs" in job.name else seconds, job, *rest)

    attempt = search.attempt
    monkeypatch.setattr(search, "attempt", in_five_seconds)
    register("dies", lambda: os.kill(os.getpid(), signal.SIGKILL))
    register("hangs", hang)
    register("works", lambda: None)
    monkeypatch.setattr(search.SearchState, "time_left", lambda _: 1_000)
    named = "candidate=plain", "model=svm,dies,hangs,works", "model.C=1", "ensemble=false"
    rows = {row["model"]: row for row in auto(*named, *LEAN)}
    assert "Memory may have run out" in rows["dies"]["error"]
    assert "no time" in rows["hangs"]["error"]
    assert rows["works"]["dev/accuracy"] == rows["svm"]["dev/accuracy"] != ""
    assert not Path("hung").exists() or not psutil.pid_exists(int(Path("hung").read_text()))
    assert Path("s/best/.hydra/config.yaml").exists()


@pytest.mark.worker
def test_a_worker_hands_back_results_errors_and_words_and_leaves_no_child():
    def work():
        from subprocess import Popen

        from textsweep.system.terminal import say

        say("Hello", "red")
        return Popen(["sleep", "600"]).pid

    def fail():
        raise UserError("Wrong")

    worker, said = Worker([]), []
    worker.say = lambda *words: said.append(words)
    child = psutil.Process(worker.call(work))
    with pytest.raises(UserError, match="Wrong"):
        worker.call(fail)
    with pytest.raises(KilledError):
        worker.call(lambda: time.sleep(600), 0.1)
    while child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.05)
    worker.meanwhile(fail)
    worker.meanwhile(lambda: os.environ.update(MEANWHILE="7"))
    assert (said, worker.call(lambda: os.environ["MEANWHILE"])) == ([("Hello", "red")], "7")
    worker.stop()


@pytest.mark.worker
@pytest.mark.parametrize(("launcher", "values"), [("joblib", "1,0.1"), ("submitit_local", "1")])
def test_trials_go_out_in_rounds_through_a_launcher(store, auto, launcher, values):
    pytest.importorskip(launcher.partition("_")[0])
    named = "candidate=words", f"model.C={values}", "ensemble=false", f"hydra/launcher={launcher}"
    rows = auto(*named, *LEAN)
    assert (rows[0]["status"], len(rows)) == ("FINISHED", len(values.split(",")))
    assert all(Path("s", row["folder"], ".hydra").is_dir() and row["dev/accuracy"] for row in rows)
    assert len(store.search_runs(["1"])) == len(rows) + 1


def test_each_typed_length_is_tried(auto, sentence_model):
    named = f"plan.encoders=[{sentence_model}]", "embedder.sentence.max_tokens=8,16,null"
    rows = auto("candidate=encoder", "model.C=1", *named, "ensemble=false", *LEAN)
    assert sorted(row["embedder.sentence.max_tokens"] for row in rows) == ["", "16", "8"]


def test_the_next_best_takes_the_place_of_a_winner_that_is_lost(auto, monkeypatch):
    def losing_the_winner(trial, job, *rest):
        if job.kind.is_winner and not lost:
            lost.append(job.name)
            return Attempt(error=KilledError("Lost"))
        return finish(trial, job, *rest)

    finish, lost = finishing.finish, []
    monkeypatch.setattr(finishing, "finish", losing_the_winner)
    rows = auto("candidate=words", "model.C=0.01,100,0.02", "ensemble=false", *LEAN)
    by_score = sorted(rows, key=lambda r: (-float(r["dev/accuracy"]), float(r["dev/log_loss"])))
    assert [row["status"] for row in by_score[:2]] == ["TRIED", "FINISHED"]


def test_a_finalist_that_could_not_reach_the_store_is_sent_later(store, auto, monkeypatch):
    def out_of_reach(*given):
        Path("mlflow.db").rename("elsewhere")
        try:
            return finish(*given)
        finally:
            Path("elsewhere").rename("mlflow.db")

    finish = finishing.finish
    monkeypatch.setattr(finishing, "finish", out_of_reach)
    (row,) = auto("candidate=words", "model.C=1", *LEAN)
    assert "test/accuracy" in store.get_run(row["run_id"]).data.metrics
    assert len(textsweep.load(row["run_id"]).predict(["soup"])) == 1


def test_a_sampled_file_keeps_the_test_rows_of_an_earlier_run(run):
    first = run("dataset=table", noisy(200), *QUICK, "hydra.run.dir=first")
    later = run("dataset=table", noisy(600), *QUICK, "split.keep=first", "split.max_rows=200")
    assert later.tags["data.test_digest"] == first.tags["data.test_digest"]


@pytest.mark.worker
def test_a_worker_ends_when_its_parent_is_killed():
    script = (
        "import os, time; from textsweep.system.worker import Worker; worker = Worker([]); "
        "print(worker.call(os.getpid), flush=True); worker.call(lambda: time.sleep(600))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.05)
