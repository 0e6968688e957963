"""The plan of `experiment=auto`: its encoders, its order, and what it cannot afford."""

import json
import random
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import samples
import textsweep
from samples import QUICK, read_csv
from textsweep.data.corpus import Corpus, Split
from textsweep.sweeps.planning.languages import suitable
from textsweep.sweeps.planning.networks import NetworkSizing, Size
from textsweep.sweeps.planning.portfolio import read_portfolio
from textsweep.sweeps.planning.probes import Probes, leave_one_out_accuracy
from textsweep.sweeps.planning.workload import Workload


@pytest.fixture
def auto(cli):
    def call(*overrides, data=None):
        data = data or samples.table()[1]
        status, call.out, call.err = cli("experiment=auto", data, *overrides, "hydra.sweep.dir=s")
        assert status == 0, call.err
        call.plan = json.loads(Path("s/sweep.json").read_text())["tags"]["plan"]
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


def speeds(monkeypatch, embed, train=0.0):
    """Seconds a token, in place of those that this machine would give."""
    monkeypatch.setattr(Probes, "seconds_to_embed_a_token", lambda *_: embed)
    monkeypatch.setattr(Probes, "seconds_to_train_a_token", lambda *_: train)


def job_of(rows, candidate):
    (row,) = [row for row in rows if f"candidate={candidate} " in row["overrides"]]
    return row


def test_it_chooses_an_encoder_tries_it_in_every_way_and_blends(auto, sentence_model, blind):
    Path("broken").mkdir()
    encoders = f"plan.encoders=[{blind},broken,{sentence_model}]"
    rows = auto(encoders, "model.C=1", "folds=2", "only_if.rows=0", "candidate=encoder,fine_tuned")
    assert f"training rows: {sentence_model.name} " in auto.plan  # the best comes first
    assert "Going on without broken. Cannot load the sentence model" in auto.plan
    first, tuned, other = (json.loads(Path(f"s/{n}/run.json").read_text()) for n in (0, 2, 1))
    assert first["config"]["embedder.sentence.name"] == str(sentence_model)
    assert first["name"] == f"candidate=encoder ({sentence_model.name})"
    assert other["config"]["embedder.sentence.name"] == str(blind)
    assert (tuned["config"]["model.name"], tuned["status"]) == (str(sentence_model), "FINISHED")
    assert sorted(row["folder"] for row in rows) == ["0", "1", "2", "ensemble"]
    assert {row["table"] for row in rows} == {"1"}
    for row in rows:
        assert len(textsweep.load(Path("s", row["folder"])).predict(["soup", "goal"])) == 2
    assert "How the budget was spent" in Path("s/report.html").read_text()


def test_only_the_leaders_get_other_values_of_c(auto, sentence_model):
    rows = auto(f"plan.encoders=[{sentence_model}]", "folds=2", "ensemble=false", *QUICK)
    tried = [row["overrides"].split()[0] for row in rows if row["status"] == "FINISHED"]
    frozen = {f"candidate=encoder{kind}" for kind in ("", "_light", "_heavy")}
    assert set(tried) == frozen | {"candidate=words", "candidate=characters", "candidate=vw"}
    assert 2 <= sum(tried.count(candidate) == 3 for candidate in set(tried)) <= 4


def test_named_candidates_get_every_value_of_c(auto):
    rows = auto("candidate=words,characters", "model=logreg", "folds=2", "ensemble=false", *QUICK)
    assert len(rows) == 6


def test_a_single_run_of_a_candidate_needs_no_ensemble(run):
    single = "experiment=auto", "hydra.mode=RUN", "candidate=words"
    result = run(*single, samples.table()[1], "folds=2", *QUICK)
    assert result.status == "FINISHED"


def test_an_encoder_that_is_named_by_its_key_is_the_only_one(auto, sentence_model):
    named = f"embedder.sentence.name={sentence_model}", "embedder.sentence.max_tokens=16"
    (row,) = auto("candidate=encoder", *named, "model.C=1", "folds=2", *QUICK)
    assert row["overrides"].count("embedder.sentence.") == 2
    assert "reads up to 16 tokens" in auto.plan


def long_texts():
    """100 texts of over 128 tokens each."""
    draw = random.Random(0)
    words = list(samples.word_vectors())
    rows = [(" ".join(draw.choices(words, k=200)), "ab"[at % 2]) for at in range(100)]
    return f"dataset.path={samples.write_csv('long.csv', rows)}"


@pytest.mark.parametrize(("seconds_a_token", "tokens"), [(1e-6, 256), (0.4, 128), (1.0, 64)])
def test_a_slower_machine_reads_less_of_each_text(
    auto, sentence_model, monkeypatch, seconds_a_token, tokens
):
    speeds(monkeypatch, seconds_a_token)
    options = "candidate=encoder", "model.C=1", "folds=2", "budget=10000", *QUICK
    (row,) = auto(f"plan.encoders=[{sentence_model}]", *options, data=long_texts())
    assert f"embedder.sentence.max_tokens={tokens}" in row["overrides"]


def test_the_report_says_what_a_larger_budget_would_try_and_that_budget_does(
    auto, sentence_model, monkeypatch
):
    speeds(monkeypatch, embed=100)
    options = f"plan.encoders=[{sentence_model}]", "candidate=encoder", "model.C=1", *QUICK
    (row,) = auto(*options)
    assert "candidate=words" in row["overrides"]  # which stands in
    page = Path("s/report.html").read_text()
    assert f"A larger budget would have tried {sentence_model.name}" in page
    (row,) = auto(*options, auto.plan.split()[-1], "folds=2")
    assert "candidate=encoder" in row["overrides"]


def test_an_encoder_that_cannot_fit_is_not_downloaded(auto, monkeypatch):
    pytest.importorskip("sentence_transformers")
    monkeypatch.setattr("textsweep.sweeps.planning.workload._cpu_flops", lambda: 1e6)
    monkeypatch.setattr(Probes, "seconds_to_embed_a_token", lambda *_: 1 / 0)
    (row,) = auto("candidate=words,encoder", "model.C=1", "folds=2", "device=cpu", *QUICK)
    assert "would have tried e5-small-v2" in auto.plan
    assert "candidate=words" in row["overrides"]


@pytest.mark.parametrize(
    ("share", "expected"),
    [(0.02, "model.epochs=3"), (0.12, "folds=2"), (0.25, "folds=null"), (2, None)],
)
def test_fine_tuning_shrinks_to_fit_and_stays_on_the_same_rows(
    auto, sentence_model, monkeypatch, share, expected
):
    """`share` is what one epoch over train and dev takes of the budget."""
    rows = [(f"{'soup' if at % 2 else 'goal'} {at:08}", "ab"[at % 2]) for at in range(100)]
    tokens = 80 * (4 + 13 / 4.5)
    speeds(monkeypatch, embed=1e-9, train=share * 10_000 / tokens)
    for name, value in (("_DEV_ROWS_TO_CHOOSE_ON", 5), ("_ROWS_A_CLASS_TO_FINE_TUNE", 5)):
        monkeypatch.setattr(f"textsweep.sweeps.planning.planner.{name}", value)
    monkeypatch.setattr("textsweep.sweeps.planning.networks._MOST_EPOCHS", 3)
    options = "candidate=words,fine_tuned", "only_if.rows=0", "model.C=1", "budget=10000", *QUICK
    data = f"dataset.path={samples.write_csv('rows.csv', rows)}"
    rows = auto(f"plan.encoders=[{sentence_model}]", *options, "ensemble=false", data=data)
    assert {row["table"] for row in rows} == {"1"}
    if expected:
        assert expected in job_of(rows, "fine_tuned")["overrides"]
    else:
        assert (len(rows), "would have tried fine-tuning" in auto.plan) == (1, True)


def test_the_han_is_timed_and_runs_only_if_it_fits(auto, monkeypatch):
    options = "candidate=words,han", "model.C=1", "only_if.rows=0", "only_if.words=0", *QUICK
    rows = auto(*options, "folds=2", "model.epochs=1")
    assert job_of(rows, "han")["status"] == "FINISHED"
    speeds(monkeypatch, embed=0, train=100)
    assert len(auto(*options, "folds=2")) == 1
    assert "would have tried candidate=han" in auto.plan


def test_words_stand_in_for_a_candidate_that_runs_out_of_time(auto, sentence_model):
    rows = auto(
        "candidate=encoder_light", f"embedder.sentence.name={sentence_model}", "budget=0.01"
    )
    assert job_of(rows, "words")["status"] == "FINISHED"
    assert [row["status"] for row in rows].count("FINISHED") == 1
    assert textsweep.load("s/best").predict(["soup"]) == ["food"]


def test_a_typed_network_does_not_overrun_under_a_quick_candidate_s_name(auto):
    rows = auto("candidate=vw", "model=han", "budget=0.01", "ensemble=false", *QUICK)
    assert [job_of(rows, c)["status"] for c in ("words", "vw")] == ["FINISHED", "SKIPPED"]


def test_words_stand_in_when_a_trial_fails(auto, sentence_model, monkeypatch):
    monkeypatch.setattr(Probes, "seconds_to_embed_a_token", lambda *_: 1 / 0)
    (row,) = auto("candidate=encoder", f"plan.encoders=[{sentence_model}]", *QUICK)
    assert "candidate=words" in row["overrides"]
    assert f"Going on without {sentence_model.name}. ZeroDivisionError" in auto.plan


def test_a_network_that_is_named_for_fine_tuning_needs_no_other(auto, sentence_model, monkeypatch):
    monkeypatch.setattr(Probes, "seconds_to_embed_a_token", lambda *_: 1 / 0)
    named = "candidate=fine_tuned", f"model.name={sentence_model}", "model.epochs=1"
    (row,) = auto(*named, "only_if.rows=0", "folds=2", *QUICK)
    assert ("candidate=fine_tuned" in row["overrides"], row["status"]) == (True, "FINISHED")
    assert "Going on without" not in auto.plan


def test_every_seed_counts_in_the_cost_of_a_network(auto, monkeypatch):
    monkeypatch.setattr(NetworkSizing, "scratch_sizes", lambda *_: [Size({}, 3_000)])
    han = "candidate=han", "only_if.rows=0", "only_if.words=0", "budget=10000", *QUICK
    auto(*han, "seed=0,1,2", "model.epochs=1")
    assert "would have tried candidate=han, which takes about 9,000 seconds" in auto.plan


def test_encoders_are_compared_alone_whatever_parts_are_typed(auto, sentence_model, blind):
    options = "embedder.parts=[tfidf,sentence]", f"plan.encoders=[{blind},{sentence_model}]"
    auto("candidate=encoder", *options, "model.C=1", "folds=2", "ensemble=false", *QUICK)
    assert f"training rows: {sentence_model.name} " in auto.plan


def test_an_interpolated_override_does_not_hide_the_jobs_from_the_plan(auto, monkeypatch):
    monkeypatch.setenv("ROWS", samples.table()[1].partition("=")[2])
    options = "candidate=words", "folds=2", "ensemble=false", *QUICK
    assert len(auto(*options, data="dataset.path=${oc.env:ROWS}")) == 3


@pytest.mark.parametrize("swept", ["model.C=1,0", "dataset.path=missing.csv,{}"])
def test_a_bad_value_fails_its_own_job_alone(cli, swept):
    data = samples.table()[1]
    lines = {line.partition("=")[0]: line for line in (data, "model.C=1", swept)}
    options = [line.format(data.partition("=")[2]) for line in lines.values()]
    quick = "candidate=words", "folds=2", "ensemble=false", *QUICK
    assert cli("experiment=auto", *options, *quick, "hydra.sweep.dir=s")[0] == 1
    assert [row["status"] for row in read_csv("s/leaderboard.csv")] == ["FINISHED", "FAILED"]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["This is the best soup that I have had."], ["e5", "all"]),
        (["Esta sopa es la mejor de mi vida, no me gusta a veces."], ["paraphrase", "e5", "all"]),
        (["送餐很快，味道也不错 OK"], ["paraphrase"]),
        (["The soup is good.", "Die Suppe schmeckt."], ["e5", "all", "paraphrase"]),
        (["1234"], ["paraphrase", "e5", "all"]),
    ],
)
def test_encoders_are_tried_where_they_might_know_the_language(texts, expected):
    found = suitable(read_portfolio().encoders, texts)
    assert [encoder.short_name.partition("-")[0] for encoder in found] == expected


def test_the_samples_score_is_that_of_refitting_without_each_row():
    draw = np.random.default_rng(0)
    targets = draw.integers(3, size=60)
    vectors = draw.normal(size=(60, 8)) + np.eye(8)[targets]
    unit = np.c_[vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.ones(60)]
    scores = cross_val_predict(
        Ridge(fit_intercept=False), unit, np.eye(3)[targets], cv=LeaveOneOut()
    )
    expected = np.mean(scores.argmax(axis=1) == targets)
    assert leave_one_out_accuracy(vectors, np.eye(3)[targets]) == pytest.approx(expected)


def test_the_sample_holds_a_rare_class_and_only_training_rows(context):
    train = Split([f"text {at}" for at in range(100)], ["rare"] * 3 + ["common"] * 97)
    data = SimpleNamespace(
        corpus=Corpus(train, Split(["dev"], ["rare"]), Split(["test"], ["rare"]))
    )
    rows = Probes(data, context).rows
    assert (rows.labels[:6].count("rare"), sorted(rows.texts)) == (3, sorted(train.texts))


@pytest.mark.parametrize(
    ("folds", "refit", "fits", "rows"),
    [(None, False, 1, 90), (None, True, 2, 190), (2, True, 3, 190), (5, False, 6, 450)],
)
def test_the_work_of_a_job_counts_every_fit(folds, refit, fits, rows):
    def split(count):
        return Split(["a long text"] * count, ["a"] * count)

    workload = Workload(Corpus(split(90), split(10), split(20)))
    host = SimpleNamespace(folds=folds, refit=refit, split=SimpleNamespace(dev=0.1))
    assert (workload.fits(host), workload.tokens_an_epoch(host, most=1)) == (fits, rows)
