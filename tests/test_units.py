"""Copies, groups and repeated ids are no new evidence, and no leak passes unseen."""

import itertools
import random

import numpy as np
import pytest
from scipy import special, stats

import samples
import textsweep
from samples import FILLER, QUICK, read_csv, write_csv
from textsweep import Corpus, Split
from textsweep.data.units import find_copies, units_of
from textsweep.evaluation.chance import p_chance
from textsweep.evaluation.resampling import intervals
from textsweep.splits.giveaways import giveaway_warnings
from textsweep.targets.kinds import make_target
from textsweep.targets.precision_guarantees import threshold_for_precision
from textsweep.targets.predictions import Predictions

pytestmark = pytest.mark.slow

WORDS = ["".join(letters) for letters in itertools.product("bdfgklmn", "aeiou", "prstv")]


def texts(count, seed=0, length=6):
    draw = random.Random(seed)
    return [" ".join(draw.sample(WORDS, length)) for _ in range(count)]


def table(rows, *header, path="a.csv"):
    header = ("text", "label", *header)
    return "dataset=table", f"dataset.path={write_csv(path, rows, header)}", *QUICK


def repeated(draw, truth, margins):
    """Predictions in which each text comes 1 to 10 times."""
    rows = np.arange(len(truth)).repeat(draw.integers(1, 11, len(truth)))
    task, chances = (
        make_target("one label", ["no", "yes"], positive="yes"),
        special.expit(margins[rows]),
    )
    probabilities = np.stack([1 - chances, chances], axis=1)
    split = Split(list(map(str, rows)), np.array(task.labels)[truth[rows] * 1].tolist())
    return Predictions.of(task, probabilities, split)


def test_a_unit_is_a_group_or_a_repeated_id_or_a_family_of_copies():
    first_texts, labels = ["a", "A ", "b", "c", "d", "", ""], ["x"] * 7
    assert units_of(Split(first_texts, labels)).tolist() == [0, 0, 1, 2, 3, 4, 5]
    many = [*first_texts, *texts(13)], ["x"] * 20
    ids = ["1", "2", "3", "3", "", "", "", *["n/a"] * 13]
    assert units_of(Split(*many, ids=ids)).tolist()[:9] == [0, 0, 1, 1, 2, 3, 4, 5, 6]
    assert units_of(Split(first_texts, labels, groups=list("ppqrqss"))).tolist() == [
        0,
        0,
        1,
        2,
        1,
        3,
        3,
    ]


def test_intervals_cover_the_truth_when_texts_repeat():
    draw, covered = np.random.default_rng(0), []
    for _ in range(200):
        truth = draw.random(120) < 0.5
        scored = repeated(draw, truth, 2 * truth - 1 + draw.normal(size=120))
        low, high = intervals(scored.paired, ["accuracy"])["accuracy"]
        covered.append(low <= stats.norm.cdf(1) <= high)
    assert 0.92 <= np.mean(covered) <= 0.98


def test_repeated_noise_does_not_pass_for_a_signal():
    draw = np.random.default_rng(0)
    noise = (repeated(draw, draw.random(40) < 0.5, draw.normal(size=40)) for _ in range(100))
    assert np.mean([p_chance(scored) <= 0.05 for scored in noise]) <= 0.09


def test_a_signal_within_a_few_large_groups_is_seen():
    truth = np.arange(60) % 2
    task, probabilities = make_target("one label", ["a", "b"]), np.eye(2)[truth] * 0.6 + 0.2
    split = Split(texts(60), ["ab"[at] for at in truth], groups=["p"] * 30 + ["q"] * 30)
    assert p_chance(Predictions(task, split.labels, probabilities, split)) < 0.002


@pytest.mark.parametrize("curve", [lambda c: 0.5 + 0.5 * c, lambda c: 0.88 + 0 * c])
def test_a_promise_holds_when_texts_repeat(curve):
    draw, kept = np.random.default_rng(0), []
    for _ in range(300):
        confidence, units = draw.random(1_000), np.arange(1_000).repeat(draw.integers(1, 11, 1_000))
        right = draw.random(1_000) < curve(confidence)
        least = threshold_for_precision(confidence[units], right[units], units, 0.9)
        kept.append(least is None or curve((1 + least) / 2) >= 0.9)
    assert np.mean(kept) >= 0.93


@pytest.mark.parametrize("promise", ["abstain.precision", "imbalance.min_precision"])
def test_copies_earn_no_promise_and_no_narrow_interval(run, promise):
    result = run(*table(samples.examples(each=30) * 12), f"{promise}=0.9")
    assert result.metrics.get("test/coverage", result.metrics["test/recall"]) == 0
    assert any("(6 independent" in note or "(3 independent" in note for note in result.notes)
    assert result.metrics["test/accuracy_low"] < 0.8


@pytest.mark.parametrize("promise", ["abstain.precision", "imbalance.min_precision"])
def test_a_promise_that_test_disproves_opens_the_verdict(cli, promise):
    rows, swapped = samples.examples(each=100), {"food": "sport", "sport": "food"}
    write_csv("test.csv", [(t, swapped[label]) for t, label in samples.examples(seed=1)])
    options = f"{promise}=0.9", "folds=2", "dataset.test_path=test.csv", "hydra.run.dir=r"
    for command in ((*table(rows), *options), ("evaluate", "r", "test.csv")):
        lines = cli(*command)[1].splitlines()
        verdict = next(
            line for line in lines if "(95% interval" in line or "reach a precision" in line
        )
        assert verdict.startswith("The model was trained to reach a precision of 0.9, but")


def test_evaluate_keeps_the_groups_and_sees_no_drift_in_a_few_of_them(run):
    draw, rows = random.Random(0), []
    for group, topic in enumerate(texts(40, length=4)):
        label = draw.choice("ab")
        rows += [(f"{topic} {ending}", label, group) for ending in texts(10, group, 3)]
    result = run(*table(rows, "team"), "dataset.group_column=team")
    tested = read_csv(result.folder / "predictions.csv")
    table([(row["text"], row["label"], row["group"]) for row in tested], "team", path="new.csv")
    again = textsweep.evaluate(result.folder, "new.csv").metrics
    assert (again["drift/texts"], again["drift/labels"]) == (0, 0)
    for end in ("test/accuracy_low", "test/accuracy_high"):
        assert again[end] == result.metrics[end]


def test_short_texts_that_differ_in_a_number_stay_together(run):
    pairs = [(text, "ab"[at % 2]) for at, text in enumerate(texts(60, length=4))]
    rows = [(f"{text} #{1000 + at}", label) for at, (text, label) in enumerate(pairs * 5)]
    folder = run(*table(rows)).folder
    tested = [row["text"].split("#")[0] for row in read_csv(folder / "predictions.csv")]
    assert len(tested) == 5 * len(set(tested))


def test_a_few_numbered_sentences_may_part_and_are_then_a_leak():
    numbered = [f"{text} {n}" for n in range(20) for text in ("refund order", "track parcel")]
    together, every = find_copies(Corpus(Split(numbered, ["a", "b"] * 20)), near_copies=True)
    assert (together, len(set(every.values()))) == ({}, 2)


def test_copies_stay_together_where_ids_would_chain_them_all():
    copies = texts(50) * 4
    random.Random(0).shuffle(copies)
    units = units_of(Split(copies, ["a"] * 200, ids=[str(row // 2) for row in range(200)]))
    assert len(set(zip(copies, units.tolist(), strict=True))) == units.max() + 1 == 50


def test_evaluate_counts_a_few_numbered_sentences_as_few(run):
    folder = run(*table(rows := samples.examples())).folder
    few = [
        (f"{' '.join(text.split()[:4])} #{at}", label)
        for text, label in rows[36:44]
        for at in range(20)
    ]
    scores = textsweep.evaluate(folder, write_csv("new.csv", few)).metrics
    assert scores["test/accuracy_high"] - scores["test/accuracy_low"] > 0.35


def test_rows_with_one_id_stay_together(run):
    rows = [(text, "ab"[at // 4 % 2], f"T{at // 4}") for at, text in enumerate(texts(200))]
    folder = run(*table(rows, "key"), "dataset.id_column=key").folder
    ids = [row["id"] for row in read_csv(folder / "predictions.csv")]
    assert len(ids) == 4 * len(set(ids))


@pytest.mark.parametrize(
    ("role", "names", "leaks"),
    [("group", "g{}", 10), ("id", "T{}", 10), ("id", "{}", 0)],
    ids=["groups", "ids", "row numbers"],
)
def test_what_a_test_file_shares_with_train_gets_a_leak_free_score(run, role, names, leaks):
    train = [(*row, names.format(at)) for at, row in enumerate(samples.examples())]
    test = [
        (text, "food", names.format(70 * bool(leaks) + at)) for at, text in enumerate(texts(20))
    ]
    table(test, "key", path="test.csv")
    result = run(*table(train, "key"), "dataset.test_path=test.csv", f"dataset.{role}_column=key")
    assert result.metrics["data/leaked_test_rows"] == leaks
    assert ("test/leak_free_accuracy" in result.metrics) == bool(leaks)
    assert (
        sum(row["kind"] == f"same {role}" for row in read_csv(result.folder / "audit.csv")) == leaks
    )


def test_groups_across_a_split_by_time_get_a_leak_free_score(run):
    rows = [(text, "ab"[at % 2], at, at // 15) for at, text in enumerate(texts(100))]
    result = run(*table(rows, "at", "team"), "dataset.time_column=at", "dataset.group_column=team")
    assert result.metrics["data/leaked_test_rows"] == 10
    assert "test/leak_free_accuracy" in result.metrics


@pytest.mark.parametrize("spread", [0, 0.9], ids=["code", "range"])
def test_a_number_that_is_one_of_many_labels_is_named(spread):
    draw, classes = random.Random(0), [at % 80 for at in range(1_600)]
    features = {
        "queue": [f"{label + spread * draw.random():.4f}" for label in classes],
        "age": [str(draw.randrange(90)) for _ in classes],
    }
    train = Split(texts(1_600), list(map(str, classes)), features=features)
    assert [warning.split("'")[1] for warning in giveaway_warnings(Corpus(train))] == ["queue"]


def test_a_second_text_column_that_holds_the_label_is_named(run):
    labels = ["billing", "shipping"] * 50
    notes = [f"{text} sent to {label}" for text, label in zip(texts(100, 1), labels, strict=True)]
    rows = zip(texts(100), labels, notes, strict=True)
    result = run(*table(rows, "note"), "dataset.text_column=[text,note]")
    assert [note.split("'")[1] for note in result.notes if "away" in note] == ["note"]


def test_each_fold_learns_from_all_the_other_rows_of_a_small_class(run):
    """Each text shares a word with another of its class, but the first and the last share none."""
    rows = []
    for at in range(12):
        a, b, c = WORDS[3 * at : 3 * at + 3]
        rows += [(f"{a} {b}", at), (f"{b} {c}", at), (c, at)]
    table([(FILLER[0], at) for at in range(2)], path="test.csv")
    result = run(*table(rows), "dataset.test_path=test.csv", "folds=3", "model=svm")
    assert result.metrics["dev/accuracy"] == 1


def test_folds_by_time_hold_out_off_topic_rows_of_their_own_period(run):
    rows = samples.examples(each=100)
    random.Random(0).shuffle(rows)
    rows = [(text, label if at % 10 else "other", at) for at, (text, label) in enumerate(rows)]
    result = run(*table(rows, "at"), "dataset.time_column=at", "folds=2", "abstain.label=other")
    labels = [row["label"] for row in read_csv(result.folder / "held_out_predictions.csv")]
    assert labels.count("other") / len(labels) == pytest.approx(0.1, abs=0.02)
