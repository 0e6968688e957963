import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import samples
import textsweep
from textsweep import UserError
from textsweep.targets.thresholds import threshold_for_f1


@pytest.fixture
def rare(run):
    """One text in ten is an alert. Most alerts say "odd", and so do some of the rest."""
    draw, rows = random.Random(0), []
    for at in range(1_500):
        odd = draw.random() < (0.8 if at % 10 == 0 else 0.12)
        words = [*draw.sample(samples.FILLER, 5), *["odd"] * odd, f"n{at}"]
        rows.append((" ".join(words), "usual" if at % 10 else "alert"))
    data = ("dataset=table", f"dataset.path={samples.write_csv('rare.csv', rows)}")
    return lambda *more: run(*data, *samples.QUICK, "embedder.ngrams=1", "model.C=0.5", *more)


def test_the_rare_class_is_positive_and_f1_selects_unless_named(rare):
    result = rare()
    assert (result.metric, textsweep.load(result.folder).positive) == ("f1", "alert")
    assert any("imbalanced" in note for note in result.notes)
    assert textsweep.load(rare("imbalance.positive=usual").folder).positive == "usual"


def test_each_remedy_raises_recall(rare):
    plain = rare("imbalance.tune_threshold=false").metrics["test/recall"]
    for remedy in ("balanced=true", "negative_weight=0.1"):
        result = rare("imbalance.tune_threshold=false", f"imbalance.{remedy}")
        assert result.metrics["test/recall"] > plain + 0.3
    assert rare("imbalance.tune_threshold=true").metrics["test/recall"] > plain + 0.3


def test_the_threshold_is_tuned_by_default_only_when_the_metric_is_f1(rare):
    # Flagging every text that says "odd" gives an F1 of 0.56, and no threshold of 0.5 flags any.
    assert rare().metrics["test/f1"] > 0.5
    assert rare("metric=f1_macro").metrics["test/f1"] > 0.5
    assert textsweep.load(rare("metric=accuracy").folder).threshold is None


def test_a_tuned_threshold_is_saved_with_the_model(rare):
    result = rare("imbalance.tune_threshold=true")
    rows, classifier = (
        samples.read_csv(result.folder / "predictions.csv"),
        textsweep.load(result.folder),
    )
    assert classifier.threshold == result.metrics["model/threshold"] < 0.5
    assert classifier.predict([r["text"] for r in rows]) == [r["predicted"] for r in rows]


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 9)), max_size=20))
def test_the_threshold_is_the_best_of_all_cuts(pairs):
    truth, scores = map(np.array, zip(*[*pairs, (True, 10), (False, 1)], strict=True))

    def quality(cut):
        return sk.f1_score(truth, scores / 10 >= cut)

    chosen = threshold_for_f1(truth, scores / 10)
    assert quality(chosen) == pytest.approx(max(map(quality, set(scores / 10))))


def test_a_least_precision_is_assured_and_not_just_reached_on_the_held_out_rows(rare):
    result = rare("imbalance.min_precision=0.25", "folds=3")
    assert result.metrics["dev/precision"] > 0.27
    assert result.metrics["test/precision"] > 0.25
    assert result.metrics["test/recall"] > 0.6


def test_two_class_options_are_refused_for_three(run):
    with pytest.raises(UserError, match="for two classes, but the data has 3"):
        run(*samples.table(classes=3), "imbalance.tune_threshold=true")


@pytest.mark.draws
def test_the_weight_sweep_plots_f1_against_weight(cli):
    weights, where = "imbalance.negative_weight=0.1,1", "hydra.sweep.dir=s"
    assert cli("sweep=negative_weight", weights, where, *samples.table(), *samples.QUICK)[0] == 0
    assert len(samples.read_csv("s/leaderboard.csv")) == 2
    assert Path("s/plots/imbalance.negative_weight.png").exists()
