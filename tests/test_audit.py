"""The audit of a run's data, cross-validation and the refit."""

from collections import Counter

import pytest

import samples
import textsweep
from samples import QUICK, read_csv, write_csv
from textsweep_plugins.embedders.tfidf import Tfidf

LONG = " ".join(f"word{at}" for at in range(40))


def test_leaks_in_given_splits_are_reported_scored_without_and_left(run):
    train = [*samples.examples(), (LONG, "food"), ("Two ways", "food"), ("two ways", "sport")]
    test = [(train[0][0].upper(), "food"), (f"{LONG} more", "food"), ("", "food")]
    test += [("soup", "sport"), ("tennis", "sport"), ("piano", "music")]
    paths = (
        f"dataset.path={write_csv('a.csv', train)}",
        f"dataset.test_path={write_csv('b.csv', test)}",
    )
    result = run("dataset=table", *paths, *QUICK)
    counts = ("test_rows", "leaked_test_rows", "empty_texts", "conflicting_texts")
    assert [result.metrics[f"data/{name}"] for name in counts] == [6, 2, 1, 1]
    rest = read_csv(result.folder / "predictions.csv")[2:]
    clean = sum(row["label"] == row["predicted"] for row in rest) / 4
    assert result.metrics["test/leak_free_accuracy"] == clean
    kinds = {row["kind"] for row in read_csv(result.folder / "audit.csv")}
    assert kinds == {"duplicate", "near-duplicate", "different labels"}
    assert "not in the training split: music" in " ".join(result.notes)


def test_the_audit_lists_every_leak_and_conflict_of_a_large_file(run):
    train = samples.examples()
    train += [(f"ticket{number} soup", "food") for number in range(1_200)]
    test = [(f"ticket{number} soup", "sport") for number in range(1_200)]
    paths = (
        f"dataset.path={write_csv('a.csv', train)}",
        f"dataset.test_path={write_csv('b.csv', test)}",
    )
    result = run("dataset=table", *paths, *QUICK)
    kinds = Counter(row["kind"] for row in read_csv(result.folder / "audit.csv"))
    assert kinds == {"duplicate": 1_200, "different labels": 1_200}


def test_folds_fit_everything_inside_the_fold_and_a_refit_takes_dev_too(run, monkeypatch):
    fit, fitted_on = Tfidf.fit.__func__, []

    def watched(cls, options, train, context):
        fitted_on.append(set(train.texts))
        return fit(cls, options, train, context)

    monkeypatch.setattr(Tfidf, "fit", classmethod(watched))
    result = run(*samples.table(), *QUICK, "folds=4", "refit=true", "cache_gb=0")
    *folds, final = fitted_on
    test = {row["text"] for row in read_csv(result.folder / "predictions.csv")}
    assert (len(folds), len(final), final & test) == (4, 80 - len(test), set())
    assert all(fold < final for fold in folds)
    assert not set.intersection(*folds)
    assert result.metrics["dev/accuracy"] == pytest.approx(result.metrics["cv/accuracy_mean"], 0.02)


@pytest.mark.parametrize("model", [["model=vw_linear"], samples.HAN], ids=lambda model: model[0])
def test_a_model_that_stops_on_dev_can_be_refitted(run, model):
    result = run(*samples.table(), *model, *QUICK, "refit=true")
    assert textsweep.load(result.folder).predict(["soup salad", "goal match"]) == ["food", "sport"]
    assert "training and validation splits together: 64 rows" in result.notes[-1]
