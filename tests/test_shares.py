"""`textsweep shares`, and the estimates behind it."""

import re
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import samples
import textsweep
from samples import QUICK
from textsweep.analyses.share_sums import Sums
from textsweep.analyses.share_trends import find_trends
from textsweep.data.corpus import Split
from textsweep.evaluation import shares
from textsweep.report.shares_report import CORRECTED, Share
from textsweep.targets.kinds import make_target
from textsweep.targets.predictions import Predictions

pytestmark = pytest.mark.slow


def simulated(draw, rows, share, shift=0.0):
    """The answers of a model that is 90% right, unless the texts have shifted."""
    has = draw.random(rows) < share
    chance = 1 / (1 + np.exp(-2.56 * (draw.normal(size=rows) + np.where(has, 1.28, -1.28) + shift)))
    split = Split([""] * rows, np.where(has, "b", "a").tolist())
    predictions = Predictions.of(
        make_target("one label", ["a", "b"]), np.c_[1 - chance, chance], split
    )
    return replace(predictions, known_units=np.arange(rows))


def corrected(held_out, new):
    counted = shares.label_amounts(new, of_answers=True).mean(axis=0)
    estimate = shares.Corrector(held_out).estimate(new.outputs.mean(0), counted, len(new))
    return shares.clip_to_valid_shares(estimate, held_out)


def of_many_classes(draw, rows, shares_now, trained_shares):
    """The answers of a calibrated model that is about three quarters correct."""
    classes = len(shares_now)
    labels, lead = [f"{n:02}" for n in range(classes)], {2: 1.5, 10: 2.2, 77: 3.1}[classes]
    truth = draw.choice(classes, rows, p=shares_now / shares_now.sum())
    evidence = lead * (draw.normal(size=(rows, classes)) + lead * np.eye(classes)[truth])
    probabilities = softmax(evidence + np.log(trained_shares), axis=1)
    split = Split([""] * rows, [labels[n] for n in truth])
    answers = Predictions.of(make_target("one label", labels), probabilities, split)
    return replace(answers, known_units=np.arange(rows))


@pytest.mark.parametrize(("classes", "trials"), [(2, 300), (10, 60), (77, 12)])
def test_with_rare_and_absent_classes_intervals_cover_and_counting_is_no_better(classes, trials):
    draw, covered, errors = np.random.default_rng(0), [], []
    trained = 1 / np.arange(1, classes + 1) ** 0.7
    trained[-1] /= 10
    for trial in range(trials):
        now = trained * np.exp(draw.normal(size=classes) * (trial % 3) / 2)
        now[draw.choice(classes, classes // 8, replace=False)] = 0
        held_out = of_many_classes(draw, 1_500, trained, trained)
        new = of_many_classes(draw, 1_500, now, trained)
        estimate = corrected(held_out, new)
        true, counted = (
            shares.label_amounts(new, of_answers).mean(0) for of_answers in (False, True)
        )
        covered += [*((estimate.low <= true) & (true <= estimate.high))]
        errors.append([abs(estimate.share - true).sum(), abs(counted - true).sum()])
    ours, counting = np.mean(errors, axis=0)
    assert 0.92 <= np.mean(covered) <= 0.98
    assert ours <= 1.1 * counting


@pytest.mark.parametrize(("classes", "weekly_change"), [(2, 0), (10, 0), (10, 0.15)])
def test_false_trends_are_rare_even_if_weeks_vary(classes, weekly_change):
    draw, trained = np.random.default_rng(0), 1 / np.arange(1, classes + 1)
    held_out = of_many_classes(draw, 1_000, trained, trained)
    population = of_many_classes(draw, 20_000, trained, trained)
    truth, answers = (
        np.array(population.truth, int),
        shares.label_amounts(population, of_answers=True),
    )
    corrector, has_trend = shares.Corrector(held_out), []
    for _ in range(300):
        weeks = {}
        for week in range(8):
            weights = np.exp(weekly_change * draw.normal(size=classes))[truth]
            rows = draw.choice(len(truth), 300, p=weights / weights.sum())
            outputs = population.outputs[rows]
            weeks[str(week)] = Sums(300, outputs.sum(0), (outputs**2).sum(0), answers[rows].sum(0))
        estimates = dict.fromkeys(weeks, (Share("", "", 0, 0, 0, 0, 0, CORRECTED, True),))
        trends = find_trends(weeks, estimates, held_out.target, corrector)
        has_trend.append(any(trend.direction != "none" for trend in trends))
    assert np.mean(has_trend) <= 0.06


def test_intervals_cover_and_the_error_is_a_third_of_countings():
    draw, covered, errors = np.random.default_rng(0), [], []
    for share in np.linspace(0.05, 0.95, 400):
        held_out, new = simulated(draw, 1000, 0.5), simulated(draw, 2000, share)
        estimate = corrected(held_out, new)
        true = new.truth.count("b") / len(new)
        covered.append(estimate.low[1] <= true <= estimate.high[1])
        errors.append([estimate.share[1] - true, new.predicted.count("b") / len(new) - true])
    ours, counting = np.abs(errors).mean(axis=0)
    assert 0.92 <= np.mean(covered) <= 0.98
    assert ours < counting / 3


@pytest.mark.parametrize("shift", [0, 1])
def test_a_labelled_sample_covers_under_drift_and_is_narrower_than_alone(shift):
    draw, covered, widths = np.random.default_rng(0), [], []
    for share in np.linspace(0.2, 0.8, 400):
        sample, new = (simulated(draw, rows, share, shift) for rows in (200, 3000))
        given = new.outputs
        estimate = shares.prediction_powered(
            sample, given.mean(axis=0), given.var(axis=0), len(new)
        )
        covered.append(estimate.low[1] <= share <= estimate.high[1])
        widths.append(
            (estimate.high - estimate.low)[1] / (3.92 * np.sqrt(share * (1 - share) / 200))
        )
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
    assert (status, "correction may be wrong" in " ".join(out.split())) == (0, False), out + errors
    food_shares = pd.read_csv("july/shares.csv").query("label == 'food'")
    assert list(food_shares["week"]) == list(weeks)
    for row, share in zip(food_shares.itertuples(), weeks.values(), strict=True):
        assert row.low < share < row.high
        assert abs(row.share - share) < abs(row.counted - share) / 2
    assert "2024-07-08" in Path("july/report.html").read_text()


def test_a_trend_is_reported_only_for_the_shares_that_have_one(run, cli):
    folder = run(*samples.table(3, 150), *QUICK).folder
    by_class = [samples.examples(3, 400, seed=1)[start : start + 400] for start in (0, 400, 800)]
    rows = []
    for week in range(6):
        for examples, count in zip(by_class, (20 + 10 * week, 80 - 10 * week, 40), strict=True):
            monday = date(2024, 12, 9) + timedelta(weeks=week)
            rows += [(examples.pop()[0], monday) for _ in range(count)]
    samples.write_csv("weeks.csv", rows, ("text", "sent"))
    out = " ".join(cli("shares", folder, "weeks.csv", "--by", "week", "-o", "out")[1].split())
    trends = pd.read_csv("out/shares.csv").groupby("label")["trend"].first().to_dict()
    assert trends == {"food": "rising", "sport": "falling", "music": "none"}
    assert re.search(r"The share of food \(p[^)]+\) is significantly rising by week", out)


def test_a_sudden_jump_is_reported_though_it_is_no_trend(run, cli):
    folder = run(*samples.table(3, 150), *QUICK).folder
    by_class = [samples.examples(3, 400, seed=1)[start : start + 400] for start in (0, 400, 800)]
    rows = []
    for month, food in enumerate((2, 2, 2, 80), 1):
        for examples, count in zip(by_class, (food, 90 - food, 40), strict=True):
            rows += [(examples.pop()[0], date(2024, month, 15)) for _ in range(count)]
    samples.write_csv("months.csv", rows, ("text", "sent"))
    out = " ".join(cli("shares", folder, "months.csv", "--by", "month")[1].split())
    before, found, _ = out.partition(" are significantly different from one month to another")
    assert found
    assert "without a steady rise or fall" in out
    assert set(before.rpartition("The shares of ")[2].split(", ")) == {
        "food",
        "sport",
    }


def test_a_class_that_the_model_never_learned_is_marked_and_harms_no_other(run):
    rare = [(text, "rare") for text, _ in samples.noisy(5, seed=2)]
    path = samples.write_csv("a.csv", [*samples.noisy(1_000), *rare])
    folder = run("dataset=table", f"dataset.path={path}", *QUICK).folder
    texts, labels = zip(*samples.noisy(1_000, seed=1, share=0.8), strict=True)
    table = textsweep.shares(folder, list(texts)).set_index("label")
    assert table["share"]["rare"] < 0.01
    assert table["estimable"].to_dict() == {"food": True, "rare": False, "sport": True}
    assert table["low"]["food"] < labels.count("food") / 1_000 < table["high"]["food"]
    assert (table["high"] - table["low"])["food"] < 0.2


def test_blank_texts_are_counted_apart_and_months_are_in_calendar_order(model):
    texts = [text for text, _ in samples.noisy(300, seed=1)]
    clean = pd.DataFrame({"text": texts, "month": ["Mar", "Apr", "Jan"] * 100})
    blanks = pd.DataFrame({"text": ["", " "] * 50, "month": "Jan"})
    table = textsweep.shares(model, pd.concat([blanks, clean]), by="month")
    pd.testing.assert_frame_equal(table, textsweep.shares(model, clean, by="month"))
    assert table.attrs["blank_texts"] == 100
    assert list(table["month"].unique()) == ["Jan", "Mar", "Apr"]


def test_a_labelled_sample_must_be_random_and_new(model):
    table = pd.DataFrame(samples.noisy(500, seed=1), columns=["text", "label"])
    with pytest.raises(textsweep.UserError, match="needs a random sample"):
        textsweep.shares(model, table["text"], labelled=table.assign(sampling="selected"))
    sample = table.head(100)
    learned = pd.read_csv("a.csv").head(300)
    learned = learned[~learned["text"].isin(pd.read_csv(model / "predictions.csv")["text"])]
    learned = learned[
        ~learned["text"].isin(pd.read_csv(model / "held_out_predictions.csv")["text"])
    ]
    alone = textsweep.shares(model, table["text"], labelled=sample)
    mixed = textsweep.shares(model, table["text"], labelled=pd.concat([sample, learned]))
    assert list(mixed["share"]) == pytest.approx(list(alone["share"]), abs=0.01)
    assert list(mixed["low"]) == pytest.approx(list(alone["low"]), abs=0.01)


def test_drift_makes_the_correction_doubtful_and_a_sample_mends_it(model):
    table = pd.DataFrame(samples.noisy(2000, 1, 0.2), columns=["text", "label"])
    table["text"] += " soup bread"
    assert textsweep.shares(model, table["text"]).attrs["doubt"]
    estimates = textsweep.shares(model, table["text"], labelled=table.sample(200, random_state=0))
    food = estimates.set_index("label").loc["food"]
    assert food["low"] < 0.2 < food["high"] < food["counted"]


def test_several_labels_and_the_mean_of_a_number(run):
    texts, labels = zip(*samples.tagged_examples(500, seed=1), strict=True)
    label_shares = textsweep.shares(run(*samples.tagged_table(400), *QUICK).folder, list(texts))
    true = [np.mean([name in tags for tags in labels]) for name in label_shares["label"]]
    assert list(label_shares["share"]) == pytest.approx(true, abs=0.03)

    folder = run(*samples.rated(400), *samples.NUMBERS, *QUICK).folder
    samples.rated(600, "new.csv", seed=1)
    dear = pd.read_csv("new.csv").query("stars > 3")
    mean_prices = textsweep.shares(folder, dear, by="shop")
    assert list(mean_prices["share"]) == pytest.approx(
        list(dear.groupby("shop")["price"].mean()), abs=15
    )


def test_an_earlier_model_is_told_the_cure(cli):
    old = Path(__file__).parent / "saved_models/format2/tfidf_svm"
    status, _, errors = cli("shares", old, samples.write_csv("a.csv", samples.examples()))
    assert (status, "Train it again" in " ".join(errors.split())) == (1, True)
