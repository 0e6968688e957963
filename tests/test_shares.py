"""`textsweep shares`, and the estimates behind it."""

from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import samples
import textsweep
from samples import QUICK
from textsweep.data.corpus import Split
from textsweep.evaluation import shares
from textsweep.targets.one_label import OneLabel
from textsweep.targets.predictions import Predictions


def simulated(draw, rows, share, shift=0.0):
    """The answers of a model that is 90% right, unless the texts have shifted."""
    has = draw.random(rows) < share
    chance = 1 / (1 + np.exp(-2.56 * (draw.normal(size=rows) + np.where(has, 1.28, -1.28) + shift)))
    split = Split([""] * rows, np.where(has, "b", "a").tolist())
    found = Predictions.of(OneLabel(["a", "b"]), np.c_[1 - chance, chance], split)
    return replace(found, known_units=np.arange(rows))


def test_intervals_cover_and_the_error_is_a_third_of_countings():
    draw, covered, errors = np.random.default_rng(0), [], []
    for share in np.linspace(0.05, 0.95, 400):
        held_out, new = simulated(draw, 1000, 0.5), simulated(draw, 2000, share)
        found = shares.corrected(held_out, new.probabilities.mean(axis=0), len(new))
        true = new.truth.count("b") / len(new)
        covered.append(found.low[1] <= true <= found.high[1])
        errors.append([found.share[1] - true, new.predicted.count("b") / len(new) - true])
    ours, counting = np.abs(errors).mean(axis=0)
    assert 0.92 <= np.mean(covered) <= 0.98
    assert ours < counting / 3


@pytest.mark.parametrize("shift", [0, 1])
def test_a_labelled_sample_covers_under_drift_and_is_narrower_than_alone(shift):
    draw, covered, widths = np.random.default_rng(0), [], []
    for share in np.linspace(0.2, 0.8, 400):
        sample, new = (simulated(draw, rows, share, shift) for rows in (200, 3000))
        given = new.probabilities
        found = shares.prediction_powered(sample, given.mean(axis=0), given.var(axis=0), len(new))
        covered.append(found.low[1] <= share <= found.high[1])
        widths.append((found.high - found.low)[1] / (3.92 * np.sqrt(share * (1 - share) / 200)))
    assert 0.92 <= np.mean(covered) <= 0.98
    assert np.mean(widths) < (1 if shift else 0.75)


@pytest.fixture
def model(run):
    path = samples.write_csv("a.csv", samples.noisy(3000, clarity=0.8))
    return run("dataset=table", f"dataset.path={path}", *QUICK).folder


def test_shares_by_week_are_nearer_the_truth_than_the_count(model, cli):
    weeks = {"2024-07-01": 0.1, "2024-07-08": 0.9}
    rows = [
        (text, f"{date.fromisoformat(monday) + timedelta(at % 7):%d/%m/%Y} 10:30")
        for seed, (monday, share) in enumerate(weeks.items(), 1)
        for at, (text, _) in enumerate(samples.noisy(1500, seed, share, 0.8))
    ]
    samples.write_csv("july.csv", rows, ("text", "sent"))
    status, out, errors = cli("shares", model, "july.csv", "--by", "week", "-o", "july")
    assert (status, "doubtful" in out) == (0, False), out + errors
    found = pd.read_csv("july/shares.csv").query("label == 'food'")
    assert list(found["week"]) == list(weeks)
    for row, share in zip(found.itertuples(), weeks.values(), strict=True):
        assert row.low < share < row.high
        assert abs(row.share - share) < abs(row.counted - share) / 2
    assert "2024-07-08" in Path("july/report.html").read_text()


def test_drift_makes_the_correction_doubtful_and_a_sample_mends_it(model):
    table = pd.DataFrame(samples.noisy(2000, 1, 0.2), columns=["text", "label"])
    table["text"] += " soup bread"
    assert textsweep.shares(model, table["text"]).attrs["doubt"]
    found = textsweep.shares(model, table["text"], labelled=table.sample(200, random_state=0))
    food = found.set_index("label").loc["food"]
    assert food["low"] < 0.2 < food["high"] < food["counted"]


def test_several_labels_and_the_mean_of_a_number(run):
    texts, labels = zip(*samples.tagged_examples(500, seed=1), strict=True)
    found = textsweep.shares(run(*samples.tagged_table(400), *QUICK).folder, list(texts))
    true = [np.mean([name in own for own in labels]) for name in found["label"]]
    assert list(found["share"]) == pytest.approx(true, abs=0.03)

    folder = run(*samples.rated(400), *samples.NUMBERS, *QUICK).folder
    samples.rated(600, "new.csv", seed=1)
    dear = pd.read_csv("new.csv").query("stars > 3")
    found = textsweep.shares(folder, dear, by="shop")
    assert list(found["share"]) == pytest.approx(list(dear.groupby("shop")["price"].mean()), abs=15)


def test_an_earlier_model_is_told_the_cure(cli):
    old = Path(__file__).parent / "saved_models/format2/tfidf_svm"
    status, _, errors = cli("shares", old, samples.write_csv("a.csv", samples.examples()))
    assert (status, "Train it again" in " ".join(errors.split())) == (1, True)
