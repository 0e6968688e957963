"""`limit.*`, and the students that meet them."""

import shlex
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import samples
import textsweep
from samples import QUICK, examples, read_csv, write_csv
from textsweep import Registration, UserError
from textsweep.classifier.model_files import megabytes_in
from textsweep.settings import CandidatePrior, LimitOptions
from textsweep.sweeps.search.candidates import (
    Candidate,
    CandidateTemplate,
    Encoder,
    TrialSummary,
    Workload,
)
from textsweep.sweeps.search.limits import may_meet_limits
from textsweep.sweeps.search.schedule import Schedule

pytestmark = pytest.mark.slow

SLOW_MS, LIMIT = 60, "limit.ms=30"  # so far apart that no machine's load mixes them up
FITS = []  # for each fit of the oracle: the texts that it learnt from


@dataclass
class Options:
    pass


@dataclass
class Oracle:
    """Always right, and slow for a lone text."""

    labels: list

    @classmethod
    def fit(cls, options, data, context):
        FITS.append({*data.train.documents.texts, *data.dev.documents.texts})
        return cls(list(data.labels))

    def scores(self, inputs):
        time.sleep(SLOW_MS / 1000 * (len(inputs.documents) == 1))
        topics = [set(samples.TOPICS[label]) for label in self.labels]
        return np.array(
            [[sum(w in t for w in words) for t in topics] for words in inputs.documents.words],
            float,
        )

    def save(self, folder):
        (folder / "labels").write_text(" ".join(self.labels))

    @classmethod
    def load(cls, folder):
        return cls((folder / "labels").read_text().split())


@pytest.fixture(autouse=True)
def oracle(monkeypatch):
    monkeypatch.setattr("textsweep.plugin.registry._registered", {})
    monkeypatch.setattr("textsweep.runs.exporting._SECONDS_UNDER_A_LIMIT", 0)
    monkeypatch.setattr("textsweep.runs.exporting._FEWEST_TIMED", 5)
    textsweep.register("model", Registration("oracle", "Slow", Options, Oracle))
    FITS.clear()


@pytest.fixture
def few_labels():
    """Each label's rows show few of its words, so a model of words needs the pool."""
    draw = np.random.default_rng(0)

    def rows(count, words):
        return [
            (
                " ".join(
                    [*draw.choice(samples.FILLER, 5), draw.choice(topic_words[:words]), f"n{at}"]
                ),
                label,
            )
            for label, topic_words in samples.TOPICS.items()
            for at in range(count)
        ]

    write_csv("pool.csv", [row[:1] for row in rows(100, 5)], ["text"])
    files = {"path": rows(12, 2), "dev_path": rows(10, 5), "test_path": rows(20, 5)}
    named = [
        f"dataset.{key}={write_csv(f'{key}.csv', split_rows)}" for key, split_rows in files.items()
    ]
    return "dataset=table", *named, "dataset.pool_path=pool.csv", *QUICK


def test_the_winner_is_the_best_within_the_limits_and_their_cost_is_told(cli, few_labels):
    status, out, _ = cli(
        "-m", *few_labels, "model=oracle,svm,logreg", LIMIT, "ensemble=true", "hydra.sweep.dir=s"
    )

    rows = {row["model"]: row for row in read_csv("s/leaderboard.csv")}
    assert status == 0
    assert (rows["oracle"]["verdict"], rows["oracle"]["dev/accuracy"]) == ("over the limit", "1.0")
    assert float(rows["oracle"]["export/ms"]) >= SLOW_MS
    assert "oracle" not in str(textsweep.load("s/ensemble")._predictor.scorer.members)
    assert textsweep.load("s/best").model_name != "oracle"
    cost = 1 - float(read_csv("s/leaderboard.csv")[0]["dev/accuracy"])
    told = out.partition(f"The limits cost {cost:.3f} in validation accuracy: without them, ")[2]
    assert "model=oracle" in told.partition(" scores 1.000")[0].splitlines()[0]
    assert Path("s/plots/speed.png").exists()


def test_if_nothing_fits_the_closest_is_named_and_there_is_no_best(cli, few_labels):
    status, _, err = cli(
        "-m", *few_labels, "model=oracle,svm", "limit.ms=0.0001", "hydra.sweep.dir=s"
    )

    assert status == 1
    assert "No model is within limit.ms=0.0001." in err
    assert "The closest is Linear SVM on TF-IDF (model=svm)" in err
    assert not Path("s/best").exists()


def test_a_model_that_fits_only_in_int8_is_exported_so_and_is_no_larger_than_was_said(run):
    draw = np.random.default_rng(0)
    rows = [
        (f"c{at % 40} " + " ".join(f"w{n}" for n in draw.integers(9999, size=12)), at % 40)
        for at in range(600)
    ]
    data = "dataset=table", f"dataset.path={write_csv('many.csv', rows)}", "model=svm", *QUICK
    exact = run(*data).metrics["export/megabytes"]
    result = run(*data, f"limit.megabytes={exact - 0.5}")

    textsweep.export(result.folder, "small")
    textsweep.export(result.folder, "exact", int8=False)
    assert megabytes_in(Path("small")) <= result.metrics["export/megabytes"] <= exact - 0.5
    assert megabytes_in(Path("exact")) == pytest.approx(exact, abs=0.2)
    assert result.metrics["export/test_accuracy"] == pytest.approx(
        result.metrics["test/accuracy"], abs=0.02
    )


@pytest.mark.exports
def test_without_a_limit_a_network_is_still_measured_as_exported(run, sentence_model):
    result = run(*samples.table(), "embedder=sentence", f"embedder.name={sentence_model}", *QUICK)

    textsweep.export(result.folder, "out", int8=bool(result.metrics["export/int8"]))
    assert result.metrics["export/megabytes"] == pytest.approx(megabytes_in(Path("out")), abs=0.2)


def test_a_student_learns_from_the_pool(run, few_labels):
    alone, taught = (
        run(*few_labels, "model=svm", *more) for more in ((), ["teacher=model=oracle"])
    )

    assert alone.metrics["test/accuracy"] < 0.8 < 0.95 < taught.metrics["test/accuracy"]
    assert textsweep.load(taught.folder).model_name == "svm"


def test_no_teacher_has_seen_the_rows_that_its_student_is_scored_on(run, few_labels):
    result = run(*few_labels, "teacher=model=oracle", "folds=3")

    held_out = {row["text"] for row in read_csv(result.folder / "held_out_predictions.csv")}
    unseen = [held_out - seen_texts for seen_texts in FITS[:-1]]
    assert len({frozenset(fold_texts) for fold_texts in unseen}) == 3
    assert set().union(*unseen) == held_out
    assert not {row["text"] for row in read_csv("test_path.csv")} & set().union(*FITS)


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ("teacher=model=svm", "needs unlabelled texts"),
        ("teacher=seed=1", "Remove seed=1 from teacher"),
    ],
)
def test_a_teacher_that_cannot_teach_is_refused(run, given, told):
    with pytest.raises(UserError, match=told):
        run(given)


def test_a_student_has_several_labels_too(run):
    write_csv("pool.csv", [row[:1] for row in samples.tagged_examples(80, seed=1)], ["text"])
    result = run(*samples.tagged_table(), "dataset.pool_path=pool.csv", "teacher=model=svm", *QUICK)

    assert result.metrics["test/f1_micro"] > 0.8


def test_a_search_ends_with_a_student_whose_overrides_repeat_it(cli, few_labels, no_sentence_extra):
    grid = "experiment=auto", "model=svm,oracle", "folds=null", "model.C=1", "ensemble=false"
    status, _, err = cli(*grid, *few_labels, LIMIT, "hydra.sweep.dir=s")
    assert status == 0, err

    winner = read_csv("s/leaderboard.csv")[0]
    assert "teacher=" in winner["overrides"]
    assert float(winner["test/accuracy"]) > 0.95
    assert cli(*shlex.split(winner["overrides"]), "hydra.sweep.dir=again")[0] == 0
    assert read_csv("again/leaderboard.csv")[0]["dev/log_loss"] == winner["dev/log_loss"]


def test_names_alone_teach_a_student_that_meets_the_limit(cli, sentence_model, monkeypatch):
    def slow_if_costly(predictor, *_):
        return 99 if predictor.scorer.costly else 1

    monkeypatch.setattr("textsweep.runs.exporting._median_ms", slow_if_costly)
    write_csv("texts.csv", [row[:1] for row in examples()], ["text"])
    data = (
        "dataset.path=texts.csv",
        "dataset.classes=[soup,goal]",
        f"plan.encoders=[{sentence_model}]",
    )
    status, out, _ = cli("experiment=auto", *data, LIMIT, "hydra.sweep.dir=s")

    assert (status, textsweep.load("s/best").model_name) == (0, "svm")
    assert "within limit.ms=30" in " ".join(out.split())


def test_a_search_estimates_which_candidates_can_meet_the_limits():
    small, large = Encoder("small", 5, 10), Encoder("large", 80, 110)
    way = CandidateTemplate("encoder", CandidatePrior(), encoders=[small, large])
    quick, slow, both = (
        Candidate(way, encoders) for encoders in ((small,), (large,), (small, large))
    )
    workload, limit = Workload(1000, 200, 2, 3, [20]), LimitOptions(2, 30)

    schedule = Schedule(workload, lambda: 100)
    assert [may_meet_limits(c, limit, schedule) for c in (quick, slow, both)] == [
        True,
        False,
        False,
    ]
    # This shows that `quick` takes 4 ms.
    schedule.trials.append(TrialSummary(slow, 0.1, ms=64, is_over_limit=True))
    assert not may_meet_limits(quick, limit, schedule)
